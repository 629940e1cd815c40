from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import tickgate
from support import cli, cli_json, linear, run_in_place, zero
from tickgate.analysis.comparing import rank
from tickgate_core.metrics.days import DaySums


def test_the_interval_covers_the_true_score_at_60_days(monkeypatch):
    """The signal's strength and the noise's size vary by day, so rows within a day are correlated."""
    monkeypatch.setattr("tickgate_core.metrics.days._RESAMPLES", 400)
    random, covered, trials = np.random.default_rng(0), 0, 300
    for _ in range(trials):
        prediction = random.normal(0, 0.1, (60, 40))
        noise = (random.normal(size=(60, 40)) + random.normal(size=(60, 1))) * random.choice(
            [0.5, 1.0], (60, 1)
        )
        target = random.normal(1, 3, (60, 1)) * prediction + noise
        rows = pl.DataFrame(
            {
                "date": np.repeat(range(60), 40),
                "target": target.ravel(),
                "prediction": prediction.ravel(),
                "weight": 1.0,
            }
        )
        low, high = DaySums(rows, tickgate.metrics.r2).interval()
        covered += low <= 1 - (9 * 0.01 + 1.25) / (10 * 0.01 + 1.25) <= high
    assert 0.90 <= covered / trials <= 0.98


@pytest.mark.parametrize("name", [name for name, one in tickgate.metrics.METRICS.items() if not one.inputs])
def test_pooled_days_give_the_score_of_all_rows(name):
    metric, random = tickgate.metrics.METRICS[name], np.random.default_rng(0)
    target = {"number": random.random(300) + 0.1, "class": random.integers(4, size=300)}.get(
        metric.predicts, random.integers(2, size=300)
    )
    prediction = random.random(300) * (3 if metric.predicts == "class" else 1)
    rows = pl.DataFrame(
        {
            "date": np.arange(300) // 50,
            "target": target * 1.0,
            "prediction": prediction,
            "weight": random.random(300),
        }
    )
    sums = DaySums(rows, metric)
    assert sums.cumulative()[-1] == pytest.approx(score := metric(target, prediction, rows["weight"]))
    assert sums.interval()[0] < score < sums.interval()[1]


def test_compare_ranks_and_tells_differences_from_noise(train_path):
    def jittered(test, lags):
        return test.select("row_id", responder_6=1e-3 * (pl.col("row_id") % 2 - 0.5))

    runs = {
        name: run_in_place(predictor, train_path, out=name)
        for name, predictor in (("a", zero), ("b", jittered), ("c", "noise"))
    }
    ranking = cli_json("compare", "c", "a", "b")["ranking"]
    assert [line["verdict"] for line in ranking] == ["best", "noise", "worse"]
    assert ranking[2]["difference"] == pytest.approx(runs["c"].score - max(runs["a"].score, runs["b"].score))
    assert "within noise" in cli("compare", "a", "b").stdout


def test_compare_says_when_days_are_too_few_and_refuses_other_rows(train, train_path):
    short = [run_in_place(predictor, train_path, days=":102") for predictor in (zero, linear)]
    assert "too few days" in str(tickgate.compare(*short))
    relabelled = run_in_place(zero, train.with_columns(-pl.col("responder_6")), days=":102")
    for other in (run_in_place(zero, train_path), relabelled):
        with pytest.raises(tickgate.DataError, match="different rows"):
            tickgate.compare(short[0], other)
    with pytest.raises(tickgate.PredictorError) as failed:
        run_in_place(lambda test, lags: None, train_path)
    with pytest.raises(tickgate.DataError, match="the run failed"):
        tickgate.compare(short[0], failed.value.run)


def test_the_best_of_many_equal_runs_may_be_luck(train_path):
    def guessing(seed):
        random = np.random.default_rng(seed)
        return lambda test, lags: test.select("row_id", responder_6=random.normal(0, 0.01, test.height))

    runs = [run_in_place(guessing(seed), train_path) for seed in range(6)]
    comparison = tickgate.compare(*runs)
    assert "The best of 6 may be luck" in str(comparison)
    assert "may be luck" in comparison._repr_html_()
    spread = np.std([run.score for run in runs])
    assert spread / 3 < comparison.luck < 3 * spread
    assert len({len(row[1].partition(".")[2]) for row in comparison.cells()[1:]}) == 1

    def knowing(test, lags):
        return test.select("row_id", responder_6=labels.gather(test["row_id"]))

    labels = pl.read_parquet(train_path)["responder_6"]
    assert "luck" not in str(tickgate.compare(*runs, run_in_place(knowing, train_path)))


@pytest.mark.parametrize("days", [10, 120])
def test_among_twenty_equal_runs_one_is_seldom_called_worse(days, monkeypatch):
    monkeypatch.setattr("tickgate_core.metrics.days._RESAMPLES", 100)
    random, metric, trials, wrong = np.random.default_rng(days), tickgate.metrics.r2, 60, 0
    for _ in range(trials):
        labels = pl.DataFrame({"date": np.repeat(range(days), 5), "target": random.normal(size=5 * days)})
        runs = {}
        for name in range(20):
            rows = labels.with_columns(weight=1.0, prediction=random.normal(0, 0.1, 5 * days))
            sums = DaySums(rows, metric)
            runs[str(name)] = SimpleNamespace(
                scored=rows, metric=metric, breakdown=sums, require_score=sums.score.__float__
            )
        wrong += any(line.verdict == "worse" for line in rank(runs).ranking)
    assert wrong <= 0.1 * trials
