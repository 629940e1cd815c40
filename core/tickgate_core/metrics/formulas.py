"""Each metric's value on labels `y`, predictions `p` and weights `w`; scikit-learn's wherever it has one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickgate_core.errors import UndefinedMetricError

Array = NDArray[Any]
MAX_CLASSES = 1000


def _sklearn(name: str, y: Array, p: Array, w: Array, **options: Any) -> float:
    from sklearn import metrics

    return float(getattr(metrics, name)(y, p, sample_weight=w, **options))


def require(condition: object, why: str) -> None:
    if not condition:
        raise UndefinedMetricError(why)


def r2_parts(y: Array, p: Array, w: Array) -> tuple[Array, Array]:
    """Row by row, the two sums of `1 - error / total`. Nothing is centred, unlike in `r2_score`."""
    return w * (y - p) ** 2, w * y**2


def r2_from_ratio(error: float, total: float) -> float:
    require(total > 0, "r2 is undefined: every label with a weight is 0.")
    return float(1 - error / total)


def r2(y: Array, p: Array, w: Array) -> float:
    error, total = r2_parts(y, p, w)
    return r2_from_ratio(error.sum(), total.sum())


def mse(y: Array, p: Array, w: Array) -> float:
    return _sklearn("mean_squared_error", y, p, w)


def mae(y: Array, p: Array, w: Array) -> float:
    return _sklearn("mean_absolute_error", y, p, w)


def nonzero(y: Array) -> Array:
    require(y.all(), f"a percentage error is undefined: {(y == 0).sum():,} labels are 0.")
    return y


def mspe(y: Array, p: Array, w: Array) -> float:
    return mse(np.ones(len(y)), p / nonzero(y), w)


def mape(y: Array, p: Array, w: Array) -> float:
    return _sklearn("mean_absolute_percentage_error", nonzero(y), p, w)


def log_space(values: Array, what: str = "labels") -> Array:
    require((values > -1).all(), f"a logarithmic error is undefined: some {what} are -1 or less.")
    return np.asarray(np.log1p(values))


def msle(y: Array, p: Array, w: Array) -> float:
    # Before 1.6, scikit-learn's own function refuses values between -1 and 0.
    return mse(log_space(y), log_space(p, "predictions"), w)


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


def accuracy(y: Array, p: Array, w: Array) -> float:
    return _sklearn("accuracy_score", *class_codes(y, p)[1:], w)


def kappa(y: Array, p: Array, w: Array, weights: str | None = None) -> float:
    require(not weights or y.dtype.kind == "f", "a weighted kappa needs classes that are numbers.")
    classes, y, p = class_codes(y, p)
    require(
        np.ptp(np.r_[y[w > 0], p[w > 0]]), "kappa is undefined: labels and predictions are all one class."
    )
    return _sklearn("cohen_kappa_score", y, p, w, weights=weights, labels=np.arange(len(classes)))


def cost_kappa(y: Array, p: Array, w: Array, costs: Array, classes: Array | None) -> float:
    """`costs[i][j]` is the cost of predicting class `j` for class `i`."""
    from sklearn.metrics import confusion_matrix

    if classes is not None:
        costs = costs[np.ix_(np.argsort(classes), np.argsort(classes))]
    classes, y, p = class_codes(y, p, classes)
    require(
        costs.shape == (len(classes),) * 2, f"{len(classes)} classes need a square cost matrix of that size."
    )
    observed = confusion_matrix(y, p, sample_weight=w, labels=np.arange(len(classes)))
    by_chance = (costs * np.outer(observed.sum(axis=1), observed.sum(axis=0))).sum() / observed.sum()
    require(by_chance > 0, "kappa is undefined: agreement by chance costs nothing.")
    return float(1 - (costs * observed).sum() / by_chance)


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


def logloss(y: Array, p: Array, w: Array) -> float:
    y, p = class_probabilities(y, p)
    return _sklearn("log_loss", y, p, w, labels=np.arange(p.shape[1]))


def brier(y: Array, p: Array, w: Array) -> float:
    y, columns = class_probabilities(y, p)
    if p.ndim == 1:
        return _sklearn("brier_score_loss", y, p, w, pos_label=1)
    return mse(np.eye(p.shape[1])[y], columns, w) * int(p.shape[1])


def auc(y: Array, p: Array, w: Array) -> float:
    y = binary(y)
    require(np.ptp(y[w > 0]), "auc is undefined: the labels are all one class.")
    return _sklearn("roc_auc_score", y, p, w)
