"""Loads a predictor in this process and serves it."""

import faulthandler
import pickle
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from tickgate_core.errors import TickgateError
from tickgate_core.launch import Launch
from tickgate_core.workspace import Workspace
from tickgate_server import state
from tickgate_server.handler import Predictor
from tickgate_server.loading.loader import Loader
from tickgate_server.memory import MemoryGauge
from tickgate_server.service import Server


def host(
    launch: Launch, address: str, wait: Callable[[Server], object], workspace: Workspace | None = None
) -> None:
    """Serve until `wait` returns."""
    state.begin(launch.task)
    gauge = MemoryGauge()  # before loading, so that the first reading includes it

    def serve(loaded: Predictor) -> None:
        server = Server(loaded, address, workspace, gauge, launch.task)
        try:
            wait(server)
        finally:
            server.stop()

    with tempfile.TemporaryDirectory(dir=workspace.root if workspace else None) as scratch:
        Loader(serve, Path(scratch), launch).run()


def host_for_gateway(folder: str) -> None:
    """The life of a process that a gateway started for one run."""
    workspace = Workspace(Path(folder))
    # faulthandler needs no interpreter lock, so it also reports from inside compiled code.
    stacks = workspace.stacks.open("a")
    faulthandler.enable(stacks)
    faulthandler.register(signal.SIGUSR2, stacks)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # prints must outlive a crash
    try:
        launch = pickle.loads(workspace.launch.read_bytes())
        host(launch, workspace.address, lambda server: server.finished.wait(), workspace)
    except TickgateError as error:
        workspace.startup_error.write_text(error.message, encoding="utf-8")
        sys.exit(error.exit_status)
