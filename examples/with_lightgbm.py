"""A LightGBM model, trained on the days before the replay."""

import lightgbm
import polars as pl

FEATURES = [f"feature_{number:02}" for number in range(79)]
TRAINING_DAYS = 20


class Model:
    def __init__(self, trees: int = 100) -> None:  # --set trees=50
        self.trees = trees

    def fit(self, history: pl.LazyFrame) -> None:
        # The replay starts at date 0, so history has negative dates. Neighbouring steps are much alike.
        rows = history.filter(pl.col("date_id") >= -TRAINING_DAYS, pl.col("time_id") % 5 == 0).collect()
        if not rows.height:
            raise RuntimeError("This model needs earlier days to train on. Pass --days, such as --days 8:")
        data = lightgbm.Dataset(
            rows[FEATURES].to_numpy(), rows["responder_6"].to_numpy(), weight=rows["weight"].to_numpy()
        )
        settings = {"num_leaves": 4, "learning_rate": 0.03, "feature_fraction": 0.3, "verbose": -1}
        repeatable = {"deterministic": True, "force_col_wise": True}
        self.booster = lightgbm.train(settings | repeatable, data, self.trees)

    def __call__(self, test: pl.DataFrame, lags: pl.DataFrame | None) -> pl.DataFrame:
        values = self.booster.predict(test[FEATURES].to_numpy(), num_threads=1)
        return pl.DataFrame({"row_id": test["row_id"], "responder_6": values})


predict = Model  # a class is created afresh for each run
