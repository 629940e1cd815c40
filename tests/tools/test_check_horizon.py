"""The budget through real processes, with small limits. The figures at full scale are in test_budget.py."""

import pytest

import tickgate
from support import write_predictor
from tickgate.inputs.made_up import synthetic_days
from tickgate_core.competitions import DEFAULT

MB = 1e6
TOP = "from collections import deque\nkept, month, rows = [], deque(maxlen=31), 0"


def check(body, steps=3, **options):
    data = synthetic_days(DEFAULT, range(4), steps=steps, symbols=2, steady=True)
    return tickgate.check(write_predictor(body, TOP), data, sample_days=3, **{"only": "ordinary"} | options)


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
    result = check(body, steps=130, memory_gb=0.2, horizon_days=40)
    assert result.budget.fits is False, str(result)
    assert result.budget.peak_memory_bytes.projected == pytest.approx((40 * 5.2 + 90) * MB, rel=0.25)


def test_a_buffer_with_a_slot_for_each_call_fails_on_the_day_that_it_is_full():
    result = check("global rows\nnp.zeros(3000)[rows]\nrows += 1", steps=130, horizon_days=40)
    failure = result.scenarios[-1]
    assert (result.passed, failure.scenario, failure.error.date_id - 1) == (False, "horizon", 23), str(result)
    assert "23 of 40 days had no fault" in result.budget.basis


def test_the_thinned_horizon_meets_a_fault_that_comes_with_a_late_date():
    result = check("np.zeros(100)[date]", steps=40, only="thinned-horizon")
    assert [outcome.status for outcome in result.scenarios] == ["ok", "failed"] and result.budget is None


def test_the_replay_stops_before_the_machine_runs_out_of_memory(monkeypatch):
    monkeypatch.setattr("tickgate.checking.horizon._MACHINE_SHARE", 0)
    result = check("pass")
    assert (result.passed, result.budget.fits) == (False, None)
    assert "this machine's memory" in result.budget.basis


def test_a_fault_on_a_late_day_fails_the_check():
    result = check("np.zeros(20)[date]")
    assert [(o.scenario, o.status) for o in result.scenarios] == [("ordinary", "ok"), ("horizon", "failed")]
    assert "IndexError" in result.scenarios[1].error.message


def test_a_horizon_that_is_cut_short_is_unclear_and_does_not_pass():
    result = check("pass", horizon_minutes=0)
    assert (result.passed, result.budget.fits, result.to_dict()["status"]) == (False, None, "failed")
    assert str(result).endswith("may fail: its budget is unclear.")
    assert "2 of 120 days had no fault" in str(result) and "All would take about" in str(result)
