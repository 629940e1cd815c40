"""Confidence intervals from resampling whole days."""

import polars as pl

from tickgate_core.metrics.days import MIN_BLOCKS as MIN_DAYS
from tickgate_core.metrics.days import DaySums
from tickgate_core.metrics.formulas import Array, or_nan
from tickgate_core.metrics.metric import Metric
from tickgate_core.metrics.rows import group_numbers

__all__ = ["MIN_DAYS", "DaySums", "columns", "group_numbers", "or_nan"]


def columns(rows: pl.DataFrame, metric: Metric) -> tuple[Array, Array, Array]:
    return metric.coded(metric.columns(rows))[:3]
