"""Consumes the replay: records its steps, and shows its progress."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from tickgate.analysis.runs import Run
from tickgate.arguments import PathArgument, new_folder
from tickgate_gateway.data.source import Source
from tickgate_gateway.host import Host
from tickgate_gateway.recorder import Recorder
from tickgate_gateway.replay import Replay, Step
from tickgate_protos.errors import TickgateError

_REFRESH_SECONDS = 0.2


def record_run(
    source: Source,
    host: Host,
    name: str,
    out: PathArgument | None,
    *,
    lockstep: bool,
    fit: bool,
    progress: bool,
) -> Run:
    folder = new_folder(out, name)
    replay = Replay(source, host, lockstep=lockstep, fit=fit)
    about = {"predictor": name, "data": source.table.name, "lockstep": lockstep}
    recorder = Recorder(folder.absolute(), source, replay, about)
    watched = progress and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    error: TickgateError | None = None
    with _on_interrupt(replay.interrupt):
        try:
            with closing(replay.steps()) as steps:
                for step in _with_progress(steps, recorder, source.rows) if watched else steps:
                    recorder.add(step)
        except TickgateError as failure:
            error = failure
        error = recorder.finish(error)
    run = Run(folder, recorder.record)
    if error:
        error.run = run
        raise error.with_traceback(None) from None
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
