"""Calls the predictor, one batch at a time. Both protocols come through here."""

import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import polars as pl

from tickgate_core import library_state
from tickgate_core.errors import ErrorKind, InvalidReplyError, Raised, shorten
from tickgate_core.task import Task
from tickgate_protos import frames
from tickgate_protos.predictor_pb2 import Batches, Failure, Reply
from tickgate_server import notices, replies, state
from tickgate_server.kaggle.reply_rules import ReplyRules
from tickgate_server.kept_frames import KeptFrames
from tickgate_server.tracebacks import format_error, format_stack


@dataclass(frozen=True)
class Predictor:
    predict: Callable[..., Any]
    fit: Callable[..., Any] | None = None
    submission: bool = False  # it is meant for Kaggle, so its replies are judged by Kaggle's rules too
    # Libraries keep some settings for each thread. These are those of the thread that loaded it.
    thread_settings: dict[str, Any] = field(default_factory=library_state.read_states)


class Handler:
    """One run's calls. Create it on the thread that will make them."""

    def __init__(
        self, predictor: Predictor, task: Task, kaggle_rules: bool = False, *, plain: bool = False
    ) -> None:
        """With `plain`, the gateway is ours, and takes replies in that form."""
        self._predictor, self._task, self._kaggle_rules = predictor, task, kaggle_rules
        self.state = state.begin(task)
        if not predictor.submission:  # which loses them on Kaggle too
            library_state.set_states(predictor.thread_settings)
        self._rules = ReplyRules(task) if predictor.submission else None
        self._plain = plain
        self._no_lags = [None] * task.lag_frames
        self.kept_frames = KeptFrames()
        self.thread_id = threading.get_ident()
        self.failed = False
        self.error: BaseException | None = None  # what the predictor raised

    def close(self) -> None:
        state.end(self.state)

    def fit(self, history: Callable[[], pl.LazyFrame]) -> Failure | None:
        try:
            if self._predictor.fit:
                self._predictor.fit(history())
        except BaseException as error:
            return self._failure("fit", error)
        return None

    def predict(self, batches: Batches) -> Iterator[Reply]:
        """A reply for each batch, each made only when it is asked for."""
        started, data = time.perf_counter(), batches.test
        whole, sizes = frames.decode(data), batches.sizes
        rows, message = whole.height, [len(data), 0]
        # All at once, which keeps polars' threads awake for the calls that follow.
        tests, lags = _sliced(whole, sizes) if sizes else [whole], _lags_by_batch(batches)
        del whole
        tests.reverse()
        for index in range(len(tests)):
            given = lags.pop(index, self._no_lags)
            if len(given) == 1 and given[0] is not None:
                self.state.lags = given[0].clone()  # the predictor may change its own copy
            watched = weakref.ref(tests[-1])
            reply = self._call(tests.pop(), given)
            self.failed = reply.HasField("failure")
            reply.seconds = time.perf_counter() - started
            if (kept := watched()) is not None:
                self.kept_frames.watch(kept, rows, message)
            yield reply
            started = time.perf_counter()

    def stack(self) -> str:
        """Where the predictor stands; empty between calls."""
        frame = sys._current_frames().get(self.thread_id)
        stack = list(traceback.extract_stack(frame)) if frame else []
        return format_stack(stack) if any(entry.filename == __file__ for entry in stack) else ""

    def _call(self, test: pl.DataFrame, lags: Sequence[Any]) -> Reply:
        try:
            result = self._predictor.predict(test, *lags)
        except BaseException as error:
            return Reply(failure=self._failure("predict", error))
        try:
            reply = replies.as_reply(result, self._task, plain=self._plain)
        except InvalidReplyError as error:
            return Reply(failure=Failure(kind=error.kind.value, message=error.message))
        if self._rules and (why := self._rules.broken_by(result)):
            if self._kaggle_rules:
                return Reply(failure=Failure(kind=ErrorKind.REJECTED.value, message=why))
            notices.kaggle_would_reject(why)
        return reply

    def _failure(self, function: str, error: BaseException) -> Failure:
        self.error = error
        exited = isinstance(error, SystemExit)
        message = shorten(f"{function} {'called exit' if exited else 'raised'}:\n{format_error(error)}")
        kind = ErrorKind.EXIT if exited else ErrorKind.EXCEPTION
        raised, text = Raised.of(error), message.encode(errors="backslashreplace").decode()
        return Failure(kind=kind.value, message=text, exception=raised.type, subject=raised.subject)


def _sliced(frame: pl.DataFrame, sizes: Sequence[int]) -> list[pl.DataFrame]:
    return [frame.slice(stop - size, size) for stop, size in zip(accumulate(sizes), sizes, strict=True)]


def _lags_by_batch(batches: Batches) -> dict[int, Sequence[Any]]:
    whole = [frames.decode(frame) for frame in batches.lags]
    if not (whole and batches.sizes):
        return {0: whole} if whole else {}
    sliced = [_sliced(frame, batches.lag_sizes[number :: len(whole)]) for number, frame in enumerate(whole)]
    return dict(zip(batches.with_lags, zip(*sliced, strict=True), strict=True))
