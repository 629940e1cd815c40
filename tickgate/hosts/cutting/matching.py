"""Tells by its values whether a table is of the replayed data, and on which of its days the replay begins.

Dates alone cannot: an export counts them from 0, and unrelated data may have the same ones. Values are
compared by their correlation, which rounding, narrower types and scaling leave as it is.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickgate.hosts.cutting.tables import DAY, InputTable
from tickgate_core.calendar import Calendar, Date
from tickgate_gateway.data.columns import day_of
from tickgate_gateway.data.source import Source

_ENOUGH_VALUES = 200
_MOST_VALUES = 1000
_READ_ROWS = 2_000_000
_POSITION, _VALUE, _CLOCK = "_position", "_value", "_clock"
_CORRELATION = pl.col("correlation")
_IS_SAME = (_CORRELATION > 0.999) & ((pl.col("distinct") >= 5) | (pl.col("count") >= 30))
_IS_OTHER = (_CORRELATION < 0.5) & (pl.col("count") >= 5)


@dataclass(frozen=True)
class Start:
    """The place of the replay's first day in a table's calendar. It may lie beyond either end."""

    calendar: Calendar
    position: int

    def date(self, offset: int) -> Date | None:
        """The date so many days on: the first if it lies before them all, and `None` if after."""
        dates, position = self.calendar.dates, max(0, self.position + offset)
        return dates[position] if position < len(dates) else None

    def including(self, days: Sequence[Date]) -> "Start | None":
        """With those of `days` that lie beyond the calendar's ends. `None` for another kind of date."""
        own, theirs = self.calendar.dates, Calendar(days)
        if type(days[0]) is not type(own[0]):
            return None
        calendar = Calendar(sorted({*theirs.between(None, own[0]), *own, *theirs.between(own[-1], None)}))
        return Start(calendar, self.position + calendar.position(own[0]))


@dataclass(frozen=True)
class _Pair:
    theirs: str  # a column of the table
    ours: str  # the source's that it may repeat
    late: int = 0  # by how many days


class Matcher:
    def __init__(self, source: Source) -> None:
        self._source, self._task, self._calendar = source, source.task, source.calendar
        self._first = source.calendar.position(source.dates[0])
        self._first_hidden = source.calendar.known(
            source.dates[0], max(self._task.label_groups), source.span.gap
        )
        self.own_start = Start(source.calendar, self._first)
        self._enough_days = math.ceil(_ENOUGH_VALUES / source.table.rows(source.dates[0]))

    def by_content(self, table: InputTable) -> tuple[Start | None, bool]:
        """Where the replay begins, if the values show it; and whether they show other data instead."""
        pairs, start = self._pairs(table), self.own_start.including(table.days)
        found = pl.concat([_NO_COMPARISON, *(self._compare(table, pair, start) for pair in pairs if start)])
        if len(found.filter(_IS_SAME)):
            return self.own_start, False
        if pairs and (shifted := self._search(table, pairs[0])):
            return shifted, False
        if len(found.filter(_CORRELATION >= 0.5, pl.col("count") >= 30)):  # such as ranks of the labels
            return self.own_start, False
        return None, len(found.filter(_IS_OTHER)) == len(pairs) > 0

    def hidden_rows(self, table: InputTable) -> list[NDArray[np.bool_]] | None:
        """For each file of a table with no dates, the rows whose target is one that is not yet known."""
        if (name := table.labels[0]) not in self._task.targets:
            return None
        hidden = self._hidden_values(name)
        values = [
            pl.concat([rows[name].cast(pl.Float32, strict=False) for rows in table.read(path, [name])])
            for path in table.paths
        ]
        distinct = pl.concat(values).drop_nulls().unique().to_numpy()
        # Among millions of numbers some coincide. Numbers that are as likely but wrong show how many.
        hits, *chance = (
            np.isin(distinct, one).sum() for one in (hidden, -hidden, np.nextafter(hidden, np.inf))
        )
        is_classes = 10 * len(distinct) < sum(map(len, values))
        if is_classes or hits < 3 + max(chance) + 5 * math.sqrt(max(chance)):
            return None
        return [np.isin(column.to_numpy(), hidden) for column in values]

    def _hidden_values(self, name: str) -> NDArray[np.float32]:
        parts = [
            rows[name].cast(pl.Float32, strict=False) for rows in self._read(self._first_hidden, None, name)
        ]
        return pl.concat(parts).drop_nulls().unique().to_numpy()

    def _pairs(self, table: InputTable) -> list[_Pair]:
        """A label and a feature to compare, the one that is cheaper to read first."""
        task = self._task
        known = {*task.targets, *self._source.table.types}
        lags = [_Pair(lag, name, task.delays[name]) for lag, name in table.lags.items()]
        labels = [
            pair for pair in (*(_Pair(name, name) for name in table.labels), *lags) if pair.ours in known
        ]
        features = [_Pair(name, name) for name in self._liveliest if name in table.columns]
        return sorted(
            [*labels[:1], *features[:1]], key=lambda pair: pair.ours not in self._source.table.types
        )

    @cached_property
    def _liveliest(self) -> list[str]:
        """The features with the most distinct values first. Some are the same on every day."""
        table = self._source.table
        names = [name for name in self._task.features if table.types[name].is_numeric()]
        rows = table.read(
            self._calendar.dates[max(0, self._first - self._enough_days + 1) :][: self._enough_days], names
        )
        return sorted(names, key=lambda name: -rows[name].tail(_MOST_VALUES).n_unique())

    def _compare(self, table: InputTable, pair: _Pair, start: Start) -> pl.DataFrame:
        """How well the two agree on the same dates, on those nearest to the start."""
        ahead = start.position - self._first + pair.late  # from the source's positions to `start`'s
        shared = [start.calendar.position(day) - ahead for day in table.days]
        shared = [position for position in shared if 0 <= position < len(self._calendar.dates)]
        shared.sort(key=lambda position: (position < self._first, abs(position - self._first)))
        if not (shared := shared[: self._probe_days(table)]):
            return _NO_COMPARISON
        first, last = min(shared), max(shared)
        theirs = self._theirs(table, pair, start.calendar, first + ahead, last + ahead)
        ours = self._ours(table, pair, first, last + 1)
        cells = self._cells(table)
        both = _means(theirs, cells).with_columns(pl.col(_POSITION) - ahead)
        return _agreement(both.join(_means(ours, cells), on=[_POSITION, *cells]).with_columns(shift=0))

    def _search(self, table: InputTable, pair: _Pair) -> Start | None:
        """Look for the replay's first days in the table, and else for the table's ends in the source."""
        calendar, cells, days = Calendar(table.days), self._cells(table), self._probe_days(table)
        last = len(table.days) - 1
        probe = self._ours(table, pair, self._first, self._first + days)
        shift = _shift([probe], self._theirs(table, pair, calendar, 0, last), cells)
        if shift is None:
            ends = {(0, min(days - 1, last)), (max(0, last - days + 1), last)}
            probes = [self._theirs(table, pair, calendar, *end) for end in sorted(ends)]
            back = _shift(probes, self._ours(table, pair, self._first_hidden, None), cells)
            shift = None if back is None else -back
        return None if shift is None else Start(calendar, self._first + shift - pair.late)

    def _probe_days(self, table: InputTable) -> int:
        return (
            self._enough_days if table.columns.issuperset(self._task.keys[1:]) else max(30, self._enough_days)
        )

    def _cells(self, table: InputTable) -> list[str]:
        """The columns that tell a day's rows apart in both."""
        return [_CLOCK, *(name for name in self._task.keys[1:] if name in table.columns)]

    def _theirs(
        self, table: InputTable, pair: _Pair, calendar: Calendar, first: int, last: int
    ) -> Iterator[pl.DataFrame]:
        for rows in table.read_days(
            calendar.dates[first], calendar.dates[last], [*self._task.keys[1:], pair.theirs]
        ):
            yield self._narrow(rows, table, pair.theirs, calendar.dates)

    def _ours(self, table: InputTable, pair: _Pair, first: int, stop: int | None) -> Iterator[pl.DataFrame]:
        name = self._task.date
        for rows in self._read(first, stop, pair.ours):
            rows = rows.with_columns(day_of(name, rows.schema[name]).alias(DAY))
            yield self._narrow(rows, table, pair.ours, self._calendar.dates)

    def _read(self, first: int, stop: int | None, name: str) -> Iterator[pl.DataFrame]:
        dates = self._calendar.dates[first:stop]
        step = max(
            1, _READ_ROWS * self._enough_days // max(_ENOUGH_VALUES, self._source.table.rows(dates[0]))
        )
        for index in range(0, len(dates), step):
            yield self._source.values(dates[index : index + step], [name])

    def _narrow(
        self, rows: pl.DataFrame, table: InputTable, value: str, dates: Sequence[Date]
    ) -> pl.DataFrame:
        date, types = self._task.date, self._source.table.types
        has_clock = types[date] == pl.Datetime and table.has_timestamps
        column = pl.col(value)
        if rows.schema[value] == pl.String and not types.get(value, pl.Float64).is_numeric():
            column = column.hash() % 1009  # classes
        positions = pl.Series(dates).search_sorted(rows[DAY].cast(pl.Series(dates[:1]).dtype)).cast(pl.Int32)
        return rows.select(
            positions.alias(_POSITION),
            (pl.col(date).dt.time() if has_clock else pl.lit(0, pl.Int8)).alias(_CLOCK),
            *(pl.col(name).cast(types[name], strict=False) for name in self._cells(table)[1:]),
            column.cast(pl.Float64, strict=False).alias(_VALUE),
        ).filter(pl.col(_VALUE).is_finite())


def _means(parts: Iterable[pl.DataFrame], cells: list[str]) -> pl.DataFrame:
    """One value for each day and cell, also where a table lacks a key."""
    return pl.concat(parts).group_by(_POSITION, *cells, maintain_order=True).agg(pl.col(_VALUE).mean())


def _agreement(joined: pl.DataFrame) -> pl.DataFrame:
    correlation = pl.corr(_VALUE, f"{_VALUE}_right").abs().fill_nan(0).fill_null(0)
    found = joined.group_by("shift").agg(
        correlation=correlation, count=pl.len(), distinct=pl.col(_VALUE).n_unique()
    )
    return found.cast(_NO_COMPARISON.schema)


def _shift(
    probes: Iterable[Iterable[pl.DataFrame]], rows: Iterable[pl.DataFrame], cells: list[str]
) -> int | None:
    """How many days later than in one of the probes its values come in `rows`, if they do."""
    samples = [_means(probe, cells) for probe in probes]
    samples = [sample.sample(min(len(sample), _MOST_VALUES), seed=0) for sample in samples]
    wanted = pl.concat(samples).select(cells).unique()
    means = _means((part.join(wanted, on=cells, how="semi") for part in rows), cells)
    for sample in samples:
        joined = means.join(sample, on=cells).with_columns(
            shift=pl.col(_POSITION) - pl.col(f"{_POSITION}_right")
        )
        if len(found := _agreement(joined).filter(_IS_SAME)):
            return int(found.sort(-_CORRELATION.round(6), -pl.col("count"), "shift")["shift"][0])
    return None


_NO_COMPARISON = pl.DataFrame(
    schema={"shift": pl.Int64, "correlation": pl.Float64, "count": pl.Int64, "distinct": pl.Int64}
)
