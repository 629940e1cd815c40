"""The faults in data that would make a score wrong. All are looked for before the first batch."""

from collections.abc import Sequence

import polars as pl

from tickgate_core.errors import DataError
from tickgate_core.task import Task
from tickgate_gateway.data.table import Table
from tickgate_protos.wire import MAX_BATCH_ROWS

# Lags that equal the day's labels are a leak if chance would explain it less often than this.
_COINCIDENCE = 1e-4
_LEAK_SAMPLE_ROWS = 2000


def refuse_rows(rows: pl.DataFrame, bad: pl.Expr, fault: str, source: Table | str, task: Task) -> None:
    found = rows.filter(bad)
    if found.height:
        first = found.row(0, named=True)
        files = source if isinstance(source, str) else source.sources(first[task.date])
        place = ", ".join(f"{key} {first[key]}" for key in task.keys)
        raise DataError(f"{files}: {fault}, first at {place}.")


def check_keys(rows: pl.DataFrame, table: Table, task: Task) -> None:
    for key in task.keys:
        refuse_rows(rows, pl.col(key).is_null(), f"{key} is null", table, task)
    # Without a symbol column, nothing says that two rows of a batch are the same row.
    if task.symbol and rows.select(task.keys).hash_rows().n_unique() < rows.height:
        repeated = pl.struct(task.keys).is_duplicated()
        refuse_rows(
            rows, repeated, "duplicate keys: two rows stand for the same time and symbol", table, task
        )


def check_batches(rows: pl.DataFrame, table: Table, task: Task) -> None:
    check_keys(rows, table, task)
    if task.weight:
        weight = pl.col(task.weight)
        refuse_rows(rows, weight.is_null(), f"{task.weight} is null", table, task)
        refuse_rows(rows, weight < 0, f"{task.weight} is negative", table, task)
        refuse_rows(rows, weight.cast(pl.Float64).is_infinite(), f"{task.weight} is infinite", table, task)
    if task.scored in rows.columns:
        refuse_rows(rows, pl.col(task.scored).is_null(), f"{task.scored} is null", table, task)
    if rows.height > MAX_BATCH_ROWS:
        too_large = pl.len().over(task.date, task.time) > MAX_BATCH_ROWS
        refuse_rows(rows, too_large, f"a batch is past the limit of {MAX_BATCH_ROWS:,} rows", table, task)


def check_labels(rows: pl.DataFrame, source: Table | str, task: Task) -> None:
    scored, label = pl.col(task.scored), pl.col(task.target)
    refuse_rows(rows, scored & label.is_null(), f"the label {task.target} is null or missing", source, task)
    infinite = label.cast(pl.Float64).is_infinite()
    refuse_rows(rows, scored & infinite, f"the label {task.target} is infinite", source, task)


class IdCheck:
    """Ids must be unique over the whole run. Ids that rise, as Kaggle's do, are checked in little memory."""

    def __init__(self, table: Table, task: Task, dates: Sequence[int]) -> None:
        self._table, self._task, self._dates = table, task, dates
        self._highest: int | None = None
        self._checked_all = False

    def add(self, rows: pl.DataFrame) -> None:
        task, ids = self._task, pl.col(self._task.id)
        refuse_rows(rows, ids.is_null(), f"{task.id} is null", self._table, task)
        if self._checked_all:
            return
        lowest, highest, distinct = rows.select(low=ids.min(), high=ids.max(), count=ids.n_unique()).row(0)
        if distinct == rows.height and self._highest is not None and lowest <= self._highest:
            rows, self._checked_all = self._table.read(self._dates, [task.id, *task.keys]), True
        if distinct < rows.height:
            fault = f"{task.id} repeats; it must be unique over the run, not restart in each batch or day"
            refuse_rows(rows, ~ids.is_first_distinct(), fault, self._table, task)
        self._highest = highest


def check_no_leak(rows: pl.DataFrame, lags: pl.DataFrame, source: str, task: Task) -> None:
    lag = task.lag_names[task.target]
    pairs = (
        rows.head(_LEAK_SAMPLE_ROWS)
        .join(lags, on=task.keys[1:])
        .select(pl.col(task.target, lag).cast(pl.Float32))
        .drop_nulls()
    )
    if pairs.height and (pairs[task.target] == pairs[lag]).all():
        chance = float(((pairs[lag].unique_counts() / pairs.height) ** 2).sum())
        if chance**pairs.height < _COINCIDENCE:
            raise DataError(
                f"{source}: the lags for {task.date} {rows[task.date][0]} repeat that same day's labels, "
                "which is a leak. They must hold the previous day's; `tickgate export` writes them so."
            )
