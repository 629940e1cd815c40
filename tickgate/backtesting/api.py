"""`tickgate.backtest`: plans the folds, runs what is missing, and pools the scores."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import polars as pl
from tqdm import tqdm

from tickgate.analysis.comparing import rank
from tickgate.backtesting.executors import on_dask, on_this_machine
from tickgate.backtesting.jobs import LOG, Job
from tickgate.backtesting.results import Backtest, FoldRun
from tickgate.backtesting.store import Slot
from tickgate.hosts.cleanup import private_folder
from tickgate.results.run import Run
from tickgate.running.folders import short_name
from tickgate.running.tasks import find_task
from tickgate.wording import as_flags
from tickgate_core import record as run_folder
from tickgate_core.calendar import Span
from tickgate_core.errors import DataError, ErrorKind, PredictorError, UsageError, require_at_least
from tickgate_core.metrics.catalog import find_metric
from tickgate_core.paths import PathArgument
from tickgate_core.task import Task
from tickgate_gateway.data.opening import open_source
from tickgate_server.loading.spec import Spec


def backtest(
    predictors: PathArgument | Sequence[PathArgument],
    data: PathArgument,
    *,
    folds: int,
    fold_days: int,
    gap_days: int = 0,
    warmup_days: int = 0,
    out: PathArgument = "runs/backtest",
    workers: int | None = None,
    scheduler: str | None = None,
    kaggle_input: PathArgument | None = None,
    task: PathArgument | None = None,
    progress: bool = True,
    **limits: float | None,
) -> Backtest:
    """Run each predictor on consecutive folds at the end of `data`. `limits` are those that `run` takes."""
    given = predictors if isinstance(predictors, list | tuple) else [predictors]
    if not all(isinstance(name, str | os.PathLike) for name in (*given, data, task or "")):
        raise UsageError(
            "Each run has a fresh process, so name predictors ('model.py:predict'), data and task as files."
        )
    names = list(dict.fromkeys(map(str, given)))
    require_at_least(
        1, predictors=len(names), folds=folds, fold_days=fold_days, workers=1 if workers is None else workers
    )
    require_at_least(0, gap_days=gap_days, warmup_days=warmup_days)
    settings = find_task(task).limited(limits)
    paths = {"data": data, "kaggle_input": kaggle_input, "task": task}
    options = {key: os.path.abspath(path) for key, path in paths.items() if path}
    flags = as_flags(**options, **limits, gap_days=gap_days, warmup_days=warmup_days)
    ranges = dict(_folds(data, settings, folds, fold_days, warmup_days))

    slots = []
    for name in names:
        for fold, days in ranges.items():
            job = Job((*flags, f"--days={days}", "--", _absolute(name)), os.getcwd())
            folder = Path(out, _folder_name(name), fold.replace(":", "-"))
            slots.append(Slot(name, fold, folder, job))
    pending = slots
    if pending:
        jobs = [slot.job for slot in pending]
        with closing(on_dask(jobs, scheduler) if scheduler else on_this_machine(jobs, workers)) as finished:
            for index, files in tqdm(
                finished, total=len(jobs), unit="run", leave=False, disable=None if progress else True
            ):
                pending[index].save(files)

    runs = [_fold_run(slot) for slot in slots]
    whole = [name for name in names if all(run.score is not None for run in runs if run.predictor == name)]
    scored = {
        name: pl.concat(Run(run.folder).scored for run in runs if run.predictor == name) for name in whole
    }
    pooled = rank(scored, find_metric(settings.metric)) if scored else None
    result = Backtest(Path(out), settings.metric, list(ranges), runs, pooled)
    result.save()
    return result


def _folds(
    data: PathArgument, task: Task, folds: int, fold_days: int, warmup: int
) -> Iterator[tuple[str, str]]:
    """Each fold's scored dates, and the dates it replays, warm-up included."""
    needed = folds * fold_days + warmup
    with private_folder() as scratch:
        dates = open_source(data, task, Span(most=needed), scratch).dates
    if len(dates) < needed:
        raise DataError(f"{data} has {len(dates)} days, but these folds and their warm-up need {needed}.")
    for start in range(warmup, needed, fold_days):
        last = dates[start + fold_days - 1]
        yield f"{dates[start]}:{last}", f"{dates[start - warmup]}:{last}"


def _absolute(predictor: str) -> str:
    return os.path.abspath(predictor) if Spec.parse(predictor).kind == "file" else predictor


def _folder_name(predictor: str) -> str:
    """With a hash, because two folders may each hold a `model.py`."""
    return f"{short_name(predictor)}-{hashlib.sha256(_absolute(predictor).encode()).hexdigest()[:6]}"


def _fold_run(slot: Slot) -> FoldRun:
    if (slot.folder / run_folder.RECORD).exists():
        run = Run(slot.folder)
        score, error = run.score, run.error
    else:
        log = (slot.folder / LOG).read_text(encoding="utf-8", errors="replace")
        score, error = (
            None,
            PredictorError(f"the run did not start: {log[-2000:]}", ErrorKind.STARTUP).record(),
        )
    return FoldRun(slot.predictor, slot.fold, str(slot.folder), score, error, slot.reused, slot.replaced)
