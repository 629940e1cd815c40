"""The tables behind a report."""

import numpy as np
import polars as pl

from tickgate.results.intervals import DaySums, columns, group_numbers, or_nan
from tickgate_core.metrics import formulas
from tickgate_core.metrics.catalog import Metric
from tickgate_core.record import DayRecord

SAMPLE_ROWS = 200_000  # for the constants of any metric but weighted R²
_CONSTANTS = 101
_BINS = 80


def score_by(key: str, rows: pl.DataFrame, metric: Metric) -> pl.DataFrame:
    """The score is null for a group on which the metric is undefined."""
    keys, group = group_numbers(rows[key])
    scores = DaySums(rows, metric).by(key)
    return pl.DataFrame({key: keys, "rows": np.bincount(group), "score": scores}).fill_nan(None)


def distributions(rows: pl.DataFrame) -> pl.DataFrame:
    histograms = []
    for name in ("target", "prediction", "weight"):
        values = rows[name].to_numpy()
        low, high = values.min(), values.max()
        pad = 0 if high - low > 1e-9 * max(1, abs(high)) else max(0.5, abs(high) / 2)
        counts, edges = np.histogram(values, _BINS, (low - pad, high + pad))
        histograms.append(
            pl.DataFrame({"column": name, "low": edges[:-1], "high": edges[1:], "rows": counts})
        )
    return pl.concat(histograms)


def gamma_fit(rows: pl.DataFrame) -> tuple[float, float, float] | None:
    """The shape, shift and scale of the shifted gamma with the weights' mean, deviation and skew."""
    weight = pl.col("weight")
    mean, deviation, skew = rows.select(mean=weight.mean(), std=weight.std(), skew=weight.skew()).row(0)
    if not (deviation and deviation > 1e-9 * mean and skew > 0.05):
        return None
    shape, scale = 4 / skew**2, deviation * skew / 2
    return shape, mean - shape * scale, scale


def baselines(rows: pl.DataFrame, metric: Metric, clip: tuple[float, float] | None) -> pl.DataFrame:
    y, _, w = columns(rows, metric)
    random = np.random.default_rng(0)
    best = metric.baseline(y, w)
    if metric.predicts == "class":
        constants = np.unique(y)
        noise = random.choice(constants, len(y))
    else:
        low, high = (clip or (y.min(), y.max())) if metric.predicts == "number" else (0.01, 0.99)
        constants = np.linspace(low, high, _CONSTANTS)
        noise = random.uniform(low, high, len(y))
    if metric.name == "r2":  # the error is a parabola in the constant
        total = (w * y * y).sum()
        scores = list((2 * constants * (w * y).sum() - constants**2 * w.sum()) / total)
    else:
        part = slice(None) if len(y) <= SAMPLE_ROWS else random.integers(len(y), size=SAMPLE_ROWS)
        labels, group = np.unique(y[part], return_inverse=True)
        weights = np.bincount(group, w[part])
        scores = [or_nan(metric, labels, np.full(len(labels), constant), weights) for constant in constants]
    values = [*constants, best.constant]
    if metric.predicts == "class":  # back from codes to the data's own classes
        classes = formulas.class_codes(rows["target"].to_numpy(), rows["prediction"].to_numpy())[0]
        values = list(classes[np.array(values, dtype=int)])
    return pl.DataFrame(
        {
            "baseline": ["constant"] * len(constants) + ["best constant", "random"],
            "constant": np.array([*values, np.nan]),
            "score": np.array([*scores, best.score, or_nan(metric, y, noise, w)]),
        }
    ).fill_nan(None)


def resources(batches: pl.DataFrame, days: list[DayRecord]) -> pl.DataFrame:
    seconds = pl.col("seconds")
    by_day = batches.group_by("date", maintain_order=True).agg(
        batches=pl.len(),
        scored=pl.col("scored").any(),
        total_seconds=seconds.sum(),
        median_seconds=seconds.median(),
        first_seconds=seconds.first(),
        slowest_seconds=seconds.max(),
    )
    return by_day.with_columns(memory_bytes=pl.Series([day.memory_bytes for day in days], dtype=pl.Int64))
