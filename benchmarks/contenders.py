"""The other ways to replay, each run as a process of its own: contenders.py WAY PREDICTOR FOLDER [TASK]."""

import sys
from pathlib import Path

import polars as pl
import predictors


def _exported_days(folder):
    for day in range(len(list((folder / "test.parquet").iterdir()))):
        yield [pl.read_parquet(folder / name / f"date_id={day}") for name in ("test.parquet", "lags.parquet")]


def _train_days(folder):
    keys, rows, yesterday = ["date_id", "time_id", "symbol_id"], 0, None
    for date in range(len(list((folder / "source").iterdir()))):
        day = pl.read_parquet(folder / "source" / f"{date}.parquet")
        ids = pl.int_range(rows, rows := rows + day.height).alias("row_id")
        labels = day.select(*keys, pl.col("^responder_.*$").name.suffix("_lag_1"))
        lags = (labels.clear() if yesterday is None else yesterday).with_columns(date_id=date)
        yield day.select(ids, *keys, "weight", pl.lit(True).alias("is_scored"), "^feature_.*$"), lags
        yesterday = labels


def bare_loop_on_train(predict, folder):
    bare_loop(predict, folder, _train_days)


def bare_loop(predict, folder, days=_exported_days):
    """What a user would write by hand: one process, no checks."""
    replies = []
    for day, lags in days(folder):
        for (time_id,), test in day.group_by("time_id", maintain_order=True):
            replies.append(predict(test, lags if time_id == 0 else None))
    frames = [reply if isinstance(reply, pl.DataFrame) else pl.from_pandas(reply) for reply in replies]
    submission = pl.concat(frames, rechunk=True)
    submission.write_parquet("submission.parquet")
    solution = pl.read_parquet(folder / "solution.parquet")
    y, w = solution["responder_6"], solution["weight"]
    print(1 - (w * (y - submission["responder_6"].clip(-5, 5)) ** 2).sum() / (w * y**2).sum())


def python_api(predict, folder, task=None):
    import tickgate

    tickgate.run(predict, folder, task=task)


def _paths(folder):
    return str(folder / "test.parquet"), str(folder / "lags.parquet")


def _kaggle_server(function):
    from kaggle_evaluation.jane_street_inference_server import JSInferenceServer

    def predict(test, lags):  # Kaggle finds the endpoint by this name
        return function(test, lags)

    return JSInferenceServer(predict)


def kaggle_harness(predict, folder):
    _kaggle_server(predict).run_local_gateway(_paths(folder))


def kaggle_gateway(predict, folder):
    from kaggle_evaluation.jane_street_gateway import JSGateway

    JSGateway(_paths(folder)).run()


def kaggle_server(predict, folder):
    server = _kaggle_server(predict)
    server.serve()
    server.server.wait_for_termination()


if __name__ == "__main__":
    way, predictor, folder, *task = sys.argv[1:]
    globals()[way](getattr(predictors, predictor), Path(folder), *task)
