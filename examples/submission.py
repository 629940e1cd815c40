"""A submission as Kaggle takes it. `tickgate run` serves it unedited."""

import os

import kaggle_evaluation.jane_street_inference_server as inference
import polars as pl

DATA = "/kaggle/input/jane-street-real-time-market-data-forecasting"


def predict(test: pl.DataFrame, lags: pl.DataFrame | None) -> pl.DataFrame:
    signal = pl.col("feature_01").fill_null(0) - pl.col("feature_06").fill_null(0)
    return test.select("row_id", responder_6=0.03 * signal)


server = inference.JSInferenceServer(predict)
if os.getenv("KAGGLE_IS_COMPETITION_RERUN"):
    server.serve()
else:
    server.run_local_gateway((f"{DATA}/test.parquet", f"{DATA}/lags.parquet"))
