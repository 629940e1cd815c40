"""Runs jobs on this machine's cores or on a Dask cluster."""

import math
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from tickgate.hosts.forking import preload
from tickgate.pool.cluster import on_dask
from tickgate.pool.jobs import SAVING_SECONDS, Ended, JobError, attempt, keep_log, thread_limits
from tickgate.running.executing import libraries_to_fork_with
from tickgate.running.spec import RunSpec
from tickgate.system.cleanup import private_folder
from tickgate.system.signals import on_interrupt
from tickgate.system.terminal import is_watched
from tickgate_core.errors import InterruptError
from tickgate_gateway import writing

_POLL_SECONDS = 0.05
_COLLECTING_SECONDS = 0.4


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _shared_out(runs: int, workers: int | None) -> tuple[int, dict[str, str]]:
    """How many go at once, and the variables that give each its share of the cores."""
    workers = min(workers or cores(), runs)
    return workers, thread_limits(max(1, cores() // workers))


def warm_up(first: RunSpec, runs: int, workers: int | None) -> None:
    """Have the first run's libraries loaded for `run_all`, while the data is still being read."""
    if (libraries := libraries_to_fork_with(first)) is not None:
        preload(libraries, _shared_out(runs, workers)[1])


def run_all(
    specs: Sequence[RunSpec],
    workers: int | None,
    scheduler: str | None,
    goes_on: Callable[[int, JobError], bool],
) -> bool:
    """Run specs that share their data, each into its `out`. Returns whether the user interrupted them.

    `goes_on` is told of each as it ends. Once it says no, or on an interrupt, the others save what they have.
    """
    ended, interrupted = Ended(), threading.Event()
    shown = specs[0].progress and is_watched()
    with (
        on_dask(specs, scheduler, ended) if scheduler else _here(specs, workers, ended) as stop,
        on_interrupt(interrupted.set),
        tqdm(
            total=len(specs), unit="run", miniters=0, mininterval=0.5, leave=False, disable=not shown
        ) as bar,
    ):
        left, wanted, deadline = len(specs), True, math.inf
        while left and time.monotonic() < deadline:
            if deadline == math.inf and (interrupted.is_set() or not wanted):
                deadline = time.monotonic() + SAVING_SECONDS + _COLLECTING_SECONDS
                stop()
            with suppress(queue.Empty):
                index, collect = ended.get(timeout=_POLL_SECONDS)
                wanted &= goes_on(index, collect())
                left -= 1
            bar.update(len(specs) - left - bar.n)  # also by none, to move its clock
    return interrupted.is_set()


@contextmanager
def _here(specs: Sequence[RunSpec], workers: int | None, ended: Ended) -> Iterator[Callable[[], None]]:
    """Each gateway is a thread, so that they all share the data. Each predictor has a process."""
    workers, variables = _shared_out(len(specs), workers)
    stop = threading.Event()

    def run(spec: RunSpec, log: Path) -> JobError:
        assert spec.out
        if stop.is_set():
            return InterruptError("the run was interrupted before it started.")
        error = attempt(replace(spec, output=log, variables=variables, stop=stop, progress=False))
        with writing(spec.out):
            keep_log(log, spec.out)
        return error

    def announce(index: int, future: "Future[JobError]") -> None:
        ended.put((index, future.result))

    with private_folder() as scratch, ThreadPoolExecutor(workers, "tickgate-run") as pool:
        try:
            for index, spec in enumerate(specs):
                pool.submit(run, spec, scratch / str(index)).add_done_callback(partial(announce, index))
            yield stop.set
        finally:
            stop.set()
