"""Encodes slices of a frame, each as an Arrow stream that holds no value from outside it.

Encoding a small, wide frame costs more than a fast predictor does, and nearly all of it goes on describing
the columns. Neighbouring slices mostly have the same size, so one blank stream serves as a stencil, and
their values are copied into it, a column of many slices at a time.

pyarrow's own slices will not do: it pads a slice with the values that follow.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from tickgate_protos import frames, wire

_FILLED_BYTES = 4 * wire.MIB  # at once
_STENCIL_PAYS_FROM = 4  # slices


def encode_batches(frame: pl.DataFrame, bounds: Sequence[int]) -> Iterator[bytes | memoryview]:
    """One stream for each pair of neighbouring bounds. Each is valid only until the next is asked for."""
    fixed = all(
        kind.is_integer() or kind.is_float() or kind.is_temporal() or kind == pl.Boolean
        for kind in frame.dtypes
    )
    if not fixed:  # old releases of polars cannot write some slices of text that lies in several chunks
        frame = pl.DataFrame([column.rechunk() for column in frame])
    columns = _Columns(frame)
    for size, group in groupby(pairwise(bounds), lambda span: span[1] - span[0]):
        alike = list(group)
        if fixed and size and len(alike) >= _STENCIL_PAYS_FROM:
            yield from _through_stencil(columns, alike[0][0], size, len(alike))
        else:
            yield from (_encode_alone(frame, *span) for span in alike)


def _encode_alone(frame: pl.DataFrame, start: int, stop: int) -> bytes:
    rows = frame[start:stop]
    # polars would write the last byte of flags whole, with the bits of later rows.
    if stop % 8 and not start % 8 and start < stop < frame.height:
        flagged = [column.name for column in frame if column.has_nulls() or column.dtype == pl.Boolean]
        if flagged:
            rows = rows.with_columns(frame[flagged][np.arange(start, stop)].get_columns())
    return frames.encode(rows)


class _Columns:
    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    @cached_property
    def arrow(self) -> Any:
        (rows,) = self._frame.rechunk().to_arrow().to_batches()
        return rows

    @cached_property
    def buffers(self) -> list[tuple[NDArray[Any] | None, NDArray[Any]]]:
        """For each column, which rows have a value if some have none, and the values. Flags are unpacked."""
        buffers = []
        for column in self.arrow.columns:
            (valid, values), width, start = column.buffers(), column.type.bit_width // 8, column.offset
            rows = slice(start, start + len(column))
            buffers.append(
                (
                    _flags(valid)[rows] if column.null_count else None,
                    np.frombuffer(values, f"u{width}", rows.stop)[rows] if width else _flags(values)[rows],
                )
            )
        return buffers


def _flags(buffer: Any) -> NDArray[np.bool_]:
    return np.unpackbits(np.frombuffer(buffer, np.uint8), bitorder="little").view(bool)


def _through_stencil(columns: _Columns, start: int, size: int, count: int) -> Iterator[memoryview]:
    stencil, places, counts_at = _blank(columns.arrow, size)
    at_once = max(1, min(count, _FILLED_BYTES // len(stencil)))
    filled = np.tile(stencil, (at_once, 1))
    for done in range(0, count, at_once):
        streams = filled[: count - done]
        rows = slice(start + done * size, start + (done + len(streams)) * size)
        null_counts = streams[:, counts_at].view(np.int64)[:, 1::2]
        for number, (buffers, offsets) in enumerate(zip(columns.buffers, places, strict=True)):
            valid, values = (None if buffer is None else buffer[rows].reshape(-1, size) for buffer in buffers)
            if valid is not None:
                nulls = null_counts[:, number] = size - np.count_nonzero(valid, axis=1)
                # Left blank if it has no null, or it would tell that some other slice has.
                _put(streams, offsets[0], valid & (nulls > 0)[:, None])
            _put(streams, offsets[1], values)
        yield from (stream.data for stream in streams)


def _put(streams: NDArray[np.uint8], offset: int, values: Any) -> None:
    data = np.packbits(values, 1, "little") if values.dtype == bool else values.view(np.uint8)
    streams[:, offset : offset + data.shape[1]] = data


def _blank(rows: Any, size: int) -> tuple[NDArray[np.uint8], list[list[int]], slice]:
    """A stream of zeros, where each column's buffers lie in it, and where the columns' null counts do."""
    zeros, sink = pa.py_buffer(bytes(8 * size)), pa.BufferOutputStream()
    # All null, so that each column has room for its flags. Readers ignore those while its null count is 0.
    arrays = [pa.Array.from_buffers(kind, size, [zeros, zeros]) for kind in rows.schema.types]
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=rows.schema))
    stream = sink.getvalue()
    read = pa.ipc.open_stream(stream).read_next_batch().columns
    places = [[buffer.address - stream.address for buffer in column.buffers()] for column in read]
    # The header lists each column's length and null count, which here are all the same.
    nodes = np.full(2 * len(arrays), size, np.int64).tobytes()
    first = stream[: places[0][0]].to_pybytes().rindex(nodes)
    stencil = np.frombuffer(stream, np.uint8).copy()
    stencil[first : first + len(nodes)].view(np.int64)[1::2] = 0
    return stencil, places, slice(first, first + len(nodes))
