"""Writes a file again without some rows and cells, in the format that it has."""

import csv
import hashlib
import io
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from tickgate_core.errors import DataError
from tickgate_gateway import Line, codec_of, first_lines, format_of

Mask = NDArray[np.bool_]
_CHUNK_ROWS = 300_000


@dataclass
class Edit:
    """Each mask has an entry for every row of the file."""

    keep: Mask
    # Columns, and the rows to blank in them.
    blank: list[tuple[list[str], Mask]] = field(default_factory=list)
    zeros: bool = False  # blank with 0, not null
    header: list[str] = field(default_factory=list)  # names that mark the header of a CSV file

    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.zeros, [names for names, _ in self.blank])).encode())
        for mask in (self.keep, *(mask for _, mask in self.blank)):
            digest.update(np.packbits(mask).tobytes())
        return digest.hexdigest()

    def blanked(self, columns: Iterable[str]) -> list[tuple[int, Mask]]:
        masks = {name.lower(): mask for names, mask in self.blank for name in names}
        return [
            (index, masks[key])
            for index, name in enumerate(columns)
            if (key := name.strip().lower()) in masks
        ]


def rewrite(source: Path, target: Path, edit: Edit) -> None:
    if (kind := format_of(source)) == "csv":
        _rewrite_csv(source, target, edit, first_lines(source, edit.header)[0])
    else:
        (_rewrite_parquet if kind == "parquet" else _rewrite_arrow)(source, target, edit)


def _edited(rows: pa.Table, edit: Edit, first: int) -> pa.Table:
    span = slice(first, first + len(rows))
    for index, mask in edit.blanked(rows.column_names):
        if mask[span].any():
            column, kind = rows.column(index), rows.schema.field(index).type
            is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
            filler = pa.array([0]).cast(kind) if edit.zeros and is_number else pa.nulls(1, kind)
            picks = np.where(mask[span], len(rows), np.arange(len(rows)))
            rows = rows.set_column(
                index, rows.schema.field(index), pa.chunked_array([*column.chunks, filler]).take(picks)
            )
    return rows if edit.keep[span].all() else rows.filter(edit.keep[span])


def _schema(schema: pa.Schema, edit: Edit) -> pa.Schema:
    for index, _ in edit.blanked(schema.names):
        schema = schema.set(index, schema.field(index).with_nullable(True))
    for index, column in enumerate(schema):
        if column.type == pa.string_view():  # as polars saves text; pyarrow cannot filter it
            schema = schema.set(index, column.with_type(pa.large_string()))
    return schema


def _conforming(rows: Any, schema: pa.Schema) -> pa.Table:
    columns = [pl.Series(one).to_arrow() if one.type == pa.string_view() else one for one in rows.columns]
    return pa.Table.from_arrays(columns, schema=schema)


def _rewrite_parquet(source: Path, target: Path, edit: Edit) -> None:
    with pa.OSFile(str(source)) as stream, pa.OSFile(str(target), "w") as sink:
        file = pyarrow.parquet.ParquetFile(stream)
        schema = _schema(file.schema_arrow, edit)
        # Dictionaries of floats take most of the time, and save nothing.
        repeating = [column.name for column in schema if not pa.types.is_floating(column.type)]
        with (
            pyarrow.parquet.ParquetWriter(
                sink, schema, compression="zstd", use_dictionary=repeating
            ) as writer,
            ThreadPoolExecutor(1) as reader,  # the next chunk is read while this one is written
        ):
            chunks = _parquet_chunks(file, schema, edit)
            upcoming = reader.submit(next, chunks, None)
            while (rows := upcoming.result()) is not None:
                upcoming = reader.submit(next, chunks, None)
                if len(rows):
                    writer.write_table(rows)


def _parquet_chunks(file: Any, schema: pa.Schema, edit: Edit) -> Iterator[pa.Table]:
    first = 0
    for group in range(file.num_row_groups):
        stop = first + file.metadata.row_group(group).num_rows
        for batch in file.iter_batches(_CHUNK_ROWS, [group]) if edit.keep[first:stop].any() else ():
            yield _edited(_conforming(batch, schema), edit, first)
            first += len(batch)
        first = stop


def _rewrite_arrow(source: Path, target: Path, edit: Edit) -> None:
    from pyarrow import feather

    with pa.memory_map(str(source)) as stream, pa.OSFile(str(target), "w") as sink:
        is_stream = stream.read(4) not in (b"ARRO", b"FEA1")
        stream.seek(0)
        rows = pa.ipc.open_stream(stream).read_all() if is_stream else feather.read_table(stream)
        rows = _conforming(rows, _schema(rows.schema, edit))
        rows = _edited(rows, edit, 0) if edit.keep.any() else rows.schema.empty_table()
        with (pa.ipc.new_stream if is_stream else pa.ipc.new_file)(sink, rows.schema) as writer:
            writer.write_table(rows.unify_dictionaries())


def _rewrite_csv(source: Path, target: Path, edit: Edit, header: Line) -> None:
    """Lines that stay are copied byte for byte, which Latin-1 allows whatever the encoding."""
    codec = codec_of(source)
    blanked, kept = edit.blanked(header.cells), np.flatnonzero(edit.keep)
    with (
        io.TextIOWrapper(pa.input_stream(pa.OSFile(str(source)), codec), "latin-1", newline="") as lines,
        io.TextIOWrapper(pa.output_stream(pa.OSFile(str(target), "w"), codec), "latin-1", newline="") as out,
    ):
        out.writelines(next(lines) for _ in range(header.number))
        records = _records(lines, header.separator)
        out.write(next(records))
        row = -1
        for row, text in enumerate(records if len(kept) else ()):
            if row >= len(edit.keep) or not edit.keep[row]:
                continue
            if columns := [index for index, mask in blanked if mask[row]]:
                cells = next(csv.reader([text], delimiter=header.separator))
                for index in columns:
                    cells[index] = ("0.0" if "." in cells[index] else "0") if edit.zeros else ""
                ending = text[len(text.rstrip("\r\n")) :]
                csv.writer(out, delimiter=header.separator, lineterminator=ending or "\n").writerow(cells)
            else:
                out.write(text)
        if len(kept) and row + 1 != len(edit.keep):
            raise DataError(f"{source} has lines that cannot be told from rows.")


def _records(lines: Any, separator: str) -> Iterator[str]:
    """The text of each row that is not blank. A quoted cell may run over several lines."""

    def taken() -> Iterator[str]:
        yield parts[0]
        for line in lines:
            parts.append(line)
            yield line

    for line in lines:
        parts = [line]
        if '"' in line:
            next(csv.reader(taken(), delimiter=separator))
        if line.strip(" \t,;|\x1a\r\n"):
            yield "".join(parts)
