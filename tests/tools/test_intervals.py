import numpy as np
import polars as pl
import pytest

from tickgate import metrics
from tickgate_core.metrics import days as resampling
from tickgate_core.metrics.days import DaySums

SYMBOLS = 8


def overlapping(random, days, horizon):
    """A signal that lasts, and labels that add up `horizon` days of returns."""
    signal = random.normal(size=SYMBOLS) + np.zeros((days, 1))
    walk = random.normal(size=(days + horizon, SYMBOLS)).cumsum(axis=0)
    date, symbol = np.divmod(np.arange(days * SYMBOLS), SYMBOLS)
    target = (walk[horizon:] - walk[:-horizon]).ravel()
    rows = pl.DataFrame({"date": date, "symbol": symbol, "target": target, "prediction": signal.ravel()})
    return rows.with_columns(time=0, weight=1.0)


def test_blocks_cover_the_truth_where_single_days_do_not(monkeypatch):
    monkeypatch.setattr(resampling, "_RESAMPLES", 300)
    random, covered = np.random.default_rng(0), {1: 0, 5: 0}
    for _ in range(100):
        rows = overlapping(random, 150, 5)
        for overlap in covered:
            low, high = DaySums(rows, metrics.rank_ic, overlap).interval()
            covered[overlap] += low <= 0 <= high
    assert covered[1] < 75 < 88 <= covered[5]


def test_a_few_overlapping_labels_give_no_interval():
    assert DaySums(overlapping(np.random.default_rng(0), 20, 5), metrics.rank_ic, 5).interval() is None


@pytest.mark.parametrize("name", ["ic", "rank_ic", "rank_ic_sharpe"])
def test_days_pool_to_the_score_of_their_rows(name):
    metric, rows = metrics.METRICS[name], overlapping(np.random.default_rng(0), 12, 1)
    rows = rows.sample(fraction=1, shuffle=True, seed=0)
    early = rows.filter(pl.col("date") < 7)
    expected = metric(early["target"], early["prediction"], batch=early["date"])
    assert DaySums(rows, metric).cumulative()[6] == pytest.approx(expected)
