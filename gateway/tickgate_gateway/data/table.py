"""A table of any size, in any files and any order, read some days at a time."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tickgate_core.errors import DataError, listed
from tickgate_gateway.data import arrow_file, files
from tickgate_gateway.data.columns import (
    common_type,
    converted,
    require_columns,
    require_words,
    settle_type,
    without_nans,
)
from tickgate_gateway.data.date_columns import offset_changes
from tickgate_gateway.data.indexing import Indexer, WantedColumns
from tickgate_gateway.data.parts import Part

DAY = "__day"
_NARROW_ROWS = 1_000_000
_MOST_PARTS_A_DAY = 3
_MERGED_AT_ONCE = 16


class Table:
    """Opening a table indexes it by day. Call `settle` before reading from it.

    `dates` are its days, as whole numbers or `datetime.date`, and `columns` those that were kept.
    """

    def __init__(self, source: Path | pl.DataFrame, wanted: WantedColumns, scratch: Path) -> None:
        self.name = str(source) if isinstance(source, Path) else "the data frame"
        self._is_frame = not isinstance(source, Path)
        self.types: dict[str, Any] = {}
        self._wanted, self._date = wanted, wanted.date
        self._indexer = indexer = Indexer(wanted, scratch)
        self.links, self.notes = indexer.links, indexer.notes
        opened = (
            indexer.open_files(source)
            if isinstance(source, Path)
            else [indexer.open_frame(source, self.name)]
        )
        # A file with no rows says nothing about types.
        self._parts = self._readable = [part for part in opened if part.days] or opened[:1]
        self._date_type = common_type(self._date, self.found_types(self._date), self._parts[0].source)
        starts = {part.source: part.days[:1] for part in reversed(self._parts)}
        self._parts.sort(key=lambda part: starts[part.source])  # by name, part 10 would precede part 2
        self.offsets = offset_changes(indexer.clocks, self._date, self.name) if indexer.clocks else []
        present = dict.fromkeys(name for part in self._parts for name in part.schema)
        self.columns = [name for name in present if indexer.keeps(name)]
        self._rows = _rows_by_day(self._parts)
        self.dates: list[Any] = sorted(self._rows)

    def has(self, column: str) -> bool:
        return any(column in part.schema for part in self._parts)

    def found_types(self, column: str) -> set[Any]:
        return {part.schema.get(column) for part in self._parts}

    def settle(self, columns: Sequence[str], wanted: Mapping[str, Any], whole: Collection[str]) -> None:
        """Check that every file has `columns`, and fix their types.

        Those in `whole` must hold whole numbers, or else times of day; the date column may hold dates.
        """
        for part in self._parts:
            if not all(name in part.schema for name in columns):  # say what the file has, not what we kept
                has = part.schema if self._is_frame else self._indexer.header(Path(part.source))
                require_columns([*dict.fromkeys([*has, *part.schema])], columns, part.source)
        self.types = {name: self._settled(name, wanted.get(name), name in whole) for name in columns}
        self._readable = self._parts
        scattered = sum(len(part.days) for part in self._parts) > _MOST_PARTS_A_DAY * len(self.dates)
        if scattered and len(self._parts) < sum(len(part.days) for part in self._parts) / 2:
            self._readable = self._merged(self._parts)

    @property
    def is_in_date_order(self) -> bool:
        """Whether `scan` gives the days in order."""
        return all(one.days[-1] <= other.days[0] for one, other in pairwise(self._readable))

    def paths(self, date: Any) -> list[str]:
        return list(dict.fromkeys(part.source for part in self._parts if part.rows(date, date)))

    def last_days(self) -> dict[Path, Any]:
        """Of each file that it was read from."""
        parts = [part for part in self._parts if part.days and not self._is_frame]
        return {Path(part.source): part.days[-1] for part in sorted(parts, key=lambda part: part.days[-1])}

    def sources(self, date: Any) -> str:
        return self.name if self._is_frame else listed(self.paths(date), 3) or self.name

    def rows(self, date: Any) -> int:
        return self._rows[date]

    def scan(self, dates: Sequence[Any], columns: Sequence[str]) -> pl.LazyFrame:
        """The rows of consecutive `dates`, and no way to any other row.

        They are in date order unless files overlap, and those of one day keep the order of the files.
        """
        return _joined([piece.lazy() for piece in self._pieces(self._readable, dates, columns)])

    def read(self, dates: Sequence[Any], columns: Sequence[str]) -> pl.DataFrame:
        """What `scan` gives, with null for NaN."""
        return without_nans(self._collect(self._readable, dates, columns))

    def read_numbered(
        self, dates: Sequence[Any], columns: Sequence[str], days: Sequence[int] = ()
    ) -> pl.DataFrame:
        """In order of day, with `DAY`: each date's number in `days`, or else its position in the table."""
        rows = self.read(dates, columns)
        first = bisect_left(self.dates, dates[0]) if dates else 0
        own = rows[[self._date]].select(self._wanted.day(rows.schema)).to_series()
        if not own.is_sorted():  # they lay in several files
            rows = rows[own.to_physical().to_numpy().argsort(kind="stable")]
        numbers = np.array(days or range(first, first + len(dates)), np.int32)
        return rows.hstack([pl.Series(DAY, np.repeat(numbers, np.array([*map(self.rows, dates)], int)))])

    def chunks(self, dates: Sequence[Any], most_rows: int = _NARROW_ROWS) -> Iterator[Sequence[Any]]:
        """`dates` in parts of at most so many rows, or else of one day. The default suits a few columns."""
        return _chunks(dates, self._rows, most_rows)

    def _collect(self, parts: list[Part], dates: Sequence[Any], columns: Sequence[str]) -> pl.DataFrame:
        pieces = self._pieces(parts, dates, columns)
        if len(pieces) == 1 and isinstance(pieces[0], pl.DataFrame):
            return pieces[0]
        with files.reading(self.sources(dates[0]) if len(dates) == 1 else self.name):
            return _joined([piece.lazy() for piece in pieces]).collect()

    def _pieces(
        self, parts: list[Part], dates: Sequence[Any], columns: Sequence[str]
    ) -> list[pl.DataFrame | pl.LazyFrame]:
        pieces, types = [], {self._date: self._date_type} | self.types
        for part in parts if dates else ():
            if rows := part.rows(dates[0], dates[-1]):
                piece = part.frame.slice(rows.start, len(rows))
                piece = piece if list(columns) == list(part.schema) else piece.select(columns)
                changed = [name for name in columns if part.schema[name] != types[name]]
                casts = [converted(name, part.schema[name], types[name]) for name in changed]
                pieces.append(piece.with_columns(casts) if casts else piece)
        return pieces or [pl.DataFrame(schema={name: types[name] for name in columns})]

    def _settled(self, name: str, wanted: Any, whole: bool) -> Any:
        if name != self._date or not self._date_type.is_temporal():
            settled = settle_type(name, wanted, self._parts, whole=whole)
            if settled == pl.String and wanted is None and name not in self._wanted.text:
                from_csv = [part for part in self._parts if files.format_of(Path(part.source)) == "csv"]
                require_words(name, from_csv)
            return settled
        if wanted is not None and wanted.is_numeric():
            raise DataError(f"{self.name}: {name} must hold whole numbers, but holds {self.dates[0]}.")
        return self._date_type

    def _merged(self, parts: list[Part]) -> list[Part]:
        """Copies in which each day's rows lie together. A merge sort, so that memory stays bounded."""
        if len(parts) > _MERGED_AT_ONCE:
            size = max(_MERGED_AT_ONCE, -(-len(parts) // _MERGED_AT_ONCE))
            groups = [parts[start : start + size] for start in range(0, len(parts), size)]
            parts = spent = [part for group in groups for part in self._merged(group)]
        else:
            spent = []
        merged, columns = [], list(dict.fromkeys([*self.types, self._date]))
        counts = _rows_by_day(parts)
        for dates in _chunks(sorted(counts), counts, arrow_file.CHUNK_ROWS):
            rows = self._collect(parts, dates, columns)
            day = self._wanted.day(rows.schema)
            merged.append(self._indexer.store.keep(rows.sort(day, maintain_order=True), self.name, day))
        for part in spent:
            if part.copy:
                part.copy.unlink()
        return merged


def _joined(frames: list[pl.LazyFrame]) -> pl.LazyFrame:
    return frames[0] if len(frames) == 1 else pl.concat(frames)


def _rows_by_day(parts: list[Part]) -> Counter[Any]:
    rows: Counter[Any] = Counter()
    for part in parts:
        for day, (start, stop) in zip(part.days, pairwise(part.bounds), strict=True):
            rows[day] += stop - start
    return rows


def _chunks(dates: Sequence[Any], counts: Mapping[Any, int], most_rows: int) -> Iterator[Sequence[Any]]:
    start, rows = 0, 0
    for index, date in enumerate(dates):
        if rows and rows + counts[date] > most_rows:
            yield dates[start:index]
            start, rows = index, 0
        rows += counts[date]
    if dates:
        yield dates[start:]
