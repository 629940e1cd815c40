import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tickgate import Limits
from tickgate.results.budget import project

LIMITS = Limits(timeout=60, total_timeout=8 * 3600, memory_gb=30, horizon_days=100)


def days(first, other, memory=1e9, scored=True):
    return pl.DataFrame({"first_seconds": first, "other": other}).with_columns(
        batches=968,
        scored=scored,
        total_seconds=pl.col("first_seconds") + 967 * pl.col("other"),
        slowest_seconds=pl.max_horizontal("first_seconds", "other"),
        memory_bytes=memory,
    )


@given(st.integers(0, 10_000))
def test_ten_noisy_days_project_to_a_hundred(seed):
    day, noise = np.arange(100), np.random.default_rng(seed).normal(1, 0.01, (3, 100))
    whole = days((2 + day) * noise[0], (0.01 + 0.001 * day) * noise[1], (1e9 + 2e8 * day) * noise[2])
    budget = project(whole.head(10), 0, LIMITS)
    assert budget.total_seconds.projected == pytest.approx(whole["total_seconds"].sum(), rel=0.15)
    assert budget.slowest_seconds.projected == pytest.approx(101, rel=0.15)
    assert budget.peak_memory_bytes.projected == pytest.approx(1e9 + 99 * 2e8, rel=0.15)
    assert (budget.total_seconds.fits, budget.slowest_seconds.fits, budget.fits) == (True, False, False)


def test_a_slow_first_day_and_a_single_spike_are_not_growth():
    budget = project(days([500.0, 1, 1, 1, 1, 1, 7], [0.01] * 7), 30, LIMITS)
    assert (budget.slowest_seconds.projected, budget.slowest_seconds.growth_per_day) == (7, 0)
    assert budget.total_seconds.projected == pytest.approx(30 + 500 + 99 * 2 + 100 * 9.67)


def test_cheap_unscored_days_count_only_where_they_are_expected():
    seen = days([0.001] * 4 + [0.1] * 4, [0.001] * 4 + [0.1] * 4, scored=pl.int_range(8) >= 4)
    assert project(seen, 0, LIMITS).total_seconds.projected == pytest.approx(0.968 + 99 * 96.8)
    mixed = project(seen, 0, Limits(horizon_days=100, unscored_days=60))
    assert mixed.total_seconds.projected == pytest.approx(60 * 0.968 + 40 * 96.8)


def test_a_short_run_says_that_it_cannot_tell():
    budget = project(days([1.0] * 4, [1.0] * 4), 0, LIMITS)
    assert budget.fits is None
    assert "too short to tell" in budget.lines()[0]
