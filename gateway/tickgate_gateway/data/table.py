"""A table of any size, in any files and any order, read one date at a time."""

import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from tickgate_core.errors import DataError, listed
from tickgate_gateway.data import files
from tickgate_gateway.data.columns import converted, require_columns, settle_type, without_nans

THREADS = 2  # many small reads spend their time waiting, but each thread holds a chunk in memory
_INDEX_ROWS = 2_000_000
_SPOOL_GROUP_ROWS = 10_000
Spans = dict[int, tuple[int, int]]


@dataclass
class _Part:
    """Rows that lie in date order: a user's Parquet file, or a sorted copy of a chunk of any other."""

    source: str
    frame: pl.LazyFrame
    schema: pl.Schema
    spans: Spans  # each date's first row, and the row after its last


class Table:
    """Opening a table indexes it by date. Call `settle` before reading from it."""

    def __init__(
        self,
        source: Path | pl.DataFrame,
        date: str,
        names: Sequence[str],
        scratch: Path,
        *,
        date_from_folder: bool = False,
    ) -> None:
        self.name = str(source) if isinstance(source, Path) else "the data frame"
        self.types: dict[str, Any] = {}
        self._date, self._names, self._scratch = date, names, scratch
        self._date_from_folder = date_from_folder
        self._parts: list[_Part] = []
        if isinstance(source, Path):
            with ThreadPoolExecutor(THREADS) as pool:
                self._parts = [
                    part for parts in pool.map(self._open, files.list_files(source)) for part in parts
                ]
        else:
            frame = self._sorted(files.with_names(source, names, self.name), self.name).lazy()
            self._parts.append(_Part(self.name, frame, frame.collect_schema(), self._index(frame) or {}))
        if not self._parts:
            raise DataError(f"{source} holds no Parquet, CSV or Arrow files.")
        self.dates = sorted({date for part in self._parts for date in part.spans})

    def has(self, column: str) -> bool:
        return any(column in part.schema for part in self._parts)

    def found_types(self, column: str) -> set[Any]:
        return {part.schema.get(column) for part in self._parts}

    def settle(self, columns: Sequence[str], wanted: Mapping[str, Any], whole: Collection[str]) -> None:
        """Check that every file has `columns`, and fix their types."""
        for part in self._parts:
            require_columns(part.schema, columns, part.source)
        self.types = {
            name: settle_type(name, wanted.get(name), self._parts, whole=name in whole) for name in columns
        }

    def paths(self, date: int) -> list[str]:
        return list(dict.fromkeys(part.source for part in self._parts if date in part.spans))

    def sources(self, date: int) -> str:
        return listed(self.paths(date), 3) or self.name

    def rows(self, date: int) -> int:
        return sum(part.spans[date][1] - part.spans[date][0] for part in self._parts if date in part.spans)

    def scan(self, dates: Sequence[int], columns: Sequence[str]) -> pl.LazyFrame:
        """The rows of a stretch of consecutive `dates`, and no way to any other row."""
        frames = [pl.LazyFrame(schema={name: self.types[name] for name in columns})]
        for part in self._parts:
            if spans := [part.spans[date] for date in dates if date in part.spans]:
                rows = part.frame.slice(spans[0][0], spans[-1][1] - spans[0][0]).select(columns)
                changed = [name for name in columns if part.schema[name] != self.types[name]]
                casts = [converted(name, part.schema[name], self.types[name]) for name in changed]
                frames.append(rows.with_columns(casts) if casts else rows)
        return frames[-1] if len(frames) <= 2 else pl.concat(frames[1:])

    def read(self, dates: Sequence[int], columns: Sequence[str]) -> pl.DataFrame:
        with files.reading(self.sources(dates[0]) if len(dates) == 1 else self.name):
            return without_nans(self.scan(dates, columns).collect())

    def _open(self, path: Path) -> list[_Part]:
        with files.reading(path):
            return list(self._parts_of(path))

    def _parts_of(self, path: Path) -> Iterator[_Part]:
        if files.format_of(path) == "parquet":
            frame = self._with_folder_values(
                files.with_names(files.scan_parquet(path), self._names, path), path
            )
            schema = frame.collect_schema()
            require_columns(schema, [self._date], path)
            if schema[self._date].is_integer() and (spans := self._index(frame)) is not None:
                yield _Part(str(path), frame, schema, spans)
                return
        for chunk in files.read_chunks(path, self._names):
            chunk = self._sorted(self._with_folder_values(chunk, path), path)
            copy = Path(tempfile.mkdtemp(dir=self._scratch)) / "rows.parquet"
            chunk.write_parquet(copy, compression="lz4", row_group_size=_SPOOL_GROUP_ROWS, statistics=False)
            frame = files.scan_parquet(copy)
            yield _Part(str(path), frame, frame.collect_schema(), self._index(chunk.lazy()) or {})

    def _with_folder_values(self, frame: files.Frame, path: Path) -> files.Frame:
        present = frame.collect_schema()
        for name in self._names:
            wanted = name not in present or (name == self._date and self._date_from_folder)
            if wanted and (value := files.folder_value(path, name)) is not None:
                frame = frame.with_columns(pl.lit(value, pl.Int64).alias(name))
        return frame

    def _sorted(self, chunk: pl.DataFrame, source: object) -> pl.DataFrame:
        require_columns(chunk.columns, [self._date], source)
        part = _Part(str(source), chunk.lazy(), chunk.schema, {})
        dtype = settle_type(self._date, None, [part], whole=True)
        chunk = chunk.select(name for name in self._names if name in chunk.columns or name == self._date)
        chunk = chunk.with_columns(converted(self._date, chunk.schema[self._date], dtype))
        if chunk[self._date].has_nulls():
            raise DataError(f"{source} has rows with no {self._date}.")
        return chunk if chunk[self._date].is_sorted() else chunk.sort(self._date, maintain_order=True)

    def _index(self, frame: pl.LazyFrame) -> Spans | None:
        """`None` if the rows are not in date order."""
        spans: Spans = {}
        row, latest = 0, None
        for chunk in files.slices(frame.select(self._date), _INDEX_ROWS):
            dates = chunk.to_series()
            if dates.has_nulls() or not dates.is_sorted():
                return None
            for length, date in dates.rle().struct.unnest().iter_rows():
                if latest is not None and date < latest:
                    return None
                spans[date] = (spans.get(date, (row,))[0], row + length)
                row, latest = row + length, date
        return spans
