"""Consecutive days that are read, encoded and recorded together, so that a small day costs little."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickgate_core.calendar import Date
from tickgate_core.task import Task

FIRST_ROW = "__first_row"  # in lags: where the batch that they come with starts, among a block's rows
LAST = "__last"


@dataclass
class Block:
    """In each list of bounds, part `i` runs from `bounds[i]` up to `bounds[i + 1]`."""

    task: Task
    dates: list[Date]
    test: pl.DataFrame
    solution: pl.DataFrame  # row for row with `test`; stays in the gateway
    day_rows: list[int]
    lags: list[pl.DataFrame]  # one for each argument of `predict` after `test`
    lag_places: list[NDArray[np.int64]]  # for each of those, its `FIRST_ROW`
    waits: list[int]  # for each day, how many days later all its scored labels are known
    refits: list[int]  # the days before which `fit` is called again
    last: pl.Series | None  # for each row, what the built-in `last` predicts, if a report compares with it

    @cached_property
    def bounds(self) -> list[int]:
        """The rows of each batch."""
        changes = [run_starts(self.solution[key]) for key in self.task.batch_keys]
        bounds: list[int] = np.unique(np.concatenate([*changes, self.day_rows])).tolist()
        return bounds

    @cached_property
    def lag_bounds(self) -> list[list[int]]:
        """For each frame of lags, the rows that come with each batch."""
        return [places.searchsorted(self.bounds).tolist() for places in self.lag_places]

    @cached_property
    def has_lags(self) -> NDArray[np.bool_]:
        """For each batch, whether it gets frames or `None`. Labels that count days give a frame each day."""
        has_lags = np.zeros(self.batches, bool)
        has_lags[self.day_batches[:-1]] = bool(self.lags and self.task.day_counts)
        for bounds in self.lag_bounds:
            has_lags |= np.diff(bounds) > 0
        return has_lags

    @cached_property
    def day_batches(self) -> list[int]:
        """The batches of each day."""
        return [int(batch) for batch in np.searchsorted(self.bounds, self.day_rows)]

    @cached_property
    def day_ends(self) -> set[int]:
        """Each day's last batch."""
        return {batch - 1 for batch in self.day_batches}

    @property
    def batches(self) -> int:
        return len(self.bounds) - 1

    def day_of(self, batch: int) -> int:
        return int(np.searchsorted(self.day_batches, batch, side="right")) - 1

    def batch(self, index: int) -> pl.DataFrame:
        return self.test[self.bounds[index] : self.bounds[index + 1]]

    def lags_of(self, batch: int) -> tuple[pl.DataFrame, ...]:
        """They are empty if none come with it."""
        parts = zip(self.lags, self.lag_bounds, strict=True)
        return tuple(lags[bounds[batch] : bounds[batch + 1]] for lags, bounds in parts)


def run_starts(column: pl.Series) -> NDArray[np.intp]:
    """The rows, after the first, whose value differs from the one above."""
    values = column.to_physical().to_numpy()
    return np.flatnonzero(values[1:] != values[:-1]) + 1
