"""Runs the stretches, and joins them into one ordinary run folder."""

import shutil
import sys
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

from tickgate.backtesting.executors import cores, run_all
from tickgate.backtesting.jobs import LOG, Outcome, detached
from tickgate.hosts.cleanup import private_folder
from tickgate.results.run import Run
from tickgate.running.launch import execute
from tickgate.running.recording import start_record
from tickgate.running.signals import on_interrupt
from tickgate.running.sources import open_data
from tickgate.running.spec import RunSpec
from tickgate.splitting.stretches import Replayed, plan_stretches
from tickgate_core.errors import (
    ErrorKind,
    InterruptError,
    OutputError,
    UsageError,
    printable,
    require_at_least,
)
from tickgate_core.record import WORKING, Stretch
from tickgate_gateway.output import writing
from tickgate_gateway.recorder import Recorder

STRETCHES = "stretches"


class _UnsplittableError(Exception):
    """The stretches do not make the run that one piece would."""


def execute_split(
    spec: RunSpec, workers: int | None, remembers_days: int | None, scheduler: str | None
) -> Run:
    """As `execute`, on several cores or a cluster."""
    require_at_least(1, workers=1 if workers is None else workers)
    require_at_least(0, remembers_days=remembers_days or 0)
    if not scheduler and (workers == 1 or (workers is None and remembers_days is None)):
        return execute(spec)
    if remembers_days is None and workers != 1:
        raise UsageError(
            "To split a run, say with `remembers_days=` how many earlier days the predictor remembers."
        )
    if scheduler and not workers:
        raise UsageError("With `scheduler=`, say with `workers=` how many stretches to make.")
    if spec.connect or spec.pdb or spec.profile:
        raise UsageError(
            "`connect=`, `pdb=True` and `profile=True` need a run in one piece, on this machine."
        )
    spec = replace(spec, given_task=spec.task)
    with private_folder() as scratch:
        source = open_data(spec, scratch)
        stretches = plan_stretches(source.dates, workers or cores(), remembers_days or 0, spec.span.warmup)
        why = f"{len(source.dates):,} days are too few to gain by splitting"
        if len(stretches) > 1 or scheduler:
            sent = detached(spec)
            folder, recorder = start_record(spec, source)
            try:
                return _in_stretches(sent, stretches, folder, recorder, scheduler)
            except _UnsplittableError as error:
                why, spec = str(error), replace(spec, out=folder)
                _clear(folder)
                print(printable(f"tickgate: {why}. Replaying in one piece."), file=sys.stderr)
            except UsageError as error:
                if not error.run:  # no scheduler answered
                    _clear(folder)
                raise
        source.notes.append(f"Replayed in one piece: {why}.")
        return execute(replace(spec, data=lambda task, scratch: source))


def _in_stretches(
    spec: RunSpec, stretches: list[Stretch], folder: Path, recorder: Recorder, scheduler: str | None
) -> Run:
    stage = replace(spec.stage, private=True, outputs=folder.resolve())
    places = [folder / STRETCHES / f"{stretch.first}-{stretch.last}" for stretch in stretches]
    specs = [
        replace(spec, span=replace(spec.span, part=(stretch.start, stretch.last)), stage=stage, out=place)
        for stretch, place in zip(stretches, places, strict=True)
    ]
    outcomes: dict[int, Outcome] = {}

    def goes_on(index: int, outcome: Outcome) -> bool:
        """A failure is the run's only once every stretch before it has ended well."""
        outcomes[index] = outcome
        return not any(outcomes[n] for n in takewhile(outcomes.__contains__, count()))

    recorder.record.split = stretches
    interrupted = run_all(specs, len(specs), scheduler, goes_on)
    stopped = InterruptError("the run was interrupted.")
    ends = [(Replayed(place), outcomes.get(index, stopped)) for index, place in enumerate(places)]
    with on_interrupt(lambda: None):  # all that is left is to save the work
        error = _join(ends, folder, recorder, stopped if interrupted else None)
    run = Run(folder, recorder.record)
    if error:
        error.run = run
        raise error
    return run


def _join(
    ends: list[tuple[Replayed, Outcome]], folder: Path, recorder: Recorder, interrupt: Outcome
) -> Outcome:
    """Record the stretches up to the first failure, and return that."""
    joined: list[Replayed] = []
    for stretch, (replayed, error) in zip(recorder.record.split, ends, strict=True):
        why = replayed.disagreement(joined[-1]) if joined else None
        if error and error.kind == ErrorKind.SHARED_FILES:
            why = "without mounts the stretches share the files that the predictor writes"
        if why and not interrupt:
            raise _UnsplittableError(why)
        if why:
            error = interrupt
            break
        _add(recorder, replayed, stretch)
        joined.append(replayed)
        if error:
            break
    if error:
        error.message = error.message.replace(str(replayed.folder.absolute()), str(folder))
    with writing(folder):
        if (written := joined[-1].folder / WORKING).exists():
            written.rename(folder / WORKING)
    error = recorder.finish(error)
    for replayed in [] if isinstance(error, OutputError) else joined:
        _clear(replayed.folder, keep=(LOG, WORKING))
    return error


def _add(recorder: Recorder, replayed: Replayed, stretch: Stretch) -> None:
    record, theirs = recorder.record, replayed.record
    if not theirs:
        return
    if stretch == record.split[0]:
        record.stage, record.startup_seconds = theirs.stage, theirs.startup_seconds
    record.notes = list(dict.fromkeys([*record.notes, *theirs.notes]))
    record.kaggle_rejects = list(dict.fromkeys([*record.kaggle_rejects, *theirs.kaggle_rejects]))
    days, tables = replayed.since(stretch.first)
    if days:
        recorder.add(days, tables)


def _clear(folder: Path, keep: tuple[str, ...] = ()) -> None:
    for entry in folder.glob("*"):
        if entry.name not in keep:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
