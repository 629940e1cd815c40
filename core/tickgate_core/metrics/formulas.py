"""Small pieces that metrics and corrections share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickgate_core.errors import UndefinedMetricError

Array = NDArray[Any]
MAX_CLASSES = 1000


def require(condition: object, why: str) -> None:
    if not condition:
        raise UndefinedMetricError(why)


def or_nan(function: Callable[..., float], *arguments: Any) -> float:
    try:
        return function(*arguments)
    except UndefinedMetricError:
        return np.nan


def weighted_mean(weight: float, total: float) -> float:
    require(weight > 0, "the score is undefined: every weight is 0.")
    return total / weight


def nonzero(y: Array) -> Array:
    require(y.all(), f"a percentage error is undefined: {(y == 0).sum():,} labels are 0.")
    return y


def log_space(values: Array, what: str = "labels") -> Array:
    require((values > -1).all(), f"a logarithmic error is undefined: some {what} are -1 or less.")
    return np.asarray(np.log1p(values))


def classes_of(y: Array) -> Array:
    classes = np.unique(y)
    is_discrete = y.dtype.kind != "f" or (classes == classes.round()).all()
    require(is_discrete, "this metric needs class labels, but some labels are fractions.")
    require(len(classes) <= MAX_CLASSES, f"this metric takes at most {MAX_CLASSES:,} classes.")
    return classes


def class_codes(y: Array, p: Array, classes: Array | None = None) -> tuple[Array, Array, Array]:
    """The classes, and both columns as positions among them.

    Whole-number classes form a scale with no gaps, and a fractional prediction counts as the nearest class.
    """
    require((y.dtype.kind == "f") == (p.dtype.kind == "f"), "labels and predictions mix numbers and text.")
    known = classes_of(y) if classes is None else np.sort(classes)
    if p.dtype.kind == "f" and (p != p.round()).any():
        p = known[np.searchsorted((known[1:] + known[:-1]) / 2, p, side="right")]
    used = classes_of(np.concatenate([classes_of(y), np.unique(p)]))
    if classes is not None:
        require(np.isin(used, known).all(), f"the cost matrix has no class {np.setdiff1d(used, known)[:1]}.")
        used = known
    elif used.dtype.kind == "f" and used[-1] - used[0] < MAX_CLASSES:
        used = np.arange(used[0], used[-1] + 1)
    return used, np.searchsorted(used, y), np.searchsorted(used, p)


def binary(y: Array) -> Array:
    """0 and 1 as they are; of any other two classes, the larger is the positive one."""
    classes = classes_of(y)
    if y.dtype.kind == "f" and np.isin(classes, (0, 1)).all():
        return y
    require(len(classes) == 2, f"one column of scores needs two classes, but the labels have {len(classes)}.")
    return np.asarray(y == classes[1], dtype=np.float64)


def class_probabilities(y: Array, p: Array) -> tuple[Array, Array]:
    """With a column for each class, `y` holds column positions, or classes in the columns' order."""
    require(((p >= 0) & (p <= 1)).all(), "this metric needs probabilities, but some are outside [0, 1].")
    if p.ndim == 1:
        return binary(y).astype(int), np.column_stack([1 - p, p])
    require(np.allclose(p.sum(axis=1), 1, atol=1e-3), "each row's probabilities must add up to 1.")
    classes = classes_of(y)
    if not (y.dtype.kind == "f" and np.isin(classes, np.arange(p.shape[1])).all()):
        require(len(classes) == p.shape[1], f"{len(classes)} classes need as many probability columns.")
        y = np.searchsorted(classes, y)
    return y.astype(int), p / p.sum(axis=1, keepdims=True)
