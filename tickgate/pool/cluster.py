"""Runs jobs on a Dask cluster, which itself starts again the job of a worker that it loses."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tickgate.inputs.data import Frame
from tickgate.pool.jobs import Ended, Job, JobError, run_job
from tickgate.running.spec import RunSpec
from tickgate.system.cleanup import private_folder
from tickgate_core.errors import ErrorKind, TickgateError, UsageError, option
from tickgate_core.paths import full_path
from tickgate_core.record import RECORD
from tickgate_gateway import writing

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.1


@contextmanager
def on_dask(specs: Sequence[RunSpec], scheduler: str, ended: Ended) -> Iterator[Callable[[], None]]:
    """Start the jobs. Yields a function that tells them to stop."""
    try:
        import distributed
    except ImportError as error:
        raise UsageError(
            f"{option('scheduler')} needs Dask. Install tickgate with its `dask` extra."
        ) from error
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {scheduler}: {error}") from error

    def announce(index: int, future: Any) -> None:
        ended.put((index, partial(_bring_back, future, specs[index].out)))

    with client:
        stop = distributed.Event(client=client)
        with warnings.catch_warnings():
            # Scattered data would die with its worker, where a task's result is made again.
            warnings.filterwarnings("ignore", "Sending large graph")
            data, rows = specs[0].data.from_anywhere(), None
            if isinstance(data, Frame):  # its rows are sent once, for all the jobs
                rows = client.submit(bytes, data.rows.rechunk().write_ipc(None).getvalue(), pure=False)
                data = replace(data, rows=data.rows.clear())
            jobs = [Job.of(_with_full_path(replace(spec, data=data))) for spec in specs]
            futures = [client.submit(_run_on_worker, job, rows, stop.name, pure=False) for job in jobs]
        for index, future in enumerate(futures):
            future.add_done_callback(partial(announce, index))
        yield stop.set


def _with_full_path(spec: RunSpec) -> RunSpec:
    """A worker may lack the caller's current folder."""
    predictor = spec.predictor
    if predictor.path:
        predictor = replace(predictor, source=str(full_path(predictor.path)))
    return replace(spec, predictor=predictor)


def _run_on_worker(job: Job, rows: bytes | None, stop_name: str) -> tuple[JobError, dict[str, bytes]]:
    import distributed

    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    stop = distributed.Event(stop_name, distributed.get_client())

    def stopped() -> bool:
        # Dask cannot end a task whose caller has gone. It only marks it.
        return bool(task.state == "cancelled" or stop.wait(_POLL_SECONDS))

    with private_folder() as scratch:
        out, frame = scratch / "run", scratch / "data.arrow"
        if rows:
            frame.write_bytes(rows)
        error = run_job(job, out, frame if rows else None, stopped)
        files = [path for path in out.rglob("*") if path.is_file() and not path.is_symlink()]
        return error, {str(path.relative_to(out)): path.read_bytes() for path in files}


def _bring_back(future: Any, out: Path | None) -> JobError:
    assert out
    try:
        result: tuple[JobError, dict[str, bytes]] = future.result()
    except Exception as failure:
        return TickgateError(f"Dask could not run it: {failure!r}", ErrorKind.UNFINISHED)
    future.release()
    error, files = result
    with writing(out):
        for name in sorted(files, key=lambda name: name == RECORD):  # last, as it may say "ok"
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_bytes(files[name])
    return error
