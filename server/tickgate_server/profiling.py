"""Times the predictor's own lines. Time in a library goes to the line that called it."""

import linecache
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from types import FrameType
from typing import Any

from tickgate_core.errors import printable
from tickgate_core.observations import Phase, Place, sample_line
from tickgate_core.users_code import is_users_file
from tickgate_core.workspace import Workspace
from tickgate_server.handler import Predictor
from tickgate_server.state import is_new_day

_SAVE_SECONDS = 0.02
Line = tuple[str, int]
_CALLS: Line = ("", 0)  # its total is the number of calls


class LineTimer:
    """Totals go to the workspace as they change, so a run that hangs or crashes has its profile too."""

    def __init__(self, workspace: Workspace) -> None:
        self._file = workspace.samples.open("wb", buffering=0)
        self._process = os.getpid()
        self._saved: dict[tuple[Phase, Line], tuple[float, int, Place]] = {}  # with its offset in the file
        self._unsaved: dict[Line, float] = defaultdict(float)
        self._phase: Phase = "fit"
        self._lines: list[Line] = []  # where each of the user's functions stands, the innermost last
        self._since = self._save_at = 0.0

    def close(self) -> None:
        self._file.close()

    def wrap(self, predictor: Predictor) -> Predictor:
        def predict(test: Any, *lags: Any) -> Any:
            phase: Phase = "first" if is_new_day() else "rest"
            return self._timed(phase, predictor.predict, test, *lags)

        def fit(history: Any) -> Any:
            return predictor.fit and self._timed("fit", predictor.fit, history)

        return replace(predictor, predict=predict, fit=fit if predictor.fit else None)

    def _timed(self, phase: Phase, function: Callable[..., Any], *arguments: Any) -> Any:
        self._phase, self._lines = phase, []
        self._unsaved[_CALLS] += 1
        self._save()
        tracer = self._enter
        if not sys.gettrace():  # a debugger's must stay
            sys.settrace(tracer)
        try:
            return function(*arguments)
        finally:
            if sys.gettrace() is tracer:
                sys.settrace(None)
            self._save()

    def _enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        """An installed predictor has no lines of the user's, so the outermost function always counts."""
        if self._lines and not is_users_file(frame.f_code.co_filename):
            return None
        return self._step(frame, event, argument)

    def _step(self, frame: FrameType, event: str, argument: Any) -> Any:
        now, lines = time.perf_counter(), self._lines
        if lines:
            self._unsaved[lines[-1]] += now - self._since
        if event != "call":
            del lines[-1:]
        if event != "return":
            lines.append((frame.f_code.co_filename, frame.f_lineno))
        if now > self._save_at:
            self._save()
        self._since = time.perf_counter()  # so that our own time goes to no line
        return self._step

    def _save(self) -> None:
        self._save_at = time.perf_counter() + _SAVE_SECONDS
        is_fork = os.getpid() != self._process  # those are traced too
        while self._unsaved and not (self._file.closed or is_fork):
            line, amount = self._unsaved.popitem()
            total, offset, place = self._saved.get((self._phase, line)) or self._new_entry(*line)
            self._saved[self._phase, line] = total + amount, offset, place
            os.pwrite(self._file.fileno(), sample_line(total + amount, place), offset)

    def _new_entry(self, file: str, number: int) -> tuple[float, int, Place]:
        source = printable(linecache.getline(file, number).strip())
        return 0.0, self._file.seek(0, os.SEEK_END), Place(self._phase, printable(file), number, source)
