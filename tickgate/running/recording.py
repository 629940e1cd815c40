"""Consumes the replay: records its steps, and shows its progress."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from tickgate.results.run import Run
from tickgate.running.folders import new_folder
from tickgate.running.spec import RunSpec
from tickgate_core.errors import BaseTickgateError
from tickgate_core.record import Record
from tickgate_gateway.data.source import Source
from tickgate_gateway.host import Host
from tickgate_gateway.recorder import Recorder
from tickgate_gateway.replay import Replay, Step

_REFRESH_SECONDS = 0.2


def record_run(spec: RunSpec, source: Source, host: Host) -> Run:
    folder = new_folder(spec.out, spec.name)
    record = Record(
        metric=source.task.measure.name,
        truth=source.truth,
        predictor=spec.name,
        settings=spec.settings,
        data=source.table.name,
        lockstep=spec.lockstep,
        notes=source.notes,
        task=source.task,
    )
    replay = Replay(source, host, record, kaggle_rules=spec.kaggle_rules)
    recorder = Recorder(folder.absolute(), source, replay, record)
    watched = spec.progress and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    error: BaseTickgateError | None = None
    with _on_interrupt(replay.interrupt):
        try:
            host.prepare(source, folder.absolute(), record)
            with closing(replay.steps()) as steps:
                for step in _with_progress(steps, recorder, source.rows) if watched else steps:
                    recorder.add(step)
        except BaseTickgateError as failure:
            error = failure
        try:
            host.finish(folder.absolute(), record)
        except BaseTickgateError as failure:
            error = error or failure
        error = recorder.finish(error)
    run = Run(folder, recorder.record)
    if error:
        error.run = run
        raise error.with_traceback(None)
    return run


@contextmanager
def _on_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """Ask for a stop in place of a `KeyboardInterrupt`, which could land in the middle of a write."""
    numbers = [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []
    ours = [number for number in numbers if signal.getsignal(number) is signal.default_int_handler]
    for number in ours:
        signal.signal(number, lambda *_: stop())
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.default_int_handler)


def _with_progress(steps: Iterator[Step], recorder: Recorder, total_rows: int) -> Iterator[Step]:
    from tqdm import tqdm

    with tqdm(
        desc="waiting for the predictor", total=total_rows, unit=" rows", unit_scale=True, leave=False
    ) as bar:
        refresh_at = 0.0
        for step in steps:
            yield step
            if time.monotonic() > refresh_at:
                rows, score = recorder.progress()
                bar.set_description(f"day {step.day.date}", refresh=False)
                bar.set_postfix_str("" if score is None else f"score {score:.6f}", refresh=False)
                bar.update(rows - bar.n)
                refresh_at = time.monotonic() + _REFRESH_SECONDS
