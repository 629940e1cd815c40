import datetime
import json
import signal
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from hypothesis import given, strategies as st

import tickgate
from support import PATIENCE, TICKGATE, background, is_gone, linear, run_in_place, wait_for, write_predictor
from tickgate.backtesting.seams import plan_stretches


class Remembering:
    """Its answers depend on all that it is given: history, dates, ids, flags, and some days of lags."""

    def __init__(self, days):
        self.days, self.means = days, []

    def fit(self, history):
        self.base = history.select(pl.col("responder_6").mean() + pl.col("date_id").min()).collect().item()

    def predict(self, test, lags):
        if lags is not None:
            self.means = [*self.means, lags["responder_6_lag_1"].mean()][-self.days - 1 :]
        seen = pl.col("date_id") + pl.col("row_id") / 100 + pl.col("is_scored") + self.base + sum(self.means)
        return test.select("row_id", responder_6=seen / 100)


@pytest.fixture(scope="module")
def long_path(tmp_path_factory):
    return tickgate.synth(tmp_path_factory.mktemp("long"), days=14, seed=2, steps=4, symbols=3)


@given(st.integers(1, 60), st.integers(1, 9), st.integers(0, 12), st.integers(0, 59))
def test_stretches_cover_each_day_once_and_start_early_enough(days, workers, remembers, warmup):
    warmup %= days
    stretches = plan_stretches(range(days), workers, remembers, warmup)
    assert len(stretches) <= workers
    assert [day for one in stretches for day in range(one.first, one.last + 1)] == list(range(days))
    for earlier, later in pairwise(stretches):
        assert warmup <= earlier.last == later.start + remembers
        assert later.start > 0
    if not warmup:
        even = (days + (workers - 1) * (remembers + 1)) / workers
        assert max(one.last - one.start + 1 for one in stretches) < even + 1


def test_a_split_run_is_the_run_in_one_piece(long_path):
    options = {"days": "3:", "gap_days": 1, "warmup_days": 2, "settings": {"days": 1}}
    whole = run_in_place(Remembering, long_path, **options)
    split = tickgate.Run(tickgate.run(Remembering, long_path, workers=3, remembers_days=1, **options).folder)
    assert [(one.start, one.first, one.last) for one in split.record.split] == [
        (3, 3, 7),
        (6, 8, 10),
        (9, 11, 13),
    ]
    assert split.submission.equals(whole.submission)
    assert split.scored.equals(whole.scored)
    assert split.by_batch.drop("seconds").equals(whole.by_batch.drop("seconds"))
    assert (split.status, split.rows, split.record.scored_rows) == (
        "ok",
        whole.rows,
        whole.record.scored_rows,
    )
    assert split.score == pytest.approx(whole.score, abs=1e-12)


def test_late_labels_and_real_dates_cross_a_seam_unchanged():
    days = pl.date_range(datetime.date(2024, 1, 1), datetime.date(2024, 2, 9), "2d", eager=True)
    noise = np.random.default_rng(0).normal(size=(2, len(days)))
    bars = pl.DataFrame({"day": days, "x": noise[0], "y": noise[1]})
    task = tickgate.Task(date="day", time=None, target="y", features=("x",), delay=3)

    def predict(test, lags):
        return test.select("row_id", y=pl.lit(lags["y_lag_3"].sum()))

    run = tickgate.run(predict, bars, task=task, days="2024-01-07:", workers=2, remembers_days=0)
    assert len(tickgate.Run(run.folder).record.split) == 2
    assert run.scored["date"].to_list() == days[3:].to_list()
    assert run.scored["prediction"].to_list() == pytest.approx(noise[1][:-3])


def test_a_longer_memory_is_found_at_the_seam(long_path):
    options = {"days": "3:", "settings": {"days": 2}}
    whole = run_in_place(Remembering, long_path, **options)
    again = tickgate.run(Remembering, long_path, workers=2, remembers_days=1, out="out", **options)
    assert again.submission.equals(whole.submission)
    assert not again.record.split
    assert "Replayed in one piece: on day 9" in str(again)
    assert not Path("out/stretches").exists()


def test_a_predictor_that_needs_the_first_day_is_replayed_in_one_piece(long_path):
    class NeedsTheStart:
        def __call__(self, test, lags):
            if test["date_id"][0] == 0:
                self.answer = linear
            return self.answer(test, lags)

    run = tickgate.run(NeedsTheStart, long_path, workers=2, remembers_days=0)
    assert (run.status, run.record.split) == ("ok", [])


def test_a_failure_in_a_later_stretch_is_an_ordinary_failure(long_path):
    def predict(test, lags):
        if (test["date_id"][0], test["time_id"][0]) == (11, 2):
            raise ValueError("late")
        return linear(test, lags)

    errors = []
    for options in ({"keep_state": True}, {"workers": 2, "remembers_days": 0}):
        with pytest.raises(tickgate.PredictorError, match="ValueError: late") as caught:
            tickgate.run(predict, long_path, **options)
        errors.append(caught.value)
    whole, split = (tickgate.Run(error.run.folder) for error in errors)
    assert (split.error.kind, split.error.batch, len(split.record.split)) == (
        "exception",
        whole.error.batch,
        2,
    )
    assert split.submission.equals(whole.submission)
    failed = [pl.read_parquet(run.folder / "failed_batch/test.parquet") for run in (whole, split)]
    assert failed[0].equals(failed[1])


def test_sigterm_keeps_the_days_so_far_and_ends_every_stretch(long_path, tmp_path_factory):
    marks = tmp_path_factory.mktemp("marks")
    model = write_predictor(f"if date in (2, 11):\n    open(f'{marks}/{{date}}', 'w')\n    time.sleep(1000)")
    command = ["run", model, "--data", long_path, "--workers", 2, "--remembers-days", 0, "--json"]
    with background(*TICKGATE, *command, stdout=subprocess.PIPE) as process:
        wait_for(lambda: len(list(marks.iterdir())) == 2)
        started = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGTERM)
        stopped = json.loads(process.communicate(timeout=PATIENCE)[0])
    wait_for(lambda: all(is_gone(child.pid) for child in started))
    assert (process.returncode, stopped["error"]["kind"]) == (130, "interrupted")
    assert [day["date"] for day in stopped["days"]] == [0, 1]
    assert [day.date for day in tickgate.Run(Path(stopped["folder"], "stretches/8-13")).record.days] == [
        7,
        8,
        9,
        10,
    ]


@pytest.mark.parametrize(
    "options", [{"workers": 2}, {"workers": 0}, {"remembers_days": -1}, {"remembers_days": 0, "pdb": True}]
)
def test_options_that_cannot_work_are_refused(long_path, options):
    with pytest.raises(tickgate.UsageError):
        tickgate.run("zero", long_path, **options)
    assert not Path("runs").exists()
