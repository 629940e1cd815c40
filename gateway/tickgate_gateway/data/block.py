"""Consecutive days that are read, encoded and recorded together, so that a small day costs little."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickgate_core.calendar import Date
from tickgate_core.task import Task


@dataclass
class Day:
    date: Date  # the data's own
    test: pl.DataFrame
    lags: tuple[pl.DataFrame, ...]
    solution: pl.DataFrame


@dataclass
class Block:
    """In each list of bounds, part `i` runs from `bounds[i]` up to `bounds[i + 1]`."""

    task: Task
    dates: list[Date]
    test: pl.DataFrame
    solution: pl.DataFrame  # row for row with `test`; stays in the gateway
    day_rows: list[int]
    lags: list[pl.DataFrame]  # one for each argument of `predict` after `test`
    lag_rows: list[list[int]]

    @cached_property
    def bounds(self) -> list[int]:
        """The rows of each batch."""
        changes = run_starts(self.solution[self.task.batch_keys[-1]])
        return [int(row) for row in np.union1d(changes, self.day_rows)]

    @cached_property
    def day_batches(self) -> list[int]:
        """The batches of each day."""
        return [int(batch) for batch in np.searchsorted(self.bounds, self.day_rows)]

    @property
    def batches(self) -> int:
        return len(self.bounds) - 1

    def day_of(self, batch: int) -> int:
        return int(np.searchsorted(self.day_batches, batch, side="right")) - 1

    def batch(self, index: int) -> pl.DataFrame:
        return self.test[self.bounds[index] : self.bounds[index + 1]]

    def lags_of(self, day: int) -> tuple[pl.DataFrame, ...]:
        parts = zip(self.lags, self.lag_rows, strict=True)
        return tuple(lags[rows[day] : rows[day + 1]] for lags, rows in parts)

    def days(self) -> Iterator[Day]:
        for day, (start, stop) in enumerate(pairwise(self.day_rows)):
            yield Day(self.dates[day], self.test[start:stop], self.lags_of(day), self.solution[start:stop])


def run_starts(column: pl.Series) -> NDArray[np.intp]:
    """The rows, after the first, whose value differs from the one above."""
    values = column.to_physical().to_numpy()
    return np.flatnonzero(values[1:] != values[:-1]) + 1
