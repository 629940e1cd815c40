"""What `tickgate serve` does."""

import threading
from collections.abc import Callable

from tickgate.inputs.tasks import find_task
from tickgate.running.options import ServeOptions
from tickgate.running.spec import stage_request
from tickgate.stage.staging import Staging
from tickgate.system.cleanup import private_folder
from tickgate_core.launch import Launch
from tickgate_core.predictor import PredictorSpec
from tickgate_core.task import Task
from tickgate_protos.wire import with_port
from tickgate_server import host


def serve(options: ServeOptions, wait: Callable[[str, threading.Event], object]) -> None:
    """Serve until `wait` returns. It gets the bound address, and an event for the end of the run."""
    predictor = PredictorSpec.parse(options.predictor)
    task = find_task(options.task, None, predictor)
    with private_folder() as scratch:
        stage = Staging(stage_request(options), predictor, task, None, scratch, scratch).without_mounts()
        launch = Launch(predictor, Task.from_dict(task.to_dict()), dict(options.settings or {}), stage=stage)
        host(launch, with_port(options.address), lambda server: wait(server.address, server.finished))
