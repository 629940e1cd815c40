from pathlib import Path

import polars as pl
import pytest

import tickgate
from support import run_in_place, write

TASK = """
metric = "mae"
[columns]
date = "day"
time = "slot"
features = ["load"]
target = "price"
id = "order"
"""
ROWS = pl.DataFrame(
    {
        "day": [20240131] * 3 + [20240201] * 2,
        "slot": [1, 1, 2, 1, 2],
        "order": [9, 4, 7, 1, 30],
        "load": [50, 60, 70, 80, 90],
    }
).with_columns(price=pl.col("load") + 2.5, secret=1)


def test_nothing_of_jane_streets_leaks_into_another_task():
    calls = []

    def predict(test, lags):
        calls.append((test, lags))
        return test.select("order", price="load")

    run = run_in_place(predict, ROWS, task=write("task.toml", TASK))
    assert (run.score, run.record.clipped, run.task.limits) == (2.5, 0, tickgate.Limits())
    assert run.submission.rows() == ROWS["order", "load"].rows()
    assert calls[0][0].rows(named=True)[0] == {
        "order": 9,
        "day": 20240131,
        "slot": 1,
        "is_scored": True,
        "load": 50,
    }
    assert calls[2][1].rows(named=True)[0] == {
        "day": 20240201,
        "slot": 1,
        "label_date": 20240131,
        "price_lag_1": 52.5,
    }
    assert tickgate.score(run.folder / "submission.parquet", run.folder / "solution.parquet").score == 2.5
    assert "responder" not in tickgate.report(run).read_text() + Path(run.folder, "run.json").read_text()


def test_a_task_may_ask_for_clipping():
    run = tickgate.run("constant:100", ROWS, task=write("task.toml", "clip = [0, 52.5]" + TASK))
    assert (run.score, run.record.clipped) == (20, 5)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (TASK.replace('["load"]', '["load", "price"]'), "would leak"),
        (TASK.replace("features", "feature"), "Did you mean features"),
        (TASK.replace('target = "price"', ""), "missing required field `target`"),
        (TASK.replace('metric = "mae"', ""), "missing required field `metric`"),
        (TASK.replace("mae", "r3"), "not a metric"),
        (TASK + "[limits]\ntimeout = '5'", "got `str` - at `limits.timeout`"),
        ("clip = [5, -5]" + TASK, "low, high"),
        ("format_version = 4" + TASK, "later tickgate"),
        ("metric = ", "task.toml"),
    ],
)
def test_a_bad_task_file_names_the_cause(source, words):
    with pytest.raises(tickgate.DataError, match=words):
        tickgate.run("zero", ROWS, task=write("task.toml", source))


def test_labels_that_are_not_numbers_are_refused():
    with pytest.raises(tickgate.DataError, match="price must hold numbers, but holds 'dear'"):
        tickgate.run("zero", ROWS.with_columns(price=pl.lit("dear")), task=write("task.toml", TASK))


def test_a_task_survives_export():
    task = write("task.toml", TASK)
    assert tickgate.run("constant:52.5", tickgate.export("out", ROWS, task=task), task=task).score == 20
