"""What a run folder keeps of a user's metric, so that reports and comparisons need none of its code."""

from __future__ import annotations

import math
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from tickgate_core.errors import DataError, OutputError, UndefinedMetricError
from tickgate_core.metrics.blocks import block_days
from tickgate_core.metrics.days import Breakdown, DaySums
from tickgate_core.metrics.formulas import Array, or_nan
from tickgate_core.metrics.metric import Metric
from tickgate_core.metrics.own import is_own
from tickgate_core.metrics.rows import group_numbers, group_rows

FILE = "metric.json"
_MOST_PERIODS = 30
_MOST_GROUPS = 10_000
Scores = list[float | None]


class Kept(msgspec.Struct, frozen=True):
    title: str
    higher_is_better: bool
    score: float
    probe: float | None  # the score of the shuffled labels, which differs if the function does
    checksum: float  # of the rows that were scored
    overlap: int
    by: dict[str, Scores]
    cumulative: Scores
    without: Scores  # the score without each period of days in turn

    def write(self, folder: Path) -> None:
        try:
            (folder / FILE).write_bytes(msgspec.json.encode(self))
        except OSError as error:
            raise OutputError(f"Could not write {folder / FILE}: {error.strerror}.") from error

    @classmethod
    def read(cls, folder: Path) -> Kept:
        try:
            return msgspec.json.decode((folder / FILE).read_bytes(), type=cls)
        except (OSError, msgspec.MsgspecError) as error:
            raise DataError(f"{folder} lacks the scores of its own metric: {error}") from error


def checksum(scored: pl.DataFrame) -> float:
    values = scored["prediction"].to_numpy() + 2 * scored["target"].to_numpy()
    return float(values @ np.linspace(1, 2, len(values)))


def own_score(metric: Metric, scored: pl.DataFrame) -> float:
    try:
        return metric.score(scored)
    except UndefinedMetricError:
        raise
    except Exception as error:
        raise UndefinedMetricError(f"the metric {metric.title} gave no number: {error!r}") from error


def work_out(metric: Metric, scored: pl.DataFrame, overlap: int) -> Kept:
    """Call the metric on the whole and on its parts. The work grows in step with the rows."""
    score = own_score(metric, scored)

    def of(rows: pl.DataFrame) -> float | None:
        with np.errstate(all="ignore"):
            value = or_nan(own_score, metric, rows)
        return None if math.isnan(value) else value

    by: dict[str, Scores] = {}
    for key in ("date", "symbol", "time"):
        keys, group = group_numbers(scored[key])
        if len(keys) == 1 or len(keys) > _MOST_GROUPS:
            by[key] = [score if len(keys) == 1 else None] * len(keys)
        else:
            by[key] = [of(scored[part]) for part in group_rows(group)]

    dates, day = group_numbers(scored["date"])
    count = min(_MOST_PERIODS, len(dates) // block_days(len(dates), overlap))
    period = _periods(len(dates), count)
    cumulative: Scores = [None] * len(dates)
    for last in np.bincount(period).cumsum() - 1:
        cumulative[last] = of(scored.filter(day <= last))
    without = [of(scored.filter(period[day] != index)) for index in range(count)]

    labels = scored.sort("date", "time", "symbol")
    shuffled = labels["target"].gather(np.random.default_rng(0).permutation(labels.height))
    probe, higher = of(labels.with_columns(prediction=shuffled)), metric.higher_is_better
    if higher is None:
        good, bad = of(labels.with_columns(prediction="target")), probe
        if good is None or bad is None:  # a log loss, say, has no value for probabilities of 0 and 1
            unsure = (0.9 * one + 0.1 * one.to_numpy().mean() for one in (labels["target"], shuffled))
            good, bad = (of(labels.with_columns(prediction=values)) for values in unsure)
        higher = good is None or bad is None or good > bad or math.isclose(good, bad)
    return Kept(metric.title, higher, score, probe, checksum(scored), overlap, by, cumulative, without)


def _periods(days: int, count: int) -> Array:
    """The number of each day's period."""
    return np.arange(days) * count // days


class KeptDays(Breakdown):
    """Its interval is a jackknife, which shows the function no day twice and none under another date."""

    def __init__(self, kept: Kept) -> None:
        self.kept, self.score, self.days, self.overlap = kept, kept.score, len(kept.cumulative), kept.overlap

    def by(self, key: str) -> Array:
        return np.array(self.kept.by[key], dtype=float)

    def cumulative(self) -> Array:
        return np.array(self.kept.cumulative, dtype=float)

    @property
    def replicates(self) -> Array:
        without = np.array(self.kept.without, dtype=float)
        # A sum shrinks with the days that are left out, which says nothing of how it varies.
        if len(without) > 1 and math.isclose(without.sum(), (len(without) - 1) * self.score):
            without *= self.days / (self.days - np.bincount(_periods(self.days, len(without))))
        return np.asarray(self.score + (without.mean() - without) * math.sqrt(len(without) - 1))

    def _half_width(self, replicates: Array, tail: float) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(len(replicates) - 1, 1 - tail) * replicates.std())


def break_down(scored: pl.DataFrame, metric: Metric, overlap: int) -> Breakdown:
    """For any metric whose code is at hand."""
    return KeptDays(work_out(metric, scored, overlap)) if is_own(metric) else DaySums(scored, metric, overlap)
