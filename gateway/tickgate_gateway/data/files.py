"""Finds Parquet, Arrow and CSV files, and opens them as frames with known column names."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

import polars as pl
import pyarrow as pa

from tickgate_core.errors import DataError
from tickgate_core.record import BACKTEST_RECORD, RECORD
from tickgate_gateway.data import arrow_file, csv_file

_FORMATS = {
    "parquet": re.compile(r".*\.(parquet|parq|pqt?)(\.(gzip|gz|snappy|zstd?|brotli|lz4))?", re.IGNORECASE),
    "arrow": re.compile(r".*\.(arrow|arrows|feather|ftr|ipc)", re.IGNORECASE),
    "csv": re.compile(r".*\.(csv|tsv)(\.(gz|gzip|bz2|zst))?", re.IGNORECASE),
}
_OTHER_TABLES = re.compile(r".*\.((csv|tsv|parquet)\b.*|xls[xmb]?|ods|orc|avro|jsonl|ndjson)", re.IGNORECASE)
_MAYBE_ROWS = re.compile(
    r"[^_].*\.(txt|tab|dat|json|zip|7z|tar|gz|xz|pkl|pickle|h5|hdf5?|np[yz])", re.IGNORECASE
)
_NAMED_AS = "named as Parquet (.parquet), CSV (.csv, .tsv) or Arrow (.arrow)"
Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def format_of(path: Path) -> str | None:
    found = next((name for name, pattern in _FORMATS.items() if pattern.fullmatch(path.name)), None)
    if not path.suffix and path.is_file():  # Hive and Athena give their parts no suffix
        with reading(path), path.open("rb") as file:
            return "parquet" if file.read(4) == b"PAR1" else None
    return found


def stem(path: Path) -> str:
    """The name less the suffixes of its format, so that `BRK.B.csv.gz` gives `BRK.B`."""
    match = next(filter(None, (pattern.fullmatch(path.name) for pattern in _FORMATS.values())), None)
    return path.name[: match.start(1) - 1] if match else path.name


def is_named_like_a_table(path: Path) -> bool:
    return bool(_OTHER_TABLES.fullmatch(path.name))


def list_files(path: Path) -> list[Path]:
    """The files at or below `path` that we can read, less the hidden and bookkeeping ones."""
    return [file for file in _walk(path, lambda folder: True) if file == path or _is_data(file)]


def data_files(path: Path) -> list[Path]:
    """The files that make up the table at `path`. Run folders are no part of it, and no rows are left out."""
    found = {file: _is_data(file) for file in _walk(path, _is_not_ours)}
    kept = [file for file, is_data in found.items() if is_data or file == path]
    if not kept:
        raise DataError(f"{path} holds no Parquet, CSV or Arrow files.")
    series = {_series(file) for file in kept if re.search(r"\d", file.name)}
    for file in sorted(found.keys() - set(kept)):
        if format_of(file):
            raise DataError(f"{file} may hold rows, but a leading _ marks bookkeeping. Rename or move it.")
        if _OTHER_TABLES.fullmatch(file.name) or (_series(file) in series and file.suffix != ".json"):
            raise DataError(f"{file} may hold rows, but is not {_NAMED_AS}. Convert it, or move it away.")
    return kept


def unread_files(path: Path) -> list[Path]:
    """Other files in a folder of data that might hold rows, but more likely do not."""
    return [
        file for file in _walk(path, _is_not_ours) if _MAYBE_ROWS.fullmatch(file.name) and not format_of(file)
    ]


def _is_not_ours(folder: Path) -> bool:
    return not any((folder / name).exists() for name in (RECORD, BACKTEST_RECORD))


def _walk(path: Path, enters: Callable[[Path], bool]) -> Iterator[Path]:
    if not path.exists():
        raise DataError(f"{path} does not exist.")
    if not path.is_dir():
        if not format_of(path):
            raise DataError(f"{path} is not {_NAMED_AS}.")
        yield path
        return
    with reading(path):
        entries = [entry for entry in sorted(path.iterdir()) if not entry.name.startswith((".", "~$"))]
    for entry in entries:
        if not entry.is_dir():
            if entry.name not in ("_metadata", "_common_metadata"):
                yield entry
        elif ("=" in entry.name or not entry.name.startswith("_")) and enters(entry):
            yield from _walk(entry, enters)


def _is_data(file: Path) -> bool:
    return not file.name.startswith("_") and bool(format_of(file))


def _series(file: Path) -> str:
    """What `part-1.csv` and `part-22.txt` have in common."""
    return re.sub(r"\d+", "0", re.sub(r"(\.[a-z]\w*)+$", "", file.name.lower()))


def folder_text(path: Path, column: str) -> str | None:
    """The value in a `column=VALUE` folder above the file."""
    for folder in path.parts[::-1]:
        name, is_pair, value = folder.partition("=")
        if is_pair and name.lower() == column.lower() and (folder != path.name or path.is_dir()):
            return unquote(value)
    return None


def folder_value(path: Path, column: str) -> int | date | None:
    """The number or the day in a `column=7` or `column=2024-01-31` folder above the file."""
    text = folder_text(path, column) or ""
    try:
        return int(text) if re.fullmatch(r"-?\d+", text) else date.fromisoformat(text[:10])
    except ValueError:
        return None


@contextmanager
def reading(path: object) -> Iterator[None]:
    """The boundary where the libraries' complaints about a file become ours. Any other error is a bug."""
    polars = pl.exceptions
    try:
        yield
    except (OSError, pa.ArrowInvalid, polars.ComputeError, polars.PanicException) as error:
        cause = str(error).strip().split("\n")[0][:300]
        if getattr(error, "errno", None) or "(os error" in cause:
            raise DataError(f"{path} cannot be read: {cause}") from error
        if isinstance(error, polars.ComputeError) and not cause.startswith("parquet"):
            raise
        raise DataError(f"{path} cannot be read; it may be truncated or damaged: {cause}") from error
    except pa.ArrowNotImplementedError as error:
        raise DataError(f"{path} is in a form that pyarrow cannot read: {error}") from error


def scan_parquet(path: Path) -> pl.LazyFrame:
    if (frame := arrow_file.scan_in_place(path)) is not None:
        return frame
    return pl.concat(arrow_file.read_table(path, lambda name: True, is_parquet=True)).lazy()


def column_names(path: Path, names: Collection[str] = ()) -> list[str]:
    """The header of a file, or of a folder's first file. Any of `names` marks it among title lines."""
    file = data_files(path)[0]
    with reading(file):
        if format_of(file) == "csv":
            return csv_file.column_names(file, names)
        return arrow_file.column_names(file, is_parquet=format_of(file) == "parquet")


def read_chunks(
    path: Path, names: Collection[str], *, text: Collection[str] = (), all_columns: bool = True
) -> Iterator[pl.DataFrame]:
    """At least one chunk. Columns that match `names` but for letter case are renamed to them.

    In CSV, the columns in `text` stay as written: they are text, or integers if that loses nothing.
    """
    known = {name.lower() for name in names}

    def wanted(name: str) -> bool:
        return all_columns or name.strip().lower() in known

    with reading(path):
        if (kind := format_of(path)) == "csv":
            chunks = csv_file.read_csv(path, names, wanted, text)
        else:
            chunks = arrow_file.read_table(path, wanted, is_parquet=kind != "arrow")
        for chunk in chunks:
            yield with_names(chunk, names, path)


def read_file(
    path: Path, names: Collection[str], *, text: Collection[str] = (), all_columns: bool = True
) -> pl.DataFrame:
    """A whole file, or a folder of them. The arguments are those of `read_chunks`."""
    chunks = [
        chunk
        for file in data_files(path)
        for chunk in read_chunks(file, names, text=text, all_columns=all_columns)
    ]
    try:
        return pl.concat(chunks, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise DataError(f"The files in {path} hold a column in types that do not mix: {error}") from error


def with_names(frame: Frame, names: Collection[str], source: object) -> Frame:
    columns = frame.columns if isinstance(frame, pl.DataFrame) else frame.collect_schema().names()
    exact, spellings = set(names), {name.lower(): name for name in names}
    renamed = {old: old if old in exact else spellings.get(old.strip().lower(), old) for old in columns}
    if len(set(new := list(renamed.values()))) < len(columns):
        raise DataError(f"{source} has two columns called {max(new, key=new.count)!r}.")
    changed = {old: name for old, name in renamed.items() if old != name}
    return frame.rename(changed) if changed else frame
