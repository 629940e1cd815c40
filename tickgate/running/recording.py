"""Replays a source to a host, into a run folder."""

from contextlib import nullcontext
from pathlib import Path

from tickgate.hosts.host import Host
from tickgate.results.run import Run
from tickgate.running.folders import new_folder
from tickgate.running.progress import progress_line
from tickgate.running.spec import RunSpec
from tickgate.stage.staging import Staging
from tickgate.system.imports import import_meanwhile
from tickgate.system.signals import on_interrupt
from tickgate.system.terminal import is_watched
from tickgate_core.errors import BaseTickgateError, InterruptError, OutputError, PredictorError
from tickgate_core.record import FAILED_BATCH, Record
from tickgate_gateway import Recorder, Replay, ReplayOptions, TableSource

_MANY_ROWS = 100_000


def start_record(spec: RunSpec, source: TableSource) -> tuple[Path, Recorder]:
    """A new run folder, which says that it is unfinished."""
    record = Record(
        metric=source.task.measure.name,
        truth=source.truth,
        predictor=spec.predictor.name,
        settings=spec.settings,
        data=source.name,
        lockstep=spec.lockstep,
        notes=source.notes,
        trusted=list(source.trusted),
        closest_features=source.closest_features,
        refit_days=spec.span.refit,
        overlap=source.overlap,
        label_batches=source.label_batches,
        task=source.task,
    )
    folder = new_folder(spec.out, spec.predictor.name)
    return folder, Recorder(folder.absolute(), record, spec.no_score)


def record_run(spec: RunSpec, source: TableSource, host: Host, scratch: Path) -> Run:
    folder, recorder = start_record(spec, source)
    record = recorder.record
    error = _start(spec, source, host, scratch, folder.absolute(), record)
    replay = Replay(
        source, host, record, ReplayOptions(spec.separate_frames, spec.kaggle_rules, spec.on_day, spec.stop)
    )
    if source.rows > _MANY_ROWS:
        import_meanwhile("scipy.special")  # for the score's interval
    with on_interrupt(replay.interrupt):
        error = error or _play(replay, recorder, source.rows if spec.progress and is_watched() else None)
        if isinstance(error, PredictorError) and error.frames:
            seen = f"predict saw this day as {error.date_seen}. " if error.date_seen else ""
            error.hints["batch"] = f"{seen}The batch is saved in {folder / FAILED_BATCH}."
        try:
            host.finish(folder.absolute(), record, error)
        except BaseTickgateError as failure:
            error = error or failure
        error = recorder.finish(error)
    run = Run(folder, record)
    if error:
        error.run = run
        # With the predictor's own frames, if it ran here, so that a debugger opens where it failed.
        cause = error.__cause__ if type(error) is PredictorError else None
        raise error.with_traceback(cause.__traceback__ if cause else None)
    return run


def _start(
    spec: RunSpec, source: TableSource, host: Host, scratch: Path, folder: Path, record: Record
) -> BaseTickgateError | None:
    """Lay out the predictor's files, and start it. Returns what went wrong, if anything."""
    try:
        staging = None
        if spec.container or spec.predictor.kind in ("file", "module", "copy"):
            staging = Staging(spec.stage, spec.predictor, source.task, source.basis, scratch, folder)
        host.start(spec.launch(source.task), staging, record)
    except BaseTickgateError as failure:
        return failure
    except OSError as failure:
        return OutputError(f"The predictor's files cannot be laid out: {failure}")
    except KeyboardInterrupt:
        return InterruptError("the run was interrupted.")
    return None


def _play(replay: Replay, recorder: Recorder, shown_rows: int | None) -> BaseTickgateError | None:
    try:
        with progress_line(replay, recorder, shown_rows) if shown_rows else nullcontext():
            replay.play(recorder.add)
    except BaseTickgateError as failure:
        return failure
    return None
