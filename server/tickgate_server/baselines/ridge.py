"""A ridge regression that learns each morning from the labels that have just arrived."""

from collections import deque
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickgate_core.errors import UsageError
from tickgate_core.row_keys import row_keys
from tickgate_core.task import Task

# Features are expected on a scale near 1. Clipping tames heavy tails and integer codes.
FEATURE_LIMIT = 3.0


class OnlineRidge:
    """Keeps only the normal equations and the days whose labels are still to come."""

    def __init__(self, task: Task, penalty: float) -> None:
        if (task.calling.lags, task.calling.reply) != ("frame", "rows"):
            raise UsageError("ridge predicts a label row by row, which this task does not. Try noise.")
        self._task, self._penalty = task, penalty
        self._days: deque[list[tuple[pl.DataFrame, NDArray[Any]]]] = deque(maxlen=task.delays[task.target])
        self._features: list[str] | None = None
        self._gram: NDArray[Any] | float = 0.0
        self._moment: NDArray[Any] | float = 0.0
        self._coefficients: NDArray[Any] | None = None

    def __call__(self, test: pl.DataFrame, lags: pl.DataFrame | None) -> pl.DataFrame:
        task = self._task
        if lags is not None:
            if len(self._days) == self._days.maxlen:
                self._learn(self._days[0], lags)
            self._days.append([])
        self._features = self._features or [name for name in task.features if test[name].dtype.is_numeric()]
        features = test[self._features].to_numpy().astype(np.float64)
        inputs = np.nan_to_num(features.clip(-FEATURE_LIMIT, FEATURE_LIMIT))
        self._days[-1].append((test[task.keys + task.weights], inputs))
        values = np.zeros(len(test)) if self._coefficients is None else inputs @ self._coefficients
        return pl.DataFrame({task.id: test[task.id], task.target: values})

    def _learn(self, day: list[tuple[pl.DataFrame, NDArray[Any]]], lags: pl.DataFrame) -> None:
        task, label = self._task, self._task.lag_names[self._task.target]
        keys = row_keys(task, lags.schema)
        rows = pl.concat(rows for rows, _ in day).select(*keys, *task.weights)
        on = rows.columns[: len(keys)]
        rows = rows.with_row_index("_row").join(lags.select(*keys, label), on).sort("_row").drop_nulls(label)
        inputs = np.concatenate([inputs for _, inputs in day])[rows["_row"].to_numpy()]
        weighted = inputs.T * (rows[task.weight].to_numpy() if task.weight else 1.0)
        self._gram = self._gram + weighted @ inputs
        self._moment = self._moment + weighted @ rows[label].to_numpy()
        ridge = self._penalty * np.eye(inputs.shape[1])
        self._coefficients = np.linalg.solve(self._gram + ridge, self._moment)
