"""The tables behind a report."""

import numpy as np
import polars as pl

from tickgate_core.metrics.formulas import Array
from tickgate_core.metrics.metric import batch_columns
from tickgate_core.metrics.rows import group_numbers
from tickgate_core.record import DayRecord

_BINS = 80


def score_by(key: str, rows: pl.DataFrame, scores: Array) -> pl.DataFrame:
    """The score is null for a group on which the metric is undefined."""
    keys, group = group_numbers(rows[key])
    return pl.DataFrame({key: keys, "rows": np.bincount(group), "score": pl.Series(scores, nan_to_null=True)})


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


def deciles(rows: pl.DataFrame, *, within_batches: bool) -> pl.DataFrame:
    """Equal predictions stay together, so some deciles may be missing."""
    weight = pl.col("weight")
    place = (pl.col("prediction").rank() - 0.5) / pl.len()
    decile = ((place.over(batch_columns(rows)) if within_batches else place) * 10).cast(pl.Int64) + 1
    means = [(pl.col(name) * weight).sum() / weight.sum() for name in ("prediction", "target")]
    groups = rows.filter(weight > 0).with_columns(decile=decile).group_by("decile")
    return groups.agg(pl.len().alias("rows"), *means).sort("decile")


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
