"""What constant and random predictions score on a run's rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tickgate import wording
from tickgate_core.metrics.formulas import Array, class_codes, or_nan
from tickgate_core.metrics.metric import Columns, Metric
from tickgate_core.task import Task

_CONSTANTS = 101
_MOST_LABELS = 20_000
_HALVINGS = 20


@dataclass(frozen=True)
class Lead:
    """A run's score less that of the metric's reference, such as buy and hold, paired by day."""

    over: str
    reference_score: float
    difference: float
    interval: tuple[float, float] | None

    def __str__(self) -> str:
        lead = f"this run's score differs by {self.difference:+.3g}"
        doubt = f" ({wording.doubt(self.interval)})" if self.interval else ""
        return f"{self.over} scores {wording.number(self.reference_score)}; {lead}{doubt}"


class Baselines:
    def __init__(self, scored: pl.DataFrame, metric: Metric, task: Task) -> None:
        self._scored, self._metric = scored, metric
        self._rows = rows = metric.coded(metric.columns(scored))
        self._few = rows if metric.inputs else _merged(rows)
        bounds = task.calling.allowed or task.clip or (rows.y.min(), rows.y.max())
        self._bounds: tuple[float, float] = bounds if metric.predicts == "number" else (0.01, 0.99)
        self._best = metric.baseline(rows.y, rows.w) if metric.best_constant else None

    def table(self) -> pl.DataFrame:
        metric, rows, random = self._metric, self._rows, np.random.default_rng(0)
        if metric.predicts == "class":
            constants = np.unique(rows.y)
            noise = random.choice(constants, len(rows.y))
        else:
            constants = np.linspace(*self._bounds, 0 if metric.across_symbols else _CONSTANTS)
            noise = random.uniform(*self._bounds, len(rows.y))
        lines = [("constant", *pair) for pair in zip(constants, self._scores(constants), strict=True)]
        if self._best:
            lines.append(("best constant", self._best.constant, self._best.score))
        if metric.predicts == "class":  # back from codes to the data's own classes
            classes = class_codes(*(self._scored[name].to_numpy() for name in ("target", "prediction")))[0]
            lines = [(kind, classes[int(code)], score) for kind, code, score in lines]
        lines.append(("random", np.nan, or_nan(metric.of_columns, rows._replace(p=noise))))
        schema = {"baseline": pl.String, "constant": pl.Float64, "score": pl.Float64}
        return pl.DataFrame(lines, schema, orient="row").fill_nan(None)

    def close_up(self, score: float) -> pl.DataFrame | None:
        """The top of the constants' curve, on the scale of `score`'s distance from it, if that is small."""
        if not self._best or self._metric.predicts not in ("number", "probability"):
            return None
        best, (low, high) = self._best, self._bounds
        for halvings in range(_HALVINGS):
            reach = (high - low) / 2**halvings
            ends = np.array([best.constant - reach, best.constant + reach]).clip(low, high)
            if np.abs(self._scores(ends) - best.score).max() <= 4 * abs(score - best.score):
                constants = np.linspace(ends[0], ends[1], _CONSTANTS)
                curve = pl.DataFrame({"constant": constants, "score": self._scores(constants)})
                return curve if halvings > 2 else None
        return None

    def _scores(self, constants: Array) -> Array:
        tries = (self._few._replace(p=np.full(len(self._few.y), value)) for value in constants)
        return np.array([or_nan(self._metric.of_columns, rows) for rows in tries])


def _merged(rows: Columns) -> Columns:
    """Equal labels as one row, and where they are many, neighbours too, so that a curve is quick."""
    labels, group = np.unique(rows.y, return_inverse=True)
    weights = np.bincount(group, rows.w)
    if len(labels) > _MOST_LABELS:
        group = np.arange(len(labels)) * _MOST_LABELS // len(labels)
        totals, weights = np.bincount(group, labels * weights), np.bincount(group, weights)
        labels, weights = totals[weights > 0] / weights[weights > 0], weights[weights > 0]
    return Columns(labels, labels, weights)
