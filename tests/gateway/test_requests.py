from itertools import accumulate, pairwise

import numpy as np
import polars as pl
import pyarrow as pa
from hypothesis import given, strategies as st

from tickgate_gateway.transport.encoding import encode_batches

SIZES = st.lists(st.tuples(st.integers(1, 13), st.integers(1, 20)), min_size=1, max_size=4).map(
    lambda runs: [size for size, repeats in runs for _ in range(repeats)]
)


def encoded(frame, bounds):
    return list(map(bytes, encode_batches(frame, bounds)))


def frame_of(rows, seed, text):
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "id": random.integers(1 << 60, size=rows),
            "small": random.integers(100, size=rows, dtype=np.int8),
            "flag": np.arange(rows) > random.integers(rows),
            "single": random.random(rows, dtype=np.float32),
            "sparse": np.where(random.random(rows) < 0.1, np.nan, random.random(rows)),
            "day": pl.Series(random.integers(20_000, size=rows)).cast(pl.Date),
            "empty": pl.Series([None] * rows, dtype=pl.Float32),
        }
    ).with_columns(pl.col("sparse").fill_nan(None))
    return frame.with_columns(name=pl.format("a long enough name {}", "id")) if text else frame


@given(SIZES, st.integers(0, 1000), st.booleans())
def test_each_batch_decodes_to_its_own_rows(sizes, seed, text):
    bounds = [0, *accumulate(sizes)]
    frame = frame_of(bounds[-1], seed, text)
    for data, (start, stop) in zip(encoded(frame, bounds), pairwise(bounds), strict=True):
        batch = pl.read_ipc_stream(data)
        assert batch.schema == frame.schema
        assert batch.rows() == frame[start:stop].rows()
        table = pa.ipc.open_stream(data).read_all()
        table.validate(full=True)
        assert table.to_pylist() == batch.to_dicts()


@given(SIZES, st.integers(0, 1000), st.booleans())
def test_a_batchs_bytes_hold_nothing_of_later_rows_even_as_padding(sizes, seed, text):
    bounds = [0, *accumulate(sizes)]
    cut = len(sizes) // 2 + 1
    frame = frame_of(bounds[-1] + 8, seed, text)
    other_future = frame_of(bounds[-1] + 8, seed + 1, text).with_columns(
        flag=~frame["flag"], sparse=pl.lit(None, pl.Float64)
    )
    changed = pl.concat([frame[: bounds[cut]], other_future[bounds[cut] :]], rechunk=True)
    bounds.append(frame.height)
    assert encoded(frame, bounds)[:cut] == encoded(changed, bounds)[:cut]
