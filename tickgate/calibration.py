"""Corrections for predictions. Each `fit_*` takes labels, predictions and weights, and returns a function."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tickgate import wording
from tickgate_core.metrics.formulas import Array, binary, classes_of, require

_THRESHOLD_PASSES = 20
_BLEND_STEPS = 20


@dataclass(frozen=True)
class Correction:
    """Call it on predictions. `parameters` is all that it takes to apply it elsewhere."""

    method: str
    parameters: dict[str, Any]
    _apply: Callable[[Array], Any] = field(repr=False)

    def __call__(self, predictions: ArrayLike) -> Array:
        """For a blend, `predictions` has a column for each model."""
        return np.asarray(self._apply(np.asarray(predictions, dtype=float)))

    def to_dict(self) -> dict[str, Any]:
        return {"method": self.method, "parameters": self.parameters}

    def __str__(self) -> str:
        parameters = (
            f"{len(value)} {name} (too many to show)"
            if isinstance(value, list) and len(value) > 10
            else f"{name} {wording.number(value)}"
            for name, value in self.parameters.items()
        )
        return f"{self.method}: {', '.join(parameters)}"


def fit_scale(labels: ArrayLike, predictions: ArrayLike, weights: ArrayLike = 1.0) -> Correction:
    """The factor that minimises squared error, and so maximises weighted R².

    Args:
        labels: The true values.
        predictions: One for each label.
        weights: Each row's weight in the metric.
    """
    y, p, w = _columns(labels, predictions, weights)
    require((w * p).any(), "no scale can be fitted: every prediction is 0.")
    factor = float((w * y * p).sum() / (w * p * p).sum())
    return Correction("scale", {"factor": factor}, lambda values: factor * values)


def fit_blend(labels: ArrayLike, predictions: ArrayLike, weights: ArrayLike = 1.0) -> Correction:
    """The factors, none negative, that minimise squared error.

    Args:
        labels: The true values.
        predictions: A column for each model.
        weights: Each row's weight in the metric.
    """
    from scipy.optimize import nnls

    p = np.asarray(predictions, dtype=float)
    require(p.ndim == 2, "a blend needs a column of predictions for each model.")
    y, _, w = _columns(labels, p[:, 0], weights)
    # The triangle of a QR factorisation poses the same problem in a few rows.
    small = np.linalg.qr(np.column_stack([p, y]) * np.sqrt(w)[:, None], mode="r")
    sizes = np.linalg.norm(small, axis=0)
    small /= np.where(sizes > 0, sizes, 1)
    factors = nnls(small[:, :-1], small[:, -1])[0] * sizes[-1]
    return _blend(factors / np.where(sizes > 0, sizes, 1)[:-1])


def search_blend(merit: Callable[[Array], float], predictions: Array, *, rescale: bool = False) -> Correction:
    """A blend for any metric, built up a twentieth at a time from whichever model helps most.

    Args:
        merit: How good a column of predictions is. Higher is better, and NaN is worst.
        predictions: A column for each model. The blend's weights add up to 1.
        rescale: Let each step add the same spread, which suits a metric that ignores scale.
    """
    spreads = predictions.std(axis=0) if rescale else np.ones(predictions.shape[1])
    steps = np.diag(1 / np.where(spreads > 0, spreads, 1))
    total, seen = np.zeros(len(steps)), []
    for _ in range(_BLEND_STEPS):
        merits = [merit(_blend((total + step) / (total + step).sum())(predictions)) for step in steps]
        choice = int(np.nan_to_num(merits, nan=-np.inf).argmax())
        total = total + steps[choice]
        seen.append((merits[choice], total / total.sum()))
    return _blend(max(seen, key=lambda pair: pair[0])[1])


def _blend(factors: Array) -> Correction:
    def apply(values: Array) -> Any:
        if not np.isclose(factors.sum(), 1, rtol=1e-12, atol=0):
            return values @ factors
        return (values @ factors).clip(values.min(axis=1), values.max(axis=1))  # rounding may step outside

    return Correction("blend", {"weights": factors.tolist()}, apply)


def search_shrink(merit: Callable[[Array], float], predictions: Array, towards: float) -> Correction:
    """How far to pull predictions towards a constant: `towards + factor * (prediction - towards)`.

    Args:
        merit: How good a column of predictions is. Higher is better, and NaN is worst.
        predictions: One model's.
        towards: The constant, such as the position of buying and holding.
    """
    factors = np.linspace(1, 0, _BLEND_STEPS + 1)
    merits = [merit(towards + factor * (predictions - towards)) for factor in factors]
    factor = round(float(factors[np.nan_to_num(merits, nan=-np.inf).argmax()]), 6)
    parameters = {"factor": factor, "towards": towards}
    return Correction("shrink", parameters, lambda values: towards + factor * (values - towards))


def fit_platt(labels: ArrayLike, predictions: ArrayLike, weights: ArrayLike = 1.0) -> Correction:
    """A logistic curve: over the predictions' log-odds if they are probabilities, else over themselves.

    Args:
        labels: The true values.
        predictions: One for each label.
        weights: Each row's weight in the metric.
    """
    from scipy.special import expit, logit
    from sklearn.linear_model import LogisticRegression

    y, p, w = _columns(labels, predictions, weights)
    require(np.ptp(binary(y)), "Platt scaling needs both classes among the labels.")
    on_log_odds = bool(((p >= 0) & (p <= 1)).all())

    def inputs(values: Array) -> Any:
        return logit(values.clip(1e-9, 1 - 1e-9)) if on_log_odds else values

    # Standardised, since the small penalty would otherwise flatten the curve of small scores.
    centre, spread = float(inputs(p).mean()), float(inputs(p).std()) or 1.0
    model = LogisticRegression(C=1e6, tol=1e-8, max_iter=1000)
    model.fit((inputs(p)[:, None] - centre) / spread, binary(y), w)
    slope = float(model.coef_[0, 0]) / spread
    intercept = float(model.intercept_[0]) - slope * centre
    parameters = {"slope": slope, "intercept": intercept, "on_log_odds": on_log_odds}
    return Correction("platt", parameters, lambda values: expit(slope * inputs(values) + intercept))


def fit_isotonic(labels: ArrayLike, predictions: ArrayLike, weights: ArrayLike = 1.0) -> Correction:
    """The best rising curve. It stays just inside 0 and 1, where log loss is finite.

    Args:
        labels: The true values.
        predictions: One for each label.
        weights: Each row's weight in the metric.
    """
    from sklearn.isotonic import IsotonicRegression

    y, p, w = _columns(labels, predictions, weights)
    margin = 1 / (len(y) + 2)
    model = IsotonicRegression(y_min=margin, y_max=1 - margin).fit(p, binary(y), w)
    knots, heights = model.X_thresholds_, model.y_thresholds_
    parameters = {"predictions": knots.tolist(), "probabilities": heights.tolist()}
    return Correction("isotonic", parameters, lambda values: np.interp(values, knots, heights))


def fit_thresholds(labels: ArrayLike, predictions: ArrayLike, weights: ArrayLike = 1.0) -> Correction:
    """Cuts that round predictions to classes, each moved in turn to where quadratic kappa is highest.

    Args:
        labels: The true values.
        predictions: One for each label.
        weights: Each row's weight in the metric.
    """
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
