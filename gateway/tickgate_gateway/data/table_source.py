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
from tickgate_core.delays import Delay
from tickgate_core.errors import DataError, UsageError
from tickgate_core.task import Task
from tickgate_gateway.data import checks
from tickgate_gateway.data.block import FIRST_ROW, LAST, Block
from tickgate_gateway.data.clock import Clock, Numbers
from tickgate_gateway.data.columns import is_number, lookalikes, polars_types
from tickgate_gateway.data.origin import Origin
from tickgate_gateway.data.table import DAY, Table
from tickgate_gateway.source import History

_BLOCK_CELLS = 2_000_000
_CHECK_CELLS = 4_000_000


class TableSource(ABC):
    """Frames pass between its methods with one more column, `DAY`: the day's position in the calendar."""

    truth: str | None  # where the labels come from, in words
    clock: Clock
    is_renumbered = False  # whether its own dates may count from 0, where train's do not

    def __init__(self, table: Table, task: Task, span: Span) -> None:
        if task.calling.all_features:
            others = {*task.present_columns, *task.labels} - set(task.features)
            task = replace(task, features=tuple(name for name in table.columns if name not in others))
        self.table, self.task = table, task
        self.name = table.name
        self.notes: list[str] = []
        self.trusted: list[str] = []  # what a score on it takes on trust
        self.closest_features: dict[str, float] = {}
        self.files: list[Path] = []  # the data's own, those of its rows first
        self.is_synthetic = False
        self.history_links = table.links
        self.sent_types: dict[Any, Any] = {}  # for columns that go to the predictor in another type
        self.calendar = Calendar(table.dates)
        if not table.dates:
            raise DataError(f"{table.name} has no rows.")
        _refuse_undeclared_timestamps(table, task)
        self._select(span)

    def _select(self, span: Span) -> None:
        table, self.span = self.table, span
        self.basis = self  # the source whose history and files the predictor gets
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
        self._first = self.calendar.position(self.dates[0])

    @property
    def rows(self) -> int:
        """How many will be replayed."""
        return sum(map(self.table.rows, self.replayed))

    def blocks(self, dates: Sequence[Date] | None = None) -> Iterator[Block]:
        """The days that are replayed, or else these."""
        task, dates = self.task, dates or self.replayed
        next_id = sum(map(self.table.rows, self.dates[: self.dates.index(dates[0])]))
        parts = list(self.table.chunks(dates, _BLOCK_CELLS // len(task.train_columns)))
        for part, (rows, lags) in zip(parts, self._read(parts), strict=True):
            if task.id not in rows.columns:
                rows = rows.hstack([pl.Series(task.id, np.arange(next_id, next_id + rows.height))])
            next_id += rows.height
            first = self.calendar.position(part[0])
            days = range(first, first + len(part))
            test = (self._dated(rows) if task.renumber else rows)[task.test_columns]
            yield Block(
                task,
                list(part),
                test.cast(self.sent_types) if self.sent_types else test,
                rows[task.solution_columns],
                rows[DAY].to_numpy().searchsorted([*days, days.stop]).tolist(),
                [self._dated(frame).drop(DAY, FIRST_ROW) for frame in lags],
                [frame[FIRST_ROW].to_numpy() for frame in lags],
                self._waits[days.start : days.stop].tolist(),
                [day - first for day in days if self._refits_on(day)],
                rows[LAST] if LAST in rows.columns else None,
            )

    @property
    def overlap(self) -> int:
        """Over how many days a scored label builds up."""
        return max(self.clock.waits[delay].usual for delay in self._scored_delays)

    @property
    def label_batches(self) -> int | None:
        """For a ranking task: how many batches a scored label spans, for the median row."""
        if not self.task.measure.across_symbols:
            return None
        return max(map(self.clock.median_batches, self._scored_delays))

    @cached_property
    def _waits(self) -> Numbers:
        return np.asarray(np.max([self.clock.waits[delay].by_day for delay in self._scored_delays], axis=0))

    @property
    def _scored_delays(self) -> set[Delay]:
        return {self.task.delays[name] for name in self.task.targets}

    def _refits_on(self, day: int) -> bool:
        every = self.span.refit
        return bool(every and not (day - self._first) % every and self.table.dates[day] != self.replayed[0])

    @property
    def date_type(self) -> Any:
        return self.table.types[self.task.date]

    def expect_many_fits(self) -> None:  # noqa: B027
        """A hint, which data without a history ignores."""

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

    def history(self, today: Date | None = None) -> History:
        return self.basis._history(today)

    def _history(self, today: Date | None) -> History:
        """Test files have none."""
        types = polars_types(self.task.types) | self.table.types
        schema = {name: types.get(name, pl.Float64) for name in self.task.train_columns}
        return History(pl.LazyFrame(schema=schema), 0)

    @abstractmethod
    def _read(self, parts: list[Sequence[Date]]) -> Iterator[tuple[pl.DataFrame, list[pl.DataFrame]]]:
        """For each part in turn: its rows in order, with the scored flag and the labels; and their lags."""

    def _dated(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With the date that the predictor is told for `DAY`. Timestamps stay as they are."""
        if self.date_type == pl.Datetime and not self.task.renumber:
            return rows
        return with_series(rows, [self._dates_of(rows[DAY]).alias(self.task.date)])

    def _dates_of(self, days: pl.Series) -> pl.Series:
        dates = days - self._first if self.task.renumber else self._date_values.gather(days)
        return dates.cast(self.date_type)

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
            if name in columns and not all(one and is_number(one) for one in found):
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
        for dates in table.chunks(self.replayed, _CHECK_CELLS // max(10, len(columns))):
            rows = table.read_numbered(dates, columns)
            checks.check_batches(rows, table, task)
            if task.symbol and dates[0] == self.replayed[0]:
                self.notes += lookalikes(rows[task.symbol])
            if task.id in columns:
                ids.add(rows)
            yield dates, rows


def _refuse_undeclared_timestamps(table: Table, task: Task) -> None:
    """Taken for dates, they would make each batch a day."""
    if isinstance(last := table.dates[-1], int) and last > 99_999_999 and task.date not in task.types:
        unit = ("s", "ms", "us", "ns")[min(3, (len(str(last)) - 9) // 3)]
        raise DataError(
            f"{table.name}: {task.date} holds {last}, which is too large for a day. If it is the time since "
            f'1970, say so in the task\'s types: {task.date} = "Datetime[{unit}]". '
            'If each value is a day, say "Int64".'
        )


def with_series(rows: pl.DataFrame, columns: Sequence[pl.Series]) -> pl.DataFrame:
    """As `with_columns`, less its query engine, which splits a wide frame up and copies it together again."""
    return pl.DataFrame(list(({column.name: column for column in (*rows, *columns)}).values()))
