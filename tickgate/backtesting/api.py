"""`tickgate.backtest`: plans the folds, runs them, and pools the scores."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tickgate.analysis.comparing import rank
from tickgate.backtesting import planning, store
from tickgate.backtesting.executors import run_all
from tickgate.backtesting.jobs import Outcome
from tickgate.backtesting.results import Backtest, FoldRun
from tickgate.backtesting.versions import Watched
from tickgate.results.folds import keep_pooled
from tickgate.results.run import Run
from tickgate.running.spec import RunSpec
from tickgate.running.tasks import TaskArgument
from tickgate_core.calendar import Days
from tickgate_core.errors import (
    BaseTickgateError,
    DataError,
    ErrorKind,
    InterruptError,
    PredictorError,
    UsageError,
    listed,
    require_at_least,
)
from tickgate_core.paths import PathArgument
from tickgate_core.task import Limits
from tickgate_gateway.output import writing

if TYPE_CHECKING:
    from tickgate_gateway.data.opening import Data


def backtest(
    predictors: Any,
    data: Data,
    *,
    folds: int,
    fold_days: int,
    days: Days = None,
    warmup_days: int = 0,
    gap_days: int = 0,
    task: TaskArgument = None,
    settings: Mapping[str, Any] | None = None,
    out: PathArgument = "runs/backtest",
    resume: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    kaggle_input: PathArgument | None = None,
    kaggle_lib: PathArgument | None = None,
    working: PathArgument | None = None,
    mounts: bool = True,
    keep_state: bool = False,
    progress: bool = True,
    **limits: float | None,
) -> Backtest:
    """Run each predictor on consecutive folds, each in a fresh process, and rank the predictors.

    Args:
        predictors: One predictor as `run` takes it, a list of them, or a dictionary of them by name.
        data: A path, a frame, or a `(test, lags)` pair of paths.
        folds: How many folds.
        fold_days: The scored days in each.
        days: The folds lie at the end of these days. Later ones are a holdout, which no predictor sees.
        warmup_days: Unscored days that are replayed before each fold.
        gap_days: How many days before those are hidden from `fit` and from the predictor's input.
        task: A `Task`, a competition's name or a task file. Left out, it is recognised from the data.
        settings: Keywords for each predictor's class or function. A list is a sweep over its values.
        out: The backtest's folder. Earlier results there are moved to `earlier/` within it.
        resume: Keep the finished runs of the backtest in `out`, and run the others.
        workers: Runs at once on this machine. Left out, one for each core.
        scheduler: The address of a Dask scheduler, to run on its cluster instead.
        kaggle_input: The folder that stands for /kaggle/input.
        kaggle_lib: A folder of utility scripts, which a submission imports by name.
        working: A folder that a submission's /kaggle/working starts as a copy of.
        mounts: False rewrites paths in the predictor's source, in place of using a mount namespace.
        keep_state: Allow a callable that has learned in an earlier run.
        progress: Show a progress line in a terminal.
        **limits: `timeout` and the other limits of `run`, for each run.

    Raises:
        TickgateError: It could not start, or a file changed under it. A failed run is in `failures` instead.
        InterruptError: It was stopped. The error's `run` is the backtest so far.
    """
    require_at_least(1, folds=folds, fold_days=fold_days, workers=1 if workers is None else workers)
    if unknown := [f"`{name}=`" for name in limits if name not in asdict(Limits())]:
        raise UsageError(f"A backtest takes no {listed(unknown)}.")
    options = dict(
        data=data,
        days=days,
        warmup_days=warmup_days,
        gap_days=gap_days,
        task=task,
        kaggle_input=kaggle_input,
        kaggle_lib=kaggle_lib,
        working=working,
        mounts=mounts,
        keep_state=keep_state,
        progress=progress,
        **limits,
    )
    entries, folder = planning.candidates(predictors, settings or {}, options), Path(out)
    first = entries[0].spec
    names = [entry.folder for entry in entries]
    spans, setup = planning.plan_folds(first, folds, fold_days)
    setup["settings"] = ", ".join(f"{name}={value!r}" for name, value in (settings or {}).items()) or "none"
    ours = [
        folder,
        *(folder / name for name in (*names, *store.OWN_NAMES)),
    ]  # `out` may be the current folder
    watched = Watched([entry.spec for entry in entries], ours)
    stage = replace(first.stage, private=True, outputs=folder.resolve())
    specs = {
        (entry.name, fold): replace(
            entry.spec, span=span, stage=stage, out=folder / entry.folder / fold.replace(":", "-")
        )
        for entry in entries
        for fold, span in spans.items()
    }
    identity = planning.identity(entries, spans)
    with store.claimed(folder):
        plan, aside = store.resumed(folder, identity, watched) if resume else None, None
        if not plan:
            plan, aside = store.start(folder, names, identity, watched)
        runs, error = _run_folds(specs, watched, workers, scheduler)
        result = Backtest(
            folder, first.task.measure.name, list(spans), runs, None, setup, plan.started, aside
        )
        if error:
            result.save(page=False)
            error.run = None if isinstance(error, UsageError) else result
            raise error
        result = _pooled(result, first)
        result.save()
    return result


def _run_folds(
    specs: dict[tuple[str, str], RunSpec], watched: Watched, workers: int | None, scheduler: str | None
) -> tuple[list[FoldRun], BaseTickgateError | None]:
    """Every predictor on every fold, and what stopped them early."""
    unfinished = InterruptError("the backtest stopped before this run ended.").record()
    runs, pending = {}, []
    for key, spec in specs.items():
        assert spec.out
        kept = _finished(spec.out)
        replaced = not kept and any(spec.out.glob("*"))
        runs[key] = FoldRun(
            *key,
            str(spec.out),
            kept.score if kept else None,
            None if kept else unfinished,
            bool(kept),
            replaced,
        )
        if not kept:
            _empty(spec.out)
            pending.append(key)
    folds = list(dict.fromkeys(fold for _, fold in specs))
    pending.sort(key=lambda key: folds.index(key[1]))  # so that a predictor that cannot start says so early
    changed: list[str] = []
    refusals: list[BaseTickgateError] = []

    def note(index: int, outcome: Outcome) -> bool:
        run = runs[key := pending[index]]
        changed[:] = changed or watched.changed()
        if changed and not outcome:  # it may have read either version, so it must never be resumed
            _empty(Path(run.folder))
        elif outcome:
            runs[key] = replace(run, error=outcome.record())
            if outcome.kind == ErrorKind.USAGE:
                refusals.append(outcome)
        else:
            runs[key] = replace(run, score=Run(run.folder).score, error=None)
        return not (changed or refusals)

    interrupted = bool(pending) and run_all([specs[key] for key in pending], workers, scheduler, note)
    error = next(iter(refusals), None)
    if changed:
        message = f"{listed(changed)} changed during the backtest, and all folds must run on the same files."
        error = PredictorError(message, ErrorKind.SHARED_FILES)
    elif interrupted:
        error = InterruptError("the backtest was interrupted. `resume=True` goes on from its finished runs.")
    return list(runs.values()), error


def _finished(folder: Path) -> Run | None:
    with suppress(DataError):
        run = Run(folder)
        if run.status == "ok" and run.submission.height == run.rows:
            return run
    return None


def _empty(folder: Path) -> None:
    """It is there from the start, so that the predictor's other folds never pass for the whole."""
    with writing(folder):
        if folder.exists():
            shutil.rmtree(folder)
        folder.mkdir(parents=True)


def _pooled(result: Backtest, spec: RunSpec) -> Backtest:
    failed = {run.predictor for run in result.failures}
    whole = {name: path for name, path in result.folders.items() if name not in failed}
    for path in whole.values():
        keep_pooled(path, spec.task)
    runs = {name: run for name, path in whole.items() if (run := Run(path)).score is not None}
    return replace(result, pooled=rank(runs) if runs else None)
