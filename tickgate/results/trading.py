"""Whether a ranking could be traded. This is no simulator: it has no prices, fills or compounding."""

from functools import cached_property

import numpy as np
import polars as pl

from tickgate_core.metrics.days import DaySums
from tickgate_core.metrics.formulas import Array
from tickgate_core.metrics.metric import Metric
from tickgate_core.metrics.regression import mean, mean_of

QUANTILES = 5
_BATCHES_LATE = (0, 1, 2, 5)
_ENDS = {"top": QUANTILES, "bottom": 1}


def _value(labels: Array, values: Array) -> Array:
    return values


_MEAN = mean_of("mean", "mean", _value, mean)


class Trading:
    """`rows` has every prediction, with `scored`. A label spans `overlap` days, or `holding` batches."""

    def __init__(self, rows: pl.DataFrame, metric: Metric, overlap: int, holding: int) -> None:
        self._metric, self._overlap, self._holding = metric, overlap, holding
        is_new = (pl.col("date") != pl.col("date").shift()) | (pl.col("time") != pl.col("time").shift())
        self._all = rows.with_columns(batch=is_new.fill_null(False).cum_sum().cast(pl.Int64))
        self._scored = self._all.filter(pl.col("scored") & pl.col("target").is_not_nan())

    def ic(self) -> pl.DataFrame:
        rows, metric = self._scored, self._metric
        batches = rows.unique("batch", maintain_order=True)
        sums = metric.sums(metric.columns(rows), rows["batch"].to_numpy())[batches["batch"].to_numpy()]
        table = batches.select("date", "time", ic=pl.Series(sums[:, 1])).filter(sums[:, 0] > 0)
        return table.with_columns(cumulative=pl.col("ic").cum_sum())

    def quantiles(self) -> pl.DataFrame:
        groups = self._means.sort("quantile", "batch").partition_by("quantile")
        lines = [(rows["quantile"][0], rows.height, *self._with_interval(rows, "excess")) for rows in groups]
        schema = {"quantile": pl.Int64, "batches": pl.Int64} | dict.fromkeys(
            ("excess", "low", "high"), pl.Float64
        )
        return pl.DataFrame(lines, schema, orient="row")

    @cached_property
    def spread(self) -> pl.DataFrame:
        top, bottom = (self._end(name, number) for name, number in _ENDS.items())
        both = top.join(bottom.drop("date", "time"), "batch").sort("batch")
        return both.select(
            "date",
            "time",
            *_ENDS,
            (pl.col("top") - pl.col("bottom")).alias("spread"),
            "top_turnover",
            "bottom_turnover",
        )

    def break_even(self) -> pl.DataFrame:
        """To replace a share of both ends trades four times that share of one end's value."""
        spread, low, high = self._with_interval(self.spread, "spread")
        turnover = self.spread.select((pl.col("top_turnover") + pl.col("bottom_turnover")).mean() / 2).item()
        cost = spread / (4 * turnover) if turnover and spread is not None else None
        values = {"spread": spread, "low": low, "high": high, "turnover": turnover, "cost": cost}
        return pl.DataFrame([values], dict.fromkeys(values, pl.Float64)).with_columns(
            holding_batches=self._holding
        )

    def late(self) -> pl.DataFrame:
        lines = []
        for batches in _BATCHES_LATE:
            earlier = self._all.select(pl.col("batch") + batches, "symbol", "prediction")
            rows = (
                self._scored.drop("prediction").join(earlier, ["batch", "symbol"])
                if batches
                else self._scored
            )
            if rows.height and np.isfinite((days := DaySums(rows, self._metric, self._overlap)).score):
                lines.append((batches, days.score, *(days.interval() or (None, None))))
        return pl.DataFrame(
            lines,
            {"batches_late": pl.Int64} | dict.fromkeys(("score", "low", "high"), pl.Float64),
            orient="row",
        )

    @cached_property
    def _ranked(self) -> pl.DataFrame:
        """With each row's quantile in its batch, as `pandas.qcut` has it. Equal predictions stay together."""
        rows = self._scored.filter(pl.col("weight") > 0).filter(pl.len().over("batch") >= QUANTILES)
        place = (pl.col("prediction").rank() - 1) * QUANTILES / (pl.len() - 1)
        quantile = (place.over("batch") - 1e-9).ceil().clip(lower_bound=1).cast(pl.Int64)
        return rows.with_columns(
            quantile=quantile, excess=pl.col("target") - _weighted("target").over("batch")
        )

    @cached_property
    def _means(self) -> pl.DataFrame:
        return self._ranked.group_by("batch", "quantile").agg(
            pl.col("date", "time").first(), _weighted("excess")
        )

    def _end(self, name: str, quantile: int) -> pl.DataFrame:
        """Its turnover is the share of its symbols that were not in it a holding period earlier."""
        members = self._ranked.filter(quantile=quantile)["batch", "symbol"]
        earlier = members.with_columns(pl.col("batch") + self._holding, stayed=True)
        is_new = pl.col("stayed").is_null().mean().alias(f"{name}_turnover")
        turnover = members.join(earlier, ["batch", "symbol"], how="left").group_by("batch").agg(is_new)
        means = self._means.filter(quantile=quantile).rename({"excess": name})
        return means.join(turnover.join(earlier, "batch", how="semi"), "batch", how="left")

    def _with_interval(self, rows: pl.DataFrame, column: str) -> tuple[float | None, ...]:
        """The mean over batches, and its interval."""
        if rows.is_empty():
            return None, None, None
        days = DaySums(rows.select("date", target=0.0, prediction=column, weight=1.0), _MEAN, self._overlap)
        return days.score, *(days.interval() or (None, None))


def _weighted(column: str) -> pl.Expr:
    return (pl.col(column) * pl.col("weight")).sum() / pl.col("weight").sum()
