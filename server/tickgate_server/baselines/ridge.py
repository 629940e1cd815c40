"""A ridge regression that learns from labels as they arrive."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickgate_core.task import Task
from tickgate_server.waiting import WaitingRows

# Features are expected on a scale near 1. Clipping tames heavy tails and integer codes.
FEATURE_LIMIT = 3.0


class OnlineRidge:
    """Keeps only the normal equations and the rows whose labels are still to come."""

    def __init__(self, task: Task, penalty: float) -> None:
        task.require_rows("ridge")
        self._task, self._penalty = task, penalty
        self._waiting: WaitingRows[NDArray[Any]] = WaitingRows(task)  # each row's inputs, then its weight
        self._features: list[str] | None = None
        self._gram: NDArray[Any] | float = 0.0
        self._moment: NDArray[Any] | float = 0.0
        self._coefficients: NDArray[Any] | None = None

    def __call__(self, test: pl.DataFrame, lags: pl.DataFrame | None) -> pl.DataFrame:
        task = self._task
        if lags is not None and (arrived := self._waiting.arrived(lags)):
            self._learn(*map(np.array, zip(*arrived, strict=True)))
        self._features = self._features or [name for name in task.features if test[name].dtype.is_numeric()]
        if not self._features:
            raise ValueError("ridge needs a feature that holds numbers, and the task has none.")
        features = test[self._features].to_numpy().astype(np.float64)
        inputs = np.nan_to_num(features.clip(-FEATURE_LIMIT, FEATURE_LIMIT))
        weights = test[task.weight].to_numpy() if task.weight else np.ones(len(test))
        self._waiting.add(test, np.column_stack([inputs, weights]))
        values = np.zeros(len(test)) if self._coefficients is None else inputs @ self._coefficients
        return pl.DataFrame({task.id: test[task.id], task.target: values})

    def _learn(self, rows: NDArray[Any], labels: NDArray[Any]) -> None:
        inputs = rows[:, :-1]
        weighted = inputs.T * rows[:, -1]
        self._gram = self._gram + weighted @ inputs
        self._moment = self._moment + weighted @ labels
        ridge = self._penalty * np.eye(inputs.shape[1])
        self._coefficients = np.linalg.solve(self._gram + ridge, self._moment)
