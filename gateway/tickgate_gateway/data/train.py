"""Builds from train what Kaggle would send."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from tickgate_core.calendar import Date, Span
from tickgate_core.task import Calling, Task
from tickgate_gateway.data import checks, leaks, overlap, tracking
from tickgate_gateway.data.block import LAST
from tickgate_gateway.data.checks import in_order
from tickgate_gateway.data.clock import Clock
from tickgate_gateway.data.columns import day_of
from tickgate_gateway.data.lag_queue import OWN_DAY, LagQueue
from tickgate_gateway.data.newest import NewestLabels
from tickgate_gateway.data.table import DAY, Table
from tickgate_gateway.data.table_source import TableSource
from tickgate_gateway.output import writing
from tickgate_gateway.source import History

_SNAPSHOT_CELLS = 30_000_000


class TrainSource(TableSource):
    truth = "train's labels"

    def __init__(self, table: Table, task: Task, span: Span) -> None:
        super().__init__(table, task, span)
        task = self.task
        optional = [task.scored] if task.renumber or task.id == task.date else [task.scored, task.id]
        self._columns = task.needed_columns
        self._settle(table, [*self._columns, *filter(table.has, optional)])
        self._check_rows()
        self.clock = Clock(table, task)
        self._check_labels()
        self._snapshot: pl.LazyFrame | None = None
        if span.refit:
            self.expect_many_fits()
        if not (task.competition or task.prepare):
            is_stated = task.delay or task.known
            delay = "the labels' delay" if is_stated else "a delay of 1, as the task states no delay"
            self.trusted += ["that no feature looks ahead", delay]

    def over(self, span: Span) -> "TrainSource":
        """Other days of the same data. Days that have been checked are not checked again."""
        source = copy.copy(self)
        source.notes = list(self.notes)
        source._select(span)
        if not set(source.replayed) <= set(self.replayed[self.span.warmup :]):
            source._snapshot = None
            source._check_rows()
            source._check_labels()
            source.notes = list(dict.fromkeys(source.notes))
        return source

    def expect_many_fits(self) -> None:
        """Keep the rows in a form that costs a fit next to nothing to read, unless they are too many."""
        table, dates = self.table, self.calendar.between(None, self.dates[-1])
        if self._snapshot is None and sum(map(table.rows, dates)) * len(self._columns) <= _SNAPSHOT_CELLS:
            with writing(path := table.links.with_suffix(".arrow")):
                self._in_order(dates, self._columns).rechunk().write_ipc(path)
            self._snapshot = pl.scan_ipc(path)

    def _check_rows(self) -> None:
        for _, rows in self._checked_chunks():
            checks.check_labels(self._with_scored(rows), self.table, self.task)

    def _check_labels(self) -> None:
        table, task = self.table, self.task
        checks.check_keys(self._queue(self.replayed[0]).owed, table, task)
        if not task.competition:
            self.closest_features = tracking.closest_features(table, task, self.dates)
        if task.delay is None and not task.known:
            overlap.refuse_overlapping_labels(table, task, self.dates)

    def read_train(self, dates: Sequence[Date]) -> pl.DataFrame:
        return self.clock.with_known_as_written(self.table.read(dates, self._columns))

    def last_days(self) -> dict[Path, Date]:
        return self.table.last_days()

    def _history(self, today: Date | None) -> History:
        """Every earlier row, with null for the labels that have not arrived. Only a first fit has a gap."""
        task = self.task
        day = self._last_fit(self.calendar.position(self.replayed[0] if today is None else today))
        dates = self.table.dates[: max(0, day - self.span.gap) if day == self._first else day]
        count = sum(map(self.table.rows, dates))
        rows = self._scan(dates) if self._snapshot is None else self._snapshot.head(count)
        for delay, labels in task.label_groups.items():
            if dates and (not task.competition or delay != 1):  # the latter would leave them all
                has_arrived = self.clock.known(delay, range(len(dates))) <= self.clock.start_of(day, delay)
                rows = rows.with_columns(
                    pl.when(has_arrived).then(pl.col(name)).alias(name) for name in labels
                )
        if task.renumber:
            rows = rows.with_columns((pl.col(DAY) - self._first).cast(self.date_type).alias(task.date))
        return History(rows.select(task.train_columns), len(dates))

    def _scan(self, dates: Sequence[Date]) -> pl.LazyFrame:
        """The table's first days, in order and with `DAY`."""
        rows = self.table.scan(dates, self._columns)
        positions = pl.int_range(len(dates), dtype=pl.Int32, eager=True)
        days = day_of(self.task.date, self.date_type).replace_strict(dates, positions) if dates else pl.lit(0)
        rows = rows.with_columns(pl.col(pl.Float32, pl.Float64).fill_nan(None), days.alias(DAY))
        # A sort would have every `fit` read all the rows and columns, so it is left out where it can be.
        keys = self.task.keys
        chunks = (self.table.read(part, keys) for part in self.table.chunks(dates))
        if self.table.is_in_date_order and all(checks.rises(one, keys, strictly=False) for one in chunks):
            return rows
        return rows.sort(DAY, *keys, maintain_order=True)

    def _in_order(self, dates: Sequence[Date], columns: Sequence[str]) -> pl.DataFrame:
        return in_order(self.table.read_numbered(dates, columns), [DAY, *self.task.keys])

    def _last_fit(self, day: int) -> int:
        """The day of the latest fit by then, in a run that goes from the span's start."""
        return day - (day - self._first) % self.span.refit if self.span.refit else self._first

    def _queue(self, first: Date) -> LagQueue:
        return LagQueue(self.table, self.task, self.clock, self.calendar.position(first))

    def _read(self, parts: list[Sequence[Date]]) -> Iterator[tuple[pl.DataFrame, list[pl.DataFrame]]]:
        task, queue = self.task, self._queue(parts[0][0])
        newest = self._newest_labels(parts[0][0]) if self._is_of_levels else None
        for dates in parts:
            rows = self._with_scored(self._in_order(dates, list(self.table.types)))
            lags = queue.advance(rows)
            rows = rows.hstack([newest.advance(rows, lags[0]).alias(LAST)]) if newest else rows
            lags = list(map(self._with_label_date, lags))
            if task.calling.lags == "columns":
                rows = rows.hstack(leaks.matched(task, rows, lags.pop(), list(task.lag_names.values())))
            yield rows, lags

    def _newest_labels(self, today: Date) -> NewestLabels:
        """As they stand that morning, in a run that goes from the span's start."""
        task, first = self.task, self.dates[0]
        newest = NewestLabels(task, self.clock.moment, self._history(first).rows)
        if earlier := self.dates[: self.dates.index(today)]:
            queue = self._queue(first)
            for dates in self.table.chunks(earlier):
                rows = self._in_order(dates, [*task.timing_columns, *task.labels])
                newest.advance(rows, queue.advance(rows)[0])
        return newest

    @property
    def _is_of_levels(self) -> bool:
        """Whether a label's own past may be hard to beat, as that of a price or of demand is."""
        task = self.task
        is_plain = task.calling == Calling() and not (task.competition or task.renumber)
        return is_plain and task.predicts == "number" and not task.measure.across_symbols

    def _with_label_date(self, lags: pl.DataFrame) -> pl.DataFrame:
        task, own_days, lags = self.task, lags[OWN_DAY], lags.drop(OWN_DAY)
        if not task.label_date or self.date_type == pl.Datetime:
            return lags
        # Kaggle has it last. Elsewhere it follows the keys, so that the labels stay the last columns.
        place = lags.width if task.calling.label_date else len(task.keys)
        return lags.insert_column(place, self._dates_of(own_days).alias(task.label_date))
