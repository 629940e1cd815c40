"""The predictors that every contender is timed with."""

import functools
import time

import polars as pl

_ZERO = pl.Series("responder_6", [0.0])


def zero(test, lags):
    """What the built-in does, written out so that the other contenders need not import tickgate."""
    return test["row_id"].to_frame().hstack([_ZERO.new_from_index(0, test.height)])


def demo(test, lags):
    """Zeros as Kaggle's demo makes them, through polars' thread pool."""
    return test.select("row_id", pl.lit(0.0).alias("responder_6"))


def pandas(test, lags):
    import pandas as pd

    return pd.DataFrame({"row_id": test["row_id"].to_numpy(), "responder_6": 0.0})


def chatty(test, lags):
    print("batch", test["date_id"][0], test["time_id"][0], test.shape, lags is None)
    return zero(test, lags)


@functools.cache
def _model():
    import lightgbm

    return lightgbm.Booster(model_file="lightgbm.txt")


def lightgbm(test, lags):
    features = test[:, 6:].to_numpy()
    return pl.DataFrame({"row_id": test["row_id"], "responder_6": _model().predict(features, num_threads=1)})


def busy(test, lags):
    until = time.thread_time() + 0.002
    while time.thread_time() < until:
        pass
    return zero(test, lags)
