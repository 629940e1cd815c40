"""Builds from train what Kaggle would send."""

import polars as pl

from tickgate_core.calendar import Span
from tickgate_core.task import Task
from tickgate_gateway.data import checks
from tickgate_gateway.data.source import Source, in_order
from tickgate_gateway.data.table import Table


class TrainSource(Source):
    truth = "train's labels"

    def __init__(self, table: Table, task: Task, span: Span) -> None:
        super().__init__(table, task, span)
        optional = [task.scored] if task.renumber else [task.scored, task.id]
        self._settle(table, [*task.train_columns, *filter(table.has, optional)])
        self._earlier = table.dates[: table.dates.index(self.dates[0])]
        self._previous = dict(zip(table.dates[1:], table.dates, strict=False))
        for rows in self._checked_blocks():
            checks.check_labels(rows, table, task)
        if self._earlier:
            checks.check_keys(table.read(self._earlier[-1:], task.keys), table, task)
        self._labels: dict[int, pl.DataFrame] = {}  # of the last two days read

    def history(self) -> pl.LazyFrame:
        task = self.task
        dates = self._earlier[: max(0, len(self._earlier) - self.span.gap)]
        rows = self.table.scan(dates, task.train_columns)
        rows = rows.with_columns(pl.col(pl.Float32, pl.Float64).fill_nan(None))
        if not (task.renumber and dates):
            return rows
        numbers = [index - len(self._earlier) for index in range(len(dates))]
        renumbered = pl.col(task.date).replace_strict(
            dates, numbers, return_dtype=self.table.types[task.date]
        )
        return rows.with_columns(renumbered)

    def _rows(self, date: int) -> pl.DataFrame:
        task = self.task
        rows = in_order(self.table.read([date], list(self.table.types)), task.keys[1:])
        self._labels = dict(list(self._labels.items())[-1:]) | {date: rows.select(*task.keys, *task.labels)}
        return self._with_scored(rows)

    def _lags(self, date: int) -> pl.DataFrame:
        task, previous = self.task, self._previous.get(date)
        if previous in self._labels:
            return self._labels[previous].rename(task.lag_names)
        labels = self.table.read([] if previous is None else [previous], [*task.keys, *task.labels])
        return in_order(labels, task.keys[1:]).rename(task.lag_names)
