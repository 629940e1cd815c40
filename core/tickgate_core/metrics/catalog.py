"""The metrics by name."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tickgate_core.errors import UsageError
from tickgate_core.metrics import constants, formulas
from tickgate_core.metrics.formulas import Array, require


@dataclass(frozen=True)
class Baseline:
    constant: Any  # a number, a class, or one probability for each class
    score: float


@dataclass(frozen=True)
class Metric:
    """Call it with labels, predictions and optional weights."""

    name: str
    title: str
    formula: Callable[[Array, Array, Array], float]
    best_constant: Callable[[Array, Array], Any]
    higher_is_better: bool = False
    predicts: str = "number"  # or "class", "probability", "rank"
    inputs: tuple[str, ...] = ()  # roles that the task must have, such as "symbol"
    root: bool = False  # the score is the square root of the formula

    def __call__(self, labels: ArrayLike, predictions: ArrayLike, weights: ArrayLike | None = None) -> float:
        y, w = self._labels_and_weights(labels, weights)
        p = _array(predictions, "predictions", text=self.predicts == "class")
        require(len(p) == len(y), f"there are {len(y):,} labels but {len(p):,} predictions.")
        require(
            p.ndim == 1 or self.predicts == "probability", f"{self.name} takes one column of predictions."
        )
        return self._finish(self.formula(y, p, w))

    def baseline(self, labels: ArrayLike, weights: ArrayLike | None = None, columns: int = 0) -> Baseline:
        """The best constant and its score. `columns` is the number of classes, if each has a column."""
        y, w = self._labels_and_weights(labels, weights)
        if self.predicts == "probability" and (columns := columns or _classes_past_two(y)):
            codes, _ = formulas.class_probabilities(y, np.full((1, columns), 1 / columns))
            shares = np.bincount(codes, w, columns) / w.sum()
            return Baseline(shares.tolist(), self(y, np.tile(shares, (len(y), 1)), w))
        constant = self.best_constant(y, w)
        return Baseline(constant, self(y, np.full(len(y), constant), w))

    def from_sums(self, sums: Array) -> float:
        """The score of a metric that is a ratio of two sums: weighted R², or any weighted mean."""
        if self.name == "r2":
            return self._finish(formulas.r2_from_ratio(*sums))
        require(sums[1] > 0, f"{self.name} is undefined: every weight is 0.")
        return self._finish(float(sums[0] / sums[1]))

    def _finish(self, value: float) -> float:
        require(np.isfinite(value), f"{self.name} is undefined: the errors overflow 64-bit floats.")
        return float(np.sqrt(value)) if self.root else value

    def _labels_and_weights(self, labels: ArrayLike, weights: ArrayLike | None) -> tuple[Array, Array]:
        y = _array(labels, "labels", text=self.predicts != "number")
        w = np.ones(len(y)) if weights is None else _array(weights, "weights", text=False)
        require(y.ndim == 1 and y.shape == w.shape, "labels and weights must be columns of one length.")
        require(len(y), f"{self.name} is undefined: there are no rows to score.")
        require((w >= 0).all(), "some weights are negative.")
        require(w.any(), f"{self.name} is undefined: every weight is 0.")
        return y, w


def _classes_past_two(y: Array) -> int:
    count = len(formulas.classes_of(y))
    return count if count > 2 else 0


def _array(values: ArrayLike, what: str, *, text: bool) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        require(text, f"the {what} must be numbers.")
        return array.astype(str, copy=False)
    require(np.isfinite(array).all(), f"some {what} are missing or not finite.")
    return array.astype(np.float64, copy=False)


def _kappa(name: str, title: str, weights: str | None) -> Metric:
    return Metric(name, title, partial(formulas.kappa, weights=weights), constants.commonest, True, "class")


r2 = Metric("r2", "weighted R²", formulas.r2, constants.mean, higher_is_better=True)
mse = Metric("mse", "MSE", formulas.mse, constants.mean)
rmse = replace(mse, name="rmse", title="RMSE", root=True)
mae = Metric("mae", "MAE", formulas.mae, constants.median)
mspe = Metric("mspe", "MSPE", formulas.mspe, constants.relative_mean)
mape = Metric("mape", "MAPE", formulas.mape, constants.relative_median)
msle = Metric("msle", "MSLE", formulas.msle, constants.log_mean)
rmsle = replace(msle, name="rmsle", title="RMSLE", root=True)
accuracy = Metric("accuracy", "accuracy", formulas.accuracy, constants.commonest, True, "class")
logloss = Metric("logloss", "log loss", formulas.logloss, constants.positive_share, predicts="probability")
brier = Metric("brier", "Brier score", formulas.brier, constants.positive_share, predicts="probability")
auc = Metric("auc", "ROC AUC", formulas.auc, constants.positive_share, True, "rank")
kappa = _kappa("kappa", "Cohen's kappa", None)
lwk = _kappa("lwk", "linear kappa", "linear")
qwk = _kappa("qwk", "quadratic kappa", "quadratic")

METRICS = {
    metric.name: metric
    for metric in (
        r2,
        mse,
        rmse,
        mae,
        mspe,
        mape,
        msle,
        rmsle,
        accuracy,
        logloss,
        brier,
        auc,
        kappa,
        lwk,
        qwk,
    )
}


def cost_kappa(costs: ArrayLike, classes: ArrayLike | None = None) -> Metric:
    """`costs[i][j]` is the cost of predicting class `j` for class `i`. Classes default to rising order."""
    matrix = _array(costs, "costs", text=False)
    named = None if classes is None else _array(classes, "classes", text=True)
    size = len(matrix if named is None else named)
    require(matrix.shape == (size, size), "the cost matrix needs one row and one column for each class.")
    formula = partial(formulas.cost_kappa, costs=matrix, classes=named)
    return replace(kappa, title="kappa with costs", formula=formula)


def find_metric(name: str | Metric) -> Metric:
    if isinstance(name, Metric):
        return name
    try:
        return METRICS[name.lower().replace("_", "").replace("-", "")]
    except KeyError:
        raise UsageError(f"{name!r} is not a metric. Choose from {', '.join(METRICS)}.") from None
