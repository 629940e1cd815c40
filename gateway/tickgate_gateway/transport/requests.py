"""Packs a block's batches into requests."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from tickgate_core.calendar import Date
from tickgate_core.errors import DataError
from tickgate_gateway.data.block import Block
from tickgate_gateway.transport.encoding import encode_batches
from tickgate_protos import wire
from tickgate_protos.predictor_pb2 import Batches, Request

Pieces = list[bytes | memoryview]

_AHEAD_BYTES = wire.MIB  # of batches in one message
_AHEAD_BATCHES = 500
_COLUMN_BYTES = 150  # that describe it in a frame


class Message(NamedTuple):
    data: bytes  # a `Request`
    stop: int  # the number of the block's batches that have been sent once this is
    refit_on: Date | None  # `fit` is due first, on the morning of this day


def requests(block: Block, lockstep: bool, separate_frames: bool) -> Iterator[Message]:
    """In lock-step a request has one batch. Otherwise it has several, in one frame or separate ones."""
    refits = {block.day_batches[day]: block.dates[day] for day in block.refits}
    every_batch = list(range(block.batches + 1))
    cuts = every_batch if lockstep else sorted({*_cuts_by_size(block, separate_frames), *refits})
    frames = _frames(block, every_batch if separate_frames else cuts)
    for start, stop in pairwise(cuts):
        ends = [batch - start for batch in range(start, stop) if batch in block.day_ends]
        header = Request(day_ends=ends, all_answered=not start).SerializeToString()
        body = map(b"".join, islice(frames, stop - start)) if separate_frames else next(frames)
        yield Message(b"".join([header, *body]), stop, refits.get(start))


def _frames(block: Block, cuts: list[int]) -> Iterator[Pieces]:
    """A `Batches` field for the batches between each two cuts. It is valid until the next is asked for."""
    tests = encode_batches(block.test, [block.bounds[cut] for cut in cuts])
    with_lags = np.logical_or.reduceat(block.has_lags, cuts[:-1]).tolist()
    lag_cuts = [0, *(stop for stop, has_some in zip(cuts[1:], with_lags, strict=True) if has_some)]
    pairs = zip(block.lags, block.lag_bounds, strict=True)
    lags = [encode_batches(frame, [bounds[cut] for cut in lag_cuts]) for frame, bounds in pairs]
    for (start, stop), test, has_lags in zip(pairwise(cuts), tests, with_lags, strict=True):
        pieces: Pieces = [_prefix(Batches.TEST_FIELD_NUMBER, len(test)), test]
        for frame in map(next, lags) if has_lags else ():
            pieces += [_prefix(Batches.LAGS_FIELD_NUMBER, len(frame)), frame]
        if stop - start > 1:
            pieces.append(_sizes(block, start, stop))
        if (size := sum(map(len, pieces))) > wire.MAX_BATCH_BYTES:
            raise DataError(
                f"a batch of {block.task.date} {block.dates[block.day_of(start)]} takes {size >> 20} MiB "
                f"with its lags, past the limit of {wire.MAX_BATCH_BYTES >> 20} MiB."
            )
        yield [_prefix(Request.BATCHES_FIELD_NUMBER, size), *pieces]


def _sizes(block: Block, start: int, stop: int) -> bytes:
    with_lags = np.flatnonzero(block.has_lags[start:stop])
    lag_sizes = np.array([np.diff(bounds[start : stop + 1])[with_lags] for bounds in block.lag_bounds], int)
    sizes = np.diff(block.bounds[start : stop + 1]).tolist()
    return Batches(
        sizes=sizes, with_lags=with_lags.tolist(), lag_sizes=lag_sizes.T.ravel().tolist()
    ).SerializeToString()


def _cuts_by_size(block: Block, separate_frames: bool) -> list[int]:
    """The batch at which each message starts, and the end."""
    batch_bytes = block.test.estimated_size() / block.test.height * np.diff(block.bounds).max()
    batch_bytes += separate_frames * _COLUMN_BYTES * sum(frame.width for frame in (block.test, *block.lags))
    step = max(1, min(_AHEAD_BATCHES, int(_AHEAD_BYTES / batch_bytes)))
    return [*range(0, block.batches, step), block.batches]


@lru_cache(maxsize=256)
def _prefix(field: int, length: int) -> bytes:
    """What precedes a field's bytes on the wire. Building a `Request` would copy each frame three times."""
    prefix = bytearray([field << 3 | 2])
    while length > 0x7F:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*prefix, length])
