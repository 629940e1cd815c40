"""A predictor that stays in this process keeps what it learns, so a later run may find it knowing labels."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tickgate.hosts.fingerprints import Print, fingerprints
from tickgate_core.errors import ErrorKind, UsageError, listed
from tickgate_core.task import Task

if TYPE_CHECKING:
    from tickgate_gateway.data.source import Source
    from tickgate_server.service import Server

Prints = set[Print]
WAY_OUT = " If this is meant, pass `keep_state=True`."


@dataclass
class Lesson:
    """What one run left in a predictor."""

    data: str
    dates: list[Any]
    by_fit: Prints = field(default_factory=set)
    by_replay: Prints = field(default_factory=set)
    score: float | None = None  # only one that no earlier run had a hand in
    earlier: list[Lesson] = field(default_factory=list)  # those that the predictor came to the run with

    def starts_by(self, other: Lesson) -> bool:
        comparable = self.data == other.data and type(self.dates[0]) is type(other.dates[0])
        return comparable and self.dates[0] <= other.dates[0]

    def is_before(self, other: Lesson) -> bool:
        return self.starts_by(other) and self.dates[-1] < other.dates[0]


_lessons: list[Lesson] = []
_untaught: Prints = set()  # what predictors held before any run


class Carryover:
    """Watches one run. State from an earlier run passes only if it makes no difference to the score.

    What a predictor does with its state cannot be seen: Kaggle's demo keeps the lags and never reads them.
    """

    def __init__(self, predictor: tuple[Any, ...], source: Source, *, keep_state: bool) -> None:
        self._predictor, self._task = predictor, source.task
        self._lesson = Lesson(source.table.name, list(source.dates))
        self._allowed = keep_state or not source.truth
        self._suspects: list[Lesson] = []
        self._before = self._fitted = self._look()
        self.names: list[str] = []  # of the state that was carried over
        for lesson in _lessons:
            self._inherit(lesson, _kept(lesson.by_replay, self._before))
        if not self._lesson.earlier:
            _untaught.update(self._before)
        if not self._allowed and self._suspects and not any(map(self._is_repeated, self._suspects)):
            raise _refusal(self.names, WAY_OUT)

    def after_fit(self) -> None:
        self._fitted = self._look()
        if self._fitted == self._before:  # as a `fit` does that trains only once
            for lesson in _lessons:
                if lesson.by_fit <= self._fitted and not lesson.starts_by(self._lesson):
                    self._inherit(lesson, [one.name for one in lesson.by_fit])

    def accept(self, score: float | None) -> None:
        if score is None:
            return
        scores = [lesson.score for lesson in self._suspects if lesson.score is not None]
        if not self._suspects or any(math.isclose(score, first, abs_tol=1e-12) for first in scores):
            self._lesson.score = score
        elif not self._allowed:
            raise _refusal(self.names, WAY_OUT)

    def end(self) -> None:
        self._lesson.by_fit = self._fitted - self._before
        self._lesson.by_replay = self._look() - self._fitted
        if self._lesson.by_fit or self._lesson.by_replay:
            _lessons.append(self._lesson)

    def _inherit(self, lesson: Lesson, names: list[str]) -> None:
        for one in [lesson, *lesson.earlier] if names else []:
            if not any(one is known for known in self._lesson.earlier):
                self._lesson.earlier.append(one)
            if not one.is_before(self._lesson):
                self._suspects.append(one)
                self.names += names

    def _is_repeated(self, lesson: Lesson) -> bool:
        """Whether this run could give that one's score. An export has the same days under other dates."""
        return lesson.score is not None and len(lesson.dates) == len(self._lesson.dates)

    def _look(self) -> Prints:
        return _look(self._predictor, self._task)


def watch_server(predictor: Any, task: Task, server: Server) -> threading.Thread:
    """Note what a gateway's run leaves in a predictor that is served from here. The thread ends with it."""
    before = _look((predictor,), task)

    def note() -> None:
        server.finished.wait()
        if server.handler:
            _lessons.append(Lesson("a gateway's data", [None], by_replay=_look((predictor,), task) - before))

    watcher = threading.Thread(target=note, name="tickgate-carryover", daemon=True)
    watcher.start()
    return watcher


def refuse_if_taught(predictor: Any, way_out: str = "") -> None:
    """For a predictor that is about to be served, or copied into runs of its own, on any days."""
    if _lessons and not isinstance(predictor, str):
        now = fingerprints(predictor)
        if names := [name for lesson in _lessons for name in _kept(lesson.by_replay, now)]:
            raise _refusal(names, way_out)


def _kept(left: Prints, now: Prints) -> list[str]:
    return [one.name for one in (left & now) - _untaught]


def _refusal(names: list[str], way_out: str) -> UsageError:
    return UsageError(
        f"The predictor still holds what an earlier run left in it ({listed(sorted(set(names)))}), so it may "
        f"know these labels already. Create it afresh, or pass its class or its file's name.{way_out}",
        ErrorKind.REFUSED,
    )


def _look(predictor: tuple[Any, ...], task: Task) -> Prints:
    def is_one_days_lags(value: Any) -> bool:
        """Kept just as they came, they are replaced by the next run's first."""
        if (type(value).__module__.partition(".")[0], type(value).__name__) != ("polars", "DataFrame"):
            return False
        lagged = not set(value.columns).isdisjoint(task.lag_names.values())
        return lagged and task.date in value.columns and bool(value[task.date].n_unique() <= 1)

    return fingerprints(*predictor, ignoring=is_one_days_lags)
