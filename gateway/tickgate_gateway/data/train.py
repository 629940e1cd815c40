"""Builds from train what Kaggle would send."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from tickgate_core.calendar import Date, Span
from tickgate_core.errors import DataError
from tickgate_core.row_keys import row_keys
from tickgate_core.task import Task
from tickgate_gateway.data import checks, leaks
from tickgate_gateway.data.checks import DAY, in_order
from tickgate_gateway.data.columns import day_of
from tickgate_gateway.data.table import Table
from tickgate_gateway.data.table_source import TableSource
from tickgate_gateway.source import History

_OVERLAP_DAYS = (30, 2000)  # the fewest and the most that are searched, as their size allows
_OVERLAP_ROWS = 500_000


class TrainSource(TableSource):
    truth = "train's labels"

    def __init__(self, table: Table, task: Task, span: Span) -> None:
        super().__init__(table, task, span)
        task = self.task
        optional = [task.scored] if task.renumber or task.id == task.date else [task.scored, task.id]
        self._settle(table, [*task.train_columns, *filter(table.has, optional)])
        self._order = [DAY, *task.keys]
        self._label_columns = [*task.keys, *task.labels]
        for _, rows in self._checked_chunks():
            checks.check_labels(self._with_scored(rows), table, task)
        checks.check_keys(table.read(self._still_owed(self.replayed[0]), task.keys), table, task)
        if task.delay is None:
            self._check_no_overlap()
        self.history_dates = table.dates[: self._known(min(task.label_groups))]
        self._recent: tuple[int, pl.DataFrame] | None = None  # labels up to that position, for the next lags

    def over(self, span: Span) -> "TrainSource":
        """Other days of the same data."""
        source = TrainSource(self.table, self.task, span)
        source.files = self.files
        return source

    def read_train(self, dates: Sequence[Date]) -> pl.DataFrame:
        return self.table.read(dates, self.task.train_columns)

    def last_days(self) -> dict[Path, Date]:
        return self.table.last_days()

    def _history(self, today: Date | None) -> History:
        task, dates = self.task, self.history_dates
        rows = self.table.scan(dates, task.train_columns)
        rows = rows.with_columns(pl.col(pl.Float32, pl.Float64).fill_nan(None))
        day = day_of(task.date, self.table.types[task.date])
        for delay, labels in task.label_groups.items():
            if (known := self._known(delay)) < len(dates):
                rows = rows.with_columns(pl.when(day < dates[known]).then(pl.col(labels)))
        if not (task.renumber and dates):
            return History(rows, len(dates))
        numbers = [position - self._first for position in range(len(dates))]
        return History(
            rows.with_columns(day.replace_strict(dates, numbers, return_dtype=self.table.types[task.date])),
            len(dates),
        )

    def _known(self, delay: int) -> int:
        return self.calendar.known(self.dates[0], delay, self.span.gap)

    def _still_owed(self, today: Date) -> Sequence[Date]:
        """The earlier days whose labels arrive today or later."""
        known = self.calendar.known(today, max(self.task.label_groups))
        return self.table.dates[max(0, known - 1) : self.calendar.position(today)]

    def _read(self, dates: Sequence[Date]) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
        task, first = self.task, self.calendar.position(dates[0])
        stop = first + len(dates)
        rows = self._with_scored(in_order(self._own_rows(dates, list(self.table.types)), self._order))
        if self._recent and self._recent[0] == first:
            earlier = self._recent[1]
        else:
            earlier = in_order(self._own_rows(self._still_owed(dates[0]), self._label_columns), self._order)
        labels = pl.concat([earlier, rows[earlier.columns]])
        self._recent = stop, _days(labels, stop - max(task.label_groups), stop)
        lags = [self._lags(_days(labels, first - d, stop - d), d) for d in task.label_groups]
        if task.calling.lags == "frames":
            return rows, lags
        frame = lags[0] if len(lags) == 1 else self._side_by_side(lags)
        if task.calling.lags == "frame":
            return rows, [frame]
        return rows.hstack(leaks.matched(task, rows, frame, list(task.lag_names.values()))), []

    def _lags(self, labels: pl.DataFrame, delay: int) -> pl.DataFrame:
        """One group's labels, moved to the day on which they arrive."""
        task = self.task
        values = [labels[name].alias(task.lag_names[name]) for name in task.label_groups[delay]]
        own_date = [labels[task.date].alias(task.calling.label_date)] if task.calling.label_date else []
        return pl.DataFrame([labels[DAY] + delay, *labels[task.keys], *values, *own_date])

    def _side_by_side(self, groups: list[pl.DataFrame]) -> pl.DataFrame:
        """One frame, with a row for each time and symbol that any group has."""
        task = self.task
        groups = [self._dated(group) for group in groups]
        keys = [
            group.select(*self._order, *row_keys(task, group.schema, DAY)[len(task.keys) - 1 :])
            for group in groups
        ]
        rows = pl.concat(keys).unique().sort(keys[0].columns)[self._order]
        parts = [leaks.matched(task, rows, group, group.drop(self._order).columns) for group in groups]
        return pl.concat([rows, *parts], how="horizontal")[[*self._order, *task.lag_names.values()]]

    def _check_no_overlap(self) -> None:
        dates, (fewest, most) = self.table.dates, _OVERLAP_DAYS
        count = max(fewest, min(most, _OVERLAP_ROWS * len(self.replayed) // self.rows))
        # Around the replay's end, and on past it where too few days come before.
        start = max(0, self.calendar.position(self.dates[-1]) + 1 - count)
        rows = in_order(self._own_rows(dates[start : start + count], self._label_columns), self._order)
        if found := leaks.overlapping_label(
            self.task, rows.unique(self._order) if self.task.symbol else rows
        ):
            raise DataError(
                f"{self.table.name}: {found[0]} correlates {found[1]:.2f} with its own value of the day "
                "before, as labels do that look several days ahead. Sent the next day, it would leak the "
                "future. State in the task how many days later a label is known: delay = 5 for a five-day "
                "forward return, or delay = 1 if it really is known the next day."
            )


def _days(rows: pl.DataFrame, first: int, stop: int) -> pl.DataFrame:
    start, end = rows[DAY].to_numpy().searchsorted([first, stop]).tolist()
    return rows[start:end]
