"""Holds labels back until the clock says that they are known, and then hands them out as lags."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tickgate_core.delays import Delay
from tickgate_core.task import Task
from tickgate_gateway.data.block import FIRST_ROW
from tickgate_gateway.data.checks import in_order
from tickgate_gateway.data.clock import NEVER, Clock, Numbers
from tickgate_gateway.data.table import DAY, Table

OWN_DAY = "__own_day"


class LagQueue:
    """It starts with what is still owed before the day at position `first`. Call `advance` on each block."""

    def __init__(self, table: Table, task: Task, clock: Clock, first: int) -> None:
        self._task, self._clock = task, clock
        self._before = {delay: clock.before(first, delay) for delay in task.label_groups}
        start = min(waits.first_open(max(0, first - 1)) for waits in clock.waits.values())
        columns, owed = [*task.timing_columns, *task.labels], []
        for dates in table.chunks(table.dates[start:first]) if start < first else [[]]:
            rows = in_order(table.read_numbered(dates, columns), [DAY, *task.keys])
            owed.append(self._still_owed(self._entries(rows)))
        self.owed = pl.concat(owed)

    def advance(self, rows: pl.DataFrame) -> list[pl.DataFrame]:
        """The lags that come with the next rows: a frame for each delay if the task wants that, else one.

        In them, `DAY` and `FIRST_ROW` are those of the batch that receives a label.
        """
        delays = list(self._task.label_groups)
        queue = pl.concat([self.owed, self._entries(rows)])
        arrivals = {}
        for delay in delays:
            now = rows.select(self._clock.now(delay)).to_series().to_numpy()
            known = queue[_known(delay)].to_numpy()
            arrivals[delay] = np.where(known > self._before[delay], now.searchsorted(known), rows.height)
            self._before[delay] = int(now[-1])
        self.owed = self._still_owed(queue)
        groups = [[delay] for delay in delays] if self._task.calling.lags == "frames" else [delays]
        return [self._frame(queue, rows[DAY], group, arrivals) for group in groups]

    def _frame(
        self, queue: pl.DataFrame, days: pl.Series, delays: Sequence[Delay], arrivals: dict[Delay, Numbers]
    ) -> pl.DataFrame:
        """`arrivals` has the row that each entry of the queue comes with, or a number past the last."""
        task = self._task
        due = {delay: np.flatnonzero(arrivals[delay] < len(days)) for delay in delays}
        if len(delays) == 1:
            ((delay, entries),) = due.items()
            entries = entries[queue[_known(delay)].to_numpy()[entries].argsort(kind="stable")]
            first_rows = arrivals[delay][entries]
        else:  # a row's labels share a row of lags if they come with the same batch
            pairs = [arrivals[delay][entries] * queue.height + entries for delay, entries in due.items()]
            first_rows, entries = np.divmod(np.unique(np.concatenate(pairs)), queue.height)
        labels = [name for name in task.labels if task.delays[name] in delays]
        lags = queue[[DAY, *task.keys, *labels]][entries]
        for delay in delays if len(delays) > 1 else ():
            comes_now = pl.lit(pl.Series(arrivals[delay][entries] == first_rows))
            lags = lags.with_columns(
                pl.when(comes_now).then(pl.col(name)).alias(name) for name in task.label_groups[delay]
            )
        values = [lags[name].alias(task.lag_names[name]) for name in labels]
        places = [lags[DAY].alias(OWN_DAY), days.gather(first_rows), pl.Series(FIRST_ROW, first_rows)]
        return pl.DataFrame([*lags[task.keys], *values, *places])

    def _entries(self, rows: pl.DataFrame) -> pl.DataFrame:
        task = self._task
        days = range(rows[DAY][0], rows[DAY][-1] + 1) if rows.height else range(0)
        known = rows.select(
            self._clock.known(delay, days).alias(_known(delay)) for delay in task.label_groups
        )
        return rows[[DAY, *task.keys, *task.labels]].hstack(known.head(rows.height))

    def _still_owed(self, queue: pl.DataFrame) -> pl.DataFrame:
        is_owed = np.zeros(queue.height, bool)
        for delay, before in self._before.items():
            known = queue[_known(delay)].to_numpy()
            is_owed |= (known > before) & (known < NEVER)
        return queue[np.flatnonzero(is_owed)]


def _known(delay: Delay) -> str:
    return f"__known {delay}"
