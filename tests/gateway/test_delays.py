"""Any task: late labels, real dates and daily data."""

import datetime
import math
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tickgate
from support import EXAMPLES, assert_same_calls, cli, cli_json, run_in_place
from tickgate import Task

DAYS = [datetime.date(2024, 3, 22) + datetime.timedelta(days) for days in (0, 3, 4, 5, 6, 11, 12, 13)]


def table(seed, dates, timed, symbols):
    """Rows come and go. `position` is what the oracle counts days by; the task does not name it."""
    random = np.random.default_rng(seed)
    day, slot, name = np.indices((len(DAYS), 2 if timed else 1, 3 if symbols else 1)).reshape(3, -1)
    stamps = pl.Series(
        [datetime.datetime.combine(DAYS[d], datetime.time(9 + s)) for d, s in zip(day, slot, strict=True)]
    )
    when = {
        "numbers": stamps.dt.strftime("%Y%m%d").cast(pl.Int64),
        "dates": stamps.dt.date(),
        "text": stamps.dt.date().cast(pl.String),
        "timestamps": stamps.dt.replace_time_zone("Europe/Berlin"),  # the clocks change on the way
    }[dates]
    values = dict(zip("xyz", random.normal(size=(3, len(day))), strict=True))
    rows = pl.DataFrame(
        {"position": day, "when": when, "slot": slot, "name": np.array([*"abc"])[name], **values}
    )
    return rows.filter(pl.Series((random.random(len(day)) < 0.8) | ((slot == 0) & (name == 0))))


class Witness:
    def __init__(self):
        self.calls = []

    def fit(self, history):
        self.history = history.collect()

    def predict(self, test, lags):
        self.calls.append((test, lags))
        return test.select("row_id", y="x")


@pytest.mark.parametrize("dates", ["numbers", "dates", "timestamps"])
@pytest.mark.parametrize("delay", [2, {"y": 2, "z": 1}], ids=["one", "two"])
def test_an_export_of_late_labels_gives_the_same_calls_and_finds_its_truth_in_the_lags(dates, delay):
    rows = table(0, dates, timed=dates != "dates", symbols=True)
    task = Task(
        "when", "slot" if dates == "numbers" else None, "y", ("x",), "name", labels=("y", "z"), delay=delay
    )
    one, other = Witness(), Witness()
    score = run_in_place(one, rows, task=task).score
    assert run_in_place(other, tickgate.export("out", rows, task=task), task=task).score == score
    assert_same_calls(one.calls, other.calls)
    Path("out/solution.parquet").unlink()
    known = rows.filter(pl.col("position").rank("dense", descending=True).over("name") > 2)
    assert run_in_place(Witness(), "out", task=task).score == pytest.approx(
        ((known["x"] - known["y"]) ** 2).mean()
    )


def forward_returns(days, symbols, horizon, seed=0):
    walk = np.random.default_rng(seed).normal(size=(days + horizon, symbols)).cumsum(axis=0)
    day, symbol = np.indices((days, symbols)).reshape(2, -1)
    return pl.DataFrame(
        {"day": day, "name": symbol, "x": 0.0, "y": (walk[horizon:] - walk[:-horizon]).ravel()}
    )


def repeat_the_lag(test, lags):
    return test.select("row_id", y=lags[:, -1] if lags.height else pl.lit(0.0))


@pytest.mark.parametrize(
    ("days", "symbols", "horizon"), [(400, 1, 5), (400, 1, 2), (15, 50, 5), (60, 10, 20)]
)
def test_labels_that_overlap_are_refused_until_the_task_states_a_delay(days, symbols, horizon):
    rows, task = forward_returns(days, symbols, horizon), Task("day", None, "y", ("x",), "name", metric="r2")
    with pytest.raises(tickgate.DataError, match=r"y correlates 0\.\d+ .* delay = 5"):
        run_in_place(repeat_the_lag, rows, task=task)
    assert run_in_place(repeat_the_lag, rows, task=replace(task, delay=horizon)).score < 0


def test_labels_that_do_not_overlap_need_no_delay():
    task = Task("day", None, "y", ("x",), "name")
    for seed in range(40):
        rows = forward_returns(days=5 + 3 * seed, symbols=1 + seed % 5, horizon=1, seed=seed)
        assert next(tickgate.batches(rows, task=task))[1].columns == ["day", "name", "label_date", "y_lag_1"]


def test_a_failure_and_the_options_speak_in_the_users_own_dates():
    def predict(test, lags):
        return test.select("row_id", y=1 / (test["when"][0].hour - 10))

    task = Task("when", None, "y", ("x",), "name", delay=1)
    rows = table(1, "timestamps", True, True)
    with pytest.raises(tickgate.PredictorError, match="at when 2024-03-26 10:00:00") as caught:
        run_in_place(predict, rows, task=task, days="2024-03-26:")
    error = tickgate.Run(caught.value.run.folder).error
    assert (error.date_id, error.time_id) == (datetime.date(2024, 3, 26), "10:00:00")
    with pytest.raises(tickgate.UsageError, match="dates look like 2024-03-22"):
        tickgate.run("zero", rows, task=task, days="3:")


def test_ridge_learns_from_labels_that_come_late():
    rows = table(0, "dates", False, True).filter(name="a").with_columns(y=pl.col("x").clip(-3, 3) / 2)
    task = Task("when", None, "y", ("x",), "name", delay=3)
    assert tickgate.run("ridge:1e-9", rows, task=task, warmup_days=3).score < 1e-12


def test_the_example_takes_daily_bars_to_a_rank_ic_with_its_interval():
    folder = EXAMPLES / "daily_bars"
    subprocess.run([sys.executable, folder / "make_data.py", "bars.csv"], check=True)
    options = ["--task", folder / "task.toml", "--data", "bars.csv", "--days", "2023-01-03:", "--out", "run"]
    record = cli_json("run", folder / "model.py", *options)
    bars = pl.read_csv("bars.csv", schema_overrides={"ticker": pl.String}).drop_nulls().to_pandas()
    by_day = [(-day.return_1d).corr(day.forward_5d, method="spearman") for _, day in bars.groupby("date")]
    assert record["score"] == pytest.approx(math.fsum(by_day) / len(by_day), abs=1e-12)
    assert (record["unlabelled_rows"], record["days"][0]["date"]) == (5 * 30, "2023-01-03")
    low, high = tickgate.Run("run").interval
    assert 0 < low < record["score"] < high
    assert cli("report", "run").returncode == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"features": ("x", "y")}, "would leak"),
        ({"features": ("x", "y_lag_1")}, "two roles"),
        ({"features": "x"}, "list of names"),
        ({"clip": (5, -5)}, "low, high"),
        ({"metric": "r3"}, "not a metric"),
        ({"metric": "rank_ic"}, "needs a task with a symbol"),
        ({"delay": 0}, "at least 1"),
        ({"delay": {"z": 2}}, "name each label"),
        ({"types": {"x": "float"}}, "not a type"),
    ],
)
def test_a_task_checks_itself_however_it_is_made(change, words):
    with pytest.raises(tickgate.UsageError, match=words):
        replace(Task("day", "slot", "y", ("x",)), **change)


@pytest.mark.parametrize("case", ["every third day", "all new"])
def test_an_export_of_symbols_that_miss_days_gives_the_same_score_and_interval(case):
    day, name = np.indices((60, 6)).reshape(2, -1)
    rows = pl.DataFrame({"day": day, "name": name, "y": np.random.default_rng(0).normal(size=len(day))})
    rows = rows.filter(day % 3 == name % 3 if case == "every third day" else (day < 30) == (name < 3))
    task = tickgate.Task("day", target="y", symbol="name", delay=2)
    direct, again = (
        tickgate.run(data=data, task=task) for data in (rows, tickgate.export("out", rows, task=task))
    )
    assert again.record.overlap == direct.record.overlap
    assert (again.score, *again.interval) == pytest.approx((direct.score, *direct.interval))
