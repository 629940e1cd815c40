"""Corrections for predictions. Each `fit_*` takes labels, predictions and weights, and returns a function."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tickgate_core.metrics.formulas import Array, binary, classes_of, require

_THRESHOLD_PASSES = 20


@dataclass(frozen=True)
class Correction:
    """Call it on predictions. `parameters` is all that it takes to apply it elsewhere."""

    method: str
    parameters: dict[str, Any]
    _apply: Callable[[Array], Any] = field(repr=False)

    def __call__(self, predictions: ArrayLike) -> Array:
        return np.asarray(self._apply(np.asarray(predictions, dtype=float)))


def fit_scale(labels: ArrayLike, predictions: ArrayLike, weights: ArrayLike = 1.0) -> Correction:
    """The factor that minimises squared error, and so maximises weighted R²."""
    y, p, w = _columns(labels, predictions, weights)
    require((w * p).any(), "no scale can be fitted: every prediction is 0.")
    factor = float((w * y * p).sum() / (w * p * p).sum())
    return Correction("scale", {"factor": factor}, lambda values: factor * values)


def fit_platt(labels: ArrayLike, predictions: ArrayLike, weights: ArrayLike = 1.0) -> Correction:
    """A logistic curve: over the predictions' log-odds if they are probabilities, else over themselves."""
    from scipy.special import expit, logit
    from sklearn.linear_model import LogisticRegression

    y, p, w = _columns(labels, predictions, weights)
    require(np.ptp(binary(y)), "Platt scaling needs both classes among the labels.")
    on_log_odds = bool(((p >= 0) & (p <= 1)).all())

    def inputs(values: Array) -> Any:
        return logit(values.clip(1e-9, 1 - 1e-9)) if on_log_odds else values

    model = LogisticRegression(C=1e6, tol=1e-8, max_iter=1000).fit(inputs(p)[:, None], binary(y), w)
    slope, intercept = float(model.coef_[0, 0]), float(model.intercept_[0])
    parameters = {"slope": slope, "intercept": intercept, "on_log_odds": on_log_odds}
    return Correction("platt", parameters, lambda values: expit(slope * inputs(values) + intercept))


def fit_isotonic(labels: ArrayLike, predictions: ArrayLike, weights: ArrayLike = 1.0) -> Correction:
    """The best rising curve. It stays just inside 0 and 1, where log loss is finite."""
    from sklearn.isotonic import IsotonicRegression

    y, p, w = _columns(labels, predictions, weights)
    margin = 1 / (len(y) + 2)
    model = IsotonicRegression(y_min=margin, y_max=1 - margin).fit(p, binary(y), w)
    knots, heights = model.X_thresholds_, model.y_thresholds_
    parameters = {"predictions": knots.tolist(), "probabilities": heights.tolist()}
    return Correction("isotonic", parameters, lambda values: np.interp(values, knots, heights))


def fit_thresholds(labels: ArrayLike, predictions: ArrayLike, weights: ArrayLike = 1.0) -> Correction:
    """Cuts that round predictions to classes, each moved in turn to where quadratic kappa is highest."""
    y, p, w = _columns(labels, predictions, weights)
    classes = classes_of(y)
    require(len(classes) > 1, "thresholds need at least two classes among the labels.")
    values, groups = np.unique(p, return_inverse=True)
    centre = np.average(y, weights=w)
    levels, spread = classes - centre, (w * (y - centre) ** 2).sum()
    # About the labels' mean, kappa is 2 y·q / (y·y + q·q) for rounded predictions q. Running sums over
    # the sorted predictions then give it for every position of one cut at once.
    weight_below, label_below = (
        np.r_[0, np.bincount(groups, part).cumsum()] for part in (w, w * (y - centre))
    )
    cuts = np.r_[0, np.searchsorted(values, (classes[1:] + classes[:-1]) / 2), len(values)]
    for _ in range(_THRESHOLD_PASSES):
        before = cuts.copy()
        for index in range(1, len(classes)):
            places, here = np.arange(cuts[index - 1], cuts[index + 1] + 1), cuts[index]
            low, high = levels[index - 1 : index + 1]
            product = levels @ np.diff(label_below[cuts]) + (low - high) * (
                label_below[places] - label_below[here]
            )
            norm = levels**2 @ np.diff(weight_below[cuts])
            norm += (low**2 - high**2) * (weight_below[places] - weight_below[here])
            cuts[index] = places[np.argmax(product / (spread + norm))]
        if (cuts == before).all():
            break
    edges = np.r_[values[0] - 1, values, values[-1] + 1]
    thresholds = (edges[cuts[1:-1]] + edges[cuts[1:-1] + 1]) / 2
    parameters = {"thresholds": thresholds.tolist(), "classes": classes.tolist()}
    return Correction("thresholds", parameters, lambda new: classes[np.searchsorted(thresholds, new)])


def _columns(labels: ArrayLike, predictions: ArrayLike, weights: ArrayLike) -> tuple[Array, Array, Array]:
    y, p = np.asarray(labels, dtype=float), np.asarray(predictions, dtype=float)
    require(y.shape == p.shape and y.size, "labels and predictions must be columns of one length.")
    return y, p, np.ones(len(y)) * np.asarray(weights, dtype=float)
