"""Models of scikit-learn and river as they are, against answers that were worked out without tickgate."""

import datetime
from dataclasses import replace

import lightgbm
import numpy as np
import polars as pl
import pytest
import sklearn
from river import datasets, dummy, evaluate, linear_model, metrics, preprocessing, stats
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import tickgate
from support import cli, cli_json, run_in_place, write
from tickgate import Task

TASK = Task("day", None, "y", ("a", "b"), "name", "w", delay=3)
TASK_FILE = (
    "metric = 'mse'\ndelay = 3\n[columns]\ndate = 'day'\nsymbol = 'name'\ntarget = 'y'\nfeatures = ['a']"
)


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    day, name = np.indices((40, 6)).reshape(2, -1)
    a, b, noise = random.normal(size=(3, len(day)))
    columns = {"day": day, "name": name, "a": a, "b": b, "w": random.random(len(day)), "y": a - b / 2 + noise}
    return pl.DataFrame(columns).with_columns(sector=pl.format("s{}", pl.col("name") % 2))


def walk_forward(estimator, rows, task, first, every, weights, values=lambda model, x: model.predict(x)):
    table, found = rows.to_pandas(), []
    for start in range(first, table.day.max() + 1, every):
        past, now = (
            table[table.day <= start - task.delay].dropna(subset="y"),
            table[table.day.between(start, start + every - 1)],
        )
        model = clone(estimator).fit(past[list(task.features)], past.y, **{weights: past.w})
        found += list(values(model, now[list(task.features)]))
    return found


def test_a_refitted_pipeline_equals_a_direct_walk_forward_row_by_row(rows):
    rows = rows.with_columns(pl.when(pl.col("w") > 0.1).then("a"), pl.when(pl.col("w") < 0.9).then("y"))
    columns = make_column_transformer((SimpleImputer(), ["a", "b"]), (OneHotEncoder(), ["sector"]))
    pipeline, task = make_pipeline(columns, Ridge()), replace(TASK, features=("a", "b", "sector"))
    run = tickgate.run(pipeline, rows, task=task, days="15:", refit_days=7, settings={"ridge__alpha": 30})
    assert pipeline[-1].alpha == 1 and not hasattr(pipeline[-1], "coef_")
    expected = walk_forward(pipeline.set_params(ridge__alpha=30), rows, task, 15, 7, "ridge__sample_weight")
    assert run.predictions["prediction"].to_list() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    "metric",
    [
        "logloss",
        "auc",
        "accuracy",
        "rank_ic",
        tickgate.Metric("own", "own", lambda y, p, w: p.std(), predicts="probability"),
    ],
)
def test_metrics_of_probabilities_get_predict_proba(rows, metric):
    rows, task = rows.with_columns(y=(pl.col("y") > 0).cast(pl.Int8)), replace(TASK, metric=metric)

    def values(model, x):
        return model.predict(x) if metric == "accuracy" else model.predict_proba(x)[:, 1]

    expected = walk_forward(LogisticRegression(), rows, task, 30, 99, "sample_weight", values)
    run = run_in_place(LogisticRegression(), rows, task=task, days="30:")
    assert run.predictions["prediction"].to_list() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("day", [5, 35])
def test_nulls_that_an_estimator_cannot_take_are_named_with_the_fix(rows, day):
    with pytest.raises(tickgate.PredictorError, match=r"b has nulls, .*SimpleImputer"):
        run_in_place(
            Ridge(), rows.with_columns(pl.when(pl.col("day") != day).then("b")), task=TASK, days="30:"
        )


def test_an_estimator_in_a_file_is_swept_and_checked(rows):
    rows.write_csv("rows.csv")
    write("task.toml", TASK_FILE)
    write("model.py", "from sklearn.linear_model import Ridge\npipeline = Ridge()")
    options = ["model.py:pipeline", "--task=task.toml", "--data=rows.csv"]
    result = cli_json("backtest", *options, "--folds=1", "--fold-days=10", "--set=alpha=1e6,1")
    assert [line["name"] for line in result["pooled"]["ranking"]] == [
        "model.py:pipeline alpha=1",
        "model.py:pipeline alpha=1000000.0",
    ]
    assert cli_json("check", *options, "--only=unseen-symbol")["status"] == "ok"
    assert "Invalid parameter 'alfa'" in cli("run", *options, "--set=alfa=1").stderr


@pytest.mark.skipif(not hasattr(datasets, "SP500Stocks"), reason="this river lacks the data")
def test_rivers_answer_on_shares():
    rows = pl.DataFrame([x | {"y": y} for x, y in datasets.SP500Stocks()]).with_row_index("day")
    task = Task("day", target="y", features=rows.columns[1:-1], metric="mae", delay=5)
    run = tickgate.run(preprocessing.StandardScaler() | linear_model.LinearRegression(), rows, task=task)
    assert run.score == pytest.approx(0.6330377598, abs=1e-9)


def test_rivers_answer_on_water_flow():
    task = Task("Time", target="Water flow [l/s]", metric="mae", delay="3h")
    run = tickgate.run(dummy.StatisticRegressor(stats.EWMean(0.5)), datasets.WaterFlow().path, task=task)
    assert run.score == pytest.approx(2.3008385557, abs=1e-9)


def test_a_river_model_learns_each_row_once_wherever_the_replay_starts(rows):
    rows, task = rows.filter(name=0), replace(TASK, weight=None, metric="mae")
    model = preprocessing.StandardScaler() | linear_model.LinearRegression()
    stream = [({"a": a, "b": b}, y) for a, b, y in rows["a", "b", "y"].rows()]
    expected = evaluate.progressive_val_score(
        stream, model.clone({"LinearRegression": {"l2": 2}}), metrics.MAE(), delay=3
    )
    whole, late = (
        run_in_place(model, rows, task=task, days=days, settings={"LinearRegression__l2": 2})
        for days in (None, "20:")
    )
    assert whole.score == pytest.approx(expected.get(), rel=1e-12)
    assert late.predictions.equals(whole.predictions.tail(20))


def test_a_weekly_refit_equals_mlforecasts():
    mlforecast = pytest.importorskip("mlforecast", reason="mlforecast is installed only beside older Pythons")
    day, name = np.indices((80, 4)).reshape(2, -1)
    values = np.random.default_rng(0).normal(size=(80, 4)).cumsum(axis=0).ravel()
    table = pl.DataFrame({"ds": day, "unique_id": name, "y": values})
    theirs = mlforecast.MLForecast(LinearRegression(), freq=1, lags=[1, 2])
    expected = theirs.cross_validation(table.to_pandas(), n_windows=21, h=1, refit=7).sort_values(
        ["ds", "unique_id"]
    )
    rows = table.with_columns(
        pl.col("y").shift(n).over("unique_id").alias(f"lag{n}") for n in (1, 2)
    ).drop_nulls()
    task = Task("ds", None, "y", ("lag1", "lag2"), "unique_id", delay=1)
    run = run_in_place(LinearRegression(), rows, task=task, days="59:", refit_days=7)
    assert run.predictions["prediction"].to_list() == pytest.approx(list(expected.LinearRegression), rel=1e-9)


def test_days_with_no_label_yet_give_the_predictions_of_a_later_replay(rows):
    rows = rows.with_columns(day=pl.lit(datetime.date(2024, 1, 1)) + pl.duration(days="day"))
    today = rows.with_columns(pl.when(pl.col("day") <= datetime.date(2024, 2, 1)).then("y"))
    today.filter(pl.col("day") <= datetime.date(2024, 2, 4)).write_csv("today.csv")
    write("task.toml", TASK_FILE)
    options = ["--task=task.toml", "--data=today.csv", "--days=2024-02-04:", "--predictions=out.csv"]
    done = cli("run", "sklearn.linear_model:Ridge", *options)
    later = run_in_place(Ridge(), rows, task="task.toml", days="2024-02-04:").predictions.head(6)
    assert done.returncode == 0 and f"2024-02-04  5       {later['prediction'][5]:.6g}" in done.stdout
    assert pl.read_csv("out.csv", try_parse_dates=True).equals(later)
    assert "already exists" in cli("run", "zero", *options).stderr


def test_a_committee_gets_the_weights_and_a_classifier_without_probabilities_is_refused(rows):
    voting = VotingRegressor([("a", Ridge()), ("b", Ridge(100))])
    run = run_in_place(voting, rows, task=TASK, days="30:")
    assert run.predictions["prediction"].to_list() == pytest.approx(
        walk_forward(voting, rows, TASK, 30, 99, "sample_weight")
    )
    with pytest.raises(tickgate.UsageError, match="CalibratedClassifierCV"):
        run_in_place(RidgeClassifier(), rows, task=replace(TASK, metric="logloss"), days="30:")


def test_a_ranker_gets_its_batches_and_text_as_categories(rows):
    rows = rows.with_columns(
        y=(pl.col("sector") == "s1").cast(pl.Int8), flag=pl.when(pl.col("a") > 0).then(True)
    )
    ranker = lightgbm.LGBMRanker(n_estimators=3, min_data_per_group=1, verbose=-1, n_jobs=1)
    task = replace(TASK, features=("sector", "flag"), metric="rank_ic")
    assert tickgate.run(ranker, rows, task=task, days="30:").score > 0.8


@pytest.mark.parametrize("keep_state", [False, True])
def test_scikit_learns_configuration_reaches_the_thread_that_predicts(rows, keep_state):
    pipeline = make_pipeline(SimpleImputer(), make_column_transformer(("passthrough", ["b"])), Ridge())
    with sklearn.config_context(transform_output="pandas"):
        run = tickgate.run(pipeline, rows, task=TASK, days="30:", keep_state=keep_state)
        expected = walk_forward(pipeline, rows, TASK, 30, 99, "ridge__sample_weight")
    assert run.predictions["prediction"].to_list() == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"refit_days": 5}], ids=["scanned", "kept"])
def test_the_order_of_rows_in_a_file_changes_no_fit(rows, options):
    def predictions(data):
        forest = RandomForestRegressor(3, random_state=0)
        return run_in_place(forest, data, task=TASK, days="30:", **options).submission

    assert predictions(rows.sort("day", "a")).equals(predictions(rows))


def test_river_learns_a_late_label_for_its_own_row_without_symbols():
    rows = pl.DataFrame({"day": [0, 0, 0, 1], "y": [100.0, None, 10.0, 0.0]})
    run = run_in_place(
        dummy.StatisticRegressor(stats.Mean()), rows, task=Task("day", target="y", delay=1), days=1
    )
    assert run.submission["y"].to_list() == [55]


def test_a_ranker_in_a_pipeline_gets_its_groups(rows):
    rows, task = rows.with_columns(y=pl.col("y").rank().over("day")), replace(TASK, metric="rank_ic")
    ranker = lightgbm.LGBMRanker(n_estimators=3, verbose=-1)
    alone, piped = (
        run_in_place(model, rows, task=task, days="30:")
        for model in (ranker, make_pipeline(SimpleImputer(), ranker))
    )
    assert piped.submission.equals(alone.submission)


def test_a_split_run_compares_with_the_same_last():
    day, name = np.indices((60, 2)).reshape(2, -1)
    rows = pl.DataFrame({"day": pl.Series(day).cast(pl.Date), "name": name, "y": 1.0 * day})
    rows = rows.filter((name == 0) | (day % 7 == 0))
    task = Task("day", target="y", symbol="name", delay="1d")
    split = tickgate.run("zero", rows, task=task, workers=2, remembers_days=0)
    assert len(split.record.split) == 2
    assert split.against_last.reference_score == pytest.approx(tickgate.run("last", rows, task=task).score)


def test_an_estimator_that_takes_test_and_lags_is_called_as_it_is(rows):
    class Own(Ridge):
        def predict(self, test, lags=None):
            return test.select("row_id", y="a")

    assert run_in_place(Own(), rows, task=TASK).submission["y"].equals(rows["a"])
