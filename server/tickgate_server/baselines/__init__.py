"""Built-in predictors. Each takes one optional number, as in `constant:0.2`."""

from collections.abc import Callable
from typing import Any

import polars as pl

from tickgate_server.state import current_task


class Constant:
    def __init__(self, value: float = 0.1) -> None:
        self._value = pl.Series([value], dtype=pl.Float64)

    def __call__(self, test: pl.DataFrame, lags: pl.DataFrame | None) -> pl.DataFrame:
        task = current_task()
        # Not `select`, whose trip to polars' thread pool costs more than all the rest of a batch.
        values = self._value.new_from_index(0, test.height).alias(task.target)
        return test[task.id].to_frame().hstack([values])


class Noise:
    """Uniform over the clip range, or over [0, 1] if the task has none."""

    def __init__(self, seed: float = 0) -> None:
        import numpy as np

        self._random = np.random.default_rng(int(seed))

    def __call__(self, test: pl.DataFrame, lags: pl.DataFrame | None) -> pl.DataFrame:
        task = current_task()
        low, high = task.clip or (0, 1)
        return pl.DataFrame({task.id: test[task.id], task.target: self._random.uniform(low, high, len(test))})


def _ridge(*penalty: float) -> Callable[..., Any]:
    from tickgate_server.baselines.ridge import OnlineRidge

    return OnlineRidge(*penalty)


BASELINES: dict[str, Callable[..., Callable[..., Any]]] = {
    "zero": lambda: Constant(0.0),
    "constant": Constant,
    "noise": Noise,
    "ridge": _ridge,
}
