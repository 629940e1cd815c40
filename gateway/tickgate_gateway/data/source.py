"""What train and test data have in common: a range of days, checked up front and read one at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import polars as pl

from tickgate_core.calendar import Calendar, Span
from tickgate_core.errors import DataError, UsageError
from tickgate_core.task import Task
from tickgate_gateway.data import checks
from tickgate_gateway.data.columns import polars_types
from tickgate_gateway.data.table import Table

_CHECK_ROWS = 400_000


@dataclass
class Day:
    task: Task
    date: int  # the data's own
    test: pl.DataFrame
    lags: pl.DataFrame
    solution: pl.DataFrame  # row for row with `test`; stays in the gateway

    @cached_property
    def bounds(self) -> list[int]:
        """Batch `i` is the rows from `bounds[i]` up to `bounds[i + 1]`."""
        return [0, *accumulate(self.test[self.task.batch_keys[-1]].rle().struct.unnest().to_series())]

    @cached_property
    def batches(self) -> int:
        return len(self.bounds) - 1

    def batch(self, index: int) -> pl.DataFrame:
        return self.test[self.bounds[index] : self.bounds[index + 1]]


class Source(ABC):
    truth: str | None  # where the labels come from, in words

    def __init__(self, table: Table, task: Task, span: Span) -> None:
        self.table, self.task, self.span = table, task, span
        self.notes: list[str] = []
        self.calendar = Calendar(table.dates)
        self.dates: list[Any] = self.calendar.between(span.first, span.last)[-(span.most or 0) :]
        if not table.dates:
            raise DataError(f"{table.name} has no rows.")
        if not self.dates:
            asked = ":".join("" if end is None else str(end) for end in (span.first, span.last))
            raise DataError(
                f"{table.name} has no dates in the range {asked}. "
                f"Its dates run from {table.dates[0]} to {table.dates[-1]}."
            )
        if span.warmup >= len(self.dates):
            raise UsageError(f"{span.warmup} warm-up days leave none of the {len(self.dates)} days to score.")

    @property
    def rows(self) -> int:
        return sum(map(self.table.rows, self.dates))

    def days(self) -> Iterator[Day]:
        task, next_id = self.task, 0
        for number, date in enumerate(self.dates):
            rows = self._rows(date)
            if task.id not in rows.columns:
                rows = rows.with_columns(
                    pl.int_range(next_id, next_id + pl.len(), dtype=pl.Int64).alias(task.id)
                )
            next_id += rows.height
            today = pl.lit(number if task.renumber else date, self.table.types[task.date]).alias(task.date)
            test = rows.select(task.test_columns).with_columns(today).rechunk()
            lags = self._lags(date).with_columns(today).select(*task.keys, *task.lag_names.values())
            yield Day(task, date, test, lags, rows.select(task.solution_columns))

    def history(self) -> pl.LazyFrame:
        """The days that `fit` may learn from. Test files have none."""
        types = polars_types(self.task.types) | self.table.types
        return pl.LazyFrame(schema={name: types.get(name, pl.Float64) for name in self.task.train_columns})

    @abstractmethod
    def _rows(self, date: int) -> pl.DataFrame:
        """The day in order, with the scored flag and the target; null where the label is not known."""

    @abstractmethod
    def _lags(self, date: int) -> pl.DataFrame: ...

    def _settle(self, table: Table, columns: list[str], types: dict[str, Any] | None = None) -> None:
        """Bring `columns` to the task's types, or to `types` where those name them."""
        task = self.task
        wanted = polars_types(task.types) | {task.id: pl.Int64, task.scored: pl.Boolean}
        wanted |= {lag: wanted[label] for label, lag in task.lag_names.items() if label in wanted}
        for name in (task.target, *task.weights):  # these must be numbers in any task
            if not all(
                found and (found.is_numeric() or found == pl.Boolean) for found in table.found_types(name)
            ):
                wanted.setdefault(name, pl.Float64)
        # Jane Street's symbols are numbers; another task's may be names.
        numbered = [key for key in task.keys[2:] if wanted.get(key, pl.String).is_integer()]
        table.settle(
            columns, wanted | (types or {}), whole=[task.id, task.date, task.batch_keys[-1], *numbered]
        )

    def _with_scored(self, rows: pl.DataFrame) -> pl.DataFrame:
        task = self.task
        scored = pl.col(task.date) >= self.dates[self.span.warmup]
        if task.scored in rows.columns:
            scored &= pl.col(task.scored)
        return rows.with_columns(scored.alias(task.scored))

    def _checked_blocks(self) -> Iterator[pl.DataFrame]:
        """The narrow columns of every day, several days at a time, with the checks on keys and weights."""
        task, table = self.task, self.table
        columns = [name for name in task.solution_columns if name in table.types]
        ids = checks.IdCheck(table, task, self.dates)
        step = max(1, _CHECK_ROWS * len(self.dates) // self.rows)
        for start in range(0, len(self.dates), step):
            rows = table.read(self.dates[start : start + step], columns)
            checks.check_batches(rows, table, task)
            if task.id in columns:
                ids.add(rows)
            yield self._with_scored(rows)


def in_order(rows: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    order = rows.select(pl.arg_sort_by(by, maintain_order=True)).to_series()
    return rows if order.is_sorted() else rows[order]
