"""The budget's arithmetic, at full scale, on readings that are given and not measured."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st

from tickgate import Limits
from tickgate.results.budget import project

LIMITS = Limits(timeout=60, total_timeout=8 * 3600, memory_gb=30, horizon_days=120)
STEPS, GB = 968, 1e9


def days(first, other=0.01, memory=GB, scored=True, batches=STEPS):
    return pl.DataFrame(
        {"first_seconds": first, "median_seconds": other, "memory_bytes": memory}
    ).with_columns(
        batches=batches,
        scored=scored,
        total_seconds=pl.col("first_seconds") + (batches - 1) * pl.col("median_seconds"),
        slowest_seconds=pl.max_horizontal("first_seconds", "median_seconds"),
    )


# Each gives a refit's seconds and the bytes held on a day.
PATTERNS = {
    "refit every second day": lambda d: (0.805 * d * (d % 2 == 0), 15e6 * d),
    "refit every third day": lambda d: (0.607 * d * (d % 3 == 0), 15e6 * d),
    "daily refit after a warm-up": lambda d: (0.597 * d + 1.3 * (d == 1), 15e6 * d),
    "growth beneath an early peak": lambda d: (0, 0.293 * GB * d if d else 2 * GB),
    "keeps five days": lambda d: (0, 0.34 * GB * min(d + 1, 5)),
    "refit on five days": lambda d: (0.6 * min(d, 5), 15e6 * min(d, 5)),
    "keeps a month, and refits on it": lambda d: (0.6 * min(d, 31), 0.5 * GB * min(d + 1, 31)),
    "monthly refit that outgrows": lambda d: (0.8 * d * (d % 30 == 0), 15e6 * d),
    "monthly refit that fits": lambda d: ((5 + 0.3 * d) * (d % 30 == 0), 15e6 * d),
    "fixed daily cost": lambda d: (20, 0),
    "nothing": lambda d: (0, 0),
}


def truth(cost):
    seconds, held = np.array([cost(day) for day in range(120)]).T
    return seconds[1:].max(), 0.1 * GB + held.max(), seconds.sum()


def test_the_patterns_have_their_known_values():
    slowest, memory, _ = zip(*map(truth, list(PATTERNS.values())[:6]), strict=True)
    assert np.round(slowest).tolist() == [95, 71, 71, 0, 0, 3]
    assert np.round(np.array(memory[3:5]) / GB, 1).tolist() == [35, 1.8]


def readings(name, count):
    seconds, held = np.array([PATTERNS[name](day) for day in range(count)], dtype=float).T
    return days(seconds + 0.01, memory=0.1 * GB + held)


@given(st.sampled_from(list(PATTERNS)), st.integers(1, 130))
def test_a_plain_run_of_any_length_is_right_or_says_that_it_is_unclear(name, count):
    slowest, memory, _ = truth(PATTERNS[name])
    budget = project(readings(name, count), 0, LIMITS)
    assert budget.fits in (None, slowest <= 60 and memory <= 30 * GB)
    assert budget.basis.startswith("unclear") == (budget.fits is None)
    assert budget.fits is not None or count < 94
    assert "steady" not in str(budget)


def test_a_plain_run_prints_one_line_unless_a_limit_is_near():
    assert project(readings("nothing", 10), 0, LIMITS).lines() == [
        "unclear from 10 days of 120; if they are a guide, no limit is near"
    ]
    assert len(project(readings("nothing", 120), 0, LIMITS).lines()) == 1
    unclear, memory = project(readings("growth beneath an early peak", 10), 0, LIMITS).lines()
    assert unclear.startswith("unclear")
    assert memory.startswith("  peak memory 35 GB, OVER the limit of 30 GB; growing by 293 MB a day")


@given(st.integers(0, 10_000))
def test_ten_noisy_days_project_to_a_hundred(seed):
    day, noise = np.arange(100), np.random.default_rng(seed).normal(1, 0.01, (3, 100))
    whole = days((2 + day) * noise[0], (0.01 + 0.001 * day) * noise[1], (1e9 + 2e8 * day) * noise[2])
    budget = project(whole.head(10), 0, Limits(timeout=60, horizon_days=100))
    assert budget.total_seconds.projected == pytest.approx(whole["total_seconds"].sum(), rel=0.15)
    assert budget.slowest_seconds.projected == pytest.approx(101, rel=0.15)
    assert budget.peak_memory_bytes.projected == pytest.approx(1e9 + 99 * 2e8, rel=0.15)
    assert (budget.total_seconds.fits, budget.slowest_seconds.fits, budget.fits) == (True, False, None)


def test_a_few_days_are_enough_if_they_pass_a_limit_without_any_growth():
    assert project(days([0.3] * 5, 0.3), 0, LIMITS).fits is False
    assert project(days([1.0] * 5, memory=31 * GB), 0, LIMITS).fits is False


def test_a_slow_first_day_and_an_early_spike_are_not_growth():
    budget = project(days([500.0, 7, 1, 1, 1, 1, 1]), 30, LIMITS)
    assert (budget.slowest_seconds.projected, budget.slowest_seconds.growth_per_day) == (7, 0)
    assert budget.total_seconds.projected == pytest.approx(30 + 500 + 7 + 118 + 120 * 9.67)


def test_cheap_unscored_days_count_only_where_they_are_expected():
    seen = days([0.001] * 4 + [0.1] * 4, [0.001] * 4 + [0.1] * 4, scored=pl.int_range(8) >= 4)
    assert project(seen, 0, LIMITS).total_seconds.projected == pytest.approx(0.968 + 119 * 96.8)
    mixed = project(seen, 0, Limits(horizon_days=100, unscored_days=60))
    assert mixed.total_seconds.projected == pytest.approx(60 * 0.968 + 40 * 96.8)


def test_a_run_longer_than_the_horizon_is_judged_by_as_many_days():
    budget = project(days(np.arange(200_000) / 10), 0, LIMITS)
    assert (budget.fits, budget.slowest_seconds.projected) == (True, 11.9)
    assert set(budget.to_dict()) >= {"basis", "fits", "total_seconds", "slowest_seconds", "peak_memory_bytes"}
