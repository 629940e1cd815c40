import pickle
import subprocess
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import polars as pl
import pytest

import tickgate
from support import run_in_place, write
from tickgate import Task, metrics

MEDIAN_ERROR = "def score(rows):\n    return (rows['target'] - rows['prediction']).abs().median()\n"
X, NOISE = np.random.default_rng(0).normal(size=(2, 600))
ROWS = pl.DataFrame({"day": np.arange(600) // 20, "x": X, "y": X + 0.5 * NOISE})


def task_with(metric):
    return Task(date="day", features=("x",), target="y", delay=1, metric=metric)


def run_with(metric, factor=1.0, **options):
    def predict(test, lags):
        return test.select("row_id", y=factor * pl.col("x"))

    return run_in_place(predict, ROWS, task=task_with(metric), **options)


def test_reports_and_comparisons_need_none_of_its_code():
    write("mine.py", MEDIAN_ERROR)
    for name, factor in (("good", 1.0), ("poor", 0.2)):
        run_with("mine.py:score", factor, out=name)
    write("mine.py", "raise SystemExit('this was run')")
    run, errors = tickgate.Run("good"), np.abs(0.5 * NOISE)
    assert run.score == pytest.approx(np.median(errors))
    assert run.interval[0] < run.score < run.interval[1]
    assert run.by_day["score"].to_list() == pytest.approx(np.median(errors.reshape(30, 20), axis=1))
    assert run.by_day["cumulative"][9] == pytest.approx(np.median(errors[:200]))
    assert "lower is better" in str(run)
    assert "lower is better" in tickgate.report("good").read_text()
    ranking = tickgate.compare("poor", "good").ranking
    assert [(line.name, line.verdict) for line in ranking] == [("good", "best"), ("poor", "worse")]
    with pytest.raises(tickgate.UsageError, match="`metric=`"):
        tickgate.calibrate("good", "poor")

    write("mine.py", MEDIAN_ERROR)
    assert (
        tickgate.calibrate("poor", "good", metric="mine.py:score").correction.parameters["weights"][1] > 0.8
    )
    write("mine.py", MEDIAN_ERROR.replace("median", "mean"))
    with pytest.raises(tickgate.DataError, match="changed between the runs"):
        tickgate.compare("good", run_with("mine.py:score"))


def test_a_correlation_gets_an_interval_as_wide_as_theory_says():
    run = run_with(metrics.Metric("corr", "correlation", lambda y, p, w: np.corrcoef(y, p)[0, 1]))
    low, high = tickgate.Run(run.folder).interval
    assert low < 1 / 1.25**0.5 < high
    assert high - low == pytest.approx(2 * 1.96 * (1 - 0.8) / 600**0.5, rel=0.3)
    assert run.metric.higher_is_better


def test_a_stated_direction_is_obeyed():
    def turnover(rows):
        return rows["prediction"].abs().sum()

    turnover.higher_is_better = False
    runs = [run_with(turnover, factor) for factor in (1.0, 0.5)]
    assert tickgate.compare(*runs).ranking[0].score == pytest.approx(np.abs(X).sum() / 2)


def test_a_variant_of_a_built_in_metric_is_not_reopened_as_the_built_in():
    task = task_with(metrics.cost_kappa([[0, 1], [5, 0]]))
    assert Task.from_dict(task.to_dict()).measure != metrics.kappa
    for metric in metrics.METRICS.values():
        assert pickle.loads(cloudpickle.dumps(metric)) == metric


def test_the_task_survives_its_dictionary_and_cloudpickle():
    write("mine.py", MEDIAN_ERROR)
    named, given = task_with("mine.py:score"), task_with(lambda rows: rows["target"].sum())
    predict = lambda test, lags: test.select("row_id", y=0.0)  # noqa: E731
    for task, expected in (
        (Task.from_dict(named.to_dict()), ROWS["y"].abs().median()),
        (pickle.loads(cloudpickle.dumps(named)), ROWS["y"].abs().median()),
        (pickle.loads(cloudpickle.dumps(given)), ROWS["y"].sum()),
    ):
        assert run_in_place(predict, ROWS, task=task).score == pytest.approx(expected)
    with pytest.raises(tickgate.UsageError, match="only its name was kept"):
        run_in_place(predict, ROWS, task=Task.from_dict(given.to_dict()))


def test_a_metric_that_cannot_work_says_so():
    write("mine.py", MEDIAN_ERROR)
    for metric, why in (
        ("absent.py:score", "did not load"),
        ("mine.py:scor", "no function 'scor'"),
        (lambda y, p: 0, "one argument"),
        ("rank_ic", "symbol column"),
    ):
        with pytest.raises(tickgate.UsageError, match=why):
            task_with(metric)
    run = run_with(lambda rows: rows["label"].mean())
    assert run.score is None
    assert "label" in run.record.no_score
    assert "No score" in tickgate.report(run).read_text()
    assert Path(run.folder, "submission.parquet").exists()


def test_simple_means_need_only_numpy():
    code = (
        "import sys; from tickgate import metrics as m\n"
        "[one([0, 1], [0.2, 0.9]) for one in (m.r2, m.mae, m.rmsle, m.logloss, m.brier, m.accuracy, m.qwk)]\n"
        "assert not {'polars', 'sklearn', 'scipy', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_backtests_folds_are_scored_together_and_keep_that_score():
    write("mine.py", MEDIAN_ERROR)
    ROWS.write_parquet("rows.parquet")
    options = {"folds": 2, "fold_days": 6, "warmup_days": 2, "workers": 1, "out": "backtest"}
    tickgate.backtest("zero", "rows.parquet", task=task_with("mine.py:score"), **options)
    Path("mine.py").unlink()
    (folder,) = (path for path in Path("backtest").iterdir() if path.is_dir())
    run = tickgate.Run(folder)
    assert run.score == pytest.approx(ROWS.filter(pl.col("day") >= 18)["y"].abs().median())
    assert [day.date for day in run.record.days] == list(range(16, 30))
    assert run.interval[0] < run.score < run.interval[1]
    assert tickgate.diff(run, ROWS.select("day", prediction=0.0)).rows == 12 * 20
    with pytest.raises(tickgate.DataError, match="ids repeat across folds"):
        tickgate.diff(run, run.submission)


def coin_tosses(metric, days, delay=1):
    x, noise = np.random.default_rng(0).normal(size=(2, 4 * days))
    rows = pl.DataFrame({"day": np.arange(4 * days) // 4, "x": 1 / (1 + np.exp(-x)), "y": 1.0 * (x > noise)})
    task = tickgate.Task("day", None, "y", ("x",), metric=metric, delay=delay)
    return run_in_place(lambda test, lags: test.select("row_id", y="x"), rows, task=task)


def test_a_loss_that_has_no_value_for_the_labels_themselves_is_still_a_loss():
    def log_loss(rows):
        y, p = rows["target"].to_numpy(), rows["prediction"].to_numpy()
        return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))

    assert coin_tosses(log_loss, 10).metric.higher_is_better is False


@pytest.mark.parametrize(("days", "delay"), [(45, 1), (120, 5)])
def test_the_interval_of_a_sum_is_that_of_the_mean_times_the_rows(days, delay):
    total = coin_tosses(lambda rows: (rows["target"] * rows["prediction"]).sum(), days, delay)
    mean = coin_tosses(lambda rows: (rows["target"] * rows["prediction"]).mean(), days, delay)
    assert total.interval == pytest.approx([4 * days * end for end in mean.interval])
