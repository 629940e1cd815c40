"""One predictor on one fold. This is the function that a worker runs, here or on a cluster."""

import os
import subprocess
import sys
import threading
from dataclasses import dataclass

from tickgate.hosts.cleanup import guarded, private_folder

LOG = "output.log"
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


@dataclass(frozen=True)
class Job:
    arguments: tuple[str, ...]  # of `tickgate run`
    working_folder: str
    threads: int = 1  # for each library that the environment does not already limit


def run_job(job: Job, cancelled: threading.Event | None = None) -> dict[str, bytes]:
    """The files of the run folder, by relative path. Each attempt starts from nothing."""
    cancelled = cancelled or threading.Event()
    threads = dict.fromkeys(_THREAD_SETTINGS, str(job.threads))
    # A worker on another machine may lack the caller's folder.
    cwd = job.working_folder if os.path.isdir(job.working_folder) else None
    with private_folder() as scratch, (scratch / LOG).open("w+b") as log:
        out = scratch / "run"
        command = [sys.executable, "-m", "tickgate", "run", f"--out={out}", *job.arguments]
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        with guarded(command, cwd=cwd, env=threads | dict(os.environ), **streams) as process:
            while process.poll() is None and not cancelled.wait(0.02):
                pass
        log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_BYTES))
        files = {
            str(path.relative_to(out)): path.read_bytes() for path in out.rglob("[!.]*") if path.is_file()
        }
        return files | {LOG: log.read()}
