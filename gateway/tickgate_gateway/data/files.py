"""Opens Parquet, Arrow and CSV files as frames with known column names."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TypeVar

import polars as pl
import pyarrow as pa

from tickgate_core.errors import DataError

CHUNK_ROWS = 200_000
_FORMATS = {
    "parquet": re.compile(r".*\.(parquet|parq|pq)", re.IGNORECASE),
    "arrow": re.compile(r".*\.(arrow|arrows|feather|ipc)", re.IGNORECASE),
    "csv": re.compile(r".*\.(csv|tsv)(\.(gz|bz2|zst))?", re.IGNORECASE),
}
Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def format_of(path: Path) -> str | None:
    return next((name for name, pattern in _FORMATS.items() if pattern.fullmatch(path.name)), None)


def list_files(path: Path) -> list[Path]:
    """The data files at or below `path`, less the hidden and bookkeeping ones."""
    if not path.exists():
        raise DataError(f"{path} does not exist.")
    if path.is_dir():
        return [
            file
            for entry in sorted(path.iterdir())
            if not entry.name.startswith((".", "_")) and (entry.is_dir() or format_of(entry))
            for file in list_files(entry)
        ]
    if not format_of(path):
        raise DataError(f"{path} is not named as Parquet (.parquet), CSV (.csv, .tsv) or Arrow (.arrow).")
    return [path]


def folder_value(path: Path, column: str) -> int | None:
    """The number in a `column=N` folder above the file."""
    matches = (
        re.fullmatch(rf"{re.escape(column)}=(-?\d+)", part, re.IGNORECASE) for part in path.parts[::-1]
    )
    return next((int(match[1]) for match in matches if match), None)


@contextmanager
def reading(path: object) -> Iterator[None]:
    """The boundary where the libraries' errors become ours."""
    try:
        yield
    except (
        OSError,
        ValueError,
        pa.ArrowException,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as e:
        cause = str(e).strip().split("\n")[0][:300]
        raise DataError(f"{path} cannot be read; it may be truncated or damaged: {cause}") from None


def scan_parquet(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


def read_chunks(path: Path, names: Collection[str]) -> Iterator[pl.DataFrame]:
    """At least one chunk. Columns that match `names` but for letter case are renamed to them."""
    with reading(path):
        for chunk in _raw_chunks(path, names):
            yield with_names(chunk, names, path)


def read_file(path: Path, names: Collection[str]) -> pl.DataFrame:
    """A whole file, or a folder of them."""
    chunks = []
    for file in list_files(path):
        with reading(file):
            whole = (
                [scan_parquet(file).collect()] if format_of(file) == "parquet" else _raw_chunks(file, names)
            )
            chunks += [with_names(chunk, names, file) for chunk in whole]
    with reading(path):
        return pl.concat(chunks, how="diagonal_relaxed")


def with_names(frame: Frame, names: Collection[str], source: object) -> Frame:
    columns = frame.collect_schema().names()
    spellings = {name.lower(): name for name in names}
    renamed = {old: old if old in names else spellings.get(old.strip().lower(), old) for old in columns}
    if len(set(new := list(renamed.values()))) < len(columns):
        raise DataError(f"{source} has two columns called {max(new, key=new.count)!r}.")
    return frame.rename({old: name for old, name in renamed.items() if old != name})


def _raw_chunks(path: Path, names: Collection[str]) -> Iterator[pl.DataFrame]:
    if format_of(path) == "csv":
        from tickgate_gateway.data.csv_file import read_csv

        yield from read_csv(path, {name.lower() for name in names})
    elif format_of(path) == "arrow":
        yield from _arrow_chunks(path)
    else:
        yield from slices(scan_parquet(path))


def slices(frame: pl.LazyFrame, rows: int = CHUNK_ROWS) -> Iterator[pl.DataFrame]:
    for offset in count(0, rows):
        yield (chunk := frame.slice(offset, rows).collect())
        if chunk.height < rows:
            return


def _arrow_chunks(path: Path) -> Iterator[pl.DataFrame]:
    with pa.OSFile(str(path)) as file:
        is_stream = file.read_at(6, 0) != b"ARROW1"
        file.seek(0)
        reader = pa.ipc.open_stream(file) if is_stream else pa.ipc.open_file(file)
        batches = []
        for batch in reader if is_stream else map(reader.get_batch, range(reader.num_record_batches)):
            batches.append(batch)
            if len(batches) * len(batch) >= CHUNK_ROWS // 2:
                yield pl.DataFrame(pa.Table.from_batches(batches))
                batches = []
        yield pl.DataFrame(pa.Table.from_batches(batches, reader.schema))
