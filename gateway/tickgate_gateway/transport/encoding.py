"""Encodes stretches of a frame, each as a stream of its own.

Encoding a small, wide frame costs more than a fast predictor does, and nearly all of it goes on describing
the columns. Neighbouring batches mostly have the same size and the same nulls, so one encoded batch serves
as a stencil, and the others' numbers are copied into it, a column of many batches at a time.

pyarrow's own slices will not do: it pads a slice with the values that follow, which are the next batch's.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from tickgate_protos import frames, wire

_STENCIL_BYTES = 4 * wire.MIB  # filled at once
_STENCIL_PAYS_FROM = 8  # batches


def encode_batches(frame: pl.DataFrame, bounds: Sequence[int]) -> Iterator[bytes]:
    """One stream for each pair of neighbouring bounds, holding no value from outside them."""
    spans = list(pairwise(bounds))
    few = (
        len(spans) < _STENCIL_PAYS_FROM
        or frame.estimated_size() > len(spans) * _STENCIL_BYTES // _STENCIL_PAYS_FROM
    )
    if few or not all(
        dtype.is_integer() or dtype.is_float() or dtype == pl.Boolean for dtype in frame.dtypes
    ):
        yield from (encode_alone(frame, *span) for span in spans)
        return
    (rows,) = frame.rechunk().to_arrow().to_batches()
    numbers = {
        index: np.frombuffer(column.buffers()[1], f"u{width}", len(column), column.offset * width)
        for index, column in enumerate(rows.columns)
        if (width := column.type.bit_width // 8)
    }
    marks = _marks(frame)
    for _, group in groupby(spans, lambda span: marks[span[0] : span[1]].tobytes()):
        alike = list(group)
        stencil = encode_alone(frame, *alike[0])
        at_once = _STENCIL_BYTES // len(stencil)
        if min(len(alike), at_once) < _STENCIL_PAYS_FROM:
            yield stencil
            yield from (encode_alone(frame, *span) for span in alike[1:])
            continue
        offsets = _value_offsets(stencil)
        filled = np.tile(np.frombuffer(stencil, np.uint8), (min(len(alike), at_once), 1))
        for first in range(0, len(alike), at_once):
            part = alike[first : first + at_once]
            for index, values in numbers.items():
                block = values[part[0][0] : part[-1][1]].view(np.uint8).reshape(len(part), -1)
                filled[: len(part), offsets[index] : offsets[index] + block.shape[1]] = block
            yield from (batch.tobytes() for batch in filled[: len(part)])


def encode_alone(frame: pl.DataFrame, start: int, stop: int) -> bytes:
    rows = frame[start:stop]
    # polars would write the last byte of flags whole, with the bits of later rows.
    if stop % 8 and not start % 8 and start < stop < frame.height:
        flagged = [column.name for column in frame if column.has_nulls() or column.dtype == pl.Boolean]
        if flagged:
            rows = rows.with_columns(frame[flagged][np.arange(start, stop)].get_columns())
    return frames.encode(rows)


def _marks(frame: pl.DataFrame) -> NDArray[np.uint8]:
    """For each row, all that a stencil fixes: its nulls and its booleans."""
    flags = [column.is_null() for column in frame if column.has_nulls()]
    flags += [column.fill_null(False) for column in frame if column.dtype == pl.Boolean]
    columns = [np.zeros(frame.height, bool), *(flag.to_numpy() for flag in flags)]
    return np.ascontiguousarray(np.packbits(columns, axis=0).T)


def _value_offsets(stream: bytes) -> list[int]:
    buffer = pa.py_buffer(stream)
    columns = pa.ipc.open_stream(buffer).read_next_batch().columns
    return [column.buffers()[1].address - buffer.address for column in columns]
