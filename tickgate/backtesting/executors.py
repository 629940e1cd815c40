"""Runs jobs on this machine's cores or on a Dask cluster. Both yield `(index, files)` as jobs finish."""

import os
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace

from tickgate.backtesting.jobs import LOG, Job, run_job
from tickgate_core.errors import UsageError

Finished = Generator[tuple[int, dict[str, bytes]], None, None]
_CONNECT_SECONDS = 10


def on_this_machine(jobs: Sequence[Job], workers: int | None) -> Finished:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(workers or cores, len(jobs))
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(workers)  # each thread only waits for a process
    try:
        threads = max(1, cores // workers)
        futures = {
            pool.submit(run_job, replace(job, threads=threads), cancelled): n for n, job in enumerate(jobs)
        }
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def on_dask(jobs: Sequence[Job], scheduler: str) -> Finished:
    try:
        import distributed
    except ImportError:
        raise UsageError("--scheduler needs Dask. Install tickgate with its `dask` extra.") from None
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        # Dask itself reschedules the job of a worker that it loses.
        futures = {client.submit(run_job, job, pure=False): n for n, job in enumerate(jobs)}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                files = future.result()
            except Exception as error:
                files = {LOG: f"Dask could not run it: {error!r}".encode()}
            yield futures.pop(future), files
