"""Reads CSV as people and spreadsheets save it, a chunk at a time."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.csv

from tickgate_core.errors import DataError

_SAMPLE_BYTES = 1 << 20
_HEADER_WITHIN_LINES = 50
_BLOCK_BYTES = 4 << 20
_CHUNK_BYTES = 16 << 20
_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None", "<NA>", "\\N"]


@dataclass(frozen=True)
class _Dialect:
    separator: str
    header_line: int
    names: list[str]
    decimal_comma: bool


def read_csv(path: Path, known: Collection[str]) -> Iterator[pl.DataFrame]:
    """`known` holds lower-case column names, any of which marks the header among title lines."""
    dialect = _sniff(path, known)
    positions = [str(position) for position in range(len(dialect.names))]
    reader = pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(
            column_names=positions, skip_rows=dialect.header_line, block_size=_BLOCK_BYTES
        ),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            invalid_row_handler=lambda row: "error" if row.text.strip(" \t,;|\x1a") else "skip",
        ),
        # As text, because a type guessed from the first rows may not fit the later ones.
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(positions, pa.string()), null_values=_MISSING, strings_can_be_null=True
        ),
    )
    blocks: list[pl.DataFrame] = []
    for number, block in enumerate(reader):
        if len(blocks) * _BLOCK_BYTES >= _CHUNK_BYTES:
            yield _typed(pl.concat(blocks), dialect)
            blocks = []
        blocks.append(pl.DataFrame(block)[0 if number else 1 :])  # the first row is the header
    yield _typed(pl.concat(blocks), dialect)


def _sniff(path: Path, known: Collection[str]) -> _Dialect:
    with pa.input_stream(path) as stream:
        text = stream.read(_SAMPLE_BYTES).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise DataError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.")
    lines = re.split("\r\n|\r|\n", text)[:_HEADER_WITHIN_LINES]
    candidates = []
    for separator in ",;\t|":
        for number, line in enumerate(lines):
            names = [name.strip() for name in next(csv.reader([line], delimiter=separator), [])]
            if filled := sum(map(bool, names)):
                is_known = any(name.lower() in known for name in names)
                is_full = filled >= max(2, len(names) - 1)  # pandas leaves its index unnamed
                candidates.append(((is_known, is_full, len(names), -number), separator, number, names))
    if not candidates:
        raise DataError(f"{path} is empty.")
    _, separator, number, names = max(candidates)
    body = "\n".join(lines[number + 1 :])
    decimal_comma = separator != "," and not re.search(r"\d\.\d", body)
    return _Dialect(separator, number, names, decimal_comma)


def _typed(text: pl.DataFrame, dialect: _Dialect) -> pl.DataFrame:
    named = [(position, name) for position, name in zip(text.columns, dialect.names, strict=True) if name]
    names = [name for _, name in named]
    if len(set(names)) < len(names):
        raise ValueError(f"two columns are called {max(names, key=names.count)!r}")
    text = text.select(pl.col(position).alias(name) for position, name in named)
    text = text.filter(pl.any_horizontal(pl.all().is_not_null()))
    return pl.DataFrame([_narrowest(column, dialect.decimal_comma) for column in text])


def _narrowest(text: pl.Series, decimal_comma: bool) -> pl.Series:
    """Integers, floats or booleans if every value is one; otherwise the text."""
    if text.null_count() == len(text):
        return pl.Series(text.name, dtype=pl.Null).extend_constant(None, len(text))
    if (numbers := _as_numbers(text)) is not None:
        return numbers
    text = text.str.strip_chars().replace(_MISSING, [None] * len(_MISSING))
    if (numbers := _as_numbers(text.str.replace(",", ".") if decimal_comma else text)) is not None:
        return numbers
    lowered = text.str.to_lowercase()
    return lowered == "true" if lowered.drop_nulls().is_in(["true", "false"]).all() else text


def _as_numbers(text: pl.Series) -> pl.Series | None:
    for dtype in (pl.Int64, pl.Float64):
        # A few values rule most types out at little cost.
        for part in (text.head(50), text):
            numbers = part.cast(dtype, strict=False)
            if numbers.null_count() > part.null_count():
                break
        else:
            return numbers
    return None
