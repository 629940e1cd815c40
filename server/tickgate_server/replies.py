"""Turns what `predict` returns into what is sent."""

import struct
import sys
from numbers import Real
from typing import Any

import polars as pl

from tickgate_core.errors import InvalidReplyError
from tickgate_core.task import Task
from tickgate_protos import frames
from tickgate_protos.wire import MAX_BATCH_ROWS, MAX_REPLY_BYTES, MIB

_FIXES = {"None": " Is a `return` missing?", "a LazyFrame": " Call .collect() on it."}
_FLOAT32 = struct.Struct("f")
_FLOAT32_MAX = 3.4e38


def as_number(result: object) -> float | None:
    if type(result) is float and abs(result) < _FLOAT32_MAX:
        # Kaggle's wire rounds Python's floats, though not NumPy's, and the score must be Kaggle's.
        return float(_FLOAT32.unpack(_FLOAT32.pack(result))[0])
    return float(result) if isinstance(result, Real) else None


def as_plain(result: object, columns: list[str]) -> bytes | None:
    """The usual reply, a frame of just ids and floats, copied at once: the predictor may reuse its arrays."""
    if type(result) is not pl.DataFrame or result.columns != columns:
        return None
    ids, values = result.get_columns()
    if type(ids.dtype) is not pl.Int64 or type(values.dtype) not in (pl.Float64, pl.Float32):
        return None
    if ids.has_nulls() or not 0 < len(ids) <= MAX_BATCH_ROWS:
        return None
    return ids.to_numpy().tobytes() + values.to_numpy().astype("d", copy=False).tobytes()


def as_frame(result: Any, task: Task) -> bytes:
    try:
        frame = result if isinstance(result, pl.DataFrame) else _converted(result, task)
        data = frames.encode(frame)
    except InvalidReplyError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise InvalidReplyError(f"expected a frame of numbers, but it cannot be sent: {error}") from error
    if len(data) > MAX_REPLY_BYTES:
        raise InvalidReplyError(
            f"the reply has {frame.height:,} rows and {frame.width} columns, "
            f"past the limit of {MAX_REPLY_BYTES // MIB} MiB. Return one row for each row of test."
        )
    return data


def _converted(result: Any, task: Task) -> pl.DataFrame:
    pandas = sys.modules.get("pandas")  # a predictor that never imported it has no pandas frames
    if pandas and isinstance(result, pandas.DataFrame):
        return _from_pandas(result)
    if task.calling.reply == "number" and isinstance(
        result, pandas.Series | pl.Series if pandas else pl.Series
    ):
        return pl.Series(task.predictions[0], result.to_numpy()).to_frame()
    found = "None" if result is None else f"a {type(result).__name__}"
    fix = _FIXES.get(found, " Take the number out of it." if task.calling.reply == "number" else "")
    raise InvalidReplyError(f"expected {task.calling.reply_in_words}, but predict returned {found}.{fix}")


def _from_pandas(frame: Any) -> pl.DataFrame:
    # Going through NumPy is several times as fast as `from_pandas` on so small a frame.
    if frame.shape[1] > 2 and (values := frame.to_numpy()).dtype.kind == "f":
        return pl.DataFrame(values, schema=list(map(str, frame.columns)), orient="row")
    columns = [(str(name), column.to_numpy()) for name, column in frame.items()]
    if all(values.dtype.kind in "iuf" for _, values in columns):
        return pl.DataFrame([pl.Series(name, values) for name, values in columns])
    converted: pl.DataFrame = pl.from_pandas(frame)
    return converted
