import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st

import tickgate
from support import EXAMPLES, cli_json, r2_by_hand, run_in_place
from tickgate import calibration, metrics, training

SEEDS = st.integers(0, 1 << 30)


def test_a_scale_is_fitted_on_earlier_days_and_judged_on_later_ones(train, train_path):
    run = run_in_place(lambda test, lags: test.select("row_id", responder_6=pl.col("feature_06")), train_path)
    result = tickgate.calibrate(run, fit_days=4)
    earlier, later = train.filter(pl.col("date_id") < 104), train.filter(pl.col("date_id") >= 104)
    root = earlier["weight"].sqrt()
    (factor,), *_ = np.linalg.lstsq(
        (root * earlier["feature_06"]).to_numpy()[:, None], root * earlier["responder_6"], rcond=None
    )
    before, after = (
        r2_by_hand(later["responder_6"], scale * later["feature_06"], later["weight"])
        for scale in (1, float(factor))
    )
    assert result.correction.parameters["factor"] == pytest.approx(factor, rel=1e-4)
    assert (result.before, result.after, result.gain) == pytest.approx(
        (before, after, after - before), abs=1e-5
    )
    assert (result.fit_dates, result.test_dates) == ((100, 103), (104, 105))


def test_the_classification_example_from_replay_to_calibration():
    folder = EXAMPLES / "classification"
    subprocess.run([sys.executable, folder / "make_data.py", "machines.csv"], check=True)
    run = cli_json(
        "run", folder / "model.py", "--task", folder / "task.toml", "--data", "machines.csv", "--out", "run"
    )
    rows = pl.read_csv("machines.csv")
    p = 1 / (1 + np.exp(-3 * (rows["heat"] + 0.5 * rows["vibration"] - 1)))
    assert run["score"] == pytest.approx(-np.log(np.where(rows["failed"], p, 1 - p)).mean())
    assert "log loss" in Path(cli_json("report", "run")["path"]).read_text()

    platt, isotonic = (cli_json("calibrate", "run", *method) for method in ([], ["--method", "isotonic"]))
    assert (platt["parameters"]["slope"], platt["parameters"]["intercept"]) == pytest.approx(
        (1 / 3, -0.5), abs=0.06
    )
    assert min(platt["gain_interval"][0], isotonic["gain_interval"][0]) > 0


def test_thresholds_undo_shrunken_predictions_in_a_kappa_task():
    random = np.random.default_rng(0)
    grade = random.integers(5, size=1200)
    rows = pl.DataFrame(
        {
            "day": np.arange(1200) // 100,
            "step": 0,
            "guess": 2 + 0.3 * (grade - 2 + random.normal(0, 0.4, 1200)),
            "grade": grade,
        }
    )
    task = tickgate.Task(date="day", time="step", features=("guess",), target="grade", metric="qwk")
    run = run_in_place(lambda test, lags: test.select("row_id", grade="guess"), rows, task=task)
    result = tickgate.calibrate(run)
    assert result.correction.parameters["thresholds"] == pytest.approx([1.55, 1.85, 2.15, 2.45], abs=0.08)
    assert result.before < 0.7 < 0.9 < result.after
    assert "quadratic kappa" in tickgate.report(run).read_text()


@given(SEEDS)
def test_no_single_threshold_can_be_moved_for_a_better_kappa(seed):
    random = np.random.default_rng(seed)
    y, w = np.r_[0, 1, 2, random.integers(3, size=7)], random.random(10) + 0.1
    p = y + random.normal(0, 0.7, 10)
    fitted = calibration.fit_thresholds(y, p, w)
    best = metrics.qwk(y, fitted(p), w)
    for index, place in itertools.product(range(2), p + 1e-9):
        cuts = list(fitted.parameters["thresholds"])
        cuts[index] = place
        assert cuts[0] > cuts[1] or metrics.qwk(y, np.searchsorted(cuts, p), w) <= best + 1e-9


@given(SEEDS)
def test_soft_kappa_derivatives_agree_with_finite_differences(seed):
    y, p = np.random.default_rng(seed).normal(size=(2, 8))
    loss, steps = training.soft_kappa_loss, 1e-4 * np.eye(8)
    gradient, hessian = training.soft_kappa_derivatives(y, p)
    assert loss(y, p) == pytest.approx(-2 * sum(y * p) / sum(y * y + p * p))
    assert gradient == pytest.approx([(loss(y, p + h) - loss(y, p - h)) / 2e-4 for h in steps], abs=1e-6)
    assert hessian == pytest.approx(
        [(loss(y, p + h) - 2 * loss(y, p) + loss(y, p - h)) / 1e-8 for h in steps], abs=1e-5
    )


@given(SEEDS)
def test_training_helpers_turn_one_metric_into_another(seed):
    y, p, other, w = np.random.default_rng(seed).lognormal(size=(4, 8))
    for plain, relative, weights in (
        (metrics.mse, metrics.mspe, training.mspe_weights),
        (metrics.mae, metrics.mape, training.mape_weights),
    ):
        assert plain(y, p, weights(y, w)) / plain(y, other, weights(y, w)) == pytest.approx(
            relative(y, p, w) / relative(y, other, w)
        )
    assert metrics.rmse(training.to_log(y), p, w) == pytest.approx(metrics.rmsle(y, training.from_log(p), w))


def two_signals(metric, delay=1, sizes=(1.0, 1.0)):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 2000))
    day, name = np.divmod(np.arange(2000), 20)
    rows = pl.DataFrame({"day": day, "name": name, "a": a, "b": b, "y": 0.6 * a + 0.3 * b + noise / 2})
    task = tickgate.Task(
        date="day", symbol="name", features=("a", "b"), target="y", metric=metric, delay=delay
    )

    def giving(column):
        return lambda test, lags: test.select("row_id", y=column)

    columns = [size * pl.col(name) for name, size in zip("ab", sizes, strict=True)]
    return rows, [run_in_place(giving(column), rows, task=task) for column in columns]


def test_a_blend_is_fitted_on_known_labels_and_judged_on_later_days():
    rows, runs = two_signals("mse", delay=3)
    result = tickgate.calibrate(*runs[::-1])
    assert (result.fit_dates, result.test_dates) == ((0, 47), (50, 99))
    earlier, later = rows.filter(pl.col("day") <= 47), rows.filter(pl.col("day") >= 50)
    weights = np.linalg.lstsq(earlier["b", "a"].to_numpy(), earlier["y"], rcond=None)[0]
    assert result.correction.parameters["weights"] == pytest.approx(weights)
    before, after = (((later["y"] - later["b", "a"].to_numpy() @ w) ** 2).mean() for w in ([0, 1], weights))
    assert (result.before, result.after, result.gain) == pytest.approx((before, after, before - after))
    assert 0 < result.gain_interval[0] < result.gain < result.gain_interval[1]
    assert result.best_single == str(runs[0].folder)
    assert cli_json("calibrate", runs[1].folder, runs[0].folder)["gain"] == pytest.approx(result.gain)


def test_a_blend_of_rankings_does_not_mind_their_scales():
    result = tickgate.calibrate(*two_signals("rank_ic", sizes=(1e-3, 1e3))[1])
    first, second = result.correction.parameters["weights"]
    assert (first * 1e-3) / (second * 1e3) == pytest.approx(2, rel=0.3)
    assert result.gain_interval[0] > 0
    assert "for the blend" in result._repr_html_()


def test_platt_scaling_does_not_depend_on_the_size_of_the_scores():
    scores, noise = np.random.default_rng(0).normal(size=(2, 500))
    large, small = (calibration.fit_platt(scores > noise, scores * size)(scores * size) for size in (1, 1e-6))
    assert small == pytest.approx(large, rel=1e-5)
