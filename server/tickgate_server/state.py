"""What a predictor may ask about the run that is calling it."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from tickgate_core.task import Task

if TYPE_CHECKING:
    import polars as pl


@dataclass(eq=False)
class RunState:
    task: Task
    lags: pl.DataFrame | None = None
    is_new_day: bool = True  # the batch in hand is a day's first


# Set on the predictor's thread, so that runs in one process do not see each other.
_OWN: ContextVar[RunState] = ContextVar("tickgate_state")
_ACTIVE: WeakSet[RunState] = WeakSet()


def begin(task: Task) -> RunState:
    """Call it on the thread that loads or calls the predictor."""
    _ACTIVE.add(state := RunState(task))
    _OWN.set(state)
    return state


def end(state: RunState) -> None:
    _ACTIVE.discard(state)


def current_lags() -> Any:
    """The latest lags, such as those of today's first batch. Call it from `predict`, at any step.

    Where labels come after a duration or at a `known` time, it is `None` until the first have arrived.
    """
    state = _OWN.get(None)
    if state is None or (state.lags is None and state.task.counts_days):
        raise RuntimeError(
            "current_lags() works only inside predict(test, lags), on its own thread, during a run."
        )
    return state.lags


def is_new_day() -> bool:
    return _OWN.get().is_new_day


def current_task() -> Task:
    """The task being replayed: its column names, clip range and limits."""
    if (own := _OWN.get(None)) and own in _ACTIVE:
        return own.task
    # The predictor's other threads get an answer too, as long as only one task can be meant.
    tasks = [state.task for state in list(_ACTIVE)]
    if not tasks or any(task != tasks[0] for task in tasks):
        raise RuntimeError("current_task() works only in a predictor, while tickgate loads or calls it.")
    return tasks[0]
