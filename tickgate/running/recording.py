"""Replays a source to a host, into a run folder."""

import sys
from contextlib import nullcontext
from pathlib import Path

from tickgate.results.run import Run
from tickgate.running.folders import new_folder
from tickgate.running.progress import progress_line
from tickgate.running.signals import on_interrupt
from tickgate.running.spec import RunSpec
from tickgate_core.errors import BaseTickgateError, InterruptError, PredictorError
from tickgate_core.record import FAILED_BATCH, Record
from tickgate_gateway.data.source import Source
from tickgate_gateway.host import Host
from tickgate_gateway.recorder import Recorder
from tickgate_gateway.replay import Options, Replay
from tickgate_gateway.tally import Tally


def start_record(spec: RunSpec, source: Source) -> tuple[Path, Recorder]:
    """A new run folder, which says that it is unfinished."""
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
    folder = new_folder(spec.out, spec.name)
    return folder, Recorder(folder.absolute(), record, is_part=bool(spec.span.part))


def record_run(spec: RunSpec, source: Source, host: Host) -> Run:
    folder, recorder = start_record(spec, source)
    record, error = recorder.record, None
    try:
        host.prepare(source, folder.absolute(), record)
    except BaseTickgateError as failure:
        error = failure
    except KeyboardInterrupt:
        error = InterruptError("the run was interrupted.")

    def keep(tally: Tally) -> None:
        if tally.batches:
            recorder.add(*tally.results())

    replay = Replay(source, host, record, Options(spec.separate_frames, spec.kaggle_rules, spec.on_memory))
    watched = spec.progress and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    with on_interrupt(replay.interrupt):
        try:
            if error:
                raise error
            with progress_line(replay, recorder, host, source.rows) if watched else nullcontext():
                replay.play(keep)
        except BaseTickgateError as failure:
            error = failure
            _point_at_batch(error, folder)
            host.explain(error)
        try:
            host.finish(folder.absolute(), record)
        except BaseTickgateError as failure:
            error = error or failure
        error = recorder.finish(error, host.accept_score)
    run = Run(folder, record)
    if error:
        error.run = run
        # With the predictor's own frames, if it ran here, so that a debugger opens where it failed.
        cause = error.__cause__ if type(error) is PredictorError else None
        raise error.with_traceback(cause.__traceback__ if cause else None)
    return run


def _point_at_batch(error: BaseTickgateError, folder: Path) -> None:
    if isinstance(error, PredictorError) and error.frames:
        seen = f"predict saw this day as {error.date_seen}. " if error.date_seen else ""
        error.message += f"\n{seen}The batch is saved in {folder / FAILED_BATCH}."
