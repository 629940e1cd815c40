"""Charges pyinstrument's samples to the predictor's own lines."""

import linecache
import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import dropwhile
from types import FrameType
from typing import Any

from pyinstrument.frame_info import ATTRIBUTE_MARKER_LINE_NUMBER, IDENTIFIER_SEP, parse_frame_info
from pyinstrument.stack_sampler import get_stack_sampler

from tickgate_core.errors import printable
from tickgate_core.observations import Phase, Place, sample_line, samples_path
from tickgate_core.users_code import is_users_file
from tickgate_core.workspace import Workspace
from tickgate_server import baselines
from tickgate_server.handler import Predictor

_INTERVAL_SECONDS = 0.001
_TRACED_LAPS = 10  # past these, marking the end of each line would cost a tight loop more than it does


class LineSampler:
    """Totals go to the workspace as they change, so a run that hangs or crashes has its profile too."""

    def __init__(self, workspace: Workspace) -> None:
        self._file = samples_path(workspace).open("wb", buffering=0)
        self._process = os.getpid()
        self._totals: dict[tuple[Phase, str, int], tuple[float, int, Place]] = {}
        self._sampling = False
        self._phase: Phase = "fit"
        self._sampled_at = time.perf_counter()

    def close(self) -> None:
        self._file.close()

    def wrap(self, predictor: Predictor) -> Predictor:
        def predict(test: Any, *lags: Any) -> Any:
            phase: Phase = "rest" if lags and lags[0] is None else "first"
            return self._profiled(phase, predictor.predict, test, *lags)

        def fit(history: Any) -> Any:
            return predictor.fit and self._profiled("fit", predictor.fit, history)

        return replace(predictor, predict=predict, fit=fit if predictor.fit else None)

    def _profiled(self, phase: Phase, function: Callable[..., Any], *arguments: Any) -> Any:
        if (
            not self._sampling
        ):  # it stays on between calls, so calls shorter than its interval are sampled too
            get_stack_sampler().subscribe(
                self._sample, desired_interval=_INTERVAL_SECONDS, use_async_context=False
            )
            self._sampling = True
            self._lap()
        self._phase = phase
        self._add("", 0, 1)
        if sys.gettrace():  # a debugger's
            return function(*arguments)
        sys.settrace(tracer := self._mark_lines)
        try:
            return function(*arguments)
        finally:
            if sys.gettrace() is tracer:
                sys.settrace(None)

    def _mark_lines(self, frame: FrameType, event: str, argument: Any) -> Any:
        """pyinstrument samples only at calls, and would charge `a @ b` to the next line that makes one."""
        if not _is_theirs(file := frame.f_code.co_filename):
            return None
        line, laps = frame.f_lineno, 0

        def mark(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal line, laps
            if time.perf_counter() > self._sampled_at + _INTERVAL_SECONDS:
                self._add(file, line, self._lap())
            laps += frame.f_lineno <= line
            line = frame.f_lineno
            frame.f_trace_lines = laps < _TRACED_LAPS
            return mark

        return mark

    def _sample(self, stack: list[str], *_: object) -> None:
        seconds = self._lap()
        lines: list[tuple[str, int]] | None = None  # those within the call
        for identifier, attributes in map(parse_frame_info, stack):
            function, file = identifier.split(IDENTIFIER_SEP)[:2]
            if file == __file__:
                lines = [] if function == "_profiled" else lines
            elif lines is not None:
                lines += [
                    (file, int(item[1:])) for item in attributes if item[0] == ATTRIBUTE_MARKER_LINE_NUMBER
                ]
        lines = list(dropwhile(lambda place: _package(place[0]) == "tickgate_server", lines or []))
        # The innermost of the user's own lines. An installed predictor has none, and gets its outermost.
        if lines and not _package(lines[0][0]):
            self._add(*next((place for place in reversed(lines) if _is_theirs(place[0])), lines[0]), seconds)

    def _lap(self) -> float:
        then, self._sampled_at = self._sampled_at, time.perf_counter()
        return self._sampled_at - then

    def _add(self, file: str, line: int, amount: float) -> None:
        if self._file.closed or os.getpid() != self._process:  # a fork inherits the sampler
            return
        key = (self._phase, file, line)
        total, offset, place = self._totals.get(key) or (
            0.0,
            self._file.seek(0, os.SEEK_END),
            Place(self._phase, printable(file), line, printable(linecache.getline(file, line).strip())),
        )
        self._totals[key] = total + amount, offset, place
        os.pwrite(self._file.fileno(), sample_line(total + amount, place), offset)


@cache
def _is_theirs(file: str) -> bool:
    return is_users_file(file) and not (
        _package(file) or file.startswith(("<frozen ", "<string>", "<built-in>"))
    )


@cache
def _package(file: str) -> str | None:
    """Which of our packages the file is in. A built-in predictor counts as an installed one."""
    if not file.startswith(baselines.__path__[0]):
        for name in ("tickgate", "tickgate_server", "tickgate_core", "tickgate_protos"):
            if name in sys.modules and file.startswith(sys.modules[name].__path__[0] + os.sep):
                return name
    return None
