"""A run's scored rows under names that are the same for every task."""

import numpy as np
import polars as pl

from tickgate_core.metrics.formulas import Array
from tickgate_core.task import Task


def day_and_time(frame: pl.DataFrame, task: Task) -> tuple[pl.Expr, pl.Expr]:
    """A timestamp gives both. With no time column, the time is 0."""
    date = pl.col(task.date)
    stamped = frame[task.date].dtype == pl.Datetime
    time = pl.col(task.time) if task.time else date.dt.time() if stamped else pl.lit(0, pl.Int64)
    return date.dt.date() if stamped else date, time


def scored_rows(solution: pl.DataFrame, submission: pl.DataFrame, task: Task) -> pl.DataFrame:
    """A row for each label that counts. The two frames must match row for row, as a run's own do."""
    rows = long_rows(solution, submission, task)
    return rows.filter(pl.col("scored") & pl.col("target").is_not_nan()).drop("scored")


def long_rows(solution: pl.DataFrame, submission: pl.DataFrame, task: Task) -> pl.DataFrame:
    """A row for each prediction, scored or not. In a task with many targets, each is a symbol."""
    date, time = day_and_time(solution, task)
    rows = solution.select(
        id=pl.col(task.id),
        date=date,
        time=time,
        symbol=pl.col(task.symbol) if task.symbol else pl.lit(None, pl.Int8),
        weight=pl.col(task.weight).cast(pl.Float64) if task.weight else pl.lit(1.0, pl.Float64),
        scored=pl.col(task.scored),
        **({"rate": pl.col(task.rate).cast(pl.Float64)} if task.rate else {}),
    )
    if task.calling.reply == "columns":
        row, column = np.divmod(np.arange(rows.height * len(task.targets)), len(task.targets))
        rows = rows[row].with_columns(symbol=pl.Series(task.targets).gather(column))
    return rows.select(
        pl.exclude("rate"),
        target=_stacked(solution, task.targets),
        prediction=_stacked(submission, task.predictions),
        **({"rate": pl.col("rate")} if task.rate else {}),
    )


def _stacked(frame: pl.DataFrame, names: list[str]) -> pl.Series:
    """The columns' values, row after row."""
    if len(names) == 1:
        return frame[names[0]].cast(pl.Float64)
    return pl.Series(frame[names].to_numpy().astype(float).ravel(), nan_to_null=True)


def group_numbers(keys: pl.Series) -> tuple[pl.Series, Array]:
    """The sorted distinct keys, and each row's position among them."""
    distinct = keys.unique().sort()
    return distinct, distinct.search_sorted(keys).to_numpy().astype(np.intp)


def group_rows(numbers: Array) -> list[Array]:
    return np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])
