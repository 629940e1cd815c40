"""The constant prediction that scores best on each metric."""

from typing import Any

import numpy as np

from tickgate_core.metrics.formulas import Array, binary, classes_of, log_space, nonzero


def mean(y: Array, w: Array) -> float:
    return float(np.average(y, weights=w))


def median(y: Array, w: Array) -> float:
    order = np.argsort(y)
    below = np.cumsum(w[order])
    return float(y[order[np.searchsorted(below, below[-1] / 2)]])


def relative_mean(y: Array, w: Array) -> float:
    return mean(y, w / nonzero(y) ** 2)


def relative_median(y: Array, w: Array) -> float:
    return median(y, w / np.abs(nonzero(y)))


def log_mean(y: Array, w: Array) -> float:
    return float(np.expm1(mean(log_space(y), w)))


def commonest(y: Array, w: Array) -> Any:
    classes = classes_of(y)
    return classes[np.bincount(np.searchsorted(classes, y), w).argmax()].item()


def positive_share(y: Array, w: Array) -> float:
    return mean(binary(y), w)
