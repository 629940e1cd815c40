"""One run in stretches of days, side by side, for a predictor that remembers only so many days."""

import shutil
import sys
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

from tickgate.backtesting.seams import disagreement, plan_stretches
from tickgate.inputs.data import Assembled, Opened
from tickgate.pool.executors import cores, run_all
from tickgate.pool.jobs import LOG, JobError
from tickgate.results.folds import Joined, RunFolder
from tickgate.results.run import Run
from tickgate.running.executing import execute
from tickgate.running.recording import start_record
from tickgate.running.spec import RunSpec
from tickgate.system.cleanup import private_folder
from tickgate.system.signals import on_interrupt
from tickgate_core.errors import (
    ErrorKind,
    InterruptError,
    OutputError,
    UsageError,
    option,
    printable,
    require_at_least,
)
from tickgate_core.record import RECORD, TABLES, WORKING, Record, Stretch
from tickgate_gateway import Recorder, writing

STRETCHES = "stretches"


class _UnsplittableError(Exception):
    """The stretches do not make the run that one piece would."""


def execute_split(
    spec: RunSpec, workers: int | None, remembers_days: int | None, scheduler: str | None
) -> Run:
    """As `execute`, on several cores or a cluster."""
    require_at_least(1, workers=1 if workers is None else workers)
    require_at_least(0, remembers_days=remembers_days or 0)
    if workers == 1 and not scheduler:
        return execute(spec)
    _require_splittable(spec, workers, remembers_days, scheduler)
    spec = spec.with_task(spec.task)
    with private_folder() as scratch:
        source = spec.data.open(spec.task, spec.span, scratch)
        stretches = plan_stretches(source.dates, workers or cores(), remembers_days or 0, spec.span.warmup)
        why = f"{len(source.dates):,} days are too few to gain by splitting"
        if len(stretches) > 1 or scheduler:
            folder, recorder = start_record(spec, source)
            if len(stretches) > 1:
                recorder.record.trusted.append(f"that the predictor remembers only {remembers_days} days")
            try:
                return _in_stretches(
                    replace(spec, data=Opened(spec.data, source)), stretches, folder, recorder, scheduler
                )
            except _UnsplittableError as error:
                why, spec = str(error), replace(spec, out=folder)
                _clear(folder)
                print(printable(f"tickgate: {why}. Replaying in one piece."), file=sys.stderr)
            except UsageError as error:
                if not error.run:  # no scheduler answered
                    _clear(folder)
                raise
        source.notes.append(f"Replayed in one piece: {why}.")
        return execute(replace(spec, data=Assembled(lambda scratch: source)))


def _require_splittable(
    spec: RunSpec, workers: int | None, remembers: int | None, scheduler: str | None
) -> None:
    if remembers is None and workers != 1:
        raise UsageError(
            f"To split a run, say with {option('remembers_days')} how many earlier days the "
            "predictor remembers."
        )
    if scheduler and not workers:
        raise UsageError(
            f"With {option('scheduler')}, say with {option('workers')} how many stretches to make."
        )
    if spec.predictor.kind in ("server", "callable") or spec.pdb or spec.profile:
        flags = ", ".join(option(name, True) for name in ("keep_state", "pdb", "profile"))
        raise UsageError(f"{flags} and {option('connect')} need a run in one piece, on this machine.")


def _in_stretches(
    spec: RunSpec, stretches: list[Stretch], folder: Path, recorder: Recorder, scheduler: str | None
) -> Run:
    stage = replace(spec.stage, shared_out=folder.resolve())
    spec = replace(spec, stage=stage, no_score="this is one stretch of a longer run.")
    places = [folder / STRETCHES / f"{stretch.first}-{stretch.last}" for stretch in stretches]
    specs = [
        replace(spec, span=replace(spec.span, part=(stretch.start, stretch.last)), out=place)
        for stretch, place in zip(stretches, places, strict=True)
    ]
    errors: dict[int, JobError] = {}

    def goes_on(index: int, error: JobError) -> bool:
        """A failure is the run's only once every stretch before it has ended well."""
        errors[index] = error
        return not any(errors[n] for n in takewhile(errors.__contains__, count()))

    recorder.record.split = stretches
    interrupted = run_all(specs, len(specs), scheduler, goes_on)
    stopped = InterruptError("the run was interrupted.")
    with on_interrupt(lambda: None):  # all that is left is to save the work
        ends = {place: errors.get(index, stopped) for index, place in enumerate(places)}
        parts, error = _up_to_first_failure(ends, stopped if interrupted else None)
        error = _record(parts, error, folder, recorder)
    run = Run(folder, recorder.record)
    if error:
        error.run = run
        raise error
    return run


def _up_to_first_failure(ends: dict[Path, JobError], interrupt: JobError) -> tuple[list[RunFolder], JobError]:
    """The stretches that follow on from each other, and the failure of the last one."""
    parts: list[RunFolder] = []
    for place, error in ends.items():
        part = RunFolder(place, Record.read(place)) if (place / RECORD).exists() else None
        why = disagreement(parts[-1], part) if parts else None
        if error and error.kind == ErrorKind.SHARED_FILES:
            why = "without mounts the stretches share the files that the predictor writes"
        if why and not interrupt:
            raise _UnsplittableError(why)
        if why:
            return parts, interrupt
        parts += [part] if part else []
        if error:
            return parts, error
    return parts, None


def _record(parts: list[RunFolder], error: JobError, folder: Path, recorder: Recorder) -> JobError:
    if parts:
        joined, last = Joined(folder, parts), parts[-1].path
        for name in ("stage", "startup_seconds", "refit_seconds"):
            setattr(recorder.record, name, getattr(joined.record, name))
        recorder.record.add_remarks(joined.record)
        if joined.record.days:
            recorder.add(
                joined.record.days, {name: joined.table(name) for name in TABLES if joined.has(name)}
            )
        if error:
            error.hints = {kind: hint.replace(str(last), str(folder)) for kind, hint in error.hints.items()}
        with writing(folder):
            if (last / WORKING).exists():
                (last / WORKING).rename(folder / WORKING)
    error = recorder.finish(error)
    for part in [] if isinstance(error, OutputError) else parts:
        _clear(part.path, keep=(LOG, WORKING))
    return error


def _clear(folder: Path, keep: tuple[str, ...] = ()) -> None:
    for entry in folder.glob("*"):
        if entry.name in keep:
            continue
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()
