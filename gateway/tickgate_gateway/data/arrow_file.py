"""Reads Parquet and Arrow files through pyarrow, which knows every type that pandas and pyarrow write."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet

from tickgate_core.errors import DataError

CHUNK_ROWS = 200_000
_FIXED_ZONE = re.compile(r"[+-]\d\d:?\d\d")  # polars knows only named ones
Wanted = Callable[[str], bool]


def scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


def scan_in_place(path: Path) -> pl.LazyFrame | None:
    """`None` if the Parquet file has a column that some release of polars cannot read."""
    with pa.OSFile(str(path)) as file:
        schema = pyarrow.parquet.ParquetFile(file).schema_arrow
    is_plain = all(map(_is_plain, set(schema.types))) and len(set(schema.names)) == len(schema)
    return scan(path) if is_plain and not _range_index(schema, path, is_parquet=True) else None


def column_names(path: Path, *, is_parquet: bool) -> list[str]:
    with pa.OSFile(str(path)) as file:
        schema = pyarrow.parquet.ParquetFile(file).schema_arrow if is_parquet else _open_arrow(file)[0]
    return [*_range_index(schema, path, is_parquet), *schema.names]


def read_table(path: Path, wanted: Wanted, *, is_parquet: bool) -> Iterator[pl.DataFrame]:
    with pa.OSFile(str(path)) as file:
        if is_parquet:
            reader = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
            schema = reader.schema_arrow
            batches = reader.iter_batches(CHUNK_ROWS, columns=chosen(schema.names, wanted, path))
        else:
            schema, batches = _open_arrow(file)
        index, done = _range_index(schema, path, is_parquet), 0
        for chunk in _chunks(batches, schema, chosen(schema.names, wanted, path)):
            counted = [pl.Series(name, values[done : done + chunk.height]) for name, values in index.items()]
            done += chunk.height
            yield chunk.hstack(counted)


def _range_index(schema: Any, path: Path, is_parquet: bool) -> dict[str, range]:
    """Pandas saves an index such as 0, 1, 2 as a description, and not as a column."""
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index.get("name") and index["name"] not in schema.names:
            values = range(index["start"], index["stop"], index["step"])
            return {str(index["name"]): values} if len(values) == _count_rows(path, is_parquet) else {}
    return {}


def _count_rows(path: Path, is_parquet: bool) -> int:
    with pa.OSFile(str(path)) as file:
        if is_parquet:
            return int(pyarrow.parquet.read_metadata(file).num_rows)
        return sum(map(len, _open_arrow(file)[1]))


def chosen(present: Sequence[str], wanted: Wanted, path: Path) -> list[str]:
    """The wanted columns. If there are none, all of them, so that a message can say what the file has."""
    names = [name for name in present if name and wanted(name)] or list(filter(None, present))
    if len(set(names)) < len(names):
        raise DataError(f"{path} has two columns called {max(names, key=names.count)!r}.")
    return names


def _open_arrow(file: Any) -> tuple[Any, Iterable[Any]]:
    magic = file.read(6)
    file.seek(0)
    if magic.startswith(b"FEA1"):
        from pyarrow import feather

        table = feather.read_table(file)
        return table.schema, table.to_batches(CHUNK_ROWS)
    if magic == b"ARROW1":
        reader = pa.ipc.open_file(file)
        return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
    reader = pa.ipc.open_stream(file)
    return reader.schema, reader


def _chunks(batches: Iterable[Any], schema: Any, names: list[str]) -> Iterator[pl.DataFrame]:
    held: list[Any] = []
    rows = 0
    for batch in batches:
        if rows >= CHUNK_ROWS // 2:
            yield to_polars(pa.Table.from_batches(held))
            held, rows = [], 0
        held.append(batch.select(names))
        rows += len(batch)
    yield to_polars(pa.Table.from_batches(held, None if held else pa.schema(map(schema.field, names))))


def to_polars(table: Any) -> pl.DataFrame:
    return pl.DataFrame(pa.table([_plain(column) for column in table.columns], names=table.column_names))


def as_polars(frame: Any, source: object) -> pl.DataFrame:
    """A user's frame. One of pandas is read as its file would be, so a named index is a column."""
    if not hasattr(frame, "reset_index"):
        return frame.collect() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame)
    frame = frame if hasattr(frame, "columns") else frame.to_frame()
    if index := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(index)
    # Timestamps with several offsets from UTC are objects, and pyarrow would give them all the first offset.
    objects = {name: column.dropna() for name, column in frame.items() if column.dtype == object}
    if zoned := [name for name, values in objects.items() if getattr(next(iter(values), 0), "tzinfo", None)]:
        frame = frame.astype(dict.fromkeys(zoned, "string"))
    try:
        return to_polars(pa.Table.from_pandas(frame, preserve_index=False))
    except (ValueError, TypeError) as error:
        raise DataError(f"{source} cannot be converted from pandas: {error}") from error


def _is_plain(kind: Any) -> bool:
    types = pa.types
    if types.is_dictionary(kind):
        return _is_text(kind.value_type)
    if types.is_timestamp(kind):
        return not _FIXED_ZONE.fullmatch(kind.tz or "")
    simple = (types.is_integer, types.is_float32, types.is_float64, types.is_boolean, types.is_date32)
    return any(test(kind) for test in (*simple, types.is_time64, types.is_null, _is_text))


def _is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _plain(column: Any) -> Any:
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type))
    if pa.types.is_dictionary(kind) and kind.value_type == pa.string_view():  # which pyarrow cannot decode
        parts = [pl.Series(one.dictionary).to_arrow().take(one.indices) for one in column.chunks]
        return pa.chunked_array(parts, pa.large_string())
    if pa.types.is_dictionary(kind):
        return _plain(pa.chunked_array([one.dictionary_decode() for one in column.chunks], kind.value_type))
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    if pa.types.is_decimal(kind):
        try:  # by way of text, which rounds to the nearest float
            return column.cast(pa.string()).cast(pa.float64() if kind.scale else pa.int64())
        except pa.ArrowInvalid:  # ids too long for an integer
            return column.cast(pa.string())
    if pa.types.is_date64(kind):
        return column.cast(pa.date32())
    if pa.types.is_timestamp(kind) and _FIXED_ZONE.fullmatch(kind.tz or ""):
        return _as_text(column)
    return column


def _as_text(stamps: Any) -> Any:
    """With their offset from UTC, as a CSV file would have them."""
    from pyarrow import compute

    zone = stamps.type.tz
    seconds = int(zone[0] + "60") * (60 * int(zone[1:3]) + int(zone[-2:]))
    local = compute.add(stamps.cast(pa.timestamp(stamps.type.unit)), pa.scalar(seconds, pa.duration("s")))
    return compute.binary_join_element_wise(local.cast(pa.string()), zone, "")
