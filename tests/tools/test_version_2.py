"""Folders and files that release 0.2.0 wrote open whole, and give the scores that they gave.

They are as it wrote them, but for the backtest's HTML pages, which are left out, and the absolute paths in
own-metric/run.json and backtest/backtest-plan.json, which were made relative.
"""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import tickgate
from support import ROOT, assert_opens_whole, r2_by_hand

FIXTURES = ROOT / "tests/fixtures/version-2"
TABLES = ("by_day", "by_symbol", "by_time", "by_batch", "deciles", "distributions", "resources")


@pytest.fixture(autouse=True)
def copied(own_folder):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)


def read(path):
    return json.loads(Path(path).read_text())


@pytest.mark.parametrize("name", ["whole", "failed", "own-task", "own-metric", "split"])
def test_a_run_folder_opens_whole(name):
    Path("mine.py").unlink()
    assert read(f"{name}/run.json")["format_version"] == 2
    assert_opens_whole(name, TABLES)
    assert name == "own-metric" or tickgate.Run(name).baselines.height


def test_a_runs_rows_give_its_score():
    run = tickgate.Run("whole")
    assert run.score == pytest.approx(r2_by_hand(*run.scored.select("target", "prediction", "weight")))


def test_a_split_run_is_the_run_in_one_piece():
    assert tickgate.compare("own-task", "split").ranking[1].verdict == "identical"


def test_a_backtests_folds_open_as_one_run():
    saved = read("backtest/backtest.json")["pooled"]
    model, constant = "backtest/model-Model", "backtest/constant-50"
    comparison = tickgate.compare(constant, model)
    assert (comparison.days, comparison.rows) == (saved["days"], saved["rows"])
    for line, old in zip(comparison.ranking, saved["ranking"], strict=True):
        assert (line.score, *line.interval) == pytest.approx((old["score"], *old["interval"]), rel=1e-12)
        assert line.verdict == old["verdict"]
    run = tickgate.Run(model)
    rows = pl.concat([fold.scored for fold in run.folds])
    errors = (rows["target"] - rows["prediction"]).abs() * rows["weight"]
    assert run.score == pytest.approx(errors.sum() / rows["weight"].sum())
    assert "2024-02-05:2024-02-22, 2024-02-23:2024-03-13" in tickgate.report(model).read_text()


@pytest.mark.parametrize(("task", "name"), [("task.toml", "own-task"), ("own-metric.toml", "own-metric")])
def test_a_task_file_gives_the_run_that_it_gave(task, name):
    run = tickgate.run("model.py:Model", "prices.csv", task=task, days="2024-02-01:")
    assert run.score == pytest.approx(tickgate.Run(name).score, rel=1e-12)
    assert tickgate.compare(name, run).ranking[1].verdict == "identical"
