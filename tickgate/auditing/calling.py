"""Calls the user's `prepare`, and brings what it returns into one form."""

import sys
from collections.abc import Callable
from typing import Any

import polars as pl

from tickgate_core.errors import DataError
from tickgate_core.task import Task
from tickgate_gateway import (
    are_days,
    as_dates,
    as_polars,
    as_type,
    in_order,
    is_text,
    require_columns,
    with_names,
)
from tickgate_server import format_error

_SOURCE = "What prepare returned"
_OF_POLARS = (pl.DataFrame, pl.Series)
_NOT_PANDAS = "Its argument is a polars frame. For pandas, start with raw.to_pandas()."


class Prepare:
    """A call gives the task's columns, in order of the keys. The first to `settle` fixes their types."""

    def __init__(self, function: Callable[[pl.DataFrame], Any], task: Task) -> None:
        self._function, self._task = function, task
        self._schema: pl.Schema | None = None
        self.rows_given = 0

    def settle(self, raw: pl.DataFrame) -> pl.DataFrame:
        """The result for all the data."""
        task, rows = self._task, self._frame(raw)
        needed = task.needed_columns
        require_columns(rows.columns, needed, _SOURCE)
        optional = [name for name in (task.scored, task.id) if name in rows and name not in needed]
        rows = rows[[*needed, *optional]]
        if raw.schema[task.date] == pl.Date and are_days(rows[task.date]):
            rows = rows.cast({task.date: pl.Date})
        self._schema = rows.schema
        return in_order(rows, task.keys)

    def __call__(self, raw: pl.DataFrame) -> pl.DataFrame:
        rows, schema = self._frame(raw), self._schema
        if schema is None:
            return rows
        columns = (rows[name] if name in rows else pl.Series(name, [None] * rows.height) for name in schema)
        rows = pl.DataFrame(one.cast(schema[one.name], strict=False) for one in columns)
        return in_order(rows, self._task.keys)

    def _frame(self, raw: pl.DataFrame) -> pl.DataFrame:
        task = self._task
        self.rows_given += raw.height
        try:
            rows = self._function(raw.clone())
            rows = rows.collect() if isinstance(rows, pl.LazyFrame) else rows
        except (Exception, SystemExit, pl.exceptions.PanicException) as error:
            inside = error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)
            lacks_a_method = isinstance(error, AttributeError) and isinstance(error.obj, _OF_POLARS)
            hint = _NOT_PANDAS if lacks_a_method else ""
            raise DataError(f"prepare raised:\n{format_error(inside)}{hint}") from error
        names = task.named_columns
        if (pandas := sys.modules.get("pandas")) and isinstance(rows, pandas.DataFrame):
            rows = _from_pandas(rows, names)
        if not isinstance(rows, pl.DataFrame):
            raise DataError(f"prepare must return a polars or pandas frame, not a {type(rows).__name__}.")
        rows = with_names(rows, names, _SOURCE)
        require_columns(rows.columns, task.keys, _SOURCE)
        rows = rows.select(pl.col(name) for name in rows.columns if name in names)
        return rows.with_columns(self._plain(column) for column in rows)

    def _plain(self, column: pl.Series) -> pl.Series:
        task = self._task
        if column.name == task.date:
            dates, clocks = as_dates(column, _SOURCE, task.date_types[task.date])
            offsets = {offset for clock in clocks for offset in clock["offset"]}
            if offsets - {0}:
                raise DataError(f"{_SOURCE} has {task.date} at a fixed offset. Use UTC, or a named zone.")
            return (dates.dt.replace_time_zone("UTC") if offsets else dates).alias(task.date)
        if column.name == task.known and column.null_count() < len(column):
            return as_dates(column, _SOURCE, task.date_types[column.name], in_utc=True)[0].alias(column.name)
        if column.name == task.time:
            return as_type(column, None, _SOURCE, whole=True)
        if is_text(column.dtype):
            return column.cast(pl.String)
        return column.fill_nan(None) if column.dtype.is_float() else column


def _from_pandas(rows: Any, names: list[str]) -> pl.DataFrame:
    """Its other columns may hold anything, so only the task's are converted."""
    wanted = {name.lower() for name in names}
    kept = [name for name in rows.columns if str(name).lower() in wanted]
    return as_polars(rows[kept or list(rows.columns)], _SOURCE)
