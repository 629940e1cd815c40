"""Kaggle's server class, for a notebook that changes one import."""

import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from tickgate.hosts import carryover
from tickgate.running.api import run
from tickgate.running.tasks import TaskArgument, find_task
from tickgate_core.competitions import COMPETITIONS, DEFAULT, competition_of
from tickgate_core.errors import UsageError
from tickgate_core.paths import PathArgument
from tickgate_core.task import Task
from tickgate_protos.wire import KAGGLE_PORT
from tickgate_server.handler import Predictor
from tickgate_server.hosting import fitted_on_nothing, host_in_child
from tickgate_server.kaggle.package import SCRATCH_VARIABLE, HostedServer
from tickgate_server.loading.callables import accepts, find_callables
from tickgate_server.service import Server

if TYPE_CHECKING:
    from tickgate.results.run import Run

_serving: dict[str, tuple[Server, threading.Thread]] = {}


class InferenceServer(HostedServer):
    """Takes the place of any competition's server class.

    Args:
        predict: The function to serve.
        task: A `Task`, a competition's name or a task file. Left out, it is recognised from the data, or
            else from the number of arguments that `predict` takes.
    """

    def __init__(self, predict: Callable[..., Any], task: TaskArgument = None) -> None:
        if SCRATCH_VARIABLE in os.environ:
            HostedServer.host = HostedServer.host or host_in_child
        super().__init__(predict)
        self._task = task

    def serve(self, keep_state: bool = False) -> None:
        """Listen on Kaggle's port, or at `TICKGATE_ADDRESS`. As on Kaggle, this blocks only in a rerun.

        Args:
            keep_state: Allow a predictor that has learned in an earlier run.
        """
        if HostedServer.host:
            return super().serve()
        in_rerun = "KAGGLE_IS_COMPETITION_RERUN" in os.environ
        # A rerun's gateway calls from another container.
        address = os.environ.get("TICKGATE_ADDRESS", f"{'[::]' if in_rerun else '127.0.0.1'}:{KAGGLE_PORT}")
        if address in _serving:  # the cell is being run again
            server, watcher = _serving.pop(address)
            server.stop()
            server.finished.set()
            watcher.join()
        if not keep_state:
            carryover.refuse_if_taught(self.predict, carryover.WAY_OUT)
        task = self._likely_task()
        predictor = fitted_on_nothing(Predictor(*find_callables(self.predict, task, {})), task)
        server = Server(predictor, address, task=task)
        _serving[address] = server, carryover.watch_server(predictor.predict, task, server)
        if in_rerun:
            threading.Event().wait()
        return None

    def run_local_gateway(
        self, data_paths: Sequence[PathArgument] | PathArgument | None = None, **options: Any
    ) -> "Run":
        """Replay the data, write `submission.parquet` here, and print and return the run.

        Args:
            data_paths: `(test, lags)` or `(folder,)`. Left out, it is the competition's folder on Kaggle.
            options: Any other keyword of `tickgate.run`.
        """
        if HostedServer.host:
            return cast("Run", super().run_local_gateway(data_paths))
        from tickgate_gateway.output import write_frame

        paths = [data_paths] if isinstance(data_paths, str | os.PathLike) else list(data_paths or ())
        data: Any = tuple(paths) if len(paths) > 1 else self._test_files(*paths)
        options.setdefault("task", self._task)
        result = run(self.predict, data, **options)
        write_frame(Path("submission.parquet"), result.submission)
        print(result)
        return result

    def _test_files(self, folder: PathArgument | None = None) -> Path:
        """Kaggle's gateway replays the test files, although train lies beside them."""
        competition = competition_of(self._likely_task())
        if folder is None:
            if not competition:
                raise UsageError("Give run_local_gateway the data, as (folder,) or (test, lags).")
            parents = ("/kaggle/input", "/kaggle/input/competitions")
            folders = [Path(parent, slug) for parent in parents for slug in competition.slugs]
            folder = next(filter(Path.exists, folders), folders[0])
        test = Path(folder, f"test{competition.files.suffix}" if competition else "")
        return test if test.exists() else Path(folder)

    def _likely_task(self) -> Task:
        if self._task is not None:
            return find_task(self._task)
        fitting = (
            entry for entry in COMPETITIONS.values() if accepts(self.predict, 1 + entry.task.lag_frames)
        )
        return next(fitting, DEFAULT).task
