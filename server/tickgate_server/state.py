"""What a predictor may ask about the run that is calling it."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tickgate_protos.task import JANE_STREET, Task

if TYPE_CHECKING:
    import polars as pl


@dataclass
class RunState:
    task: Task = JANE_STREET
    lags: pl.DataFrame | None = None


# Set on the predictor's thread, so that runs in one process do not see each other.
STATE: ContextVar[RunState] = ContextVar("tickgate_state")
_NO_RUN = RunState()


def current_lags() -> pl.DataFrame:
    """The lags that came with today's first batch. Call it from `predict`, at any step."""
    lags = STATE.get(_NO_RUN).lags
    if lags is None:
        raise RuntimeError("current_lags() works only inside predict, on its own thread, during a run.")
    return lags


def current_task() -> Task:
    """The task being replayed: its column names, clip range and limits."""
    return STATE.get(_NO_RUN).task
