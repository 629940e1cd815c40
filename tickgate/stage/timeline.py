"""Where the replay begins in a table's dates, and so where each of its columns must end."""

import datetime
import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tickgate.stage.tables import RowDates, TableFile
from tickgate_core.calendar import Date
from tickgate_core.delays import Delay, nanoseconds
from tickgate_gateway import NEVER, Origin, TableSource, day_of, read_chunks

_EPOCH = datetime.date(1970, 1, 1)
_SHORTEST_DAY = nanoseconds("23h")  # when the clocks go forward
_COMPARED_FEATURES = 4


def as_number(date: Date) -> int:
    return date if isinstance(date, int) else (date - _EPOCH).days


def as_date(number: int, like: Date) -> Date:
    return number if isinstance(like, int) else _EPOCH + datetime.timedelta(number)


@dataclass(frozen=True)
class Timeline:
    """The replayed data's days in one numbering. Each end is the first date that must not be seen."""

    dates: Sequence[int]
    start: int
    source: TableSource
    own_ends: Mapping[Delay, int] = field(default_factory=dict)  # of the labels in another table

    @classmethod
    def of(cls, source: TableSource) -> "Timeline":
        return cls(list(map(as_number, source.calendar.dates)), as_number(source.dates[0]), source)

    def reaching_back(self, tables: Iterable[RowDates]) -> "Timeline":
        """With the days that a table has before the data's first, so that delays can be counted in them."""
        earlier = np.unique(np.concatenate([dates.values[dates.values < self.dates[0]] for dates in tables]))
        return replace(self, dates=[*earlier.tolist(), *self.dates])

    def with_waits_of(self, tables: Mapping[TableFile, RowDates]) -> "Timeline":
        """For a table of labels that the clock has not seen, whose rows may wait longer than the data's."""
        task = self.source.task
        if task.competition or task.renumber:  # their delays count whole days, which `dates` has
            return self
        return replace(self, own_ends={delay: self._first_open(delay, tables) for delay in task.label_groups})

    def _first_open(self, delay: Delay, tables: Mapping[TableFile, RowDates]) -> int:
        """A table's first day with a label that may still be to come when the replay begins."""
        task, day = self.source.task, pl.col("day")
        if isinstance(delay, str) and not task.known:
            return self.start - math.ceil(nanoseconds(delay) / _SHORTEST_DAY)
        if not (name := task.known or task.symbol):
            return NEVER
        rows = pl.concat(table.read_beside(dates, name) for table, dates in tables.items())
        if task.known:
            is_open = pl.col("value") >= self.start
        else:
            own = self.source.table.scan(self.source.calendar.dates, [task.date, name])
            days = day_of(task.date, self.source.date_type).cast(pl.Int64)
            own = own.select(day=days, value=pl.col(name).cast(pl.String)).unique()
            rows = pl.concat([rows, own.collect()]).unique().sort("day")
            # The last labels of a symbol that has ended say nothing of the replayed days.
            is_open = day.shift(-int(delay)).fill_null(day.max() + 1).over("value") > self.start
        return int(rows.select(day.filter(is_open).min().fill_null(NEVER)).item())

    def labels_end(self, delay: Delay) -> int:
        """The day after the last whose labels are all known. Another file may have other days or symbols."""
        waits, today = self.source.clock.waits[delay], self.source.calendar.position(self.source.dates[0])
        first_open = waits.first_open(today)
        # If the data's first day is open, so may be earlier ones, for as long as the longest wait.
        open_days = today - first_open if first_open else max(today, int(waits.by_day.max()) - 1)
        last_closed = bisect_left(self.dates, self.start) - max(open_days, self.source.span.gap) - 1
        end = self.dates[last_closed] + 1 if last_closed >= 0 else self.dates[0]
        return min(end, self.own_ends.get(delay, end))

    @property
    def all_labels_end(self) -> int:
        return min(map(self.labels_end, self.source.task.label_groups))

    @property
    def features_end(self) -> int:
        return self.dates[max(0, bisect_left(self.dates, self.start) - self.source.span.gap)]

    @property
    def lags_end(self) -> int:
        """Lags are dated by the day that receives them, and the first day's are known on its morning."""
        return self.features_end + (bisect_left(self.dates, self.start) >= self.source.span.gap)


def in_trains_dates(dates: RowDates, origin: Origin) -> RowDates:
    positions = dates.values.clip(-len(origin.dates), len(origin.dates)) + origin.first
    inside = (positions >= 0) & (positions < len(origin.dates))
    values = np.where(inside, np.take(origin.dates, positions, mode="clip"), NEVER)
    return RowDates(dates.column, values, dates.lengths)


def find_start(source: TableSource, trains: dict[TableFile, RowDates]) -> Timeline | None:
    """Train's timeline, for test files that do not record it: train has their first batch on one date."""
    task, batch = source.task, source.first_batch()
    floats = [name for name in task.features if batch[name].dtype.is_float()]
    features = [name for name in floats if not batch[name].has_nulls()][:_COMPARED_FEATURES]
    names = [*task.keys[1:], *features]
    wanted = batch[names].cast(pl.Float32, strict=False).unique()
    starts: set[int] = set()
    for table in [table for table in trains if features and set(table.columns).issuperset(names)]:
        dates, done = np.repeat(trains[table].values, trains[table].lengths), 0
        found = []
        for rows in read_chunks(table.path, names, all_columns=False):
            rows = rows[names].cast(pl.Float32, strict=False)
            found.append(rows.with_columns(__date=dates[done : done + rows.height]).join(wanted, names))
            done += rows.height
        counts = pl.concat(found).unique().group_by("__date").len()
        starts.update(counts.filter(pl.col("len") == wanted.height)["__date"])
    if len(starts) != 1:
        return None
    days = np.unique(np.concatenate([dates.values for dates in trains.values()]))
    return Timeline(days.tolist(), starts.pop(), source)
