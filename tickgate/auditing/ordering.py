"""Puts raw and prepared rows on one scale of time, although either may be the finer."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickgate_core.errors import DataError
from tickgate_core.task import Task
from tickgate_gateway import are_days, day_of

Numbers = NDArray[np.int64]

_DAY = 1 << 47  # more than a day's nanoseconds


class Scale:
    """Rows are placed by day alone, unless both sides have times of the same kind."""

    def __init__(self, task: Task, raw: pl.DataFrame, prepared: pl.DataFrame) -> None:
        self._task = task
        types = [frame.schema[task.date] for frame in (raw, prepared)]
        if types[0].is_temporal() != types[1].is_temporal():
            raise DataError(
                f"prepare turned {task.date} from {types[0]} into {types[1]}. "
                "Leave it as it is, or give it a type in the task."
            )
        has_only_days = are_days(raw[task.date]) and task.time not in raw.columns
        are_zoned = all(getattr(dtype, "time_zone", None) for dtype in types)
        self._are_instants = are_zoned and not (task.time or has_only_days)
        times = [self._time(frame.head(0)) for frame in (raw, prepared)]
        kinds = {None if one is None else one.dtype == pl.Time for one in times}
        self.has_times = len(kinds) == 1 and None not in kinds and not has_only_days
        days = [self._day(frame).unique().to_numpy() for frame in (raw, prepared)]
        self._days = np.unique(np.concatenate(days))

    def place(self, rows: pl.DataFrame) -> Numbers:
        if self._are_instants:
            return rows[self._task.date].dt.epoch("ns").to_numpy()
        days, times = self._day(rows).to_numpy(), self._time(rows)
        if times is None or not self.has_times:
            return days
        return np.asarray(self._days.searchsorted(days) * _DAY + times.cast(pl.Int64).to_numpy())

    def _day(self, rows: pl.DataFrame) -> pl.Series:
        return rows.select(day_of(self._task.date, rows.schema[self._task.date]).cast(pl.Int64)).to_series()

    def _time(self, rows: pl.DataFrame) -> pl.Series | None:
        if self._task.time and self._task.time in rows.columns:
            return rows[self._task.time]
        return rows[self._task.date].dt.time() if rows.schema[self._task.date] == pl.Datetime else None
