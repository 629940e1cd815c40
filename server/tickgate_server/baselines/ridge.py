"""A ridge regression that learns each morning from yesterday's features and the lags."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickgate_server.state import current_task

# Features are expected on a scale near 1. Clipping tames heavy tails and integer codes.
FEATURE_LIMIT = 3.0


class OnlineRidge:
    """Keeps only the normal equations, so its memory and its time per day do not grow."""

    def __init__(self, penalty: float = 3e5) -> None:
        self._penalty = penalty
        self._keys: list[pl.DataFrame] = []
        self._inputs: list[NDArray[Any]] = []
        self._gram: NDArray[Any] | float = 0.0
        self._moment: NDArray[Any] | float = 0.0
        self._coefficients: NDArray[Any] | None = None

    def __call__(self, test: pl.DataFrame, lags: pl.DataFrame | None) -> pl.DataFrame:
        task = current_task()
        if lags is not None and self._keys:
            self._learn(lags)
        features = test[list(task.features)].to_numpy().astype(np.float64)
        inputs = np.nan_to_num(features.clip(-FEATURE_LIMIT, FEATURE_LIMIT))
        self._keys.append(test[task.keys[1:] + task.weights])
        self._inputs.append(inputs)
        values = np.zeros(len(test)) if self._coefficients is None else inputs @ self._coefficients
        return pl.DataFrame({task.id: test[task.id], task.target: values})

    def _learn(self, lags: pl.DataFrame) -> None:
        task = current_task()
        label = task.lag_names[task.target]
        rows = pl.concat(self._keys).with_row_index("_row").join(lags, on=task.keys[1:]).sort("_row")
        rows = rows.drop_nulls(label)
        inputs = np.concatenate(self._inputs)[rows["_row"].to_numpy()]
        self._keys, self._inputs = [], []
        weighted = inputs.T * (rows[task.weight].to_numpy() if task.weight else 1.0)
        self._gram = self._gram + weighted @ inputs
        self._moment = self._moment + weighted @ rows[label].to_numpy()
        ridge = self._penalty * np.eye(inputs.shape[1])
        self._coefficients = np.linalg.solve(self._gram + ridge, self._moment)
