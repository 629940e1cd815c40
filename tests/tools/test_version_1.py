"""Folders and files that the first release wrote open whole, and give the scores that they gave."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import tickgate
from support import ROOT, assert_opens_whole, r2_by_hand

FIXTURES = ROOT / "tests/fixtures/version-1"
TABLES = ("by_day", "by_symbol", "by_time", "by_batch", "deciles", "distributions", "baselines", "resources")


@pytest.fixture(autouse=True)
def copied(own_folder):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)


@pytest.mark.parametrize("name", ["whole", "failed", "own-task"])
def test_a_run_folder_opens_whole(name):
    assert_opens_whole(name, TABLES)


def test_a_backtests_folds_open_as_one_run():
    saved = json.loads(Path("backtest/backtest.json").read_text())["pooled"]
    zero, noise = "backtest/zero-f9194e", "backtest/noise-efe2a5"
    comparison = tickgate.compare(noise, zero)
    assert (comparison.days, comparison.rows) == (saved["days"], saved["rows"])
    for line, old in zip(comparison.ranking, saved["ranking"], strict=True):
        assert (line.score, *line.interval) == pytest.approx((old["score"], *old["interval"]), rel=1e-12)
        assert line.verdict == old["verdict"]
    run = tickgate.Run(noise)
    rows = pl.concat([fold.scored for fold in run.folds])
    assert run.score == pytest.approx(r2_by_hand(rows["target"], rows["prediction"], rows["weight"]))
    assert "2:4, 5:7" in tickgate.report(noise).read_text()
    assert tickgate.calibrate(noise).test_dates == (5, 7)


def test_folds_that_are_not_one_whole_backtest_get_no_score():
    noise = Path("backtest/noise-efe2a5")
    with pytest.raises(tickgate.DataError, match="Name one that it holds: noise-efe2a5, zero"):
        tickgate.Run("backtest")
    (noise / "8-9").mkdir()
    assert (tickgate.Run(noise).score, tickgate.Run(noise).status) == (None, "failed")
    shutil.copytree(noise / "5-7", noise / "8-9", dirs_exist_ok=True)
    with pytest.raises(tickgate.DataError, match="both hold date 5"):
        tickgate.Run(noise)
    shutil.copytree("backtest/zero-f9194e/5-7", noise / "8-9", dirs_exist_ok=True)
    with pytest.raises(tickgate.DataError, match="differ in their predictor"):
        tickgate.Run(noise)


def test_a_task_file_gives_the_run_that_it_gave():
    run = tickgate.run("constant:50", "prices.csv", task="task.toml")
    assert run.score == pytest.approx(tickgate.Run("own-task").score, rel=1e-12)
    assert tickgate.compare("own-task", run).ranking[1].verdict == "identical"


def test_a_run_never_reads_the_files_of_one_that_took_its_place():
    run = tickgate.Run("backtest/noise-efe2a5/2-4")
    shutil.rmtree(run.folder)
    shutil.copytree("backtest/zero-f9194e/2-4", run.folder, copy_function=shutil.copy)
    with pytest.raises(tickgate.DataError, match="replaced"):
        tickgate.report(run)
