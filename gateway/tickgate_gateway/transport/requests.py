"""Packs a block's batches into requests. No request holds anything of two days."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from tickgate_core.errors import DataError
from tickgate_gateway.data.block import Block
from tickgate_gateway.transport.encoding import encode_batches
from tickgate_protos import wire
from tickgate_protos.predictor_pb2 import Batches, Request

_AHEAD_BYTES = wire.MIB  # of batches in one message
_ENDS_DAY = Request(ends_day=True).SerializeToString()


class Message(NamedTuple):
    data: bytes  # a `Request`
    stop: int  # the number of the block's batches that have been sent once this is
    ends_day: bool


def requests(block: Block, lockstep: bool, separate_frames: bool) -> Iterator[Message]:
    """In lock-step a request has one batch. Otherwise it has several, in one frame or separate ones."""
    bounds = block.bounds
    cuts = list(range(block.batches + 1)) if lockstep else _cuts(block)
    tests = encode_batches(block.test, bounds if separate_frames else [bounds[cut] for cut in cuts])
    lags = [encode_batches(*pair) for pair in zip(block.lags, block.lag_rows, strict=True)]
    day = 0
    for start, stop in pairwise(cuts):
        more: list[bytes | memoryview] = []  # the fields beside the request's first frame
        if start == block.day_batches[day]:
            for frame in map(next, lags):
                more += [_prefix(Batches.LAGS_FIELD_NUMBER, len(frame)), frame]
        if stop - start > 1 and not separate_frames:
            more.append(Batches(sizes=np.diff(bounds[start : stop + 1]).tolist()).SerializeToString())
        fields: list[bytes | memoryview] = []
        for test in islice(tests, stop - start if separate_frames else 1):
            more += [_prefix(Batches.TEST_FIELD_NUMBER, len(test)), bytes(test) if separate_frames else test]
            if (size := sum(map(len, more))) > wire.MAX_BATCH_BYTES:
                raise DataError(
                    f"a batch of {block.task.date} {block.dates[day]} takes {size >> 20} MiB with its lags, "
                    f"past the limit of {wire.MAX_BATCH_BYTES >> 20} MiB."
                )
            fields += [_prefix(Request.BATCHES_FIELD_NUMBER, size), *more]
            more = []
        day += (ends_day := stop == block.day_batches[day + 1])
        yield Message(b"".join([*fields, _ENDS_DAY * ends_day]), stop, ends_day)


def _cuts(block: Block) -> list[int]:
    """The batch at which each message starts, and the end."""
    row_bytes = max(1, block.test.estimated_size() / block.test.height)
    step = max(1, int(_AHEAD_BYTES / row_bytes / np.diff(block.bounds).max()))
    return [cut for start, stop in pairwise(block.day_batches) for cut in range(start, stop, step)] + [
        block.batches
    ]


@lru_cache(maxsize=256)
def _prefix(field: int, length: int) -> bytes:
    """What precedes a field's bytes on the wire. Building a `Request` would copy each frame three times."""
    prefix = bytearray([field << 3 | 2])
    while length > 0x7F:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*prefix, length])
