"""What train and test data have in common: a range of days, checked up front and read a block at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tickgate_core.calendar import Calendar, Date, Span
from tickgate_core.errors import DataError, UsageError
from tickgate_core.task import Task
from tickgate_gateway.data import checks
from tickgate_gateway.data.block import Block, Day, run_starts
from tickgate_gateway.data.checks import DAY
from tickgate_gateway.data.columns import day_of, lookalikes, polars_types
from tickgate_gateway.data.origin import Origin
from tickgate_gateway.data.table import Table
from tickgate_gateway.source import History

_BLOCK_CELLS = 2_000_000
_CHECK_CELLS = 4_000_000


class TableSource(ABC):
    """Frames pass between its methods with one more column, `DAY`: the day's position in the calendar."""

    truth: str | None  # where the labels come from, in words
    is_renumbered = False  # whether its own dates may count from 0, where train's do not

    def __init__(self, table: Table, task: Task, span: Span) -> None:
        if task.calling.all_features:
            others = {*task.present_columns, *task.labels} - set(task.features)
            task = replace(task, features=tuple(name for name in table.columns if name not in others))
        self.table, self.task, self.span = table, task, span
        self.name = table.name
        self.notes: list[str] = []
        self.files: list[Path] = []  # the data's own, those of its rows first
        self.is_synthetic = False
        self.basis = self  # the source whose history and files the predictor gets
        self.history_links = table.links
        self.sent_types: dict[Any, Any] = {}  # for columns that go to the predictor in another type
        self.calendar = Calendar(table.dates)
        if not table.dates:
            raise DataError(f"{table.name} has no rows.")
        self.dates = self.calendar.between(span.first, span.last)[-(span.most or 0) :]
        if not self.dates:
            asked = ":".join("" if end is None else str(end) for end in (span.first, span.last))
            raise DataError(
                f"{table.name} has no dates in the range {asked}. "
                f"Its dates run from {table.dates[0]} to {table.dates[-1]}."
            )
        if span.warmup >= len(self.dates):
            raise UsageError(f"{span.warmup} warm-up days leave none of the {len(self.dates)} days to score.")
        self.replayed = Calendar(self.dates).between(*span.part) if span.part else self.dates
        self.history_dates: Sequence[Date] = []
        self._first = self.calendar.position(self.dates[0])

    @cached_property
    def rows(self) -> int:
        """How many will be replayed."""
        return sum(map(self.table.rows, self.replayed))

    def blocks(self, dates: Sequence[Date] | None = None) -> Iterator[Block]:
        """The days that are replayed, or else these."""
        task, dates = self.task, dates or self.replayed
        next_id = sum(map(self.table.rows, self.dates[: self.dates.index(dates[0])]))
        for part in self._chunks(dates, _BLOCK_CELLS // len(task.train_columns)):
            rows, lags = self._read(part)
            if task.id not in rows.columns:
                ids = np.arange(next_id, next_id + rows.height)
                rows = rows.hstack([pl.Series(task.id, ids)])
            next_id += rows.height
            first = self.calendar.position(part[0])
            days = np.arange(first, first + len(part) + 1)
            test = self._dated(rows) if task.renumber else rows
            yield Block(
                task,
                list(part),
                test[task.test_columns].cast(self.sent_types) if self.sent_types else test[task.test_columns],
                rows[task.solution_columns],
                np.searchsorted(rows[DAY].to_numpy(), days).tolist(),
                [self._dated(frame).drop(DAY) for frame in lags],
                [np.searchsorted(frame[DAY].to_numpy(), days).tolist() for frame in lags],
            )

    @property
    def date_type(self) -> Any:
        return self.table.types[self.task.date]

    def last_days(self) -> dict[Path, Date]:
        """The last date in each file of train."""
        return {}

    def origin(self) -> Origin | None:
        """What an export must record of its dates, if it counts them from 0."""
        if not self.task.renumber or self.is_renumbered:
            return None
        return Origin([date for date in self.calendar.dates if isinstance(date, int)], self._first)

    def first_batch(self) -> pl.DataFrame:
        return next(self.blocks(self.dates[:1])).batch(0)

    def days(self) -> Iterator[Day]:
        return (day for block in self.blocks(self.dates) for day in block.days())

    def history(self, today: Date | None = None) -> History:
        return self.basis._history(today)

    def _history(self, today: Date | None) -> History:
        """Test files have none."""
        types = polars_types(self.task.types) | self.table.types
        return History(
            pl.LazyFrame(schema={name: types.get(name, pl.Float64) for name in self.task.train_columns}), 0
        )

    @abstractmethod
    def _read(self, dates: Sequence[Date]) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
        """The rows in order, with the scored flag and the labels; and the lags that go with each day."""

    def _chunks(self, dates: Sequence[Date], most_rows: int) -> Iterator[Sequence[Date]]:
        """`dates` in parts of at most so many rows, or else of one day."""
        start, rows = 0, 0
        for index, count in enumerate(map(self.table.rows, dates)):
            if rows and rows + count > most_rows:
                yield dates[start:index]
                start, rows = index, 0
            rows += count
        yield dates[start:]

    def _numbered(self, rows: pl.DataFrame, days: Sequence[int]) -> pl.DataFrame:
        """The rows in order of day, with `DAY`. `days` has a number for each of their dates."""
        name = self.task.date
        dates = rows[[name]].select(day_of(name, rows.schema[name])).to_series()
        if not dates.is_sorted():  # they lay in several files
            order = dates.to_physical().to_numpy().argsort(kind="stable")
            rows, dates = rows[order], dates.gather(order)
        counts = np.diff(run_starts(dates), prepend=0, append=rows.height) if rows.height else 0
        return rows.hstack([pl.Series(DAY, np.repeat(np.array(days, np.int32), counts))])

    def _own_rows(self, dates: Sequence[Date], columns: Sequence[str]) -> pl.DataFrame:
        first = self.calendar.position(dates[0]) if dates else 0
        return self._numbered(self.table.read(dates, columns), range(first, first + len(dates)))

    def _dated(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With the date that the predictor is told for `DAY`. A timestamp keeps its time of day."""
        name, dtype = self.task.date, self.table.types[self.task.date]
        if self.task.renumber:
            dates = (rows[DAY] - self._first).cast(dtype)
        elif not isinstance(dtype, pl.Datetime):
            dates = self._date_values.gather(rows[DAY]).cast(dtype)
        else:
            parts = pl.DataFrame({"day": self._date_values.gather(rows[DAY]), "time": rows[name].dt.time()})
            dates = parts.select(pl.col("day").dt.combine(pl.col("time"))).to_series()
            zoned = dates.dt.replace_time_zone(dtype.time_zone, ambiguous="earliest", non_existent="null")
            dates = zoned.cast(dtype)
        return with_series(rows, [dates.alias(name)])

    @cached_property
    def _date_values(self) -> pl.Series:
        return pl.Series(self.calendar.dates)

    def _settle(self, table: Table, columns: list[str], types: dict[str, Any] | None = None) -> None:
        """Bring `columns` to the task's types, or to `types` where those name them."""
        task = self.task
        wanted = polars_types(task.types) | {task.scored: pl.Boolean}
        if task.id != task.date:
            wanted[task.id] = pl.Int64
        scored = task.scored_labels
        for name in (*scored, *map(task.lag_names.__getitem__, scored), *task.weights):
            found = table.found_types(name)  # these must be numbers in any task
            if name in columns and not all(one and (one.is_numeric() or one == pl.Boolean) for one in found):
                wanted.setdefault(name, pl.Float64)
        wanted |= {lag: wanted[label] for label, lag in task.lag_names.items() if label in wanted}
        # A task's symbols may be numbers or names.
        numbered = [task.symbol] if task.symbol and wanted.get(task.symbol, pl.String).is_integer() else []
        table.settle(columns, wanted | (types or {}), whole=[task.id, *task.batch_keys, *numbered])

    def _with_scored(self, rows: pl.DataFrame) -> pl.DataFrame:
        task = self.task
        scored = (rows[DAY] >= self._first + self.span.warmup).alias(task.scored)
        if task.scored in rows.columns:
            scored &= rows[task.scored]
        return with_series(rows, [scored])

    def _checked_chunks(self, more: Sequence[str] = ()) -> Iterator[tuple[Sequence[Date], pl.DataFrame]]:
        """The narrow columns of every day, several days at a time, with the checks on keys and weights."""
        task, table = self.task, self.table
        columns = [name for name in (*task.solution_columns, *more) if name in table.types]
        ids = checks.IdCheck(table, task, self.replayed)
        for dates in self._chunks(self.replayed, _CHECK_CELLS // max(10, len(columns))):
            rows = self._own_rows(dates, columns)
            checks.check_batches(rows, table, task)
            if task.symbol and dates[0] == self.replayed[0]:
                self.notes += lookalikes(rows[task.symbol])
            if task.id in columns:
                ids.add(rows)
            yield dates, rows


def with_series(rows: pl.DataFrame, columns: Sequence[pl.Series]) -> pl.DataFrame:
    """As `with_columns`, less its query engine, which splits a wide frame up and copies it together again."""
    return pl.DataFrame(list(({column.name: column for column in (*rows, *columns)}).values()))
