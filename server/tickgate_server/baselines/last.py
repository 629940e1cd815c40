"""Predicts each symbol's newest known label, and 0 until it has one."""

from typing import Any

import polars as pl

from tickgate_core.task import Task


class Last:
    def __init__(self, task: Task) -> None:
        task.require_rows("last")
        self._task = task
        self._newest: dict[Any, tuple[Any, float]] = {}  # by symbol: its row's time, and the label
        if not task.competition:  # whose first lags hold all that is needed
            self.fit = self._start_from

    def __call__(self, test: pl.DataFrame, lags: pl.DataFrame | None) -> pl.DataFrame:
        task = self._task
        if lags is not None:
            self._take(lags, task.own_date_in(lags.columns), task.lag_names[task.target])
        values = [self._newest.get(symbol, ((), 0.0))[1] for symbol in self._symbols(test)]
        return pl.DataFrame([test[task.id], pl.Series(task.target, values, pl.Float64)])

    def _start_from(self, history: pl.LazyFrame) -> None:
        task = self._task
        rows = history.select(*task.keys, task.target).drop_nulls()
        newest = rows.group_by(task.symbol).last() if task.symbol else rows.tail(1)
        self._take(newest.collect(), task.date, task.target)

    def _take(self, rows: pl.DataFrame, date: str, label: str) -> None:
        columns = [rows[name].to_physical().to_list() for name in (date, *self._task.batch_keys[1:])]
        times = zip(*columns, strict=True)
        for symbol, time, value in zip(self._symbols(rows), times, rows[label].to_list(), strict=True):
            if value is not None and time >= self._newest.get(symbol, ((), 0.0))[0]:
                self._newest[symbol] = time, float(value)

    def _symbols(self, rows: pl.DataFrame) -> list[Any]:
        return rows[self._task.symbol].to_list() if self._task.symbol else [None] * rows.height
