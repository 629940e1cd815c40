"""Metrics of the error in a number."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tickgate_core.metrics.formulas import Array, log_space, nonzero, require, weighted_mean
from tickgate_core.metrics.metric import Columns, Metric, Reference

Loss = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class _Weighted:
    loss: Loss

    def __call__(self, rows: Columns) -> tuple[Array, Array]:
        return rows.w, rows.w * self.loss(rows.y, rows.p)


def mean_of(name: str, title: str, loss: Loss, best_constant: Callable[[Array, Array], object]) -> Metric:
    """The metric that is the weighted mean of a loss on each row."""
    return Metric(name, title, None, best_constant, False, terms=_Weighted(loss), combine=weighted_mean)


def mean(y: Array, w: Array) -> float:
    return float(np.average(y, weights=w))


def _median(y: Array, w: Array) -> float:
    order = np.argsort(y)
    below = np.cumsum(w[order])
    return float(y[order[np.searchsorted(below, below[-1] / 2)]])


def _root_mean(weight: float, total: float) -> float:
    return math.sqrt(weighted_mean(weight, total))


def _r2_terms(rows: Columns) -> tuple[Array, Array]:
    """Nothing is centred, unlike in scikit-learn's `r2_score`."""
    return rows.w * (rows.y - rows.p) ** 2, rows.w * rows.y**2


def _r2(error: float, total: float) -> float:
    require(total > 0, "r2 is undefined: every weight is 0, or every label with a weight is.")
    return 1 - error / total


r2 = Metric(
    "r2",
    "weighted R²",
    best_constant=mean,
    higher_is_better=True,
    terms=_r2_terms,
    combine=_r2,
    reference=Reference("zero", 0.0),
    corrections=("scale",),
)


def _squared(y: Array, p: Array) -> Array:
    return np.asarray((y - p) ** 2)


def _absolute(y: Array, p: Array) -> Array:
    return np.asarray(np.abs(y - p))


mse = replace(mean_of("mse", "MSE", _squared, mean), corrections=("scale",))
rmse = replace(mse, name="rmse", title="RMSE", combine=_root_mean)
mae = mean_of("mae", "MAE", _absolute, _median)


def _relative(y: Array, p: Array) -> Array:
    return np.asarray(np.abs((y - p) / nonzero(y)))


def _relative_squared(y: Array, p: Array) -> Array:
    return _relative(y, p) ** 2


def _relative_mean(y: Array, w: Array) -> float:
    return mean(y, w / nonzero(y) ** 2)


def _relative_median(y: Array, w: Array) -> float:
    return _median(y, w / np.abs(nonzero(y)))


mspe = mean_of("mspe", "MSPE", _relative_squared, _relative_mean)
mape = mean_of("mape", "MAPE", _relative, _relative_median)


def _log_squared(y: Array, p: Array) -> Array:
    return _squared(log_space(y), log_space(p, "predictions"))


def _log_mean(y: Array, w: Array) -> float:
    return float(np.expm1(mean(log_space(y), w)))


msle = mean_of("msle", "MSLE", _log_squared, _log_mean)
rmsle = replace(msle, name="rmsle", title="RMSLE", combine=_root_mean)
