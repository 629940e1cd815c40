"""Helpers for training a model on the metric that it will be scored by."""

import numpy as np
from numpy.typing import ArrayLike

from tickgate_core.metrics.formulas import Array, log_space, nonzero


def mspe_weights(labels: ArrayLike, weights: ArrayLike = 1.0) -> Array:
    """Sample weights under which minimising MSE minimises MSPE. Their mean is 1.

    Args:
        labels: The true values.
        weights: Each row's weight in the metric.
    """
    return _with_mean_one(np.asarray(weights) / nonzero(np.asarray(labels, dtype=float)) ** 2)


def mape_weights(labels: ArrayLike, weights: ArrayLike = 1.0) -> Array:
    """Sample weights under which minimising MAE minimises MAPE. Their mean is 1.

    Args:
        labels: The true values.
        weights: Each row's weight in the metric.
    """
    return _with_mean_one(np.asarray(weights) / np.abs(nonzero(np.asarray(labels, dtype=float))))


def to_log(labels: ArrayLike) -> Array:
    """Train on these with MSE to minimise RMSLE, and pass the predictions through `from_log`.

    Args:
        labels: The true values, all above -1.
    """
    return log_space(np.asarray(labels, dtype=float))


def from_log(predictions: ArrayLike) -> Array:
    """Undo `to_log`.

    Args:
        predictions: Those of a model that was trained on `to_log`'s values.
    """
    return np.asarray(np.expm1(predictions))


def soft_kappa_loss(labels: ArrayLike, predictions: ArrayLike) -> float:
    """`-2 y·p / (y·y + p·p)`. With both centred on the labels' mean, it is minus quadratic kappa.

    Args:
        labels: The true values.
        predictions: One for each label.
    """
    y, p = np.asarray(labels, dtype=float), np.asarray(predictions, dtype=float)
    return float(-2 * (y @ p) / (y @ y + p @ p))


def soft_kappa_derivatives(labels: ArrayLike, predictions: ArrayLike) -> tuple[Array, Array]:
    """The gradient of `soft_kappa_loss` and the diagonal of its Hessian, as boosting libraries take them.

    Args:
        labels: The true values.
        predictions: One for each label.
    """
    y, p = np.asarray(labels, dtype=float), np.asarray(predictions, dtype=float)
    product, norm = y @ p, y @ y + p @ p
    gradient = -2 * y / norm + 4 * product * p / norm**2
    hessian = (8 * y * p + 4 * product) / norm**2 - 16 * product * p**2 / norm**3
    return gradient, hessian


def _with_mean_one(weights: Array) -> Array:
    return np.asarray(weights / weights.mean())
