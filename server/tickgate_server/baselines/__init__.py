"""Built-in predictors. Each takes one optional number, as in `constant:0.2`."""

from collections.abc import Callable
from typing import Any

import polars as pl

from tickgate_core.task import Task
from tickgate_server.baselines.last import Last
from tickgate_server.state import current_task


class Constant:
    def __init__(self, value: float = 0.1) -> None:
        self._value = pl.Series([value], dtype=pl.Float64)

    def __call__(self, test: pl.DataFrame, *lags: pl.DataFrame | None) -> pl.DataFrame:
        task = current_task()
        # Not `select`, whose trip to polars' thread pool costs more than all the rest of a batch.
        values = self._value.new_from_index(0, test.height)
        return _reply(task, test, [values.alias(name) for name in task.predictions])


class Noise:
    """Uniform over the range that predictions may have, or over [0, 1] if the task has none."""

    def __init__(self, seed: float = 0) -> None:
        import numpy as np

        self._random = np.random.default_rng(int(seed))

    def __call__(self, test: pl.DataFrame, *lags: pl.DataFrame | None) -> pl.DataFrame:
        task = current_task()
        low, high = task.clip or task.calling.allowed or (0, 1)
        values = self._random.uniform(low, high, (len(task.predictions), test.height))
        return _reply(task, test, list(map(pl.Series, task.predictions, values)))


def _reply(task: Task, test: pl.DataFrame, columns: list[pl.Series]) -> pl.DataFrame:
    return test[task.id].to_frame().hstack(columns) if task.calling.reply == "rows" else pl.DataFrame(columns)


def _ridge(penalty: float = 3e5) -> Callable[..., Any]:
    from tickgate_server.baselines.ridge import OnlineRidge

    return OnlineRidge(current_task(), penalty)


BASELINES: dict[str, Callable[..., Callable[..., Any]]] = {
    "zero": lambda: Constant(0.0),
    "constant": Constant,
    "noise": Noise,
    "last": lambda: Last(current_task()),
    "ridge": _ridge,
}
