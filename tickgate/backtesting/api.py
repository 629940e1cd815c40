"""`tickgate.backtest`: plans the folds, runs them, and pools the scores."""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tickgate import wording
from tickgate.analysis.comparing import rank
from tickgate.backtesting import planning, store
from tickgate.backtesting.results import Backtest, FoldRun
from tickgate.backtesting.versions import Dependencies
from tickgate.inputs.data import Opened
from tickgate.pool.executors import run_all, warm_up
from tickgate.pool.jobs import JobError
from tickgate.results.folds import keep_pooled
from tickgate.results.run import Run
from tickgate.running.options import BacktestOptions, takes
from tickgate.running.spec import RunSpec
from tickgate.system.cleanup import private_folder
from tickgate.system.imports import import_meanwhile
from tickgate_core.errors import (
    BaseTickgateError,
    DataError,
    ErrorKind,
    InterruptError,
    PredictorError,
    UsageError,
    listed,
    option,
    require_at_least,
)
from tickgate_core.task import Task
from tickgate_gateway import TableSource, writing


@takes(BacktestOptions)
def backtest(options: BacktestOptions) -> Backtest:
    """Run each predictor on consecutive folds, each in a fresh process, and rank the predictors.

    A setting that is a list is a sweep over its values.

    Raises:
        TickgateError: It could not start, or a file changed under it. A failed run is in `failures` instead.
        InterruptError: It was stopped. The error's `run` is the backtest so far.
    """
    workers = 1 if options.workers is None else options.workers
    require_at_least(1, folds=options.folds, fold_days=options.fold_days, workers=workers)
    entries = planning.candidates(options)
    if not options.scheduler:
        warm_up(entries[0].spec, len(entries) * options.folds, options.workers)
    with private_folder() as scratch:
        source = planning.open_data(entries[0].spec, options.folds * options.fold_days, scratch)
        return _backtest(options, entries, source)


def _backtest(options: BacktestOptions, entries: list[planning.Candidate], source: TableSource) -> Backtest:
    first, folder, names = entries[0].spec, Path(options.out), [entry.folder for entry in entries]
    spans, setup = planning.plan_folds(source, first.span, options.folds, options.fold_days)
    setup["settings"] = wording.settings(options.settings or {}) or "none"
    # The folder's own entries are named too, since it may be the current folder.
    ours = [folder, *(folder / name for name in (*names, *store.OWN_NAMES))]
    files = Dependencies([entry.spec for entry in entries], ours)
    stage = replace(first.stage, shared_out=folder.resolve(), starts=len(spans))
    if not options.scheduler:
        source.expect_many_fits()
    data = Opened(first.data, source)
    specs = {
        (entry.name, fold): replace(
            entry.spec, data=data, span=span, stage=stage, out=folder / entry.folder / fold.replace(":", "-")
        )
        for entry in entries
        for fold, span in spans.items()
    }
    identity = planning.identity(entries, spans)
    with store.claimed(folder):
        plan, aside = store.resumed(folder, identity, files) if options.resume else None, None
        if not plan:
            plan, aside = store.start(folder, names, identity, files)
        import_meanwhile("scipy.special", "tickgate.results.charts")
        runs, error = _run_folds(specs, files, options.workers, options.scheduler)
        result = Backtest(
            folder, first.task.measure.name, list(spans), runs, None, setup, plan.started, aside
        )
        if error:
            result.save()
            error.run = None if isinstance(error, UsageError) else result
            raise error
        scored = _joined(result, first.task)
        trusted = list(dict.fromkeys(line for run in scored.values() for line in run.record.trusted))
        result = replace(result, pooled=rank(scored) if scored else None, trusted=trusted)
        result.save()
        result.save_page(scored)
    return result


def _run_folds(
    specs: dict[tuple[str, str], RunSpec], files: Dependencies, workers: int | None, scheduler: str | None
) -> tuple[list[FoldRun], BaseTickgateError | None]:
    """Every predictor on every fold, and what stopped them early."""
    unfinished = InterruptError("the backtest stopped before this run ended.").record()
    runs, pending = {}, []
    for key, spec in specs.items():
        assert spec.out
        if kept := _finished(spec.out):
            runs[key] = FoldRun(*key, str(spec.out), kept.score, None, reused=True, replaced=False)
            continue
        was_started = any(spec.out.glob("*"))
        runs[key] = FoldRun(*key, str(spec.out), None, unfinished, reused=False, replaced=was_started)
        _empty(spec.out)
        pending.append(key)
    folds = list(dict.fromkeys(fold for _, fold in specs))
    pending.sort(key=lambda key: folds.index(key[1]))  # so that a predictor that cannot start says so early
    changed: list[str] = []
    refusals: list[BaseTickgateError] = []

    def note(index: int, error: JobError) -> bool:
        run = runs[key := pending[index]]
        changed[:] = changed or files.changed()
        if changed and not error:  # it may have read either version, so it must never be resumed
            _empty(Path(run.folder))
        elif error:
            runs[key] = replace(run, error=error.record())
            if error.kind == ErrorKind.USAGE:
                refusals.append(error)
        else:
            runs[key] = replace(run, score=Run(run.folder).score, error=None)
        return not (changed or refusals)

    interrupted = bool(pending) and run_all([specs[key] for key in pending], workers, scheduler, note)
    error = next(iter(refusals), None)
    if changed:
        message = f"{listed(changed)} changed during the backtest, and all folds must run on the same files."
        error = PredictorError(message, ErrorKind.SHARED_FILES)
    elif interrupted:
        error = InterruptError(
            f"the backtest was interrupted. {option('resume', True)} goes on from its finished runs."
        )
    return list(runs.values()), error


def _finished(folder: Path) -> Run | None:
    with suppress(DataError):
        run = Run(folder)
        if run.status == "ok" and run.submission.height == run.rows:
            return run
    return None


def _empty(folder: Path) -> None:
    """Create the fold's folder now, so that a missing fold is noticed."""
    with writing(folder):
        if folder.exists():
            shutil.rmtree(folder)
        folder.mkdir(parents=True)


def _joined(result: Backtest, task: Task) -> dict[str, Run]:
    """Each predictor's folds as one run, for those that have a score on all of them."""
    failed = {run.predictor for run in result.failures}
    whole = {name: path for name, path in result.folders.items() if name not in failed}
    for path in whole.values():
        keep_pooled(path, task)
    return {name: run for name, path in whole.items() if (run := Run(path)).score is not None}
