"""A run's scored rows under names that are the same for every task."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from tickgate_core.metrics.formulas import Array
from tickgate_core.task import Task


def day_and_time(frame: pl.DataFrame, date: str, time: str | None) -> tuple[pl.Expr, pl.Expr]:
    """From the columns of those names. A timestamp gives both, and with no time column the time is 0."""
    is_timestamp = frame[date].dtype == pl.Datetime
    of_day = pl.col(date).dt.time() if is_timestamp else pl.lit(0, pl.Int64)
    return pl.col(date).dt.date() if is_timestamp else pl.col(date), pl.col(time) if time else of_day


def scored_rows(solution: pl.DataFrame, submission: pl.DataFrame, task: Task) -> pl.DataFrame:
    """A row for each label that counts. The two frames must match row for row, as a run's own do."""
    return only_scored(long_rows(solution, submission, task))


def only_scored(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("scored") & pl.col("target").is_not_nan()).drop("scored")


def long_rows(solution: pl.DataFrame, submission: pl.DataFrame, task: Task) -> pl.DataFrame:
    """A row for each prediction, scored or not. In a task with many targets, each is a symbol."""
    roles = ("id", "date", "time", "symbol", "weight", "scored", "rate")
    keys = standard_keys(solution, {role: name for role in roles if (name := getattr(task, role))})
    return with_values(keys, solution[task.targets], submission[task.predictions])


def standard_keys(frame: pl.DataFrame, names: Mapping[str, str]) -> pl.DataFrame:
    """The columns that `names` gives for each role, under the role's name.

    Absent symbols and weights are made up.
    """
    columns = {"id": pl.col(names["id"])}
    if "date" in names:
        columns["date"], columns["time"] = day_and_time(frame, names["date"], names.get("time"))
        if getattr(frame[names["date"]].dtype, "time_zone", None) not in (None, "UTC"):
            stamp = pl.col(names["date"]).dt
            columns["utc_offset"] = (stamp.base_utc_offset() + stamp.dst_offset()).dt.total_minutes()
    columns["symbol"] = pl.col(names["symbol"]) if "symbol" in names else pl.lit(None, pl.Int8)
    columns["weight"] = (pl.col(names["weight"]) if "weight" in names else pl.lit(1.0)).cast(pl.Float64)
    if "scored" in names:
        columns["scored"] = pl.col(names["scored"])
    if "rate" in names:
        columns["rate"] = pl.col(names["rate"]).cast(pl.Float64)
    return frame.select(**columns)


def with_values(rows: pl.DataFrame, labels: pl.DataFrame, predictions: pl.DataFrame) -> pl.DataFrame:
    """`rows` with `target` and `prediction`. Several columns of labels give a row each, as symbols."""
    if labels.width > 1:
        row, column = np.divmod(np.arange(rows.height * labels.width), labels.width)
        rows = rows[row].with_columns(symbol=pl.Series(labels.columns).gather(column))
    rows = rows.with_columns(target=_stacked(labels), prediction=_stacked(predictions))
    return rows.select(pl.exclude("rate"), "^rate$")


def _stacked(columns: pl.DataFrame) -> pl.Series:
    """The columns' values, row after row."""
    if columns.width == 1:
        return columns.to_series().cast(pl.Float64)
    return pl.Series(columns.to_numpy().astype(float).ravel(), nan_to_null=True)


def group_numbers(keys: pl.Series) -> tuple[pl.Series, Array]:
    """The sorted distinct keys, and each row's position among them."""
    distinct = keys.unique().sort()
    return distinct, distinct.search_sorted(keys).to_numpy().astype(np.intp)


def group_rows(numbers: Array) -> list[Array]:
    return np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])
