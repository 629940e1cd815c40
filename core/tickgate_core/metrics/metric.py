"""What a metric is."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tickgate_core.errors import UndefinedMetricError
from tickgate_core.metrics.formulas import (
    Array,
    binary,
    class_codes,
    class_probabilities,
    classes_of,
    require,
)

if TYPE_CHECKING:
    import polars as pl


class Columns(NamedTuple):
    """Labels, predictions and weights; and, for a metric that needs them, batch numbers and the rate."""

    y: Array
    p: Array
    w: Array
    batch: Array | None = None
    rate: Array | None = None


@dataclass(frozen=True)
class Baseline:
    """The best constant prediction and its score."""

    constant: Any  # a number, a class, or one probability for each class
    score: float

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return f"the constant {self.constant} scores {self.score:.6g}"


class Reference(NamedTuple):
    """The constant prediction that a run has to beat."""

    title: str
    constant: float


@dataclass(frozen=True)
class Metric:
    """A way to score predictions. Call it with labels, predictions and optional weights.

    Its value comes from one of `formula`, `function`, and `terms` with `combine`.

    Args:
        name: What a task calls it.
        title: What a report calls it.
        formula: The score of arrays of labels, predictions and weights.
        best_constant: The constant prediction that scores best on labels and weights, if there is one.
        higher_is_better: `None` leaves it to a trial: do the labels score above the same labels shuffled?
        predicts: What a prediction is: a "number", "class", "probability" or "rank".
        inputs: The columns that a task must have for it: "symbol" or "rate".
        function: The score of a frame like `Run.scored`.
        terms: Arrays with a value for each row, whose sums are all that the score depends on.
        combine: The score from those sums. The two give a running score, in little memory.
        tabled: The score depends only on the weight of each pair of a class and a prediction.
        reference: The constant prediction to beat, if custom names one.
        corrections: The methods of `calibrate` that suit it, the default first.
        daily: The metric to chart by day, if one day is too little for this one.
        file: The user's file that defines it.
    """

    name: str
    title: str
    formula: Callable[[Array, Array, Array], float] | None = None
    best_constant: Callable[[Array, Array], Any] | None = None
    higher_is_better: bool | None = None
    predicts: Literal["number", "class", "probability", "rank"] = "number"
    inputs: tuple[str, ...] = ()
    function: Callable[[pl.DataFrame], float] | None = None
    terms: Callable[[Columns], Sequence[Array]] | None = None
    combine: Callable[..., float] | None = None
    tabled: bool = False
    reference: Reference | None = None
    corrections: tuple[str, ...] = ()
    daily: Metric | None = None
    file: Path | None = None

    def __call__(
        self,
        labels: ArrayLike,
        predictions: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        batch: ArrayLike | None = None,
        rate: ArrayLike | None = None,
    ) -> float:
        """The score.

        Args:
            labels: The true values.
            predictions: One for each label, or a column of probabilities for each class.
            weights: One for each label. Left out, all count alike.
            batch: Each row's batch, for a metric across symbols. Left out, all rows are one batch.
            rate: Each row's risk-free rate, for a metric that needs one.
        """
        require(not self.function, f"{self.title} takes the whole scored frame: call its `score`.")
        return self.of_columns(self._checked(labels, predictions, weights, batch, rate))

    def score(self, scored: pl.DataFrame) -> float:
        """The score of a frame like `Run.scored`."""
        if self.function:
            return self._finite(self.function(scored))
        return self.of_columns(self.columns(scored))

    def baseline(self, labels: ArrayLike, weights: ArrayLike | None = None, columns: int = 0) -> Baseline:
        """The best constant and its score.

        Args:
            labels: The true values.
            weights: One for each label. Left out, all count alike.
            columns: The number of classes, if each has a column of probabilities.
        """
        if not self.best_constant:
            raise UndefinedMetricError(f"{self.title} has no best constant.")
        y, w = self._labels_and_weights(labels, weights)
        require(w.any(), "the score is undefined: every weight is 0.")
        if self.predicts == "probability" and (columns := columns or _classes_past_two(y)):
            codes, _ = class_probabilities(y, np.full((1, columns), 1 / columns))
            shares = np.bincount(codes, w, columns) / w.sum()
            return Baseline(shares.tolist(), self(y, np.tile(shares, (len(y), 1)), w))
        constant = self.best_constant(y, w)
        return Baseline(constant, self(y, np.full(len(y), constant), w))

    @property
    def across_symbols(self) -> bool:
        """It compares a batch's rows with each other, so one symbol has no score of its own."""
        return "symbol" in self.inputs

    def columns(self, scored: pl.DataFrame) -> Columns:
        """The columns that it needs of a frame like `Run.scored`."""
        batch = None
        if self.across_symbols:
            batch = np.zeros(scored.height, np.int64)
            for key in batch_columns(scored):
                ranks = scored[key].rank("dense").to_numpy().astype(np.int64)
                batch = batch * (ranks.max(initial=0) + 1) + ranks
        y, p, w = (scored[name].to_numpy() for name in ("target", "prediction", "weight"))
        return self._checked(y, p, w, batch, scored["rate"].to_numpy() if "rate" in self.inputs else None)

    def coded(self, rows: Columns) -> Columns:
        """With classes as numbers, so that any part of the rows reads them as the whole does."""
        if self.predicts == "class":
            _, y, p = class_codes(rows.y, rows.p)
            return rows._replace(y=y.astype(float), p=p.astype(float))
        return rows if self.predicts == "number" else rows._replace(y=binary(rows.y))

    def of_columns(self, rows: Columns) -> float:
        if self.terms:
            return self.from_sums(self.sums(rows))
        if not self.formula:
            raise UndefinedMetricError(f"{self.title} is the user's own, and its code is not loaded.")
        require(rows.w.any(), "the score is undefined: every weight is 0.")
        return self._finite(self.formula(rows.y, rows.p, rows.w))

    def sums(self, rows: Columns, group: Array | None = None) -> Array:
        """The sums of `terms`: over all rows, or a line of them for each group number."""
        assert self.terms
        with np.errstate(over="ignore", invalid="ignore"):  # `from_sums` says so
            terms = self.terms(rows)
            return np.array([part.sum() if group is None else np.bincount(group, part) for part in terms]).T

    def from_sums(self, sums: Array) -> float:
        assert self.combine
        numbers = sums.tolist()  # an interval asks thousands of times, and NumPy is slow on so few
        if not all(map(math.isfinite, numbers)):
            raise UndefinedMetricError(f"{self.title} is undefined: the errors overflow 64-bit floats.")
        return self._finite(self.combine(*numbers))

    def __str__(self) -> str:
        return self.title

    def __repr__(self) -> str:
        return f"<Metric {self.name}>"

    def _finite(self, value: float) -> float:
        if not math.isfinite(value):
            raise UndefinedMetricError(f"{self.title} is undefined: it comes to {value}.")
        return float(value)

    def _checked(
        self,
        labels: ArrayLike,
        predictions: ArrayLike,
        weights: ArrayLike | None,
        batch: ArrayLike | None,
        rate: ArrayLike | None,
    ) -> Columns:
        y, w = self._labels_and_weights(labels, weights)
        p = as_array(predictions, "predictions", text=self.predicts == "class")
        require(len(p) == len(y), f"there are {len(y):,} labels but {len(p):,} predictions.")
        require(
            p.ndim == 1 or self.predicts == "probability", f"{self.title} takes one column of predictions."
        )
        for name, column in (("batch", batch), ("rate", rate)):
            require(column is None or np.shape(column) == y.shape, f"{name} needs one value for each label.")
        numbers = None if batch is None else np.unique(batch, return_inverse=True)[1]
        return Columns(y, p, w, numbers, None if rate is None else as_array(rate, "rates", text=False))

    def _labels_and_weights(self, labels: ArrayLike, weights: ArrayLike | None) -> tuple[Array, Array]:
        y = as_array(labels, "labels", text=self.predicts != "number")
        w = np.ones(len(y)) if weights is None else as_array(weights, "weights", text=False)
        require(y.ndim == 1 and y.shape == w.shape, "labels and weights must be columns of one length.")
        require(len(y), f"{self.title} is undefined: there are no rows to score.")
        require((w >= 0).all(), "some weights are negative.")
        return y, w


def batch_columns(rows: pl.DataFrame) -> list[str]:
    """Those that tell apart the batches of a frame like `Run.scored`. In autumn a zone has an hour twice."""
    return ["date", "time", "utc_offset"] if "utc_offset" in rows.columns else ["date", "time"]


def _classes_past_two(y: Array) -> int:
    count = len(classes_of(y))
    return count if count > 2 else 0


def as_array(values: ArrayLike, what: str, *, text: bool) -> Array:
    array = np.asarray(values)
    if array.dtype == object:  # as pandas and polars give text, and a column with nulls
        distinct = set(array.flat)
        are_there = all(isinstance(one, str | Number | np.bool_) and one == one for one in distinct)
        require(are_there, f"some {what} are missing, or are neither numbers nor text.")
        array = array if any(isinstance(one, str) for one in distinct) else array.astype(np.float64)
    if array.dtype.kind not in "biuf":
        require(text, f"the {what} must be numbers.")
        return array.astype(str, copy=False)
    require(np.isfinite(array).all(), f"some {what} are missing or not finite.")
    return array.astype(np.float64, copy=False)
