"""Reads CSV as people and spreadsheets save it, a chunk at a time."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from tickgate_core.errors import DataError
from tickgate_gateway.data.arrow_file import Wanted, chosen
from tickgate_gateway.data.csv_cells import MISSING, shows_point, typed

UNNAMED = "__first"  # ask for this name to get a first column that has none
_HEADER_WITHIN_BYTES = 1 << 20
_HEADER_WITHIN_LINES = 50
_BLOCK_BYTES = 2 << 20
_CHUNK_BLOCKS = 10
_CODECS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd"}


@dataclass(frozen=True)
class Line:
    separator: str
    number: int
    cells: list[str]


def column_names(path: Path, known: Collection[str]) -> list[str]:
    return [name for name in first_lines(path, known)[0].cells if name]


def read_csv(
    path: Path, known: Collection[str], wanted: Wanted, text: Collection[str]
) -> Iterator[pl.DataFrame]:
    """Any of `known` marks the header among title lines. The columns in `text` stay as written."""
    header, *sample = first_lines(path, known)
    names, as_written = chosen(header.cells, wanted, path), {name.lower() for name in text}
    # Cells are read as text, since the first rows say little of the later ones. To parse the columns that
    # start with plain decimals at once is faster, though: if that fails, we start over and skip what is done.
    columns = zip(header.cells, *(line.cells for line in sample), strict=True)
    plain = {name for name, *cells in columns if name.lower() not in as_written and shows_point(cells)}
    marks: set[str] = set()
    done = 0
    for floats in (plain, set()):
        seen = 0
        try:
            for block in _blocks(path, header, names, floats):
                cells, seen = block[max(0, done - seen) :], seen + block.height
                done = max(done, seen)
                yield typed(cells, as_written, marks, header.separator, path)
            return
        except pa.ArrowInvalid:
            if not floats:
                raise


def first_lines(path: Path, known: Collection[str]) -> list[Line]:
    """The header, and some rows. It has the most of `known`, or else is full and as wide as most lines."""
    lines = _split_every_way(path)
    lowered = {name.lower() for name in known}
    alike = defaultdict(list)
    for line in lines:
        alike[line.separator, len(line.cells)].append(line)

    def rank(line: Line) -> tuple[int, bool, int, int]:
        words = [name.lower() for name in line.cells if name]
        filled = len(words) + (not line.cells[0])  # pandas leaves its index unnamed
        is_full = filled >= max(2, len(line.cells) - 1)
        return len(lowered.intersection(words)), is_full, len(alike[line.separator, len(line.cells)]), filled

    header = max((line for line in lines if any(line.cells)), key=rank, default=None)
    if not header:
        raise DataError(f"{path} is empty.")
    if UNNAMED in known and not header.cells[0]:
        header.cells[0] = UNNAMED
    return [line for line in alike[header.separator, len(header.cells)] if line.number >= header.number]


def _split_every_way(path: Path) -> list[Line]:
    """Each of the first lines, once for every separator that it holds."""
    with _stream(path) as stream:
        text = stream.read(_HEADER_WITHIN_BYTES).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise _not_utf8(path)
    head = re.split("\r\n|\r|\n", text, maxsplit=_HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES]
    return [
        Line(separator, number, [cell.strip() for cell in _split(line, separator)])
        for number, line in enumerate(head)
        for separator in [mark for mark in ",;\t|" if mark in line] or ","
    ]


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator), [])
    except csv.Error:  # a cell too long to be a name
        return []


def _blocks(path: Path, header: Line, names: list[str], floats: set[str]) -> Iterator[pl.DataFrame]:
    from pyarrow import csv as arrow_csv

    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(" \t,;|\x1a"):
            return "skip"
        ragged.append(row)
        return "error"

    # pyarrow cannot skip a header that no line follows. If all columns are text, it is read as a row instead.
    skips_header = bool(floats)
    read = arrow_csv.ReadOptions(
        column_names=header.cells, skip_rows=header.number + skips_header, block_size=_BLOCK_BYTES
    )
    parse = arrow_csv.ParseOptions(
        delimiter=header.separator, newlines_in_values=True, invalid_row_handler=on_ragged
    )
    types = {name: pa.float64() if name in floats else pa.large_string() for name in names}
    convert = arrow_csv.ConvertOptions(
        include_columns=names, column_types=types, null_values=MISSING, check_utf8=False
    )
    try:
        with _stream(path) as stream:
            reader = arrow_csv.open_csv(stream, read, parse, convert)
            held = [reader.read_next_batch()[0 if skips_header else 1 :]]
            for batch in reader:
                if len(held) == _CHUNK_BLOCKS:
                    yield _as_frame(held, path)
                    held = []
                held.append(batch)
            yield _as_frame(held, path)
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        raise DataError(
            f"{path} cannot be read; it may be truncated, or a cell may need quotes: the header has "
            f"{len(header.cells)} cells, and this row {ragged[0].actual_columns}: {ragged[0].text[:80]}"
        ) from error


def _as_frame(batches: list[Any], path: Path) -> pl.DataFrame:
    rows = pa.Table.from_batches(batches)
    try:
        rows.validate(full=True)
    except pa.ArrowInvalid as error:  # nothing else can be wrong with what pyarrow has just parsed
        raise _not_utf8(path) from error
    return pl.DataFrame(rows)


def _not_utf8(path: Path) -> DataError:
    return DataError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.")


def codec_of(path: Path) -> str | None:
    return _CODECS.get(path.suffix.lower())


def _stream(path: Path) -> Any:
    return pa.input_stream(pa.OSFile(str(path)), compression=codec_of(path))
