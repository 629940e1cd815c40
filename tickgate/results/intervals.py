"""Confidence intervals from resampling whole days, since rows within a day are strongly correlated."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tickgate_core.errors import UndefinedMetricError
from tickgate_core.metrics import formulas
from tickgate_core.metrics.catalog import Metric
from tickgate_core.metrics.formulas import Array

MIN_DAYS = 5
_RESAMPLES = 2000
_TABLE_RESAMPLES = 500  # each is a call of scikit-learn
_RANK_BINS = 1000


def columns(rows: pl.DataFrame, metric: Metric) -> tuple[Array, Array, Array]:
    """Labels, predictions and weights, with classes coded so that any subset reads them alike."""
    y, p, w = (rows[name].to_numpy() for name in ("target", "prediction", "weight"))
    if metric.predicts == "class":
        _, y, p = formulas.class_codes(y, p)
    elif metric.predicts != "number":
        y = formulas.binary(y)
    return y.astype(float, copy=False), p.astype(float, copy=False), w


def or_nan(function: Callable[..., float], *arguments: Any) -> float:
    try:
        return function(*arguments)
    except UndefinedMetricError:
        return np.nan


def group_numbers(keys: pl.Series) -> tuple[pl.Series, Array]:
    """The sorted distinct keys, and each row's position among them."""
    distinct = keys.unique().sort()
    return distinct, distinct.search_sorted(keys).to_numpy().astype(np.intp)


def group_rows(numbers: Array) -> list[Array]:
    return np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])


def r2_sums(numbers: Array, y: Array, p: Array, w: Array) -> Array:
    """For each group, the two sums of weighted R²."""
    return np.column_stack([np.bincount(numbers, part) for part in formulas.r2_parts(y, p, w)])


class DaySums:
    """Each day boiled down to a vector, such that adding vectors pools the days."""

    def __init__(self, rows: pl.DataFrame, metric: Metric) -> None:
        self._metric = metric
        y, p, w = columns(rows, metric)
        _, day = group_numbers(rows["date"])
        self._cells: Array | None = None
        if metric.name == "r2":
            self._sums = r2_sums(day, y, p, w)
        elif metric.predicts in ("class", "rank"):  # no mean of rows, but a table of label against prediction
            if len(levels := np.unique(p)) > _RANK_BINS:
                levels = np.unique(np.quantile(p, np.linspace(0, 1, _RANK_BINS, endpoint=False)))
            codes = y.astype(np.intp) * len(levels) + np.searchsorted(levels, p, side="right") - 1
            used, cell = np.unique(codes, return_inverse=True)
            self._cells = np.array([used // len(levels), levels[used % len(levels)]])
            self._sums = np.zeros((day.max() + 1, len(used)))
            np.add.at(self._sums, (day, cell), w)
        else:
            weights = np.bincount(day, w)
            means = [
                metric.formula(y[part], p[part], w[part]) if w[part].any() else 0 for part in group_rows(day)
            ]
            self._sums = np.column_stack([means * weights, weights])
        self.days = len(self._sums)

    def cumulative(self) -> Array:
        return self._scores(self._sums.cumsum(axis=0))

    @cached_property
    def resampled(self) -> Array:
        """The draws depend only on the number of days, so two runs' resamples are paired."""
        count = _RESAMPLES if self._cells is None else _TABLE_RESAMPLES
        draws = np.random.default_rng(0).multinomial(self.days, np.full(self.days, 1 / self.days), count)
        return self._scores(draws @ self._sums)

    def interval(self, minus: "DaySums | None" = None) -> tuple[float, float] | None:
        """The 95% interval of the score, or of its difference from another run's on the same rows."""
        from scipy.special import ndtr, stdtrit

        if self.days < MIN_DAYS:
            return None
        # Plain percentiles are too narrow on few days. These are widened as Student's t is.
        tail = ndtr(stdtrit(self.days - 1, 0.025) * np.sqrt(self.days / (self.days - 1)))
        low, high = np.nanquantile(self.resampled - (minus.resampled if minus else 0), [tail, 1 - tail])
        return float(low), float(high)

    def _scores(self, pooled: Array) -> Array:
        if self._cells is None:
            return np.array([or_nan(self._metric.from_sums, sums) for sums in pooled])
        return np.array([or_nan(self._metric, *self._cells, weights) for weights in pooled])
