"""What one run of a pool does. On a cluster it is a `Job`, whose gateway gets a fresh process."""

import os
import pickle
import queue
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path

from tickgate.running.executing import execute
from tickgate.running.options import Options
from tickgate.running.spec import RunSpec
from tickgate.system.cleanup import guarded, private_folder, python_calling
from tickgate.system.tuning import tune_for_a_gateway
from tickgate_core import pickling
from tickgate_core.errors import FLAGS_VARIABLE, BaseTickgateError, ErrorKind, InterruptError, TickgateError

JobError = BaseTickgateError | None
# Each job as it ends: its index, and a function that puts its run folder in place and gives its error.
Ended = queue.SimpleQueue[tuple[int, Callable[[], JobError]]]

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


def thread_limits(threads: int) -> dict[str, str]:
    return dict.fromkeys(_THREAD_SETTINGS, str(threads))


def attempt(spec: RunSpec) -> JobError:
    try:
        execute(spec)
    except BaseTickgateError as error:
        error.run = None
        return error
    return None


def keep_log(log: Path, out: Path) -> bytes:
    """Move the end of what a run printed to its folder, and return it."""
    with log.open("a+b") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_BYTES))
        out.mkdir(parents=True, exist_ok=True)
        (out / LOG).write_bytes(printed := file.read())
    log.unlink()
    return printed


@dataclass(frozen=True)
class Job:
    spec: bytes  # pickled
    current_folder: str
    variables: dict[str, str]  # for its environment, unless that sets them already

    @classmethod
    def of(cls, spec: RunSpec) -> "Job":
        variables = thread_limits(1)
        variables |= {FLAGS_VARIABLE: "1"} if FLAGS_VARIABLE in os.environ else {}
        # The user's own arguments are parsed already, and may be large or impossible to copy.
        shared = {field.name: getattr(spec.options, field.name) for field in fields(Options)}
        options = replace(Options(**shared), settings=None)
        return cls(pickling.dumps(replace(spec, options=options, progress=False)), os.getcwd(), variables)


def run_job(job: Job, out: Path, frame: Path | None, stopped: Callable[[], bool]) -> JobError:
    """Write the run folder `out`, and return the run's error. `frame` is an Arrow file to use as the data."""
    if stopped():
        return InterruptError("the run was interrupted before it started.")
    environment = job.variables | dict(os.environ)
    # A worker on another machine may lack the caller's folder.
    cwd = job.current_folder if os.path.isdir(job.current_folder) else None
    with private_folder() as scratch, (scratch / LOG).open("w+b") as log:
        (scratch / "job").write_bytes(pickle.dumps((job, out, frame)))
        command = python_calling(__name__, "work", scratch)
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        with guarded(command, cwd=cwd, env=environment, **streams) as process:
            while process.poll() is None and not stopped():
                time.sleep(_POLL_SECONDS)
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(SAVING_SECONDS)
        printed = keep_log(scratch / LOG, out)
        with suppress(FileNotFoundError, EOFError):
            error: JobError = pickle.loads((scratch / "error").read_bytes())
            return error
    if stopped():
        return InterruptError("the run was interrupted.")
    last_words = printed[-2000:].decode(errors="replace")
    message = f"the run's gateway ended with status {process.returncode}.\n{last_words}"
    return TickgateError(message, ErrorKind.UNFINISHED)


def work(scratch: str) -> None:
    """The life of a job's process."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tune_for_a_gateway()
    job, out, frame = pickle.loads(Path(scratch, "job").read_bytes())
    spec = replace(pickling.loads(job.spec), out=out)
    if frame:
        import polars as pl

        spec = replace(spec, data=replace(spec.data, rows=pl.read_ipc(frame)))
    Path(scratch, "error").write_bytes(pickle.dumps(attempt(spec)))
