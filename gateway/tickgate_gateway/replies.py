"""Decodes frames from a server that is not trusted.

pyarrow does the parsing, because it survives malformed input. What it does not bound is how far a small
frame unpacks, so that is checked first.
"""

import struct
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tickgate_core.errors import InvalidReplyError
from tickgate_protos.wire import MAX_BATCH_ROWS, MAX_REPLY_BYTES

MALFORMED = (pa.ArrowException, OSError, ValueError, EOFError, StopIteration, struct.error)
_MAX_MESSAGES = 10_000


def is_number(dtype: Any) -> bool:
    return _is_plain(dtype) or pa.types.is_decimal(dtype) or pa.types.is_boolean(dtype)


def numbers(column: Any) -> NDArray[Any]:
    """Nulls become NaN."""
    if not _is_plain(column.type):
        column = column.cast(pa.float64())
    if column.num_chunks == 1 and len(column) and not column.null_count:
        return np.from_dlpack(column.chunk(0))  # `to_numpy` would import pandas
    return np.asarray(column.to_numpy())


def _is_plain(dtype: Any) -> bool:
    return bool(pa.types.is_integer(dtype) or pa.types.is_floating(dtype))


def arrow_table(data: Any) -> Any:
    unpacked = 0
    for count, message in enumerate(pa.ipc.MessageReader.open_stream(data)):
        if message.type == "record batch":
            unpacked += _unpacked_bytes(message)
        if unpacked > MAX_REPLY_BYTES or count > _MAX_MESSAGES:
            raise InvalidReplyError("the reply unpacks to more than a reply may hold.")
    table = pa.ipc.open_stream(data).read_all()
    table.validate(full=True)
    return table


def parquet_to_arrow(data: bytes, most_columns: int = 2, names: list[str] | None = None) -> bytes:
    """Kaggle's server sends pandas frames and all series as Parquet. A series needs `names`."""
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data), thrift_container_size_limit=_MAX_MESSAGES)
        schema, metadata = file.schema_arrow, file.metadata
        rows = sum(abs(metadata.row_group(index).num_rows) for index in range(metadata.num_row_groups))
        if rows > MAX_BATCH_ROWS:
            raise InvalidReplyError(f"the reply has {rows:,} rows, past the limit of {MAX_BATCH_ROWS:,}.")
        # Anything else is refused on its schema alone, and need not be unpacked.
        fits = len(schema) <= most_columns and all(map(is_number, schema.types))
        if fits and 8 * rows * len(schema) > MAX_REPLY_BYTES:
            raise InvalidReplyError("the reply unpacks to more than a reply may hold.")
        table = file.read(use_threads=False) if fits else schema.empty_table()
        table = table.rename_columns(names) if names else table
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return bytes(sink.getvalue())
    except MALFORMED as error:
        raise InvalidReplyError(f"the reply is not a valid Parquet frame: {error}") from error


def _unpacked_bytes(message: Any) -> int:
    """What a record batch's compressed buffers claim to hold. pyarrow has verified the flatbuffer."""
    metadata = message.metadata.to_pybytes()
    batch = _follow(metadata, _follow_offset(metadata, 0), 2)  # Message.header
    if not (batch and _follow(metadata, batch, 3)):  # RecordBatch.compression
        return 0
    buffers, body = _follow(metadata, batch, 2), message.body  # RecordBatch.buffers
    (count,) = struct.unpack_from("<I", metadata, buffers)
    spans = struct.iter_unpack("<qq", metadata[buffers + 4 : buffers + 4 + 16 * count])
    return sum(abs(struct.unpack_from("<q", body, offset)[0]) for offset, length in spans if length)


def _follow(data: bytes, table: int, field: int) -> int:
    """Where a flatbuffer table's field points; 0 if it is absent."""
    vtable = table - struct.unpack_from("<i", data, table)[0]
    slot = 4 + 2 * field
    if slot >= struct.unpack_from("<H", data, vtable)[0]:
        return 0
    (offset,) = struct.unpack_from("<H", data, vtable + slot)
    return _follow_offset(data, table + offset) if offset else 0


def _follow_offset(data: bytes, position: int) -> int:
    return position + int(struct.unpack_from("<I", data, position)[0])
