"""Kaggle's server class, for a notebook that changes one import."""

import atexit
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from tickgate.api.running import run
from tickgate.hosts.standalone import serving_copy
from tickgate.inputs.predictors import copied, parse_predictor
from tickgate.inputs.tasks import TaskArgument, find_task
from tickgate_core.competitions import COMPETITIONS, DEFAULT, competition_of
from tickgate_core.errors import UsageError
from tickgate_core.launch import Launch
from tickgate_core.paths import PathArgument
from tickgate_core.task import Task
from tickgate_protos.wire import KAGGLE_PORT
from tickgate_server import SCRATCH_VARIABLE, HostedServer, accepts, host_in_child, serve_here

if TYPE_CHECKING:
    from tickgate.results.run import Run

_serving: dict[str, ExitStack] = {}  # what stops the server at each address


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
            keep_state: Serve the function itself, as a rerun does, and not a copy in a process of its own.
        """
        if HostedServer.host:
            return super().serve()
        in_rerun = "KAGGLE_IS_COMPETITION_RERUN" in os.environ
        # A rerun's gateway calls from another container.
        address = os.environ.get("TICKGATE_ADDRESS", f"{'[::]' if in_rerun else '127.0.0.1'}:{KAGGLE_PORT}")
        if address not in _serving:
            _serving[address] = ExitStack()
            atexit.register(_serving[address].close)
        stack, task = _serving[address], self._likely_task()
        stack.close()  # the cell may be being run again
        if keep_state or in_rerun:
            stack.callback(serve_here(self.predict, task, address).stop)
        else:
            launch = Launch(copied(parse_predictor(self.predict), {}), Task.from_dict(task.to_dict()))
            stack.enter_context(serving_copy(launch, address))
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
        from tickgate_gateway import write_frame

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
