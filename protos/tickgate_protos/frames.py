"""Frames to and from bytes, as Arrow IPC streams."""

import io

import polars as pl

# The newest level shares text buffers between a frame and its slices.
_LEVEL = pl.CompatLevel.oldest()


def encode(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_ipc_stream(buffer, compat_level=_LEVEL)
    return buffer.getvalue()


def decode(data: bytes) -> pl.DataFrame:
    """For a gateway's frames. A predictor's are not trusted, and go through the gateway's contract."""
    return pl.read_ipc_stream(data)
