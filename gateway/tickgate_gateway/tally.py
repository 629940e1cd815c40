"""Gathers the answers to a block's batches, and sums them up when it is over."""

from bisect import bisect_right

import numpy as np
import polars as pl

from tickgate_core.calendar import Date
from tickgate_core.errors import BaseTickgateError
from tickgate_core.metrics.rows import day_and_time
from tickgate_core.record import DayRecord
from tickgate_gateway.data.block import Block


class Tally:
    def __init__(self, block: Block) -> None:
        self.block, self.task = block, block.task
        self.ids = block.solution[self.task.id].to_numpy()
        self.flags = block.solution[self.task.scored].to_numpy()
        self.values = np.empty((block.test.height, len(self.task.targets)))  # as they came, not clipped
        self.seconds: list[float] = []  # one for each batch that got a good reply
        self.memory_bytes: list[int] = []  # one for each day that is over; 0 if the server does not say

    @property
    def batches(self) -> int:
        return len(self.seconds)

    @property
    def rows(self) -> int:
        return self.block.bounds[self.batches]

    @property
    def date(self) -> Date:
        """The day that is being played."""
        return self.block.dates[self.block.day_of(min(self.batches, self.block.batches - 1))]

    def place(self, error: BaseTickgateError) -> None:
        """Attach the batch that got no good reply, unless the replay stopped outside any."""
        block, task = self.block, self.task
        if self.batches == block.batches:
            return
        day, test = block.day_of(self.batches), block.batch(self.batches)
        keys = block.solution[self.rows][task.batch_keys]
        time = self._days_and_times(keys)[1][0]
        error.date_id, error.time_id = block.dates[day], time if isinstance(time, int) else str(time)
        error.batch = ", ".join(f"{key} {keys[key][0]}" for key in task.batch_keys)
        if test[task.date][0] != keys[task.date][0]:
            error.date_seen = f"{task.date} {test[task.date][0]}"
        lags = block.lags_of(block.day_batches[day] if task.counts_days else self.batches)
        names = ["lags"] if len(lags) == 1 else [f"lags_{number + 1}" for number in range(len(lags))]
        error.frames = {"test": test, **dict(zip(names, lags, strict=True))}
        # These two are what using `None` as a frame raises.
        may_be_none = error.raised and error.raised.type in ("AttributeError", "TypeError")
        if may_be_none and lags and not block.has_lags[self.batches]:
            daily = "with a day's first. Keep it from that call"
            when = daily if task.counts_days else "when a label has arrived"
            error.hints["lags"] = f"lags is None on this batch: it comes only {when}."

    def results(self) -> tuple[list[DayRecord], dict[str, pl.DataFrame]]:
        """A record for each day, and the run folder's tables, for the batches that were answered."""
        task, block, rows = self.task, self.block, self.rows
        raw = self.values[:rows]
        clipped = raw.clip(*task.clip) if task.clip else raw
        solution = block.solution.head(rows)
        labelled = pl.any_horizontal(pl.col(task.targets).is_not_null())
        labelled &= pl.col(task.rate).is_not_null() if task.rate else True
        solution = solution.with_columns(pl.col(task.scored) & labelled)
        columns = [pl.Series(name, clipped[:, number]) for number, name in enumerate(task.predictions)]
        submission = pl.DataFrame([solution[task.id], *columns])

        day_batches = [batch for batch in block.day_batches if batch < self.batches]
        starts = [block.bounds[batch] for batch in day_batches]
        scored = solution[task.scored].to_numpy()
        counts = (np.ones(rows), scored, self.flags[:rows] & ~scored, (clipped != raw).sum(axis=1))
        sums = zip(
            block.dates,
            *(np.add.reduceat(count.astype(np.int64), starts).tolist() for count in counts),
            np.diff(day_batches, append=self.batches).tolist(),
            np.add.reduceat(np.array(self.seconds), day_batches).tolist(),
            [*self.memory_bytes[: bisect_right(block.day_batches, self.batches) - 1], 0],
            block.waits,
            strict=False,
        )
        days = [
            DayRecord(date, rows, batches, scored, clipped, seconds, memory or None, unlabelled, wait)
            for date, rows, scored, unlabelled, clipped, batches, seconds, memory, wait in sums
        ]
        tables = {"submission": submission, "solution": solution, "batches": self._batch_table()}
        if block.last is not None:
            tables["last"] = block.last.head(rows).to_frame(task.target)
        return days, tables

    def _batch_table(self) -> pl.DataFrame:
        """A row for each batch: its size, its latency, and its one value if all its rows got the same."""
        task, raw = self.task, self.values[: self.rows]
        starts = np.array(self.block.bounds[: self.batches], dtype=np.int64)
        sizes = np.diff(starts, append=self.rows)
        low, high = np.minimum.reduceat(raw.min(axis=1), starts), np.maximum.reduceat(raw.max(axis=1), starts)
        constant = np.where((low == high) & (sizes * raw.shape[1] > 1), low, np.nan)
        dates, times = self._days_and_times(self.block.solution[task.batch_keys][starts])
        return pl.DataFrame(
            {
                "date": dates,
                "time": times,
                "rows": sizes,
                "scored": np.logical_or.reduceat(self.flags[: self.rows], starts),
                "seconds": np.array(self.seconds),
                "constant": pl.Series(constant, nan_to_null=True),
            }
        )

    def _days_and_times(self, rows: pl.DataFrame) -> list[pl.Series]:
        day, time = day_and_time(rows, self.task.date, self.task.time)
        return [_widened(column) for column in rows.with_columns(__day=day, __time=time)["__day", "__time"]]


def _widened(column: pl.Series) -> pl.Series:
    return column.cast(pl.Int64) if column.dtype.is_integer() else column
