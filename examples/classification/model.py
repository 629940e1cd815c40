"""Ranks the machines well, but is too sure of itself: a case for `tickgate calibrate`."""

import polars as pl


def predict(test: pl.DataFrame, lags: pl.DataFrame | None) -> pl.DataFrame:
    log_odds = 3 * (pl.col("heat") + 0.5 * pl.col("vibration") - 1)
    return test.select("row_id", failed=1 / (1 + (-log_odds).exp()))
