"""Scores of parts of a run, and intervals that resample whole days, since a day's rows move together."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import polars as pl

from tickgate_core.metrics.blocks import block_days, days_needed
from tickgate_core.metrics.formulas import Array, or_nan
from tickgate_core.metrics.metric import Columns, Metric
from tickgate_core.metrics.rows import group_numbers, group_rows

_RESAMPLES = 2000
_TABLE_RESAMPLES = 500  # each takes a pass over the table
_AT_ONCE = 100
_RANK_BINS = 1000


class Breakdown(ABC):
    """A run's score by day, symbol and time, and how it varies when the days do."""

    score: float
    days: int
    overlap: int

    @abstractmethod
    def by(self, key: str) -> Array:
        """The score for each value of the column, in rising order. NaN where it is undefined."""

    @abstractmethod
    def cumulative(self) -> Array:
        """The score up to each day."""

    @property
    @abstractmethod
    def replicates(self) -> Array:
        """Scores that other days like these might give. Those of two runs on the same days are paired."""

    @abstractmethod
    def _half_width(self, replicates: Array, tail: float) -> float:
        """That of Student's t interval, which leaves `tail` on each side."""

    def _ends(self, score: float, replicates: Array, tail: float) -> tuple[float, float] | None:
        half = self._half_width(replicates, tail)
        return None if math.isnan(half) else (score - half, score + half)

    def differs_from(self, other: "Breakdown", chance: float) -> bool:
        """Whether equal runs would differ so much less often than `chance`.

        This is a t test, since resamples of a few days do not reach far enough into the tails.
        """
        return abs(self.score - other.score) > self._half_width(
            self.replicates - other.replicates, chance / 2
        )

    def interval(self, minus: "Breakdown | None" = None, level: float = 0.95) -> tuple[float, float] | None:
        """The interval of the score, or of its difference from another run's on the same rows."""
        if self.days < days_needed(self.overlap):
            return None
        if minus:
            return self._ends(self.score - minus.score, self.replicates - minus.replicates, (1 - level) / 2)
        return self._ends(self.score, self.replicates, (1 - level) / 2)


class DaySums(Breakdown):
    """Each day boiled down to a vector, such that adding vectors pools the days."""

    def __init__(self, scored: pl.DataFrame, metric: Metric, overlap: int = 1) -> None:
        self._scored, self._metric, self.overlap = scored, metric, overlap
        self._rows = rows = metric.coded(metric.columns(scored))
        _, day = group_numbers(scored["date"])
        if metric.tabled:
            if len(levels := np.unique(rows.p)) > _RANK_BINS:
                levels = np.unique(np.quantile(rows.p, np.linspace(0, 1, _RANK_BINS, endpoint=False)))
            codes = rows.y.astype(np.intp) * len(levels) + np.searchsorted(levels, rows.p, side="right") - 1
            used, cell = np.unique(codes, return_inverse=True)
            self._cells = (used // len(levels)).astype(float), levels[used % len(levels)]
            self._sums = np.zeros((day.max() + 1, len(used)))
            np.add.at(self._sums, (day, cell), rows.w)
        else:
            self._sums = metric.sums(rows, day)
        self.days = len(self._sums)
        whole = (metric.of_columns, rows) if metric.tabled else (metric.from_sums, self._sums.sum(axis=0))
        self.score = or_nan(*whole)

    @classmethod
    def without_rows(cls, sums: Array, metric: Metric, overlap: int) -> "DaySums":
        """From each day's sums. It has all but `by`."""
        days = object.__new__(cls)
        days._sums, days._metric, days.overlap, days.days = sums, metric, overlap, len(sums)
        days.score = or_nan(metric.from_sums, sums.sum(axis=0))
        return days

    def by(self, key: str) -> Array:
        metric, rows = self._metric, self._rows
        keys, group = group_numbers(self._scored[key])
        if key == "symbol" and metric.across_symbols:
            return np.full(len(keys), np.nan)
        if not metric.tabled:
            return self._scores(self._sums if key == "date" else metric.sums(rows, group))
        parts = (Columns(rows.y[part], rows.p[part], rows.w[part]) for part in group_rows(group))
        return np.array([or_nan(metric.of_columns, part) for part in parts])

    def cumulative(self) -> Array:
        return self._scores(self._sums.cumsum(axis=0))

    @cached_property
    def replicates(self) -> Array:
        """A circular block bootstrap."""
        length = block_days(self.days, self.overlap)
        blocks = sum(np.roll(self._sums, -step, axis=0) for step in range(length))
        drawn = round(self.days / length)
        random, chances = np.random.default_rng(0), np.full(self.days, 1 / self.days)
        count = _TABLE_RESAMPLES if self._metric.tabled else _RESAMPLES
        return self._scores(
            np.concatenate(
                [random.multinomial(drawn, chances, _AT_ONCE) @ blocks for _ in range(count // _AT_ONCE)]
            )
        )

    def _half_width(self, replicates: Array, tail: float) -> float:
        from scipy.special import stdtrit

        blocks = self.days / block_days(self.days, self.overlap)
        return float(stdtrit(blocks - 1, 1 - tail) * np.nanstd(replicates) * math.sqrt(blocks / (blocks - 1)))

    def _ends(self, score: float, replicates: Array, tail: float) -> tuple[float, float] | None:
        from scipy.special import ndtr, stdtrit

        if np.isnan(replicates).all():
            return None
        # Plain percentiles are too narrow on few blocks. These are widened as Student's t is.
        blocks = self.days / block_days(self.days, self.overlap)
        tail = ndtr(stdtrit(blocks - 1, tail) * math.sqrt(blocks / (blocks - 1)))
        low, high = np.nanquantile(replicates, [tail, 1 - tail])
        return float(low), float(high)

    def _scores(self, pooled: Array) -> Array:
        if self._metric.tabled:
            return np.array([or_nan(self._metric.of_columns, Columns(*self._cells, w)) for w in pooled])
        return np.array([or_nan(self._metric.from_sums, sums) for sums in pooled])
