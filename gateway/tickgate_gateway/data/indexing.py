"""Opens a table's files, or a frame, as parts that are in date order and indexed by day."""

import hashlib
import os
import tempfile
import threading
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from tickgate_core.errors import DataError, listed
from tickgate_gateway.data import arrow_file, files
from tickgate_gateway.data.columns import as_dates, day_of, is_date, require_columns
from tickgate_gateway.data.csv_cells import nulls_like
from tickgate_gateway.data.parts import Part, Store

_THREADS = 2  # many small reads spend their time waiting, but each thread holds a chunk in memory


@dataclass(frozen=True)
class WantedColumns:
    date: str
    names: Sequence[str]
    text: Collection[str] = ()  # those that CSV must give as written
    date_types: Mapping[str, str | None] = field(default_factory=dict)  # as a task has them
    all_columns: bool = False  # keep the others too
    named_by_file: str | None = None  # a column that a folder's files may give by their names
    date_from_folder: bool = False  # a folder's name overrides the dates in its files

    def day(self, schema: Mapping[str, Any]) -> pl.Expr:
        return day_of(self.date, schema[self.date])


class Indexer:
    def __init__(self, wanted: WantedColumns, scratch: Path) -> None:
        self._wanted, self._date = wanted, wanted.date
        self._names = dict.fromkeys([wanted.date, *wanted.names])
        self._date_types = {wanted.date: None, **wanted.date_types}
        self._stopped = threading.Event()
        self.store = Store(scratch)
        # Files are read through links in this folder, so that `fit`'s history can still reach them on a stage
        # that covers their own paths.
        self.links = Path(tempfile.mkdtemp(prefix="links-", dir=scratch)).resolve()
        self.clocks: list[pl.DataFrame] = []  # for `offset_changes`
        self.notes: list[str] = []

    def open_frame(self, frame: pl.DataFrame, name: str) -> Part:
        rows = self._sorted(files.with_names(frame, self._names, name), name)
        part = Part(name, rows, dict(rows.schema))
        part.index(self._wanted.day(rows.schema))
        return part

    def open_files(self, source: Path) -> list[Part]:
        parts = self._open_all(files.data_files(source))
        column = self._wanted.named_by_file
        if column and source.is_dir() and self._are_one_each(parts, column):
            self._name_by_file(parts, column)
        if unread := files.unread_files(source):
            self.notes.append(f"Not read, being neither Parquet, CSV nor Arrow: {listed(unread, 3)}.")
        return parts

    def _are_one_each(self, parts: list[Part], column: str) -> bool:
        """Whether each file is of one symbol. Files that share no day are more likely of one period each."""
        if any(column in part.schema for part in parts):
            return False
        days = {(part.source, day) for part in parts for day in part.days}
        is_single = len({part.source for part in parts}) == 1 and not self._wanted.all_columns
        return is_single or len({day for _, day in days}) < len(days)

    def _name_by_file(self, parts: list[Part], column: str) -> None:
        for part in parts:
            part.frame = part.frame.with_columns(pl.lit(files.stem(Path(part.source))).alias(column))
            part.schema[column] = pl.String()
        self.notes.append(f"No file has the column {column}, so each file's name stands for it.")

    def _open_all(self, paths: list[Path]) -> list[Part]:
        with ThreadPoolExecutor(_THREADS) as pool:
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
        parts, wanted = [], self._wanted
        for chunk in files.read_chunks(path, self._names, text=wanted.text, all_columns=wanted.all_columns):
            if self._stopped.is_set():
                break
            chunk = self._with_folder_values(chunk, path)
            if self._date not in chunk.columns:
                require_columns(self.header(path), [self._date], path)
            rows = self._sorted(chunk, path)
            parts.append(self.store.keep(rows, str(path), self._wanted.day(rows.schema)))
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
            is_usable = not self._unread_dates(part.schema) and part.index(self._wanted.day(part.schema))
            return part if is_usable else None

    def header(self, path: Path) -> list[str]:
        return files.column_names(path, self._names)

    def keeps(self, name: str) -> bool:
        is_pandas_index = name.startswith("__")
        return name in self._names or (self._wanted.all_columns and not is_pandas_index)

    def _with_folder_values(self, frame: files.Frame, path: Path) -> files.Frame:
        if "=" not in str(path):
            return frame
        present = frame.collect_schema()
        for name in self._names:
            wanted = name not in present or (name == self._date and self._wanted.date_from_folder)
            if wanted and (text := files.folder_text(path, name)) is not None:
                number = files.folder_value(path, name)
                is_number = isinstance(number, int) and (name not in self._wanted.text or str(number) == text)
                value = pl.Series(name, [number if is_number else text])
                value = self._as_dates(value, path) if name == self._date else value
                literal = pl.lit(value.to_physical()[0], value.to_physical().dtype).cast(value.dtype)
                frame = frame.with_columns(literal.alias(name))
        return frame

    def _sorted(self, chunk: pl.DataFrame, source: object) -> pl.DataFrame:
        require_columns(chunk.columns, [self._date], source)
        if not all(map(self.keeps, chunk.columns)):
            chunk = chunk.select(name for name in chunk.columns if self.keeps(name))
        for name in self._unread_dates(chunk.schema):
            chunk = chunk.with_columns(self._as_dates(chunk[name], source))
        if chunk[self._date].has_nulls():
            raise DataError(f"{source} has rows with no {self._date}.")
        day = self._wanted.day(chunk.schema)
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
            return nulls_like(column)
        dates, clocks = as_dates(column, source, self._date_types[column.name], in_utc=is_other)
        self.clocks += [] if is_other else clocks
        return dates
