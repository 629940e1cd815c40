"""`check` on other tasks than the default."""

import datetime
import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st

import tickgate
from tickgate.checking.sample import take_sample
from tickgate.checking.scenarios import Scenario, scenarios_for
from tickgate.inputs.predictors import parse_predictor
from tickgate.running.options import CheckOptions
from tickgate.running.spec import RunSpec
from tickgate.system.cleanup import private_folder
from tickgate_core.calendar import Span
from tickgate_gateway import open_frame


def statuses(result):
    return {outcome.scenario: outcome.status for outcome in result.scenarios}


def test_hull_is_checked_with_no_data_and_only_by_what_applies_to_it():
    def predict(test):
        return random.random() + 0.01 * abs(test["M4"].fill_null(0)[0])

    result = tickgate.check(predict, task="hull")
    assert statuses(result) == {
        "ordinary": "ok",
        "null-features": "ok",
        "extreme-values": "failed",
        "unscored-days": "ok",
    }
    assert (result.budget.basis, result.deterministic) == ("seen over all 180 days", False)
    assert "DefaultInferenceServer" in str(result)
    assert "plausible" not in str(result)


@pytest.mark.parametrize(
    ("scenario", "words"), [("empty-lags", "IndexError"), ("text-features", "TypeError")]
)
def test_mitsui_gets_what_kaggle_sends_it(scenario, words):
    def predict(test, *lags):
        level = sum(test.drop("date_id", "is_scored").row(0)) + lags[3]["label_date_id"][0]
        return pl.DataFrame({f"target_{number}": [level + number] for number in range(424)})

    result = tickgate.check(predict, task="mitsui", only=scenario, sample_days=3)
    assert statuses(result) == {"ordinary": "ok", scenario: "failed"}, str(result)
    assert words in result.scenarios[1].error.message


WEEKDAYS = [
    day for n in range(20) if (day := datetime.date(2024, 1, 8) + datetime.timedelta(n)).weekday() < 5
]
DATES = {
    "small numbers": pl.Series(range(110, 125), dtype=pl.Int8),
    "spelled numbers": pl.Series([int(f"{day:%Y%m%d}") for day in WEEKDAYS]),
    "dates": pl.Series(WEEKDAYS),
    "text": pl.Series(WEEKDAYS).cast(pl.String),
}


def bars(dates, clock, symbols, delay):
    rows = pl.DataFrame({"day": DATES[dates]})
    if clock:
        times = [0, 1, 2] if clock == "steps" else [datetime.time(9 + hour) for hour in range(3)]
        rows = rows.join(pl.DataFrame({"time": times}), how="cross")
    if clock == "stamps":
        rows = rows.select(day=pl.col("day").dt.combine(pl.col("time")).dt.replace_time_zone("Europe/London"))
    if symbols is not None:
        rows = rows.join(pl.DataFrame({"name": symbols}), how="cross")
    x, y = np.random.default_rng(0).normal(size=(2, len(rows)))
    time, symbol = ("time" if "time" in rows.columns else None), (None if symbols is None else "name")
    task = tickgate.Task("day", time, "y", ("x", "price"), symbol, delay=delay)
    return rows.with_columns(x=x, price=np.exp(x), y=y), task


@settings(max_examples=25)
@given(
    st.sampled_from(
        [(dates, clock) for dates in DATES for clock in (None, "steps", "times")] + [("dates", "stamps")] * 4
    ),
    st.sampled_from(
        [
            None,
            ["A", "B", "C"],
            [7],
            pl.Series([5, 127], dtype=pl.Int8),
            pl.Series(["A", "B"], dtype=pl.Categorical),
        ]
    ),
    st.integers(1, 5),
)
def test_every_scenario_of_any_task_is_sound_data_that_starts_on_the_same_day(calendar, symbols, delay):
    data, task = bars(*calendar, symbols, delay)
    with private_folder() as scratch:
        sample = take_sample(RunSpec.of(CheckOptions(task=task), parse_predictor("zero"), data), 6, scratch)
        scenarios = scenarios_for(sample)
        names = {scenario.name for scenario in scenarios}
        assert ("unseen-symbol" in names, "shorter-day" in names) == (symbols is not None, bool(calendar[1]))
        ordinary = scenarios[0].rows(sample)
        for scenario in [*scenarios, Scenario("horizon", "", lambda sample: sample.days(40))]:
            rows = scenario.rows(sample)
            source = open_frame(rows, sample.task, Span(first=sample.dates[0]), scratch)
            assert source.dates[0] == sample.dates[0]
            assert sum(len(block.dates) for block in source.blocks()) > delay
            assert (rows["price"].drop_nulls() > 0).all()
            if scenario.name not in ("ordinary", "unscored-days"):
                assert not rows.equals(ordinary.head(len(rows))), scenario.name
    assert len(source.dates) == 40
    if calendar[0] == "spelled numbers":
        assert all(datetime.datetime.strptime(str(date), "%Y%m%d") for date in source.dates)
    elif calendar[0] != "small numbers":
        assert all(date.weekday() < 5 for date in source.dates)


def test_a_users_daily_bars_are_checked_on_their_own_dates():
    data, task = bars("dates", None, ["A", "B", "C"], delay=3)
    data = data.with_columns(pl.when(pl.col("day") < WEEKDAYS[-3]).then("y"))  # not known yet

    def predict(test, lags):
        assert not lags["y_lag_3"].has_nulls()
        known = set(test["name"]) <= {"A", "B", "C"}
        return test.select("row_id", y=pl.col("x") if known else pl.lit(0.0))

    result = tickgate.check(predict, data, task=task, only="unseen-symbol")
    assert "fell back to the constant 0 on 4 batches, first at day 2024-01-22" in str(result)
    assert "Kaggle" not in str(result)
    with pytest.raises(tickgate.UsageError, match="not a scenario of this task"):
        tickgate.check(predict, data, task=task, only="longer-day")


def test_days_that_come_round_again_keep_each_labels_wait_across_a_change_of_the_clocks(tmp_path):
    start, end = datetime.datetime(2024, 10, 25), datetime.datetime(2024, 11, 5, 23)
    when = pl.datetime_range(start, end, "1h", time_zone="America/New_York", eager=True)
    rows = pl.DataFrame({"when": when, "known": when.dt.offset_by("1h"), "y": 1.0})
    options = CheckOptions(task=tickgate.Task("when", target="y", known="known"))
    days = take_sample(RunSpec.of(options, parse_predictor("zero"), rows), 6, tmp_path).days(20)
    assert set(pl.concat(day["known"] - day["when"] for day in days)) == {datetime.timedelta(hours=1)}


def test_a_longer_day_stays_within_the_type_of_its_times():
    day, step = np.indices((6, 120)).reshape(2, -1)
    rows = pl.DataFrame({"day": day, "step": step.astype(np.int8), "y": 1.0})

    def predict(test, lags):
        assert test["step"][0] >= 0
        return test.select("row_id", y=0.0)

    assert tickgate.check(
        predict, rows, task=tickgate.Task("day", "step", "y", delay=1), only="longer-day"
    ).passed
