import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from tickgate import Task, UndefinedMetricError, metrics
from tickgate_core.competitions import hull, mitsui
from tickgate_core.metrics.rows import scored_rows
from tickgate_core.metrics.scorer import Scorer

SEEDS = st.integers(0, 1 << 30)


def in_blocks(task, solution, submission, folder, size):
    scorer = Scorer(task, overlap=1)
    for start in range(0, solution.height, size):
        scorer.add(scored_rows(solution.slice(start, size), submission.slice(start, size), task))
    score = scorer.finish(lambda: pytest.fail("the rows were read again"), folder)
    assert scorer.so_far() == score
    return score


def hull_by_hand(r, f, p):
    s = f * (1 - p) + p * r
    own, market = (np.prod(1 + x - f) ** (1 / len(r)) - 1 for x in (s, r))
    sharpe = own / s.std(ddof=1) * 252**0.5
    return sharpe / (1 + max(0, s.std() / r.std() - 1.2)) / (1 + max(0, 25200 * (market - own)) ** 2 / 100)


@given(SEEDS, st.floats(0, 2))
def test_hull_sharpe_agrees_with_its_formula(tmp_path, seed, size):
    random = np.random.default_rng(seed)
    r, f = random.normal(5e-4, 0.01, 60), random.normal(1.6e-4, 1e-6, 60)
    p = (size * random.uniform(0.5, 1.5, 60)).clip(0, 2)
    solution = pl.DataFrame({"date_id": range(60), "forward_returns": r, "risk_free_rate": f})
    solution, submission = solution.with_columns(is_scored=True), pl.DataFrame({"prediction": p})
    expected = pytest.approx(hull_by_hand(r, f, p), abs=1e-9)
    assert in_blocks(hull.TASK, solution, submission, tmp_path, 25) == expected
    assert metrics.hull_sharpe(r, p, rate=f) == expected


def test_rank_ic_sharpe_ranks_the_targets_that_have_a_label(tmp_path):
    random, task = np.random.default_rng(0), mitsui.TASK
    y, p = random.normal(size=(2, 12, 424)).round(1)
    y[random.random(y.shape) < 0.1] = np.nan
    y[5] = np.nan
    solution = pl.DataFrame(y, task.targets, orient="row").fill_nan(None)
    solution = solution.with_columns(date_id=pl.int_range(12), is_scored=pl.int_range(12) > 0)
    submission = pl.DataFrame(p, task.targets, orient="row")
    daily = [stats.spearmanr(y[day], p[day], nan_policy="omit")[0] for day in range(1, 12) if day != 5]
    expected = pytest.approx(np.mean(daily) / np.std(daily), abs=1e-12)
    assert in_blocks(task, solution, submission, tmp_path, 5) == expected
    row = scored_rows(solution, submission, task).filter(date=3, symbol="target_7").row(0, named=True)
    assert (row["target"], row["prediction"]) == (y[3, 7], p[3, 7])


@given(SEEDS)
def test_ic_is_the_mean_over_batches_and_a_constant_batch_counts_as_zero(tmp_path, seed):
    random = np.random.default_rng(seed)
    y, p = random.normal(size=(2, 6, 7))
    p = p.round(1)
    p[1], y[2] = 0.1, 0.3
    stamps = [datetime.datetime(2024, 1, 1 + batch // 2, 9 + batch % 2) for batch in range(6)]
    solution = pl.DataFrame({"at": [at for at in stamps for _ in range(7)], "y": y.ravel()})
    solution = solution.with_columns(row_id=pl.int_range(42), name=pl.int_range(42) % 7, is_scored=True)
    for name, by_hand in (("ic", stats.pearsonr), ("rank_ic", stats.spearmanr)):
        task = Task(date="at", target="y", symbol="name", metric=name)
        expected = sum(by_hand(y[batch], p[batch])[0] for batch in (0, 3, 4, 5)) / 5
        score = in_blocks(task, solution, pl.DataFrame({"y": p.ravel()}), tmp_path, 14)
        assert score == pytest.approx(expected, abs=1e-12)


def test_a_weight_counts_as_that_many_rows_in_ic():
    y, p, w = [1, 3, 2, 5, 9], [2, 1, 4, 3, 0], [1, 2, 3, 1, 0]
    assert metrics.ic(y, p, w) == pytest.approx(stats.pearsonr(np.repeat(y, w), np.repeat(p, w))[0])


@pytest.mark.parametrize(
    ("name", "predictions", "more", "why"),
    [
        ("rank_ic_sharpe", [1, 2, 3, 3], {"batch": [0, 0, 1, 1]}, "1 of 2 batches all predictions are equal"),
        ("rank_ic_sharpe", [1, 2, 3, 4], {}, "correlations differ"),
        ("ic", [1, 2, 3, 4], {"batch": [0, 1, 2, 3]}, "no batch has two labels"),
        ("hull_sharpe", [1, 1, 1, 3], {"rate": [0] * 4}, "outside"),
        ("hull_sharpe", [0, 0, 0, 0], {"rate": [1e-4] * 4}, "do not vary"),
        ("hull_sharpe", [1, 1, 1, 1], {}, "rate"),
    ],
)
def test_an_undefined_metric_says_why(name, predictions, more, why):
    with pytest.raises(UndefinedMetricError, match=why):
        metrics.METRICS[name]([0.01, 0.02, 0.04, 0.03], predictions, **more)
