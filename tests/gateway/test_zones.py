"""However times are saved, a label arrives at the same instant, and a batch stays one batch."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tickgate
from support import run_in_place
from tickgate import Task


def hours(start, count, zone=None):
    return pd.date_range(start, periods=count, freq="h", tz=zone)


def arrivals(data, task):
    """For each label, which here is its row's number, the number of the batch that brings it."""
    batches = enumerate(tickgate.batches(data, task=task))
    return {label: number for number, (_, lags) in batches if lags is not None for label in lags["y_lag"]}


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_that_pandas_saves_as_midnights_take_their_time_from_its_column(zone):
    stamps = hours("2024-01-01", 60, zone)
    rows = pd.DataFrame({"day": stamps.normalize(), "slot": stamps.time, "y": range(60)})
    task = Task("day", "slot", "y", delay="24h")
    assert arrivals(rows, task) == {row: row + 24 for row in range(36)}
    with pytest.raises(tickgate.DataError, match="timestamps and no time column"):
        arrivals(rows.assign(day=rows.day + pd.Timedelta("16h")), task)


@pytest.mark.parametrize("form", ["frame", "parquet", "feather", "csv"])
@pytest.mark.parametrize("zones", [("UTC", "-05:00"), ("+05:30", "UTC"), ("+09:00", "-03:30")])
def test_known_may_have_another_offset_than_the_date(form, zones):
    stamps = hours("2024-01-01", 30, "UTC")
    when, known = stamps.tz_convert(zones[0]), (stamps + pd.Timedelta("6h")).tz_convert(zones[1])
    rows = pd.DataFrame({"when": when, "known": known, "y": range(30)})
    if form != "frame":
        getattr(rows, f"to_{form}")(f"rows.{form}")
    found = arrivals(rows if form == "frame" else f"rows.{form}", Task("when", target="y", known="known"))
    assert found == {row: row + 6 for row in range(24)}


def test_one_known_without_an_offset_costs_the_others_nothing():
    stamps, task = hours("2024-01-01", 30, "UTC"), Task("when", target="y", known="known")
    known = list((stamps + pd.Timedelta("12h")).strftime("%Y-%m-%dT%H:%M:%SZ"))
    rows = pd.DataFrame({"when": stamps.tz_convert("+09:00").astype(str), "y": range(30)})
    found = arrivals(rows.assign(known=["9999-12-31", *known[1:]]), task)
    assert found == {row: row + 12 for row in range(1, 18)}
    with pytest.raises(tickgate.DataError, match="'2024-01-01 20:00' has none"):
        arrivals(rows.assign(known=["2024-01-01 20:00", *known[1:]]), task)


def test_a_label_that_is_due_in_a_skipped_hour_comes_after_it():
    when = pd.date_range("2022-09-09 12:00", periods=4, tz="America/Santiago")  # the 11th has no midnight
    rows = pd.DataFrame({"when": when, "known": when.date + datetime.timedelta(1), "y": range(4)})
    assert arrivals(rows, Task("when", target="y", known="known")) == {0: 1, 1: 2, 2: 3}


def test_the_hour_that_comes_twice_is_two_batches_of_a_ranking():
    stamps, random = hours("2024-11-02 20:00", 12, "America/New_York"), np.random.default_rng(0)
    rows = pd.DataFrame({"when": stamps.repeat(6), "name": [*"abcdef"] * 12})
    rows[["x", "y"]] = random.normal(size=(72, 2))
    task = Task("when", None, "y", ("x",), "name", metric="rank_ic", delay="1h")
    run = run_in_place(lambda test, lags: test.select("row_id", y="x"), rows, task=task)
    by_hand = [batch.x.corr(batch.y, "spearman") for _, batch in rows.groupby("when")]
    assert run.score == pytest.approx(np.mean(by_hand))
    assert run.ic["ic"].to_list() == pytest.approx(by_hand)
    assert run.predictions.select(pl.exclude("prediction")).is_unique().all()
    assert tickgate.diff(run, run.predictions).same
    assert tickgate.score(run.submission, run.folder / "solution.parquet").score == pytest.approx(run.score)


def test_a_pandas_column_with_several_offsets_keeps_each_rows_day():
    days = pd.date_range("2024-03-07", periods=8, tz="America/New_York")
    written = pd.Series([datetime.datetime.fromisoformat(str(day)) for day in days], dtype=object)
    rows = pd.DataFrame({"when": written, "y": range(8), "unused": pd.qcut(range(8), 2)})
    sent = [test["when"][0] for test, _ in tickgate.batches(rows, task=Task("when", target="y", delay=1))]
    assert sent == list(days.tz_localize(None))


@pytest.mark.parametrize("case", ["a zone", "numbers", "dates"])
def test_diff_matches_rows_however_the_other_side_spells_their_time(case):
    stamps = pd.date_range("2024-01-01", periods=9, freq="D", tz="UTC")
    ours, theirs, types = {
        "a zone": (stamps.tz_convert("America/New_York"), stamps.astype(str), {}),
        "numbers": (*[[int(stamp.timestamp()) for stamp in stamps]] * 2, {"when": "Datetime[s]"}),
        "dates": (stamps.date, stamps.tz_localize(None), {}),
    }[case]
    rows = pd.DataFrame({"when": ours, "x": np.arange(9.0), "y": 1.0})
    task = Task("when", None, "y", ("x",), types=types, delay=1)
    run = run_in_place(lambda test, lags: test.select("row_id", y="x"), rows, task=task)
    found = tickgate.diff(run, pd.DataFrame({"when": theirs, "prediction": rows.x}))
    assert (found.rows, found.differing) == (9, 0)


def test_score_reads_dates_in_the_type_that_the_task_declares():
    truth = pl.DataFrame({"row_id": range(48), "when": 1704067200 + 3600 * np.arange(48), "y": 1.0})
    task = Task(
        "when", target="y", types={"when": "Datetime[s]"}, metric=lambda rows: rows["date"].n_unique()
    )
    assert tickgate.score(truth.select("row_id", y=0.0), truth, task=task).score == 2


def test_midnights_with_an_offset_that_changes_give_no_label_early():
    stamps = hours("2024-03-09", 70, "America/New_York")
    rows = pd.DataFrame({"day": stamps.normalize(), "slot": stamps.time, "y": range(70)})
    rows.assign(known=stamps + pd.Timedelta("3h")).to_csv("rows.csv")
    found = arrivals("rows.csv", Task("day", "slot", "y", known="known"))
    assert found and all(batch >= row + 3 for row, batch in found.items())


def test_a_zoned_frame_and_its_csv_are_compared_or_both_refused():
    stamps = hours("2024-11-02 00:00", 30, "America/New_York")
    rows, task = (
        pd.DataFrame({"row_id": range(30), "when": stamps, "y": 1.0}),
        Task("when", target="y", delay="1h"),
    )
    rows.head(20).to_csv("before.csv")
    runs = [tickgate.run(data=data, task=task) for data in (rows.head(20), "before.csv")]
    assert tickgate.compare(*runs).ranking[1].verdict == "identical"
    rows.to_csv("across.csv")
    with pytest.raises(tickgate.DataError, match="several offsets"):
        tickgate.score(rows[["row_id", "y"]], "across.csv", task=task, metric=lambda rows: 0.0)
