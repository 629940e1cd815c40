"""A researcher's daily work, with tickgate and by hand.

Each is a process of its own: daily.py WAY [ARGUMENT].
"""

import sys
import time
from pathlib import Path

import polars as pl

HERE = Path(__file__).resolve().parent
FEATURES = [f"f{number}" for number in range(10)]
ALPHAS, FOLDS, FOLD_DAYS, DELAY = [0.1, 1.0, 10.0, 100.0], 8, 63, 5


def task(date="day", delay=DELAY):
    import tickgate

    return tickgate.Task(date, None, "y", FEATURES, "name", metric="rank_ic", delay=delay)


def rank_ic(rows, date="day"):
    by_batch = rows.drop_nulls("y").group_by(date).agg(pl.corr("y", "p", method="spearman"))
    return by_batch["y"].mean()


def ridge(alpha=1.0):
    from sklearn.linear_model import Ridge

    return Ridge(alpha)


def sweep_by_hand(busy):
    from ridge import Predictor

    rows = pl.read_parquet("panel.parquet").with_row_index("row_id")
    end = rows["day"].max() + 1
    for alpha in ALPHAS:
        scored = []
        for first in range(end - FOLDS * FOLD_DAYS, end, FOLD_DAYS):
            model = Predictor(alpha, float(busy))
            model.fit(rows.lazy().filter(pl.col("day") <= first - DELAY))
            for day in rows.filter(pl.col("day").is_between(first, first + FOLD_DAYS - 1)).partition_by(
                "day"
            ):
                scored.append(day["day", "y"].hstack([model.predict(day, None)["y"].alias("p")]))
        print(alpha, rank_ic(pl.concat(scored)))


def sweep(busy):
    import tickgate

    settings = {"alpha": ALPHAS, "busy": float(busy)}
    print(
        tickgate.backtest(
            f"{HERE}/ridge.py:Predictor",
            "panel.parquet",
            task=task(),
            folds=FOLDS,
            fold_days=FOLD_DAYS,
            settings=settings,
        )
    )


def sweep_of_an_estimator(busy):
    import tickgate

    print(
        tickgate.backtest(
            ridge(),
            "panel.parquet",
            task=task(),
            folds=FOLDS,
            fold_days=FOLD_DAYS,
            settings={"alpha": ALPHAS},
        )
    )


def select(test, lags):
    return test.select("row_id", y=pl.col("f0") * 0.1)


def replay_by_hand(file):
    """Labels come five batches late, in both files."""
    rows = pl.read_parquet(file).with_row_index("row_id")
    tests, labels = rows.drop("y").partition_by("day"), rows["day", "name", "y"].partition_by("day")
    replies = [select(test, labels[n - DELAY] if n >= DELAY else None) for n, test in enumerate(tests)]
    print(rank_ic(rows.with_columns(p=pl.concat(replies)["y"])))


def replay(file):
    import tickgate

    print(tickgate.run(select, file, task=task(delay=f"{DELAY}m" if "minutes" in file else DELAY)).score)


def second_run(file):
    import tickgate

    for keep_state in (False, True, *[False, True] * 5):
        started = time.perf_counter()
        tickgate.run(select, file, task=task(), days="2400:", keep_state=keep_state)
        with open(f"seconds-{keep_state}", "a") as times:
            print(time.perf_counter() - started, file=times)


def river_model():
    from river import linear_model, preprocessing

    return preprocessing.StandardScaler() | linear_model.LinearRegression()


def shares_with_river():
    from river import datasets, evaluate, metrics

    print(evaluate.progressive_val_score(datasets.SP500Stocks(), river_model(), metrics.MAE(), delay=5))


def shares():
    from river import datasets

    import tickgate

    rows = pl.DataFrame([x | {"y": y} for x, y in datasets.SP500Stocks()]).with_row_index("day")
    own = tickgate.Task("day", target="y", features=rows.columns[1:-1], metric="mae", delay=5)
    print(tickgate.run(river_model(), rows, task=own).score)


def refits_with_mlforecast():
    from mlforecast import MLForecast

    rows = pl.read_parquet("panel.parquet", columns=["day", "name", "y"])
    model = MLForecast(ridge(), freq=1, lags=[1, 2])
    found = model.cross_validation(rows, n_windows=252, h=1, refit=7, id_col="name", time_col="day")
    print(((found["y"] - found["Ridge"]) ** 2).mean())


def refits():
    import tickgate

    rows = pl.read_parquet("panel.parquet", columns=["day", "name", "y"])
    rows = rows.with_columns(pl.col("y").shift(n).over("name").alias(f"lag{n}") for n in (1, 2)).drop_nulls()
    own = tickgate.Task("day", None, "y", ["lag1", "lag2"], "name", delay=1)
    print(tickgate.run(ridge(), rows, task=own, days=(2500 - 252, None), refit_days=7).score)


def prepare(raw):
    value = pl.col("f0")
    means = {f"mean_{days}": value.rolling_mean(days).over("name") for days in (5, 20, 60)}
    return raw.with_columns(**means, rank=value.rank().over("day"), label=value.shift(-DELAY).over("name"))


def prepare_once(file):
    prepare(pl.read_parquet(file))


def audit(file):
    import tickgate

    own = tickgate.Task(
        "day", None, "label", ["mean_5", "mean_20", "mean_60", "rank"], "name", delay=DELAY, prepare=prepare
    )
    result = tickgate.audit(file, task=own)
    assert result.passed and result.cost <= 10, result


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
