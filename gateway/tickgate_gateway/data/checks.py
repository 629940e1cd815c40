"""The faults in data that would make a score wrong. All are looked for before the first batch."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tickgate_core.calendar import Date
from tickgate_core.errors import DataError
from tickgate_core.task import Task
from tickgate_gateway.data.columns import day_of
from tickgate_gateway.data.table import Table
from tickgate_protos.wire import MAX_BATCH_ROWS


def rises(rows: pl.DataFrame, by: Sequence[str], *, strictly: bool) -> bool:
    """Whether the rows are in order, which is far cheaper to see than to bring about."""
    rising = np.full(max(0, rows.height - 1), not strictly)
    for key in reversed(by):
        column = rows[key]
        values = (column.rank("dense") if column.dtype == pl.String else column.to_physical()).to_numpy()
        rising = (values[1:] > values[:-1]) | ((values[1:] == values[:-1]) & rising)
    return bool(rising.all())


def in_order(rows: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    return rows if rises(rows, by, strictly=False) else rows.sort(by, maintain_order=True)


def refuse_rows(rows: pl.DataFrame, bad: pl.Expr, fault: str, source: Table | str, task: Task) -> None:
    if rows.select(bad.any()).item():
        first = rows.filter(bad).head(1)
        day = first.select(day_of(task.date, first.schema[task.date])).item()
        files = source if isinstance(source, str) else source.sources(day)
        place = ", ".join(f"{key} {first[key][0]}" for key in task.keys)
        raise DataError(f"{files}: {fault}, first at {place}.")


def check_keys(rows: pl.DataFrame, table: Table, task: Task) -> None:
    for key in task.keys:
        if rows[key].has_nulls():
            refuse_rows(rows, pl.col(key).is_null(), f"{key} is null", table, task)
    # Without a symbol column, nothing says that two rows of a batch are the same row.
    if (task.symbol or task.id == task.date) and not rises(rows, task.keys, strictly=True):
        fault = f"duplicate keys: two rows have the same {', '.join(task.keys)}"
        refuse_rows(rows, pl.struct(task.keys).is_duplicated(), fault, table, task)


def check_batches(rows: pl.DataFrame, table: Table, task: Task) -> None:
    check_keys(rows, table, task)
    weights = rows[task.weight].to_numpy() if task.weight else np.ones(1)
    if task.weight and not (weights.min() >= 0 and weights.max() < np.inf):
        weight = pl.col(task.weight)
        refuse_rows(rows, weight.is_null(), f"{task.weight} is null", table, task)
        refuse_rows(rows, weight < 0, f"{task.weight} is negative", table, task)
        refuse_rows(rows, weight.is_infinite(), f"{task.weight} is infinite", table, task)
    if task.scored in rows.columns:
        refuse_rows(rows, pl.col(task.scored).is_null(), f"{task.scored} is null", table, task)
    if rows.height > MAX_BATCH_ROWS:
        too_large = pl.len().over(task.batch_keys) > MAX_BATCH_ROWS
        refuse_rows(rows, too_large, f"a batch is past the limit of {MAX_BATCH_ROWS:,} rows", table, task)


def check_labels(rows: pl.DataFrame, source: Table | str, task: Task) -> None:
    for label in task.targets:
        if rows.schema[label].is_float() and rows[label].is_infinite().any():
            infinite = pl.col(task.scored) & pl.col(label).is_infinite()
            refuse_rows(rows, infinite, f"the label {label} is infinite", source, task)


class IdCheck:
    """Ids must be unique over the whole run. Ids that rise, as Kaggle's do, are checked in little memory."""

    def __init__(self, table: Table, task: Task, dates: Sequence[Date]) -> None:
        self._table, self._task, self._dates = table, task, dates
        self._highest: int | None = None
        self._checked_all = False

    def add(self, rows: pl.DataFrame) -> None:
        task, ids = self._task, pl.col(self._task.id)
        refuse_rows(rows, ids.is_null(), f"{task.id} is null", self._table, task)
        if self._checked_all:
            return
        lowest, highest = rows.select(low=ids.min(), high=ids.max()).row(0)
        if self._highest is not None and lowest <= self._highest:
            rows, self._checked_all = self._table.read(self._dates, [task.id, *task.keys]), True
        if not rises(rows, [task.id], strictly=True):
            fault = f"{task.id} repeats; it must be unique over the run, not restart in each batch or day"
            refuse_rows(rows, ~ids.is_first_distinct(), fault, self._table, task)
        self._highest = highest
