"""What a report says of rankings and of levels, and what the summary leads with."""

import re
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tickgate
from support import EXAMPLES, cli, run_in_place, write
from tickgate import Task

RANKING = Task("day", None, "y", ("x",), "name", metric="rank_ic", delay=3)


def by_feature(test, lags):
    return test.select("row_id", y="x")


def panel(days=60, symbols=13):
    random = np.random.default_rng(0)
    day, name = np.indices((days, symbols)).reshape(2, -1)
    x = random.normal(size=(days, symbols))
    x[1:] += x[:-1]
    return pl.DataFrame(
        {"day": day, "name": name, "x": x.ravel(), "y": x.ravel() / 3 + random.normal(size=x.size)}
    )


def test_the_tables_of_a_ranking_agree_with_pandas():
    rows = panel().filter((pl.col("day") * pl.col("name")) % 97 != 5)
    run, table = run_in_place(by_feature, rows, task=RANKING), rows.to_pandas()
    days = table.groupby("day")
    ic = [day.x.corr(day.y, method="spearman") for _, day in days]
    assert run.ic["cumulative"].to_list() == pytest.approx(np.cumsum(ic))
    table["fifth"] = days.x.transform(lambda x: pd.qcut(x, 5, labels=False) + 1)
    table["excess"] = table.y - days.y.transform("mean")
    means = table.pivot_table("excess", "day", "fifth")
    assert run.quantiles["excess"].to_list() == pytest.approx(list(means.mean()))
    assert run.spread["spread"].to_list() == pytest.approx(list(means[5] - means[1]))
    turnover = {}
    for end, fifth in (("top", 5), ("bottom", 1)):
        held = [set(day.name) for _, day in table[table.fifth == fifth].groupby("day")]
        turnover[end] = [len(now - then) / len(now) for then, now in zip(held, held[3:], strict=False)]
        assert run.spread[f"{end}_turnover"].drop_nulls().to_list() == pytest.approx(turnover[end])
    traded = 2 * (np.mean(turnover["top"]) + np.mean(turnover["bottom"]))
    assert run.break_even["cost"][0] == pytest.approx((means[5] - means[1]).mean() / traded)
    x, y = (table.pivot(index="day", columns="name", values=name) for name in "xy")
    late = [x.shift(n)[n:].corrwith(y[n:], axis=1, method="spearman").mean() for n in (0, 1, 2, 5)]
    assert run.late["score"].to_list() == pytest.approx(late)
    assert (
        run.late["low"][1] > 0 > run.late["low"][2] and run.quantiles["high"][0] < 0 < run.quantiles["low"][4]
    )
    assert "Could it be traded?" in tickgate.report(run).read_text()


@pytest.mark.parametrize("predictor", ["zero", "noise"])
@pytest.mark.parametrize("symbols", [3, 6])
def test_a_ranking_with_few_symbols_days_or_values_still_has_a_report(predictor, symbols):
    assert (
        "Used late" in tickgate.report(tickgate.run(predictor, panel(2, symbols), task=RANKING)).read_text()
    )


def test_a_duration_is_held_for_the_batches_that_it_spans():
    rows = panel().with_columns(day=pl.datetime(2024, 1, 1) + pl.duration(minutes=5 * pl.col("day")))
    assert (
        run_in_place(by_feature, rows, task=replace(RANKING, delay="20m")).break_even["holding_batches"][0]
        == 4
    )


@pytest.mark.parametrize("when", [{"delay": 3}, {"delay": None, "known": "known"}])
def test_levels_are_compared_with_the_built_in_last(when, monkeypatch):
    monkeypatch.setattr("tickgate_gateway.data.table_source._BLOCK_CELLS", 400)
    rows = panel(symbols=4).with_columns(
        pl.col("y").cum_sum().over("name") + 50, known=pl.col("day") + 1 + pl.int_range(240) % 7
    )
    rows = rows.filter(pl.int_range(pl.len()) % 11 > 0).with_columns(pl.when(pl.col("x") < 2).then("y"))
    options = {"task": replace(RANKING, metric="mae", **when), "days": "20:"}
    last, run = tickgate.run("last", rows, **options), run_in_place(by_feature, rows, **options)
    assert run.against_last.reference_score == pytest.approx(last.score, rel=1e-12) and last.score < 5
    if when["delay"]:
        newest = rows.with_columns(p=pl.col("y").shift(3).forward_fill().over("name")).filter(
            pl.col("day") >= 20
        )
        assert last.predictions["prediction"].to_list() == newest["p"].to_list()
    page = tickgate.report(run).read_text()
    assert all(words in page for words in ("Forecast against actual", "newest known label", "best constant"))


def test_the_summary_leads_with_the_score_and_shows_only_limits_that_there_are():
    text = str(run_in_place(by_feature, panel(), task=RANKING))
    assert re.match(r"score +0\.\d{2,3}, 95% interval 0\.\d{2,3} to 0\.\d{2,3} ", text)
    assert "latency" not in text and "budget" not in text
    limited = str(run_in_place(by_feature, panel(), task=RANKING, timeout=60, horizon_days=100))
    assert "latency" in limited and "budget" in limited


def test_data_without_a_task_gets_a_starter_that_runs():
    Path("bars.csv").write_text(
        'Ticker,Date,"the ""close""",ret\nA,2024-01-02,1.5,0.1\nB,2024-01-02,2.5,0.2\n'
    )
    done = cli("run", "zero", "--data", "bars.csv")
    assert done.returncode == 2 and "needs --task task.toml" in done.stderr
    run = tickgate.run("zero", "bars.csv", task=write("task.toml", done.stderr.partition("\n\n")[2]))
    assert (run.task.keys, run.task.features, run.score) == (
        ["Date", "Ticker"],
        ('the "close"',),
        pytest.approx(0.15),
    )


def test_the_example_goes_from_a_file_for_each_ticker_to_an_audited_report():
    script = EXAMPLES / "daily_bars/research.py"
    subprocess.run([sys.executable, script.with_name("make_data.py"), "bars"], check=True)
    run = runpy.run_path(str(script))["run"]
    assert run.interval[0] > 0 and "no look-ahead" in (run.folder / "report.html").read_text()
    assert len(script.read_text().splitlines()) < 20


def test_equal_predictions_are_shared_among_the_fifths_that_they_span():
    rows = panel(symbols=10).with_columns(x=(pl.col("name") < 5).cast(pl.Float64))
    run = run_in_place(by_feature, rows, task=RANKING)
    ones, zeros = (rows.filter(x=value)["y"].mean() for value in (1, 0))
    half = (ones - zeros) / 2
    assert run.quantiles["excess"].to_list() == pytest.approx([-half, -half, 0, half, half])
    assert (run.spread.height, run.break_even["turnover"][0]) == (60, 0)


def test_missing_rows_and_labels_change_neither_the_holding_period_nor_what_is_held():
    rows = panel().with_columns(x=pl.col("name") * 1.0)
    gaps = run_in_place(
        by_feature, rows.filter(pl.int_range(pl.len()) % 5 > 0), task=replace(RANKING, delay=1)
    )
    assert (gaps.record.overlap, gaps.break_even["holding_batches"][0]) == (2, 1)
    nulls = run_in_place(by_feature, rows.with_columns(pl.when(pl.col("y") < 2.5).then("y")), task=RANKING)
    assert nulls.record.unlabelled_rows and nulls.break_even["turnover"][0] == 0


def test_the_interval_needs_no_rows_and_equals_that_of_the_rows():
    run = run_in_place(
        by_feature, panel().with_columns(pl.when(pl.col("day") != 7).then("y")), task=RANKING, warmup_days=2
    )
    from_rows = run.breakdown.interval()
    (run.folder / "solution.parquet").unlink()
    assert tickgate.Run(run.folder).interval == pytest.approx(from_rows, rel=1e-12)
