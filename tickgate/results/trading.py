"""Whether a ranking could be traded. This is no simulator: it has no prices, fills or compounding."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

from tickgate_core.metrics.days import DaySums
from tickgate_core.metrics.formulas import Array
from tickgate_core.metrics.metric import Metric, batch_columns
from tickgate_core.metrics.regression import mean, mean_of
from tickgate_core.metrics.rows import only_scored

QUANTILES = 5
_BATCHES_LATE = (0, 1, 2, 5)
_TIE_ENDS: tuple[Literal["min", "max"], ...] = ("min", "max")
_ENDS = {"top": QUANTILES, "bottom": 1}


def _value(labels: Array, values: Array) -> Array:
    return values


_MEAN = mean_of("mean", "mean", _value, mean)


class Trading:
    """`rows` has every prediction, with `scored`. A label spans `overlap` days, or `holding` batches."""

    def __init__(self, rows: pl.DataFrame, metric: Metric, overlap: int, holding: int) -> None:
        self._metric, self._overlap, self._holding = metric, overlap, holding
        self._all = rows.with_columns(batch=pl.struct(batch_columns(rows)).rle_id().cast(pl.Int64))
        self._scored = only_scored(self._all)

    def ic(self) -> pl.DataFrame:
        rows, metric = self._scored, self._metric
        batches = rows.unique("batch", maintain_order=True)
        sums = metric.sums(metric.columns(rows), rows["batch"].to_numpy())[batches["batch"].to_numpy()]
        table = batches.select("date", "time", ic=pl.Series(sums[:, 1])).filter(sums[:, 0] > 0)
        return table.with_columns(cumulative=pl.col("ic").cum_sum())

    def quantiles(self) -> pl.DataFrame:
        groups = self._means.sort("quantile", "batch").partition_by("quantile")
        lines = [(rows["quantile"][0], rows.height, *self._with_interval(rows, "excess")) for rows in groups]
        return _table(lines, ("quantile", "batches"), "excess")

    @cached_property
    def spread(self) -> pl.DataFrame:
        top, bottom = (self._end(name, number) for name, number in _ENDS.items())
        both = top.join(bottom.drop("date", "time"), "batch").sort("batch")
        both = both.with_columns(spread=pl.col("top") - pl.col("bottom"))
        return both["date", "time", "top", "bottom", "spread", "top_turnover", "bottom_turnover"]

    def break_even(self) -> pl.DataFrame:
        """To replace a share of both ends trades four times that share of one end's value."""
        spread, low, high = self._with_interval(self.spread, "spread")
        turnover = self.spread.select((pl.col("top_turnover") + pl.col("bottom_turnover")).mean() / 2).item()
        cost = spread / (4 * turnover) if turnover and spread is not None else None
        values = {"spread": spread, "low": low, "high": high, "turnover": turnover, "cost": cost}
        table = pl.DataFrame([values], dict.fromkeys(values, pl.Float64))
        return table.with_columns(holding_batches=self._holding)

    def late(self) -> pl.DataFrame:
        lines, labels = [], self._scored.drop("prediction")
        for batches in _BATCHES_LATE:
            earlier = self._all.select(pl.col("batch") + batches, "symbol", "prediction")
            rows = labels.join(earlier, ["batch", "symbol"]) if batches else self._scored
            if rows.height and np.isfinite((days := DaySums(rows, self._metric, self._overlap)).score):
                lines.append((batches, days.score, *(days.interval() or (None, None))))
        return _table(lines, ("batches_late",), "score")

    @cached_property
    def _means(self) -> pl.DataFrame:
        """Each quantile's label in each batch, less the batch's mean."""
        excess = pl.col("target") - _weighted("target").over("batch")
        rows = _in_quantiles(self._scored.filter(pl.col("weight") > 0).with_columns(excess=excess))
        rows = rows.with_columns(pl.col("weight") * pl.col("share"))
        return rows.group_by("batch", "quantile").agg(pl.col("date", "time").first(), _weighted("excess"))

    @cached_property
    def _held(self) -> pl.DataFrame:
        """A trader does not know which labels will be missing, so those rows are held too."""
        rows = self._all.filter(pl.col("scored") | pl.col("target").is_null(), pl.col("weight") > 0)
        rows = rows.join(self._scored[["batch"]].unique(), "batch")
        return _in_quantiles(rows["batch", "symbol", "prediction"])

    def _end(self, name: str, quantile: int) -> pl.DataFrame:
        """Its turnover is the share of its symbols that were not in it a holding period earlier."""
        members = self._held.filter(quantile=quantile)["batch", "symbol", "share"]
        earlier = members.select(pl.col("batch") + self._holding, "symbol", earlier="share")
        bought = (pl.col("share") - pl.col("earlier").fill_null(0)).clip(lower_bound=0)
        turnover = (bought.sum() / pl.col("share").sum()).alias(f"{name}_turnover")
        turnovers = members.join(earlier, ["batch", "symbol"], how="left").group_by("batch").agg(turnover)
        means = self._means.filter(quantile=quantile).rename({"excess": name})
        return means.join(turnovers.join(earlier, "batch", how="semi"), "batch", how="left")

    def _with_interval(self, rows: pl.DataFrame, column: str) -> tuple[float | None, ...]:
        """The mean over batches, and its interval."""
        if rows.is_empty():
            return None, None, None
        days = DaySums(rows.select("date", target=0.0, prediction=column, weight=1.0), _MEAN, self._overlap)
        return days.score, *(days.interval() or (None, None))


def _table(lines: Sequence[object], counts: Sequence[str], value: str) -> pl.DataFrame:
    """Each line has some whole numbers, and then a value with its interval."""
    schema = dict.fromkeys(counts, pl.Int64) | dict.fromkeys((value, "low", "high"), pl.Float64)
    return pl.DataFrame(lines, schema, orient="row")


def _in_quantiles(rows: pl.DataFrame) -> pl.DataFrame:
    """Each row with its quantile in its batch, as `pandas.qcut` has it.

    Equal predictions may span several quantiles. Each of their rows then has a `share` in each.
    """
    ranks = {name: pl.col("prediction").rank(name).over("batch").cast(pl.Int64) for name in _TIE_ENDS}
    count = pl.len().over("batch").cast(pl.Int64)
    rows = rows.with_columns(**ranks, count=count).filter(pl.col("count") >= QUANTILES)
    last_ranks = [(pl.col("count") - 1) * number // QUANTILES + 1 for number in range(1, QUANTILES + 1)]
    parts = []
    for number, (before, last) in enumerate(pairwise([pl.lit(0), *last_ranks]), 1):
        inside = pl.min_horizontal("max", last) - pl.max_horizontal(pl.col("min") - 1, before)
        share = inside / (pl.col("max") - pl.col("min") + 1)
        parts.append(rows.filter(inside > 0).with_columns(quantile=number, share=share))
    return pl.concat(parts)


def _weighted(column: str) -> pl.Expr:
    return (pl.col(column) * pl.col("weight")).sum() / pl.col("weight").sum()
