"""A table of any size, in any files and any order, read some days at a time."""

import hashlib
import os
import tempfile
import threading
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tickgate_core.errors import DataError, listed
from tickgate_gateway.data import arrow_file, files
from tickgate_gateway.data.columns import (
    as_dates,
    common_type,
    converted,
    day_of,
    is_date,
    require_columns,
    require_words,
    settle_type,
    without_nans,
)
from tickgate_gateway.data.date_columns import offset_changes
from tickgate_gateway.data.parts import Part, Store

DAY = "__day"
THREADS = 2  # many small reads spend their time waiting, but each thread holds a chunk in memory
_MOST_PARTS_A_DAY = 3
_MERGED_AT_ONCE = 16


class Table:
    """Opening a table indexes it by day. Call `settle` before reading from it.

    `dates` are its days, as whole numbers or `datetime.date`, and `columns` those that were kept: `names`,
    or with `all_columns` every one. `text` names the columns that CSV must give as written.
    `date_types` is that of a task. `named_by_file` is a column that a folder's files may give by their names.
    """

    def __init__(
        self,
        source: Path | pl.DataFrame,
        date: str,
        names: Sequence[str],
        scratch: Path,
        *,
        date_from_folder: bool = False,
        all_columns: bool = False,
        text: Collection[str] = (),
        date_types: Mapping[str, str | None] | None = None,
        named_by_file: str | None = None,
    ) -> None:
        self.name = str(source) if isinstance(source, Path) else "the data frame"
        self._is_frame = not isinstance(source, Path)
        self.types: dict[str, Any] = {}
        self._date, self._names, self._text = date, dict.fromkeys([date, *names]), text
        self._date_from_folder, self._all_columns = date_from_folder, all_columns
        self._date_types = {date: None, **(date_types or {})}
        self._store, self._stopped = Store(scratch), threading.Event()
        # Files are read through links in this folder, so that `fit`'s history can still reach them on a stage
        # that covers their own paths.
        self.links = Path(tempfile.mkdtemp(prefix="links-", dir=scratch)).resolve()
        self._clocks: list[pl.DataFrame] = []
        self.notes: list[str] = []
        opened = (
            self._open_files(source, named_by_file)
            if isinstance(source, Path)
            else [self._open_frame(source)]
        )
        # A file with no rows says nothing about types.
        self._parts = self._readable = [part for part in opened if part.days] or opened[:1]
        self._date_type = common_type(date, self.found_types(date), self._parts[0].source)
        starts = {part.source: part.days[:1] for part in reversed(self._parts)}
        self._parts.sort(key=lambda part: starts[part.source])  # by name, part 10 would precede part 2
        self.offsets = offset_changes(self._clocks, date, self.name) if self._clocks else []
        present = dict.fromkeys(name for part in self._parts for name in part.schema)
        self.columns = [name for name in present if self._keeps(name)]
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
                has = part.schema if self._is_frame else self._header(Path(part.source))
                require_columns([*dict.fromkeys([*has, *part.schema])], columns, part.source)
        self.types = {name: self._settled(name, wanted.get(name), name in whole) for name in columns}
        self._readable = self._parts
        scattered = sum(len(part.days) for part in self._parts) > _MOST_PARTS_A_DAY * len(self.dates)
        if scattered and len(self._parts) < sum(len(part.days) for part in self._parts) / 2:
            self._readable = self._merged(self._parts)

    def paths(self, date: Any) -> list[str]:
        return list(dict.fromkeys(part.source for part in self._parts if part.rows(date, date)))

    def last_days(self) -> dict[Path, Any]:
        """Of each file that it was read from."""
        parts = sorted(
            (part for part in self._parts if part.days and not self._is_frame), key=lambda part: part.days[-1]
        )
        return {Path(part.source): part.days[-1] for part in parts}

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
        own = rows[[self._date]].select(self._day(rows.schema)).to_series()
        if not own.is_sorted():  # they lay in several files
            rows = rows[own.to_physical().to_numpy().argsort(kind="stable")]
        numbers = np.array(days or range(first, first + len(dates)), np.int32)
        return rows.hstack([pl.Series(DAY, np.repeat(numbers, np.array([*map(self.rows, dates)], int)))])

    def chunks(self, dates: Sequence[Any], most_rows: int) -> Iterator[Sequence[Any]]:
        """`dates` in parts of at most so many rows, or else of one day."""
        return _chunks(dates, self._rows, most_rows)

    def _are_one_each(self, parts: list[Part], column: str) -> bool:
        """Whether each file is of one symbol. Files that share no day are more likely of one period each."""
        if any(column in part.schema for part in parts):
            return False
        days = {(part.source, day) for part in parts for day in part.days}
        is_single = len({part.source for part in parts}) == 1 and not self._all_columns
        return is_single or len({day for _, day in days}) < len(days)

    def _name_by_file(self, parts: list[Part], column: str) -> None:
        for part in parts:
            part.frame = part.frame.with_columns(pl.lit(files.stem(Path(part.source))).alias(column))
            part.schema[column] = pl.String()
        self.notes.append(f"No file has the column {column}, so each file's name stands for it.")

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
            if settled == pl.String and wanted is None and name not in self._text:
                require_words(
                    name, [part for part in self._parts if files.format_of(Path(part.source)) == "csv"]
                )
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
            day = self._day(rows.schema)
            merged.append(self._store.keep(rows.sort(day, maintain_order=True), self.name, day))
        for part in spent:
            if part.copy:
                part.copy.unlink()
        return merged

    def _open_frame(self, frame: pl.DataFrame) -> Part:
        rows = self._sorted(files.with_names(frame, self._names, self.name), self.name)
        part = Part(self.name, rows, dict(rows.schema))
        part.index(self._day(rows.schema))
        return part

    def _open_files(self, source: Path, named_by_file: str | None) -> list[Part]:
        parts = self._open_all(files.data_files(source))
        if named_by_file and source.is_dir() and self._are_one_each(parts, named_by_file):
            self._name_by_file(parts, named_by_file)
        if unread := files.unread_files(source):
            self.notes.append(f"Not read, being neither Parquet, CSV nor Arrow: {listed(unread, 3)}.")
        return parts

    def _open_all(self, paths: list[Path]) -> list[Part]:
        with ThreadPoolExecutor(THREADS) as pool:
            try:
                jobs = [pool.submit(self._open, path) for path in paths]
                for job in jobs:
                    while not wait([job], 0.1).done:  # once polars is loaded, Ctrl-C ends no wait
                        pass
                    job.result()
                return [part for job in jobs for part in job.result()]
            finally:  # after Ctrl-C or a bad file, the other threads end at their next chunk
                self._stopped.set()
                pool.shutdown(cancel_futures=True)

    def _open(self, path: Path) -> list[Part]:
        if files.format_of(path) == "parquet" and (part := self._in_place(path)):
            return [part]
        parts = []
        for chunk in files.read_chunks(path, self._names, text=self._text, all_columns=self._all_columns):
            if self._stopped.is_set():
                break
            chunk = self._with_folder_values(chunk, path)
            if self._date not in chunk.columns:
                require_columns(self._header(path), [self._date], path)
            rows = self._sorted(chunk, path)
            parts.append(self._store.keep(rows, str(path), self._day(rows.schema)))
        return parts

    def _in_place(self, path: Path) -> Part | None:
        with files.reading(path):
            link = self.links / hashlib.sha256(os.fsencode(path)).hexdigest()[:32]
            link.symlink_to(path.resolve())
            if (frame := arrow_file.scan_in_place(link)) is None:
                return None
            frame = self._with_folder_values(files.with_names(frame, self._names, path), path)
            part = Part(str(path), frame, dict(frame.collect_schema()))
            require_columns(part.schema, [self._date], path)
            return (
                part if not self._unread_dates(part.schema) and part.index(self._day(part.schema)) else None
            )

    def _header(self, path: Path) -> list[str]:
        return files.column_names(path, self._names)

    def _keeps(self, name: str) -> bool:
        return name in self._names or (self._all_columns and not name.startswith("__"))  # pandas' index

    def _day(self, schema: Mapping[str, Any]) -> pl.Expr:
        return day_of(self._date, schema[self._date])

    def _with_folder_values(self, frame: files.Frame, path: Path) -> files.Frame:
        if "=" not in str(path):
            return frame
        present = frame.collect_schema()
        for name in self._names:
            wanted = name not in present or (name == self._date and self._date_from_folder)
            if wanted and (text := files.folder_text(path, name)) is not None:
                number = files.folder_value(path, name)
                is_number = isinstance(number, int) and (name not in self._text or str(number) == text)
                value = pl.Series(name, [number if is_number else text])
                value = self._as_dates(value, path) if name == self._date else value
                literal = pl.lit(value.to_physical()[0], value.to_physical().dtype).cast(value.dtype)
                frame = frame.with_columns(literal.alias(name))
        return frame

    def _sorted(self, chunk: pl.DataFrame, source: object) -> pl.DataFrame:
        require_columns(chunk.columns, [self._date], source)
        if not all(map(self._keeps, chunk.columns)):
            chunk = chunk.select(name for name in chunk.columns if self._keeps(name))
        for name in self._unread_dates(chunk.schema):
            chunk = chunk.with_columns(self._as_dates(chunk[name], source))
        if chunk[self._date].has_nulls():
            raise DataError(f"{source} has rows with no {self._date}.")
        day = self._day({self._date: chunk[self._date].dtype})
        return chunk if chunk.select(day).to_series().is_sorted() else chunk.sort(day, maintain_order=True)

    def _unread_dates(self, schema: Mapping[str, Any]) -> list[str]:
        """The columns of dates that still hold text, or numbers that stand for dates."""
        return [
            name
            for name, declared in self._date_types.items()
            if name in schema and (not is_date(schema[name]) or (declared and schema[name].is_integer()))
        ]

    def _as_dates(self, column: pl.Series, source: object) -> pl.Series:
        is_other = column.name != self._date
        if is_other and column.null_count() == len(column):  # other files must give it its type
            return pl.Series(column.name, dtype=pl.Null).extend_constant(None, len(column))
        dates, clocks = as_dates(column, source, self._date_types[column.name], in_utc=is_other)
        self._clocks += [] if is_other else clocks
        return dates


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
