"""The smallest predictor: a function called predict."""

import polars as pl


def predict(test: pl.DataFrame, lags: pl.DataFrame | None) -> pl.DataFrame:
    return test.select("row_id", responder_6=-0.03 * pl.col("feature_06").fill_null(0))
