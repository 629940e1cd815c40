"""Calls the predictor on one batch. Both protocols come through here."""

import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from tickgate_core.errors import InvalidReplyError, shorten
from tickgate_core.task import Task
from tickgate_protos import frames
from tickgate_protos.predictor_pb2 import Failure, Reply
from tickgate_protos.wire import MAX_REPLY_BYTES, MIB
from tickgate_server import state
from tickgate_server.tracebacks import format_error, format_stack


@dataclass(frozen=True)
class Predictor:
    predict: Callable[..., Any]
    fit: Callable[..., Any] | None = None
    submission: bool = False  # it is meant for Kaggle, so its replies are judged by Kaggle's rules too


class Handler:
    """One run's calls. Create it on the thread that will make them."""

    def __init__(self, predictor: Predictor, task: Task) -> None:
        self._predictor = predictor
        self._state = state.begin(task)
        self.thread_id = threading.get_ident()

    def close(self) -> None:
        state.end(self._state)

    def fit(self, history: Callable[[], pl.LazyFrame]) -> Failure | None:
        try:
            if self._predictor.fit:
                self._predictor.fit(history())
        except BaseException as error:
            return _failure("fit", error)
        return None

    def predict(self, test: bytes, lags: bytes) -> Reply:
        started = time.perf_counter()
        lags_frame = frames.decode(lags) if lags else None
        if lags_frame is not None:
            self._state.lags = lags_frame.clone()  # the predictor may change its own copy
        test_frame = frames.decode(test)
        try:
            result = self._predictor.predict(test_frame, lags_frame)
        except BaseException as error:
            return Reply(failure=_failure("predict", error))
        try:
            return Reply(frame=_encode(result), seconds=time.perf_counter() - started)
        except InvalidReplyError as error:
            return Reply(failure=Failure(kind=error.kind, message=error.message))

    def stack(self) -> str:
        """Where the predictor stands; empty between calls."""
        frame = sys._current_frames().get(self.thread_id)
        stack = list(traceback.extract_stack(frame)) if frame else []
        return format_stack(stack) if any(entry.filename == __file__ for entry in stack) else ""


def _failure(function: str, error: BaseException) -> Failure:
    kind, verb = ("exit", "called exit") if isinstance(error, SystemExit) else ("exception", "raised")
    message = shorten(f"{function} {verb}:\n{format_error(error)}")
    return Failure(kind=kind, message=message.encode(errors="backslashreplace").decode())


def _encode(result: object) -> bytes:
    pandas = sys.modules.get("pandas")  # a predictor that never imported it has no pandas frames
    if not (isinstance(result, pl.DataFrame) or (pandas and isinstance(result, pandas.DataFrame))):
        found = "None" if result is None else f"a {type(result).__name__}"
        fix = {"None": " Is a `return` missing?", "a LazyFrame": " Call .collect() on it."}.get(found, "")
        raise InvalidReplyError(f"expected a polars or pandas DataFrame, but predict returned {found}.{fix}")
    try:
        frame = result if isinstance(result, pl.DataFrame) else _from_pandas(result)
        if pl.Object in frame.dtypes:  # polars would write their addresses
            raise TypeError("a column holds Python objects")
        data = frames.encode(frame)
    except Exception as error:
        raise InvalidReplyError(f"expected a frame of numbers, but it cannot be sent: {error}") from None
    if len(data) > MAX_REPLY_BYTES:
        raise InvalidReplyError(
            f"the reply has {frame.height:,} rows and {frame.width} columns, "
            f"past the limit of {MAX_REPLY_BYTES // MIB} MiB. Return one row for each row of test."
        )
    return data


def _from_pandas(frame: Any) -> pl.DataFrame:
    # Going through NumPy is several times as fast as `from_pandas` on so small a frame.
    columns = [(str(name), column.to_numpy()) for name, column in frame.items()]
    if all(values.dtype.kind in "iuf" for _, values in columns):
        return pl.DataFrame([pl.Series(name, values) for name, values in columns])
    converted: pl.DataFrame = pl.from_pandas(frame)
    return converted
