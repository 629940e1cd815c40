"""The few lines printed at the end of a run."""

import polars as pl

from tickgate import wording
from tickgate.results.budget import Budget
from tickgate.wording import duration
from tickgate_core.errors import counted, listed, option
from tickgate_core.metrics.metric import Metric
from tickgate_core.metrics.own import is_own
from tickgate_core.record import Latency, Record
from tickgate_core.task import Task

_SHOWN_PREDICTIONS = 40


def score_line(record: Record, metric: Metric, interval: tuple[float, float] | None) -> str:
    if record.score is None:
        return f"none: {record.no_score}"
    score = wording.estimate(record.score, interval)
    score += f", 95% interval {wording.interval(interval)}" if interval and interval[0] < interval[1] else ""
    scored = counted(record.scored_rows, "scored row")
    direction = f"; {'higher' if metric.higher_is_better else 'lower'} is better" if is_own(metric) else ""
    too_few = "" if interval else "; too few days for an interval"
    return f"{score} ({metric.title} on {scored}, against {record.truth}{direction}{too_few})"


def newest_predictions(predictions: pl.DataFrame, task: Task) -> str:
    """For days that have no labels yet, where the predictions are all that there is to see."""
    has_times = bool(task.time) or predictions["time"].dtype == pl.Time
    shown = predictions.drop(["time"] * (not has_times) + ["symbol"] * predictions["symbol"].has_nulls())
    newest = shown.tail(_SHOWN_PREDICTIONS).rows()
    lines = [shown.columns, *([*map(str, keys), wording.number(value)] for *keys, value in newest)]
    more = f"\nThese are the last of {shown.height:,}. To save all, pass {option('predictions', 'FILE')}."
    return wording.table(lines) + more * (shown.height > _SHOWN_PREDICTIONS)


def facts(record: Record, budget: Budget, folds: list[str]) -> list[tuple[str, str]]:
    days, starts = record.days, [stretch.first for stretch in record.split]
    refits = f"every {counted(record.refit_days or 0, 'day')}, {duration(record.refit_seconds)} in all"
    lines = [
        ("predictor", record.predictor),
        ("settings", wording.settings(record.settings)),
        ("data", record.data + (f", dates {days[0].date} to {days[-1].date}" if days else "")),
        ("folds", listed(folds, 8)),
        ("split", f"among {len(starts)} workers, from dates {listed(starts, 8)}" if starts else ""),
        ("refit", refits if record.refit_days else ""),
        ("cut", listed(record.cut, 4)),
        ("withheld", listed(record.withheld, 4)),
        ("on trust", listed(record.trusted, 6, "; ")),
        ("rows", _rows(record)),
        *(_latency(record, record.latency) if record.latency and record.task.limits.timeout else []),
    ]
    if record.batches and budget.has_horizon and not folds:
        lines += [("" if index else "budget", line) for index, line in enumerate(budget.lines())]
    lines += [("note", note) for note in _notes(record)]
    return [(name, text) for name, text in lines if text]


def _rows(record: Record) -> str:
    parts = [f"{record.rows:,} in {counted(record.batches, 'batch')}, {duration(record.seconds)}"]
    if clip := record.task.clip:
        parts.append(f"{record.clipped:,} clipped to [{clip[0]:g}, {clip[1]:g}]")
    if record.unlabelled_rows:
        parts.append(f"{counted(record.unlabelled_rows, 'prediction')} unscored for want of a label")
    return "; ".join(parts)


def _latency(record: Record, latency: Latency) -> list[tuple[str, str]]:
    usual = ", ".join(f"{key} {duration(getattr(latency, key))}" for key in ("p50", "p90", "p99", "first"))
    slowest = f"{duration(latency.max)} of the {record.task.limits.timeout:g} s limit"
    place = wording.batch(record.task, latency.slowest_date, latency.slowest_time)
    return [("latency", usual), ("slowest", f"{slowest}, at {place}")]


def _notes(record: Record) -> list[str]:
    notes = [*record.notes, *(f"Kaggle would reject it: {why}" for why in record.kaggle_rejects)]
    is_baseline = record.predictor.partition(":")[0] in ("zero", "constant")
    if record.constant_batches > record.batches / 2 and record.batches > 1 and not is_baseline:
        share = f"{record.constant_batches:,} of {record.batches:,}"
        notes.append(
            f"Predictions were constant on most batches ({share}): a baseline, or a silent fallback?"
        )
    return notes
