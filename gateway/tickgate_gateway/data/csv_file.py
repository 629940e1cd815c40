"""Reads CSV as people and spreadsheets save it, a chunk at a time."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from tickgate_core.errors import DataError
from tickgate_gateway.data.arrow_file import Wanted, chosen
from tickgate_gateway.data.csv_cells import typed

UNNAMED = "__first"  # ask for this name to get a first column that has none
_HEADER_WITHIN_BYTES = 1 << 20
_HEADER_WITHIN_LINES = 50
_BLOCK_BYTES = 4 << 20
_CHUNK_BLOCKS = 6
_CODECS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd"}


@dataclass(frozen=True)
class Header:
    separator: str
    line: int
    names: list[str]


def find_header(path: Path, names: Collection[str]) -> Header:
    """The line that has the most of `names`, or else the first full line that others match in width."""
    with _stream(path) as stream:
        text = stream.read(_HEADER_WITHIN_BYTES).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise DataError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.")
    lines = re.split("\r\n|\r|\n", text, maxsplit=_HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES]
    candidates = [
        Header(separator, number, [cell.strip() for cell in _split(line, separator)])
        for number, line in enumerate(lines)
        for separator in [mark for mark in ",;\t|" if mark in line] or ","
    ]
    known = {name.lower() for name in names}
    alike = Counter((line.separator, len(line.names)) for line in candidates)

    def rank(line: Header) -> tuple[int, bool, int, int]:
        words = [name.lower() for name in line.names if name]
        filled = len(words) + (not line.names[0])  # pandas leaves its index unnamed
        is_full = filled >= max(2, len(line.names) - 1)
        return len(known.intersection(words)), is_full, alike[line.separator, len(line.names)], filled

    header = max((line for line in candidates if any(line.names)), key=rank, default=None)
    if not header:
        raise DataError(f"{path} is empty.")
    if UNNAMED in names and not header.names[0]:
        header.names[0] = UNNAMED
    return header


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator), [])
    except csv.Error:  # a cell too long to be a name
        return []


def read_csv(path: Path, header: Header, wanted: Wanted, text: Collection[str]) -> Iterator[pl.DataFrame]:
    """The columns in `text` stay as written."""
    marks: set[str] = set()
    as_written = {name.lower() for name in text}
    for cells in _cells(path, header, chosen(header.names, wanted, path)):
        yield typed(cells, as_written, marks, header.separator, path)


def _cells(path: Path, header: Header, names: list[str]) -> Iterator[pl.DataFrame]:
    """As text, because a type guessed from the first rows may not fit the later ones."""
    import pyarrow.csv

    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(" \t,;|\x1a"):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        with _stream(path) as stream:
            reader = pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=header.names, skip_rows=header.line, block_size=_BLOCK_BYTES
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=header.separator, newlines_in_values=True, invalid_row_handler=on_ragged
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=names,
                    column_types=dict.fromkeys(names, pa.large_string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
            blocks = [reader.read_next_batch()[1:]]  # the first row is the header
            for block in reader:
                if len(blocks) == _CHUNK_BLOCKS:
                    yield pl.DataFrame(pa.Table.from_batches(blocks))
                    blocks = []
                blocks.append(block)
            yield pl.DataFrame(pa.Table.from_batches(blocks))
    except pa.ArrowInvalid as error:
        if ragged:
            raise DataError(
                f"{path} cannot be read; it may be truncated, or a cell may need quotes: the header has "
                f"{len(header.names)} cells, and this row {ragged[0].actual_columns}: {ragged[0].text[:80]}"
            ) from error
        if "UTF8" in str(error):
            raise DataError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from error
        raise


def _stream(path: Path) -> Any:
    return pa.input_stream(pa.OSFile(str(path)), compression=_CODECS.get(path.suffix.lower()))
