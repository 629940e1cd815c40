"""What the built-in `last` would predict, for a whole block at once. Reports compare a run with it."""

import polars as pl

from tickgate_core.task import Task
from tickgate_gateway.data.block import FIRST_ROW


class NewestLabels:
    """`moment` gives a row's time, and `history` is what `fit` would get."""

    def __init__(self, task: Task, moment: pl.Expr, history: pl.LazyFrame) -> None:
        self._task, self._moment = task, moment
        self._symbol = pl.col(task.symbol) if task.symbol else pl.lit(0)
        known = self._labels(history.with_columns(pl.lit(-1, pl.Int64).alias(FIRST_ROW)), task.target)
        is_newest = pl.col("moment") == pl.col("moment").max().over("symbol")
        self._newest = _latest(known.filter(is_newest).collect())

    def advance(self, rows: pl.DataFrame, lags: pl.DataFrame) -> pl.Series:
        """A value for each of the next rows. `lags` come with them, and still have their own dates."""
        arrived = self._labels(lags.lazy(), self._task.lag_names[self._task.target]).collect()
        labels = pl.concat([self._newest, arrived])
        labels = labels.filter(pl.col("moment") == pl.col("moment").cum_max().over("symbol"))
        self._newest = _latest(labels)
        places = rows.select(place=pl.int_range(pl.len()), symbol=self._symbol, is_row=True)
        both = pl.concat([labels, places], how="diagonal").sort("place", maintain_order=True)
        found = both.select(pl.col("last").forward_fill().over("symbol").filter(pl.col("is_row")))
        return found["last"].fill_null(0.0)

    def _labels(self, rows: pl.LazyFrame, name: str) -> pl.LazyFrame:
        columns = {"symbol": self._symbol, "moment": self._moment, "last": pl.col(name).cast(pl.Float64)}
        return rows.select(place=pl.col(FIRST_ROW), **columns).drop_nulls("last")


def _latest(labels: pl.DataFrame) -> pl.DataFrame:
    return labels.unique("symbol", keep="last").with_columns(place=pl.lit(-1, pl.Int64))
