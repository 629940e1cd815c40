"""Gathers a day's steps, and sums them up when the day is over."""

import numpy as np
import polars as pl

from tickgate_core.metrics.formulas import r2_parts
from tickgate_core.record import DayRecord
from tickgate_gateway.contract import Values
from tickgate_gateway.data.source import Day
from tickgate_gateway.replay import Step


class DayTally:
    def __init__(self, day: Day) -> None:
        self.day, self.task = day, day.task
        self.steps: list[Step] = []
        self._raw = np.empty(0)

    @property
    def rows(self) -> int:
        return self.day.bounds[len(self.steps)]

    def raw(self) -> Values:
        if len(self._raw) < self.rows:
            self._raw = np.concatenate([step.values for step in self.steps])
        return self._raw

    def predictions(self) -> Values:
        return self.raw().clip(*self.task.clip) if self.task.clip else self.raw()

    def solution(self) -> pl.DataFrame:
        """The rows answered so far. One with no known label is not scored."""
        scored, target = pl.col(self.task.scored), pl.col(self.task.target)
        return self.day.solution.head(self.rows).with_columns(scored & target.is_not_null())

    def submission(self) -> pl.DataFrame:
        ids = self.day.solution[self.task.id].head(self.rows)
        return pl.DataFrame([ids, pl.Series(self.task.target, self.predictions())])

    def r2_parts(self) -> Values:
        task, solution = self.task, self.solution()
        scored = solution[task.scored].to_numpy()
        labels = solution[task.target].cast(pl.Float64).to_numpy()
        weights = solution[task.weight].cast(pl.Float64).to_numpy() if task.weight else np.ones(len(labels))
        return np.array(
            [part.sum() for part in r2_parts(labels[scored], self.predictions()[scored], weights[scored])]
        )

    def batches(self) -> pl.DataFrame:
        """A row for each batch: its size, its latency, and its one value if all its rows got the same."""
        starts = np.array(self.day.bounds[: len(self.steps)], dtype=np.int64)
        sizes = np.diff(starts, append=self.rows)
        raw = self.raw()
        low, high = np.minimum.reduceat(raw, starts), np.maximum.reduceat(raw, starts)
        firsts = self.day.solution[starts]
        return pl.DataFrame(
            {
                "date": firsts[self.task.date].cast(pl.Int64),
                "time": firsts[self.task.batch_keys[-1]].cast(pl.Int64),
                "rows": sizes,
                "scored": np.logical_or.reduceat(
                    self.day.solution[self.task.scored].to_numpy()[: self.rows], starts
                ),
                "seconds": np.array([step.seconds for step in self.steps]),
                "constant": pl.Series(np.where((low == high) & (sizes > 1), low, np.nan), nan_to_null=True),
            }
        )

    def summary(self) -> DayRecord:
        return DayRecord(
            date=self.day.date,
            rows=self.rows,
            batches=len(self.steps),
            scored_rows=int(self.solution()[self.task.scored].sum()),
            clipped=int((self.predictions() != self.raw()).sum()),
            seconds=sum(step.seconds for step in self.steps),
            memory_bytes=self.steps[-1].memory_bytes or None,
        )
