"""The budget's arithmetic and decisions, at full scale, on readings that are given and not measured."""

import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tickgate import Limits
from tickgate.checking import horizon
from tickgate.results.budget import project
from tickgate_core.errors import ErrorKind, ErrorRecord, PredictorError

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


class Imagined:
    """Stands for a predictor's runs. `cost(day, share)` gives a refit's seconds and the bytes held."""

    def __init__(self, cost, usual, seed):
        self.cost, self.usual, self.random = cost, usual, np.random.default_rng(seed)
        self.clock, self.names = 0.0, []
        self.sample = SimpleNamespace(
            steps=STEPS,
            before=[],
            days=lambda count, change: [change(STEPS)] * count,
            thinned=lambda day, steps: len({*steps, STEPS - 1}),
        )

    def run(self, scenario, on_memory=lambda peak: None, progress=False):
        self.names.append(scenario.name)
        sizes, rows, error, started = scenario.build(self.sample), [], None, self.clock
        for day, steps in enumerate(sizes):
            refit, held = self.cost(day, steps / STEPS)
            usual = self.usual * self.random.normal(1, 0.02)
            first = usual + refit * self.random.normal(1, 0.005) + self.random.exponential(0.002)
            self.clock += first + usual * (steps - 1)
            if (day and first > LIMITS.timeout) or self.clock - started > LIMITS.total_timeout:
                error = ErrorRecord(
                    ErrorKind.TIMEOUT if first > LIMITS.timeout else ErrorKind.TOTAL_TIMEOUT, ""
                )
                break
            rows.append((first, usual, 0.1 * GB + held + self.random.uniform(0, 3e6)))
            try:
                on_memory(rows[-1][2])
            except PredictorError as stop:
                error = stop.record()
                break
        table = days(*np.array(rows).T, batches=sizes[0])
        return SimpleNamespace(
            error=error,
            folder=Path(scenario.name),
            resources=table,
            by_batch=pl.DataFrame({"date": [0], "seconds": [0.0]}),
            budget=project(table, 0, LIMITS),
            task=SimpleNamespace(limits=LIMITS),
            record=SimpleNamespace(startup_seconds=0, days=[SimpleNamespace(memory_bytes=1)] * len(rows)),
        )


@pytest.fixture
def observe(monkeypatch):
    def budget_of(cost, usual=0.001, minutes=5, free=64 * GB, seed=0):
        trials = Imagined(cost, usual, seed)
        monkeypatch.setattr(horizon, "time", SimpleNamespace(monotonic=lambda: trials.clock))
        monkeypatch.setattr(horizon.psutil, "virtual_memory", lambda: SimpleNamespace(available=free))
        ordinary = trials.run(SimpleNamespace(name="ordinary", build=lambda sample: [STEPS] * 6))
        return horizon.Horizon(trials, ordinary, minutes, False).budget(), trials

    return budget_of


# Each gives (seconds, bytes) from the day and the share of a full day's rows that a day has.
PATTERNS = {
    "refit every second day": lambda d, s: (0.805 * d * s * (d % 2 == 0), 15e6 * d * s),
    "refit every third day": lambda d, s: (0.607 * d * s * (d % 3 == 0), 15e6 * d * s),
    "daily refit after a warm-up": lambda d, s: (0.597 * d * s + 1.3 * (d == 1), 15e6 * d * s),
    "growth beneath an early peak": lambda d, s: (0, 0.293 * GB * d * s if d else 2 * GB),
    "keeps five days": lambda d, s: (0, 0.34 * GB * min(d + 1, 5) * s),
    "refit on five days": lambda d, s: (0.6 * min(d, 5) * s, 15e6 * min(d, 5) * s),
    "keeps a month, and refits on it": lambda d, s: (0.6 * min(d, 31) * s, 0.5 * GB * min(d + 1, 31) * s),
    "monthly refit that outgrows": lambda d, s: (0.8 * d * s * (d % 30 == 0), 15e6 * d * s),
    "monthly refit that fits": lambda d, s: ((5 + 0.3 * d * s) * (d % 30 == 0), 15e6 * d * s),
    "fixed daily cost": lambda d, s: (20, 0),
    "nothing": lambda d, s: (0, 0),
}


def truth(cost):
    seconds, held = np.array([cost(day, 1) for day in range(120)]).T
    return seconds[1:].max(), 0.1 * GB + held.max(), seconds.sum()


def test_the_patterns_have_their_known_values():
    slowest, memory, _ = zip(*map(truth, list(PATTERNS.values())[:6]), strict=True)
    assert np.round(slowest).tolist() == [95, 71, 71, 0, 0, 3]
    assert np.round(np.array(memory[3:5]) / GB, 1).tolist() == [35, 1.8]


@pytest.mark.parametrize("by_rows", [True, False], ids=["cost by rows", "cost by days"])
@pytest.mark.parametrize(("usual", "minutes"), [(0.001, 5), (0.05, 5), (0.05, math.inf)])
@pytest.mark.parametrize("name", PATTERNS)
def test_check_finds_each_patterns_true_figure(name, usual, minutes, by_rows, observe):
    slowest, memory, refits = truth(PATTERNS[name])
    budget, _ = observe(lambda day, share: PATTERNS[name](day, share if by_rows else 1), usual, minutes)
    if slowest > 60:
        assert budget.slowest_seconds.projected == pytest.approx(slowest, rel=0.15), str(budget)
    elif memory > 30 * GB:
        assert budget.peak_memory_bytes.projected == pytest.approx(memory, rel=0.1), str(budget)
    else:
        blur = 0.8 if budget.basis.startswith("estimated") else 0.1  # 20 ms of noise, from 32 steps to 968
        assert budget.slowest_seconds.projected == pytest.approx(slowest, rel=0.05, abs=blur), str(budget)
        assert budget.peak_memory_bytes.projected == pytest.approx(memory, rel=0.1, abs=0.1 * GB), str(budget)
        assert budget.total_seconds.projected == pytest.approx(refits + 120 * STEPS * usual, rel=0.1)
    if slowest <= 60 and memory <= 30 * GB:
        assert budget.fits is True, str(budget)
    else:  # an estimate alone fails nobody, and passes nobody either
        assert budget.fits is False or (budget.fits is None and by_rows and minutes == 5), str(budget)


def test_a_level_predictor_needs_only_thinned_days_and_a_passed_limit_ends_the_replays(observe):
    budget, trials = observe(PATTERNS["nothing"], usual=0.1)
    assert (trials.names, budget.basis.split()[0]) == (["ordinary", "horizon-thin"], "steady")
    _, trials = observe(lambda day, share: (0.1 * (day in (40, 77)), 0))  # the machine stalls twice
    assert trials.names == ["ordinary", "horizon-thin"]
    budget, trials = observe(lambda day, share: (0, GB * day))
    assert trials.names == ["ordinary", "horizon-thin"]
    assert "passed on day 31 of 120" in budget.basis


@given(
    st.integers(1, 31), st.floats(0.001, 3), st.floats(0, 0.6), st.booleans(), st.sampled_from([1e-3, 0.05])
)
def test_no_period_or_rate_of_growth_gets_the_wrong_verdict(observe, period, rate, gigabytes, by_rows, usual):
    def cost(day, share):
        due, rows = day % period == 0, day * (share if by_rows else 1)
        return rate * rows * due, gigabytes * GB * rows * due

    slowest, memory, refits = truth(cost)
    worst = max(slowest / 60, memory / (30 * GB), (refits + 120 * STEPS * usual) / LIMITS.total_timeout)
    if not 0.95 < worst < 1.05:
        assert observe(cost, usual)[0].fits in ((True,) if worst < 1 else (False, None))


def test_a_window_that_is_counted_in_rows_is_not_failed_on_thinned_days(observe):
    def cost(day, share):
        return 0, 0.5 * GB * min(day * share, 20)

    assert observe(cost)[0].peak_memory_bytes.projected == pytest.approx(10.1 * GB, rel=0.01)
    assert observe(cost, usual=0.05)[0].fits is None


def test_a_large_fixed_cost_does_not_hide_the_part_that_grows_with_the_rows(observe):
    budget, _ = observe(lambda day, share: ((30 + 0.5 * day * share) * (day % 30 == 29), 0), usual=0.05)
    assert budget.fits is None
    assert budget.slowest_seconds.projected == pytest.approx(89.5, rel=0.2)


def test_a_slow_predictor_that_refits_only_on_whole_days_is_unclear(observe):
    budget, _ = observe(lambda day, share: (0.6 * day * (share == 1), 0), usual=0.05)
    assert budget.fits is None
    assert "acts otherwise on thinned days" in budget.basis


def test_the_replay_stops_before_the_machine_runs_out_of_memory(observe):
    grows = PATTERNS["growth beneath an early peak"]
    budget, _ = observe(grows, free=20 * GB)
    assert (budget.fits, budget.peak_memory_bytes.projected) == (False, pytest.approx(35 * GB, rel=0.02))
    budget, _ = observe(grows, free=6 * GB)
    assert budget.fits is None
    assert "this machine's memory" in budget.basis


def readings(name, count):
    seconds, held = np.array([PATTERNS[name](day, 1) for day in range(count)], dtype=float).T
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
