"""Turns what `predict` returns into what is sent."""

import struct
import sys
from numbers import Real
from typing import Any

import polars as pl

from tickgate_core.errors import InvalidReplyError
from tickgate_core.task import Task
from tickgate_protos import frames
from tickgate_protos.predictor_pb2 import Reply
from tickgate_protos.wire import MAX_REPLY_BYTES, MIB

_FIXES = {"None": " Is a `return` missing?", "a LazyFrame": " Call .collect() on it."}
_NUMBERS = (pl.Int64, pl.Float64, pl.Float32, pl.Int32, pl.UInt32, pl.Int16, pl.Int8)
_FLOAT32 = struct.Struct("f")
_FLOAT32_MAX = 3.4e38


def as_reply(result: Any, task: Task, *, plain: bool) -> Reply:
    """With `plain`, the gateway is ours, and takes the usual reply as bare numbers."""
    if task.calling.reply == "number" and isinstance(result, Real):
        return Reply(number=_as_kaggle_sends(result))
    try:
        frame = result if isinstance(result, pl.DataFrame) else _converted(result, task)
        if plain and (data := _as_plain(frame, task)) and len(data) <= MAX_REPLY_BYTES:
            return Reply(plain=data)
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
    return Reply(frame=data)


def _as_kaggle_sends(number: Any) -> float:
    """Kaggle's wire rounds Python's floats, though not NumPy's, and the score must be Kaggle's."""
    is_rounded = type(number) is float and abs(number) < _FLOAT32_MAX
    return float(_FLOAT32.unpack(_FLOAT32.pack(number))[0] if is_rounded else number)


def _as_plain(frame: pl.DataFrame, task: Task) -> bytes | None:
    """Copied at once, since the predictor may reuse its arrays. An unusual frame gives `None`."""
    if frame.columns != task.reply_columns:
        return None
    columns = frame.get_columns()
    if not all(isinstance(column.dtype, _NUMBERS) for column in columns):
        return None
    if task.calling.reply != "rows":
        return frame.to_numpy().astype("d", copy=False).tobytes()
    ids, values = columns[0].to_numpy(), columns[1].to_numpy()
    if ids.dtype.kind == "f":  # as it also is if some are null
        return None
    return ids.astype("q", copy=False).tobytes() + values.astype("d", copy=False).tobytes()


def _converted(result: Any, task: Task) -> pl.DataFrame:
    pandas = sys.modules.get("pandas")  # a predictor that never imported it has no pandas frames
    if pandas and isinstance(result, pandas.DataFrame):
        return _from_pandas(result)
    if task.calling.reply == "number" and isinstance(result, pl.Series):
        return result.to_frame(task.predictions[0])
    if task.calling.reply == "number" and pandas and isinstance(result, pandas.Series):
        return _from_pandas(result.to_frame(task.predictions[0]))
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
