"""What the rules need to know of a file: its columns, its dates and its size. No other value is looked at."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickgate_core.errors import DataError
from tickgate_gateway import (
    NEVER,
    UNNAMED,
    Origin,
    TableSource,
    as_dates,
    column_names,
    day_of,
    folder_text,
    format_of,
    holds_dates,
    read_chunks,
    stem,
)

_FURTHEST_AHEAD = 14 * 60  # minutes of any zone


@dataclass(frozen=True)
class RowDates:
    """The date of each row of a file, as runs of equal dates.

    Dates are whole numbers, and a real date is its days since 1970. A missing one is `NEVER`.
    """

    column: str
    values: NDArray[np.int64]
    lengths: NDArray[np.int64]

    def from_on(self, first: int) -> NDArray[np.bool_]:
        """For each row, whether it is dated `first` or later."""
        return np.repeat(self.values >= first, self.lengths)


class TableFile:
    """A Parquet, Arrow or CSV file. Its dates are read as days of the replayed `source`."""

    def __init__(self, path: Path, source: TableSource) -> None:
        task = source.task
        self.path, self._task, self._date_type = path, task, source.date_type
        self._minutes_ahead = max((offset for _, offset in source.table.offsets), default=_FURTHEST_AHEAD)
        self.known_names = task.named_columns
        spellings = {name.lower(): name for name in self.known_names}
        header = column_names(path, [*self.known_names, UNNAMED])
        if len(header) == 1 and len(spellings.keys() & re.split(r"[\s:]+", header[0].lower())) > 1:
            raise DataError(f"{path} has a separator that is not known.")
        self.columns = tuple(spellings.get(name.strip().lower(), name) for name in header)
        present = set(self.columns)
        self.labels = [name for name in task.labels if name in present]
        self.features = [name for name in task.features if name in present]
        self.lags = [lag for label, lag in task.lag_names.items() if lag in present and lag != label]
        self.has_scored_flag = task.scored in present

    @property
    def has_values(self) -> bool:
        return bool(self.labels or self.features or self.lags)

    @property
    def has_kaggles_layout(self) -> bool:
        """Whether it is laid out as test, lags or a solution is, whose dates may have been renumbered."""
        return self.has_scored_flag or bool(self.lags and not self.labels and not self.features)

    @cached_property
    def date_column(self) -> str | None:
        """The task's own; or, for real dates, the only column of dates."""
        task = self._task
        if task.calling.label_date in self.columns:
            return task.calling.label_date
        if task.date in self.columns or folder_text(self.path, task.date) is not None:
            return task.date
        if len(self.other_dates) == 1 and self._dates_the_rows(self.other_dates[0]):
            return self.other_dates[0]
        return None

    @cached_property
    def other_dates(self) -> list[str]:
        """For real dates, the columns that hold some, to judge by the first rows."""
        if not self._date_type.is_temporal():
            return []
        return [one.name for one in self._first_rows if holds_dates(one.drop_nulls())]

    @cached_property
    def _first_rows(self) -> pl.DataFrame:
        return next(read_chunks(self.path, [*self.known_names, UNNAMED]))

    def _dates_the_rows(self, name: str) -> bool:
        """A date of listing or of birth is missing for some rows, or is the same on a symbol's many rows."""
        rows = self._first_rows
        keys = rows[[name, *(key for key in self._task.keys[1:] if key in rows.columns)]]
        return not rows[name].has_nulls() and not (self.has_values and keys.is_duplicated().any())

    @property
    def unnamed_columns(self) -> list[str]:
        """Those that the task does not name. Any of them may be a label."""
        known = {*self.known_names, self.date_column}
        return [name for name in self.columns if name not in known]

    @cached_property
    def origin(self) -> Origin | None:
        return Origin.read(self.path)

    def count_rows(self) -> int:
        """Exact for a small file. A large one has at least so many."""
        return next(read_chunks(self.path, self.columns)).height

    def read_dates(self) -> RowDates | None:
        """`None` unless the file has dates of the replayed data's kind."""
        if not (name := self.date_column):
            return None
        folder = folder_text(self.path, self._task.date) if name == self._task.date else None
        runs = []
        for rows in self._read([name]):
            columns = [rows[name]] if name in self.columns else []
            columns += [] if folder is None else [pl.Series(name, [folder] * rows.height, pl.String)]
            days = [self._as_days(column) for column in columns]
            if any(one is None for one in days):
                return None
            # Kaggle pairs test and lags by folder, whatever the rows say, so the later of the two counts.
            runs.append(pl.Series(np.max([one for one in days if one is not None], axis=0)).rle())
        lengths, values = pl.concat(runs).struct.unnest()
        return RowDates(name, values.to_numpy(), lengths.to_numpy().astype(np.int64))

    def read_beside(self, dates: RowDates, name: str) -> pl.DataFrame:
        """Each distinct `day` and `value` of another column: a symbol as text, or the day of a `known`."""
        parts, days = [], pl.Series("day", np.repeat(dates.values, dates.lengths))
        for rows in self._read([dates.column, name, *self.labels]):
            rows, days = rows.with_columns(__day=days[: rows.height]), days[rows.height :]
            if name == self._task.known:
                rows = rows.filter(pl.any_horizontal(pl.col(self.labels).is_not_null()))
                known = self._as_days(rows[name]) if name in rows else None
                value = pl.lit(NEVER) if known is None else pl.lit(pl.Series(known))
            else:
                value = pl.col(name).cast(pl.String) if name in rows else pl.lit(stem(self.path))
            parts.append(rows.select(day="__day", value=value).unique())
        return pl.concat(parts)

    def _read(self, names: list[str]) -> Iterator[pl.DataFrame]:
        # A row of CSV counts as blank if every cell that is read is empty, so some others are read too.
        others = [*self.labels[:4], *self.columns[-4:]] if format_of(self.path) == "csv" else self.columns[:1]
        return read_chunks(self.path, [*names, *others], text=[self._task.symbol or ""], all_columns=False)

    def _as_days(self, column: pl.Series) -> NDArray[np.int64] | None:
        if column.null_count() == len(column):
            return np.full(len(column), NEVER)
        try:
            declared = self._task.date_types.get(column.name, self._task.date_types[self._task.date])
            written, clocks = as_dates(column, self.path, declared)
            has_offsets = any(clock.height for clock in clocks)
            true = as_dates(column, self.path, declared, in_utc=True)[0] if has_offsets else written
        except DataError:
            return None
        if written.dtype.is_temporal() != self._date_type.is_temporal():
            return None
        theirs, ours = (getattr(dtype, "time_zone", None) for dtype in (true.dtype, self._date_type))
        if theirs and ours:
            true = true.dt.convert_time_zone(ours)
        elif theirs:  # the data has no zone, so take the latest day that it could be there
            true = true.dt.convert_time_zone("UTC") + timedelta(minutes=self._minutes_ahead)
        # A stamp may be an instant, or a date with its exchange's midnight, so the later day counts.
        return np.maximum(_day_numbers(written), _day_numbers(true))


def _day_numbers(dates: pl.Series) -> NDArray[np.int64]:
    days = dates.to_frame().select(day_of(dates.name, dates.dtype)).to_series()
    return days.to_physical().cast(pl.Int64).fill_null(NEVER).to_numpy()
