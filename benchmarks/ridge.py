"""The model of the sweep. Its `fit` can be made to keep one core busy for so many seconds."""

import time

import polars as pl
from sklearn.linear_model import Ridge

FEATURES = [f"f{number}" for number in range(10)]


class Predictor:
    def __init__(self, alpha, busy):
        self.model, self.busy = Ridge(alpha), busy

    def fit(self, history):
        until = time.thread_time() + self.busy
        rows = history.drop_nulls("y").collect()
        self.model.fit(rows[FEATURES].to_numpy(), rows["y"].to_numpy())
        while time.thread_time() < until:
            pass

    def predict(self, test, lags):
        return pl.DataFrame({"row_id": test["row_id"], "y": self.model.predict(test[FEATURES].to_numpy())})
