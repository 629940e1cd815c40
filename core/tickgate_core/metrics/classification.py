"""Metrics of predicted classes and their probabilities."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tickgate_core.metrics.formulas import (
    Array,
    binary,
    class_codes,
    class_probabilities,
    classes_of,
    require,
)
from tickgate_core.metrics.metric import Metric, as_array
from tickgate_core.metrics.regression import mean, mean_of

_CURVES = ("platt", "isotonic")


def _commonest(y: Array, w: Array) -> Any:
    classes = classes_of(y)
    return classes[np.bincount(np.searchsorted(classes, y), w).argmax()].item()


def _positive_share(y: Array, w: Array) -> float:
    return mean(binary(y), w)


def _is_right(y: Array, p: Array) -> Array:
    return np.asarray(np.equal(*class_codes(y, p)[1:]))


accuracy = replace(
    mean_of("accuracy", "accuracy", _is_right, _commonest), higher_is_better=True, predicts="class"
)


def _log_loss(y: Array, p: Array) -> Array:
    y, p = class_probabilities(y, p)
    margin = np.finfo(float).eps  # as in scikit-learn
    return np.asarray(-np.log(p[np.arange(len(y)), y].clip(margin, 1 - margin)))


def _brier(y: Array, p: Array) -> Array:
    y, columns = class_probabilities(y, p)
    return np.asarray((y - p) ** 2 if p.ndim == 1 else ((np.eye(p.shape[1])[y] - columns) ** 2).sum(axis=1))


logloss = replace(
    mean_of("logloss", "log loss", _log_loss, _positive_share), predicts="probability", corrections=_CURVES
)
brier = replace(
    mean_of("brier", "Brier score", _brier, _positive_share), predicts="probability", corrections=_CURVES
)


def _auc(y: Array, p: Array, w: Array) -> float:
    from sklearn.metrics import roc_auc_score

    y = binary(y)
    require(np.ptp(y[w > 0]), "auc is undefined: the labels are all one class.")
    return float(roc_auc_score(y, p, sample_weight=w))


auc = Metric("auc", "ROC AUC", _auc, _positive_share, True, "rank", tabled=True, corrections=_CURVES)


def _kappa(y: Array, p: Array, w: Array, costs: Array) -> float:
    """`y` and `p` are positions in `costs`."""
    observed = np.bincount(y * len(costs) + p, w, costs.size).reshape(costs.shape)
    by_chance = (costs * np.outer(observed.sum(axis=1), observed.sum(axis=0))).sum() / observed.sum()
    why = "agreement by chance costs nothing, as when labels and predictions are all one class."
    require(by_chance > 0, f"kappa is undefined: {why}")
    return float(1 - (costs * observed).sum() / by_chance)


@dataclass(frozen=True)
class _DistanceKappa:
    power: int  # of the distance between classes; with 0, every mistake costs the same

    def __call__(self, y: Array, p: Array, w: Array) -> float:
        require(not self.power or y.dtype.kind == "f", "a weighted kappa needs classes that are numbers.")
        classes, y, p = class_codes(y, p)
        distance = np.abs(np.subtract.outer(np.arange(len(classes)), np.arange(len(classes))))
        return _kappa(y, p, w, (distance > 0) * distance**self.power)


kappa = Metric("kappa", "Cohen's kappa", _DistanceKappa(0), _commonest, True, "class", tabled=True)
lwk = replace(kappa, name="lwk", title="linear kappa", formula=_DistanceKappa(1))
qwk = replace(
    kappa, name="qwk", title="quadratic kappa", formula=_DistanceKappa(2), corrections=("thresholds",)
)


def _cost_kappa(y: Array, p: Array, w: Array, costs: Array, classes: Array | None) -> float:
    if classes is not None:
        costs = costs[np.ix_(np.argsort(classes), np.argsort(classes))]
    classes, y, p = class_codes(y, p, classes)
    require(len(costs) == len(classes), f"{len(classes)} classes need a square cost matrix of that size.")
    return _kappa(y, p, w, costs)


def cost_kappa(costs: ArrayLike, classes: ArrayLike | None = None) -> Metric:
    """Cohen's kappa with a cost for each kind of mistake.

    Args:
        costs: `costs[i][j]` is the cost of predicting class `j` for class `i`.
        classes: The classes in the order of `costs`. Left out, they are in rising order.
    """
    matrix = as_array(costs, "costs", text=False)
    named = None if classes is None else as_array(classes, "classes", text=True)
    size = len(matrix if named is None else named)
    require(matrix.shape == (size, size), "the cost matrix needs one row and one column for each class.")
    return replace(kappa, title="kappa with costs", formula=partial(_cost_kappa, costs=matrix, classes=named))
