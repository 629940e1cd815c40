"""When each row's labels are known. Lags, history, the stage, intervals and the audit all ask this clock.

A label arrives with the first batch whose `now` is at least its `known`. Both are whole numbers, on a scale
that suits the delay: positions in the calendar for a count of days, and otherwise time since 1970. With
delay = "15m", and batches at 9:00, 9:10 and 9:20, the labels of 9:00 are known at 9:15 and arrive at 9:20.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickgate_core.delays import BY_COLUMN, Delay, nanoseconds
from tickgate_core.errors import DataError
from tickgate_core.task import Task
from tickgate_gateway.data.checks import refuse_rows
from tickgate_gateway.data.columns import are_days
from tickgate_gateway.data.date_columns import ever_comes
from tickgate_gateway.data.table import DAY, Table

Numbers = NDArray[np.int64]

NEVER = np.iinfo(np.int64).max
_USUAL_SHARE = 0.9  # of the labels. The few that cross midnight do not tie one day's score to the next


@dataclass(frozen=True)
class Waits:
    """How many days labels take, counted to the first morning that has them."""

    by_day: Numbers  # for the slowest label of each day
    median: int
    usual: int  # for nearly all labels

    def first_open(self, today: int) -> int:
        """The first day with a label that is still to come on the morning of `today`. Days are positions."""
        is_open = np.arange(today) + self.by_day[:today] > today
        return int(is_open.argmax()) if is_open.any() else today


class Clock:
    """Its expressions work on the table's rows with `DAY`. Making one checks the task's `known` column."""

    def __init__(self, table: Table, task: Task) -> None:
        self._table, self._task = table, task
        dtype = table.types[task.date]
        self._zone: str | None = getattr(dtype, "time_zone", None)
        self._unit: Literal["ns", "us"] = "ns" if dtype == pl.Datetime("ns", self._zone) else "us"
        self._has_time_of_day = table.types.get(task.time or "") == pl.Time and self._dates_are_days()
        self._require_usable()
        self._symbols = pl.Series()
        self._late: dict[int, pl.DataFrame] = {}  # by count: the days and symbols that wait longer than that
        self.waits = {delay: self._waits(delay) for delay in task.label_groups}

    def now(self, delay: Delay) -> pl.Expr:
        return pl.col(DAY).cast(pl.Int64) if isinstance(delay, int) else self.moment

    def known(self, delay: Delay, days: range) -> pl.Expr:
        """For rows of those days. It is `NEVER` for a label that does not arrive."""
        if delay == BY_COLUMN:
            return self._stated_moment()
        if isinstance(delay, str):
            return self.moment + -(-nanoseconds(delay) // (1 if self._unit == "ns" else 1000))
        on_time = self.now(delay) + delay
        if (late := self._late.get(delay)) is None:
            return on_time
        late = late[slice(*late[DAY].to_numpy().searchsorted([days.start, days.stop]).tolist())]
        if late.is_empty():
            return on_time
        return self._key.replace_strict(late["key"], late["known"], default=on_time, return_dtype=pl.Int64)

    def start_of(self, day: int, delay: Delay) -> int:
        """The `now` of a day's first batch."""
        return day if isinstance(delay, int) else int(self._days["first"][day])

    def before(self, day: int, delay: Delay) -> int:
        """The `now` of the batch before that one."""
        if isinstance(delay, int):
            return day - 1
        return int(self._days["last"][day - 1]) if day else -NEVER

    def median_batches(self, delay: Delay) -> int:
        """How many batches lie between a row and its label."""
        if isinstance(delay, int):
            return self.waits[delay].median * int(np.median(self._days["batches"]))
        rows = next(self._chunks(self._task.timing_columns))
        now, known = rows.select(now=self.moment, known=self.known(delay, range(0))).to_numpy().T
        batches = np.unique(now)
        return max(1, int(np.median(batches.searchsorted(known) - batches.searchsorted(now))))

    @cached_property
    def moment(self) -> pl.Expr:
        """Each row's time. For dates that are whole numbers it is the date itself."""
        date, dtype = pl.col(self._task.date), self._table.types[self._task.date]
        if dtype.is_integer():
            return date.cast(pl.Int64)
        if self._has_time_of_day:
            midnight = date.dt.date().cast(pl.Datetime(self._unit))
            return self._from_local(midnight + pl.col(str(self._task.time)).cast(pl.Duration(self._unit)))
        return date.dt.epoch(self._unit) - self._offset(date)

    def with_known_as_written(self, rows: pl.DataFrame) -> pl.DataFrame:
        """For rows that go on without their table, and so without the offsets that its dates had."""
        name = self._task.known
        if not (name and self._table.offsets and getattr(rows.schema[name], "time_zone", None)):
            return rows
        local = self._stated_moment() + self._offset(pl.col(self._task.date))
        return rows.with_columns(
            pl.when(pl.col(name).is_not_null()).then(local).cast(pl.Datetime(self._unit)).alias(name)
        )

    def _dates_are_days(self) -> bool:
        """Midnight's offset from UTC says nothing of the hour at which it changes, so it must not change."""
        name = self._task.date
        if self._table.types[name] == pl.Date:
            return True
        return len(self._table.offsets) <= 1 and all(are_days(rows[name]) for rows in self._chunks([name]))

    def _require_usable(self) -> None:
        table, task = self._table, self._task
        has_dates = table.types[task.date].is_temporal()
        if task.counts_days:
            return
        if not task.known and not (has_dates and (self._has_time_of_day or not task.time)):
            raise DataError(
                f"{table.name}: a delay that is a duration needs timestamps and no time column, or plain "
                f"dates with any time as in 09:30. If {task.date} holds numbers such as 20240131, give it "
                'the type "Date" in the task.'
            )
        if task.known and table.found_types(task.known) != {pl.Null}:
            known = table.types[task.known]
            lacks_zone = getattr(known, "time_zone", None) and not (self._zone or table.offsets)
            if known.is_temporal() != has_dates or lacks_zone:
                raise DataError(
                    f"{table.name}: {task.known} is {known}, and cannot be compared with {task.date}, "
                    f"which is {table.types[task.date]}. Save both in the same way."
                )

    def _offset(self, written: pl.Expr) -> pl.Expr:
        """How far ahead of UTC a timestamp is that a file spelled with its offset."""
        minutes, before = pl.lit(0, pl.Int64), 0
        for number, (start, offset) in enumerate(self._table.offsets):
            minutes += (written >= start).cast(pl.Int64) * (offset - before) if number else offset
            before = offset
        return minutes * (60 * (10**9 if self._unit == "ns" else 10**6))

    def _stated_moment(self) -> pl.Expr:
        name = str(self._task.known)
        column, dtype = pl.col(name), self._table.types[name]
        if not dtype.is_temporal():
            return column.cast(pl.Int64).fill_null(NEVER)
        column = pl.when(ever_comes(column)).then(column)
        if getattr(dtype, "time_zone", None):
            return column.dt.epoch(self._unit).fill_null(NEVER)
        local = column.cast(pl.Datetime("us")) if dtype == pl.Date else column
        return self._from_local(local).fill_null(NEVER)

    def _from_local(self, local: pl.Expr) -> pl.Expr:
        """The moment of a time on the dates' own clock. If the clocks repeat or skip it, the later counts."""
        if not self._zone:
            return local.dt.epoch(self._unit) - self._offset(local)
        zoned = (
            one.dt.replace_time_zone(self._zone, ambiguous="latest", non_existent="null")
            for one in (local, local.dt.offset_by("1h"))
        )
        return pl.coalesce(zoned).dt.epoch(self._unit)

    def _chunks(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        for dates in self._table.chunks(self._table.dates):
            yield self._table.read_numbered(dates, columns)

    @cached_property
    def _days(self) -> pl.DataFrame:
        """The moments of each day's first and last batch, and how many it has."""
        keys, now, parts = self._task.batch_keys, pl.col("now"), []
        for rows in self._chunks(keys):
            days = rows.select(DAY, now=self.moment, key=keys[-1]).group_by(DAY)
            parts.append(days.agg(first=now.min(), last=now.max(), batches=pl.col("key").n_unique()))
        return pl.concat(parts).sort(DAY)

    @property
    def _key(self) -> pl.Expr:
        """One number for a day and a symbol."""
        codes = pl.int_range(len(self._symbols), eager=True)
        code = pl.col(self._symbols.name).replace_strict(self._symbols, codes, default=None)
        return pl.col(DAY).cast(pl.Int64) * len(self._symbols) + code

    @cached_property
    def _present(self) -> pl.DataFrame | None:
        """Each symbol's own days, in order, unless they are simply the table's."""
        task, symbol = self._task, self._task.symbol
        if not symbol or task.competition:  # a competition sends all of a day's labels together
            return None
        chunks = self._chunks([task.date, symbol])
        present = pl.concat(rows[DAY, symbol].unique() for rows in chunks).drop_nulls()
        self._symbols = present[symbol].unique()
        return present.sort(DAY) if present.height < len(self._table.dates) * len(self._symbols) else None

    def _waits(self, delay: Delay) -> Waits:
        least = delay if isinstance(delay, int) else 1
        by_day = np.full(len(self._table.dates), least)
        counts = np.zeros(len(by_day) + 1, np.int64)
        for day, wait in self._symbol_waits(delay) if isinstance(delay, int) else self._row_waits(delay):
            np.maximum.at(by_day, day, wait)
            counts += np.bincount(wait.clip(max=len(by_day)), minlength=len(counts))
        shares = np.array([0.5, _USUAL_SHARE])
        median, usual = counts.cumsum().searchsorted(shares * counts.sum()).clip(least).tolist()
        return Waits(by_day, median, usual)

    def _symbol_waits(self, count: int) -> Iterator[tuple[Numbers, Numbers]]:
        """As `_row_waits`, for each day of each symbol. It also notes which of them are late."""
        if self._present is None:
            return
        day, symbol = pl.col(DAY).cast(pl.Int64), self._symbols.name
        own = day.shift(-count).over(symbol)
        # A label that never arrives says nothing of later rows once its symbol has had its last.
        wait = own.fill_null(pl.max_horizontal(day + count, day.max().over(symbol) + 1)) - day
        rows = self._present.select(DAY, key=self._key, known=own.fill_null(NEVER), wait=wait)
        self._late[count] = rows.filter(pl.col("known") > day + count, day + count < len(self._table.dates))
        yield rows[DAY].to_numpy(), rows["wait"].to_numpy()

    def _row_waits(self, delay: str) -> Iterator[tuple[Numbers, Numbers]]:
        """The day of each row, and how many days its labels take."""
        task, mornings = self._task, self._days["first"].to_numpy()
        columns = [*task.keys, *([task.known, *task.labels] if task.known else [])]
        known = self.known(delay, range(0))
        for rows in self._chunks(columns):
            if task.known:
                fault = f"{task.known} is not after the row's own time, so its label would leak"
                refuse_rows(rows, known <= self.moment, fault, self._table, task)
                rows = rows.filter((known < NEVER) | pl.any_horizontal(pl.col(task.labels).is_not_null()))
            day = rows[DAY].to_numpy()
            yield day, np.maximum(1, mornings.searchsorted(rows.select(known).to_series().to_numpy()) - day)
