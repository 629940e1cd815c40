"""The budget through real processes, with small limits. The figures at full scale are in test_budget.py."""

import pytest

import tickgate
from support import write_predictor
from tickgate.synthetic import synthetic_days
from tickgate_core.competitions import DEFAULT

MB = 1e6
TOP = "from collections import deque\nkept, month, rows = [], deque(maxlen=31), 0"


def check(body, steps=3, **options):
    data = synthetic_days(DEFAULT, range(4), steps=steps, symbols=2, steady=True)
    return tickgate.check(write_predictor(body, TOP), data, only="ordinary", sample_days=3, **options)


def test_a_refit_that_comes_once_a_month_is_stopped_at_the_timeout():
    result = check("if step == 0 and date % 30 == 0: time.sleep(date**3 / 27_000 / 2)", timeout=2.5)
    assert (result.passed, result.budget.slowest_seconds.fits) == (False, False), str(result)
    assert "passed on day 61 of 120" in result.budget.basis
    assert str(result).endswith("would fail: budget.")


def test_an_array_that_grows_beneath_an_early_peak_is_stopped_at_the_cap():
    result = check("if step == 1: np.ones(1_250_000 * (date or 20))", memory_gb=0.35)
    assert result.budget.fits is False
    assert result.budget.peak_memory_bytes.projected == pytest.approx((1190 + 90) * MB, rel=0.2), str(result)
    assert 20 < int(result.budget.basis.split()[6]) < 32


def test_a_window_of_a_month_is_no_leak():
    result = check("if step == 0: month.append(np.ones(1_250_000))", memory_gb=0.6, horizon_days=70)
    assert result.passed, str(result)
    assert 310 * MB < result.budget.peak_memory_bytes.projected < 500 * MB


def test_what_thinned_days_hide_is_found_on_full_ones():
    # It keeps 40 kB for each step, and only from days that have all their steps.
    body = """
    global rows
    rows = 1 if step == 0 else rows + 1
    if rows == 130: kept.append(np.ones(130 * 5000))
    """
    result = check(body, steps=130, memory_gb=0.2, horizon_days=40, out="kept")
    assert result.budget.fits is False, str(result)
    assert tickgate.Run("kept/horizon-thin").status == "ok"
    assert result.budget.peak_memory_bytes.projected == pytest.approx((40 * 5.2 + 90) * MB, rel=0.25)


def test_a_fault_on_a_late_day_fails_the_check():
    result = check("np.zeros(20)[date]")
    assert [(o.scenario, o.status) for o in result.scenarios] == [("ordinary", "ok"), ("horizon", "failed")]
    assert "IndexError" in result.scenarios[1].error.message


def test_a_horizon_that_is_cut_short_is_unclear_and_does_not_pass():
    result = check("pass", horizon_minutes=0)
    assert (result.passed, result.budget.fits, result.to_dict()["status"]) == (False, None, "failed")
    assert str(result).endswith("may fail: its budget is unclear.")
