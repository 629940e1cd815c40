"""Bets that yesterday's move partly reverses."""

import polars as pl


def predict(test: pl.DataFrame, lags: pl.DataFrame | None) -> pl.DataFrame:
    return test.select("row_id", forward_5d=-pl.col("return_1d").fill_null(0))
