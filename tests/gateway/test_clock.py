"""Labels arrive when they are known: never early, never late, and once."""

import datetime
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st

import tickgate
from support import assert_same_calls, cli_json, run_in_place, write
from tickgate import Task
from tickgate_core.metrics.days import DaySums

HOUR = datetime.timedelta(hours=1)
DURATIONS = {"20m": HOUR / 3, "1h": HOUR, "3h30m": 3.5 * HOUR, "24h": 24 * HOUR, "2d": 48 * HOUR}
# Each is a few days before the clocks change in Berlin.
STARTS = [datetime.datetime(2024, 3, 28), datetime.datetime(2024, 10, 24)]


def market(seed, shape):
    """Days, hours and symbols all have gaps. Only the oracle reads `instant`, `day` and `settled`."""
    random = np.random.default_rng(seed)
    instants = pl.Series([STARTS[seed % 2] + hour * HOUR for hour in range(24 * 8)])
    local = instants
    if shape in ("Europe/Berlin", "Asia/Tokyo"):
        local = instants.dt.replace_time_zone("UTC").dt.convert_time_zone(shape)
    rows = pl.DataFrame({"instant": instants, "when": local, "day": local.dt.date()})
    hours = [0] if shape == "dates" else [0, 1, 2, 3, 9, 22, 23]
    rows = rows.filter(pl.col("when").dt.hour().is_in(hours)).join(
        pl.DataFrame({"name": [*"abc"]}), how="cross"
    )
    open_days = {pair: random.random() < 0.7 for pair in rows["day", "name"].rows()}
    rows = rows.filter(
        pl.Series([open_days[pair] and random.random() < 0.8 for pair in rows["day", "name"].rows()])
    )
    waits = pl.Series(
        [None if wait > 70 else int(wait) * HOUR / 2 for wait in random.integers(1, 80, len(rows))]
    )
    rows = rows.with_columns(
        *(pl.Series(name, random.normal(size=len(rows))) for name in "xyz"),
        settled=rows["instant"] + waits,
        known=rows["when"] + waits,
        slot=pl.col("when").dt.time(),
    )
    return rows.with_columns(when="day") if shape in ("dates", "date and time") else rows


def arrivals(rows, delay):
    """For each row, the instant of the batch that brings its label, or None.

    One row at a time, by the docs.
    """
    batches, days_of = sorted(set(rows["instant", "day"].rows())), defaultdict(list)
    for name, day in sorted(set(rows["name", "day"].rows())):
        days_of[name].append(day)
    found = []
    for row in rows.iter_rows(named=True):
        if isinstance(delay, int):
            later = [day for day in days_of[row["name"]] if day > row["day"]][delay - 1 : delay]
            due = [instant for instant, day in batches if day in later]
        else:
            known = row["settled"] if delay == "known" else row["instant"] + DURATIONS[delay]
            due = [instant for instant, _ in batches if known and instant >= known]
        found.append(due[0] if due else None)
    return pl.Series(found, dtype=pl.Datetime("us"))


class Witness:
    def __init__(self):
        self.calls, self.histories = [], []

    def fit(self, history):
        self.histories.append((len(self.calls), history.collect()))

    def predict(self, test, lags):
        self.calls.append((test, lags))
        return test.select("row_id", y="x")


ONE_DELAY = st.integers(1, 3) | st.sampled_from(list(DURATIONS))


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10_000),
    shape=st.sampled_from(["naive", "Europe/Berlin", "Asia/Tokyo", "dates", "date and time"]),
    delays=st.tuples(ONE_DELAY, ONE_DELAY) | st.sampled_from([(2, 2), ("1h", "1h"), ("known", "known")]),
    first=st.integers(0, 3),
    gap=st.integers(0, 1),
    refit=st.sampled_from([None, 1, 2]),
    block_cells=st.sampled_from([1, 300, 10**6]),
    lockstep=st.booleans(),
)
def test_the_replay_agrees_with_a_naive_queue(seed, shape, delays, first, gap, refit, block_cells, lockstep):
    rows, delay = market(seed, shape), dict(zip("yz", delays, strict=True))
    when = {"known": "known"} if "known" in delays else {"delay": delay}
    task = Task(
        "when", "slot" if shape == "date and time" else None, "y", ("x",), "name", labels=("y", "z"), **when
    )
    days = sorted(set(rows["day"]))
    due = {name: arrivals(rows, delay[name]) for name in "yz"}

    def replay(data):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("tickgate_gateway.data.table_source._BLOCK_CELLS", block_cells)
            options = {
                "days": (days[first], None),
                "gap_days": gap,
                "refit_days": refit,
                "lockstep": lockstep,
            }
            run_in_place(witness := Witness(), data, task=task, **options)
        return witness

    seen = replay(rows)
    batches = rows.filter(pl.col("day") >= days[first])["instant", "day"].unique(maintain_order=True).rows()
    for index, ((now, today), (_, lags)) in enumerate(zip(batches, seen.calls, strict=True)):
        is_morning = not index or batches[index - 1][1] != today
        counts_days = any(isinstance(one, int) for one in delays)
        assert (lags is not None) == (
            (is_morning and counts_days) or any((one == now).any() for one in due.values())
        )
        for name in "yz" if lags is not None else ():
            column = f"{name}_lag_{delay[name]}" if isinstance(delay[name], int) else f"{name}_lag"
            expected = rows.filter(due[name] == now)
            expected = expected.sort("settled", maintain_order=True) if task.known else expected
            own_date = "label_date" if shape.startswith("date") else "when"
            got = lags.drop_nulls(column).select(own_date, *task.keys[1:], column)
            assert got.equals(expected.select(*task.keys, name).rename({"when": own_date, name: column}))
            assert own_date == "when" or set(lags["when"]) <= {today}

    assert [batches[calls][1] for calls, _ in seen.histories] == days[first :: refit or 99]
    for calls, history in seen.histories:
        now, today = batches[calls]
        known = rows.with_columns(pl.when(due[name] <= now).then(name).alias(name) for name in "yz")
        end = today if calls else days[max(0, first - gap)]
        assert history.equals(known.filter(pl.col("day") < end)[task.train_columns])

    # What is unknown at some batch is changed, and nothing that is given by then may change.
    count = 1 + seed % len(batches)
    now = batches[count - 1][0]
    changed = rows.with_columns(
        pl.when(due[name] <= now).then(name).otherwise(7.0).alias(name) for name in "yz"
    )
    changed = changed.with_columns(pl.when(pl.col("settled") <= now).then("known"))
    other = replay(changed.filter((pl.col("day") <= batches[count - 1][1]) | (pl.col("name") != "b")))
    assert_same_calls(seen.calls[:count], other.calls[:count])
    for (calls, history), (_, others) in zip(seen.histories, other.histories, strict=False):
        assert calls >= count or history.equals(others)


def hourly(days, horizon, symbols=5, seed=0):
    """Random walks round the clock, with the return over so many hours as the label."""
    walk = np.random.default_rng(seed).normal(size=(24 * days + horizon, symbols)).cumsum(axis=0)
    hour, name = np.indices((24 * days, symbols)).reshape(2, -1)
    when = np.datetime64("2024-01-01", "us") + hour.astype("m8[h]")
    return pl.DataFrame(
        {"when": when, "name": name, "x": 0.0, "y": (walk[horizon:] - walk[:-horizon]).ravel()}
    )


HOURLY = Task("when", None, "y", ("x",), "name", metric="ic")
COLUMNS = "[columns]\ndate = 'when'\nsymbol = 'name'\ntarget = 'y'\nfeatures = ['x']"


class Newest:
    def __init__(self):
        self.values = {}

    def predict(self, test, lags):
        self.values |= {} if lags is None else dict(zip(lags["name"], lags[:, -1], strict=True))
        return pl.DataFrame(
            {"row_id": test["row_id"], "y": [self.values.get(name, 0.0) for name in test["name"]]}
        )


@pytest.mark.parametrize(("days", "symbols", "horizon"), [(60, 10, 24), (30, 5, 4), (20, 1, 4)])
def test_labels_that_run_past_midnight_are_refused_until_the_task_states_a_duration(days, symbols, horizon):
    rows = hourly(days, horizon, symbols)
    with pytest.raises(tickgate.DataError, match=r'first y correlates 0\.\d+ .* delay = "4h"'):
        run_in_place(Newest, rows, task=HOURLY)
    if symbols > 1:
        low, high = run_in_place(Newest, rows, task=replace(HOURLY, delay=horizon * HOUR)).interval
        assert -0.2 < low < 0 < high < 0.2


def test_a_run_that_passes_the_overlap_test_takes_its_delay_on_trust():
    assert "states no delay" in str(run_in_place(Newest, hourly(10, 1), task=HOURLY))


def test_a_task_file_of_version_1_is_tested_for_overlap_too():
    text = f"format_version = 1\nmetric = 'mae'\n{COLUMNS}"
    with pytest.raises(tickgate.DataError, match="correlates"):
        tickgate.run("zero", hourly(30, 24), task=write("task.toml", text))


def test_a_coin_among_shares_does_not_shorten_their_delay():
    daily = hourly(70, 1).filter(pl.col("when").dt.hour() == 0).with_columns(pl.col("when").dt.date())
    shares = daily.filter(pl.col("name") > 0, pl.col("when").dt.weekday() < 6)
    task, replays = replace(HOURLY, delay=5), []
    for rows in (shares, pl.concat([shares, daily.filter(name=0)])):
        replays.append(
            pl.concat(lags for _, lags in tickgate.batches(rows, task=task)).filter(pl.col("name") > 0)
        )
    assert replays[0].equals(replays[1])
    assert run_in_place(Newest, rows, task=task).record.overlap == 7


@pytest.mark.parametrize(
    ("known", "words"),
    [
        (pl.col("when"), "known is not after the row's own time"),
        (pl.col("when").dt.replace_time_zone("UTC"), "cannot be compared with when"),
        (pl.lit(3), "cannot be compared with when"),
    ],
)
def test_a_known_time_that_cannot_be_right_is_refused(known, words):
    with pytest.raises(tickgate.DataError, match=words):
        next(tickgate.batches(hourly(2, 1).with_columns(known=known), task=replace(HOURLY, known="known")))


@pytest.mark.parametrize("delay", ["5", "1mo", "15M", "0m", "-1h", "1.5h", 1.5, True, -HOUR])
def test_a_delay_that_could_be_read_in_another_way_is_refused(delay):
    with pytest.raises(tickgate.UsageError, match="delay must be"):
        replace(HOURLY, delay=delay)


@pytest.mark.parametrize(
    ("spelling", "declared"),
    [
        ("%Y.%m.%d %H:%M", None),
        ("%Y%m%d %H%M%S", None),
        ("%Y%m%d %H%M%S%3f", None),
        ("%s", "Datetime[s]"),
        ("%s%3f", "Datetime[ms]"),
    ],
)
def test_timestamps_are_read_as_people_save_them(spelling, declared):
    rows = hourly(3, 2).with_columns(known=pl.when(pl.col("name") > 0).then(pl.col("when") + 2 * HOUR))
    task = replace(HOURLY, known="known")
    rows.with_columns(pl.col("when", "known").dt.strftime(spelling)).write_csv("rows.csv")
    if declared:
        with pytest.raises(tickgate.DataError, match=declared.replace("[", r"\[")):
            run_in_place(Newest, "rows.csv", task=task)
        with pytest.raises(tickgate.DataError, match="no likely"):
            run_in_place(Newest, "rows.csv", task=replace(task, types={"when": "Datetime[us]"}))
    types = {"when": declared, "known": declared} if declared else {}
    run = run_in_place(Newest, "rows.csv", task=replace(task, types=types))
    assert run.score == run_in_place(Newest, rows, task=task).score


@pytest.mark.parametrize("when", [{"delay": "3h"}, {"known": "known"}])
def test_text_with_offsets_keeps_true_time_across_a_change_of_the_clocks(when):
    stamps = (
        (pl.col("when") + datetime.timedelta(88))
        .dt.replace_time_zone("UTC")
        .dt.convert_time_zone("Europe/Berlin")
    )
    rows = hourly(4, 3).with_columns(when=stamps).with_columns(known=pl.col("when") + 3 * HOUR)
    rows.write_csv("rows.csv")
    task = replace(HOURLY, **when)
    assert run_in_place(Newest, "rows.csv", task=task).score == run_in_place(Newest, rows, task=task).score


def test_each_file_of_a_folder_gives_its_name_as_the_symbol():
    rows, task = (
        hourly(3, 1, 2).with_columns(pl.format("BRK.{}", "name").alias("name")),
        replace(HOURLY, delay="1h"),
    )
    Path("bars").mkdir()
    rows.filter(name="BRK.0").drop("name").write_csv("bars/BRK.0.csv")
    rows.filter(name="BRK.1").drop("name").write_parquet("bars/BRK.1.parquet")
    assert_same_calls(list(tickgate.batches("bars", task=task)), list(tickgate.batches(rows, task=task)))


def test_days_without_labels_are_said_to_have_none():
    run = tickgate.run("zero", hourly(2, 1).with_columns(y=None), task=replace(HOURLY, delay="1h"))
    assert "no labels yet" in run.record.no_score


def test_check_backtest_workers_the_stage_and_calibrate_all_ask_the_clock():
    rows = hourly(12, 30, 3).with_columns(x=pl.col("y") + pl.col("y").shuffle(0))
    Path("input").mkdir()
    rows.write_parquet("input/rows.parquet")
    write("task.toml", f"metric = 'mse'\ndelay = '30h'\n{COLUMNS}")
    model = """
        import datetime, polars as pl
        on_disk = pl.read_parquet("/kaggle/input/rows.parquet").drop_nulls()["when"].max()
        def fit(history):
            global mean, newest
            known = history.collect().drop_nulls()
            mean, newest = known["y"].mean(), known["when"].max()
        def predict(test, lags):
            assert on_disk <= newest <= test["when"][0] - datetime.timedelta(hours=30)
            return test.select("row_id", y=mean + pl.col("x").fill_null(0))
    """
    options = [
        write("model.py", model),
        "--task=task.toml",
        "--data=input/rows.parquet",
        "--kaggle-input=input",
    ]
    assert cli_json("check", *options, "--only=unseen-symbol")["status"] == "ok"
    options += ["--days=2024-01-05:", "--refit-days=2"]
    whole = cli_json("run", *options, "--out=whole")
    split = cli_json("run", *options, "--workers=2", "--remembers-days=0")
    assert len(split["split"]) == 2 and split["score"] == pytest.approx(whole["score"], rel=1e-12)
    folds = cli_json("backtest", *options, "--folds=2", "--fold-days=4")
    assert folds["pooled"]["ranking"][0]["score"] == pytest.approx(whole["score"], rel=1e-12)
    # The last labels of the 6th are known at 05:00 on the 8th, and those of the 7th too late for the 9th.
    found = tickgate.calibrate("whole")
    assert (found.fit_dates[1].day, found.test_dates[0].day) == (6, 9)


def test_time_in_a_refit_is_no_batchs_and_a_refit_needs_a_fit():
    class Slow(Newest):
        def fit(self, history):
            time.sleep(1.2 * bool(self.values))

    task = replace(HOURLY, delay="1h")
    run = run_in_place(Slow, hourly(2, 1), task=task, refit_days=1, timeout=1)
    assert run.record.refit_seconds >= 1.2 > run.record.latency.max
    with pytest.raises(tickgate.UsageError, match=r"calls fit\(history\)"):
        run_in_place(Newest, hourly(2, 1), task=task, refit_days=1)


def test_in_lock_step_no_label_is_in_the_predictors_process_early():
    model = """
        import gc, datetime, polars as pl
        def predict(test, lags):
            for frame in gc.get_objects():
                if isinstance(frame, pl.DataFrame) and "y_lag" in frame.columns:
                    assert frame["when"].max() <= test["when"][0] - datetime.timedelta(hours=2)
            return test.select("row_id", y="x")
    """
    assert (
        tickgate.run(
            write("model.py", model), hourly(1, 2), task=replace(HOURLY, delay="2h"), lockstep=True
        ).batches
        == 24
    )


@pytest.mark.parametrize("horizon", [2, 24])
def test_intervals_on_overlapping_intraday_labels_cover_the_truth(horizon, monkeypatch):
    """Predictions are as slow to change as the labels are, and have nothing to do with them."""
    monkeypatch.setattr("tickgate_core.metrics.days._RESAMPLES", 300)
    run = run_in_place(Newest, hourly(60, horizon, 3), task=replace(HOURLY, delay=horizon * HOUR))
    covered = 0
    for seed in range(100):
        labels, predictions = (hourly(60, horizon, 3, 2 * seed + side)["y"] for side in (0, 1))
        rows = run.scored.with_columns(target=labels, prediction=predictions)
        low, high = DaySums(rows, run.metric, run.record.overlap).interval()
        covered += low < 0 < high
    assert 90 <= covered <= 99
