"""A job is a `RunSpec`, run by a gateway in a fresh process, here or on a cluster."""

import atexit
import gc
import os
import pickle
import queue
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from tickgate.hosts.carryover import refuse_if_taught
from tickgate.hosts.cleanup import guarded, private_folder
from tickgate.running.launch import execute
from tickgate.running.spec import RunSpec
from tickgate_core.errors import BaseTickgateError, ErrorKind, InterruptError, TickgateError
from tickgate_server.loading.sending import portable

Outcome = BaseTickgateError | None
# Each job as it ends: its index, and a function that puts its run folder in place and gives its outcome.
Ended = queue.SimpleQueue[tuple[int, Callable[[], Outcome]]]

LOG = "output.log"
SAVING_SECONDS = 1.2  # for a job that is told to stop
_POLL_SECONDS = 0.02
_LOG_BYTES = 1 << 20
_THREAD_SETTINGS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "POLARS_MAX_THREADS",
    "LOKY_MAX_CPU_COUNT",
)
# Without the current folder on the path, where a user's `random.py` would stand in for the library's.
_START = (
    f"import sys; sys.path[:] = filter(None, sys.path); import {__name__} as jobs; jobs.work(sys.argv[1])"
)


@dataclass(frozen=True)
class Job:
    spec: bytes  # pickled
    current_folder: str
    import_path: list[str]  # for a task whose metric is the user's function
    threads: int  # for each library that the environment does not already limit

    @classmethod
    def of(cls, spec: RunSpec, threads: int) -> "Job":
        import cloudpickle

        return cls(cloudpickle.dumps(spec), os.getcwd(), list(map(os.path.abspath, sys.path)), threads)


def detached(spec: RunSpec) -> RunSpec:
    """With a callable copied as it is now, so that all jobs get one version of it."""
    if not spec.keep_state:
        refuse_if_taught(spec.predictor)
    return replace(spec, predictor=portable(spec.predictor))


def run_job(job: Job, out: Path, frame: Path | None, stopped: Callable[[], bool]) -> Outcome:
    """Write the run folder `out`, and return the run's error. `frame` is an Arrow file to use as the data."""
    if stopped():
        return InterruptError("the run was interrupted before it started.")
    environment = dict.fromkeys(_THREAD_SETTINGS, str(job.threads)) | dict(os.environ)
    # A worker on another machine may lack the caller's folder.
    cwd = job.current_folder if os.path.isdir(job.current_folder) else None
    with private_folder() as scratch, (scratch / LOG).open("w+b") as log:
        (scratch / "job").write_bytes(pickle.dumps((job, out, frame)))
        command = [sys.executable, "-c", _START, str(scratch)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        with guarded(command, cwd=cwd, env=environment, **streams) as process:
            while process.poll() is None and not stopped():
                time.sleep(_POLL_SECONDS)
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(SAVING_SECONDS)
        log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_BYTES))
        out.mkdir(parents=True, exist_ok=True)
        (out / LOG).write_bytes(printed := log.read())
        with suppress(FileNotFoundError, EOFError):
            error: Outcome = pickle.loads((scratch / "error").read_bytes())
            return error
    if stopped():
        return InterruptError("the run was interrupted.")
    last_words = printed[-2000:].decode(errors="replace")
    message = f"the run's gateway ended with status {process.returncode}.\n{last_words}"
    return TickgateError(message, ErrorKind.UNFINISHED)


def work(scratch: str) -> None:
    """The life of a job's process."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # No predictor runs here, and a replay makes next to no garbage that needs collecting.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    job, out, frame = pickle.loads(Path(scratch, "job").read_bytes())
    sys.path += [entry for entry in job.import_path if entry not in sys.path]
    spec = replace(pickle.loads(job.spec), out=out, own_process=True, progress=False)
    if frame:
        import polars as pl

        spec = replace(spec, data=pl.read_ipc(frame))
    error = None
    try:
        execute(spec)
    except BaseTickgateError as failure:
        error, failure.run = failure, None
    Path(scratch, "error").write_bytes(pickle.dumps(error))
