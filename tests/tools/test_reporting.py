import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tickgate
from support import cli, linear, linear_score, r2_by_hand, write_predictor
from tickgate.results.tables import gamma_fit


def test_the_tables_agree_with_scores_worked_out_by_hand(train, train_path):
    run = tickgate.Run(tickgate.run(linear, train_path).folder)
    for table, key in ((run.by_day, "date_id"), (run.by_symbol, "symbol_id"), (run.by_time, "time_id")):
        expected = [linear_score(train.filter(pl.col(key) == value)) for value in table[:, 0]]
        assert table["score"].to_list() == pytest.approx(expected)
    assert run.by_day["cumulative"][1] == pytest.approx(linear_score(train.filter(pl.col("date_id") <= 101)))
    constants = run.baselines.filter(baseline="constant")
    assert (constants["constant"][0], constants["constant"][-1]) == (-5, 5)
    assert constants["score"][0] == pytest.approx(
        r2_by_hand(train["responder_6"], [-5] * len(train), train["weight"])
    )
    assert run.distributions["rows"].sum() == 3 * train.height
    assert run.resources["batches"].to_list() == [12] * 6


def test_the_gamma_fit_recovers_a_known_gamma():
    weights = 0.39 + np.random.default_rng(0).gamma(2.1, 0.75, 400_000)
    assert gamma_fit(pl.DataFrame({"weight": weights})) == pytest.approx((2.1, 0.39, 0.75), rel=0.08)


def test_a_report_is_one_file_that_asks_for_nothing(train_path):
    run = tickgate.run(linear, train_path, out="run")
    assert cli("report", "run").returncode == 0
    page = Path("run/report.html").read_text()
    assert f"{run.score:.6g}" in page
    assert "95% interval" in page
    assert "95% interval" in run._repr_html_()
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 9


@pytest.mark.parametrize("step", [0, 5])
def test_a_failed_runs_report_leads_with_the_failure_as_text(step, train_path):
    model = write_predictor(
        f"if step == {step}: raise ValueError('<script>alert(1)</script>')", name="<b>$x$.py"
    )
    with pytest.raises(tickgate.PredictorError) as caught:
        tickgate.run(model, train_path)
    for page in (tickgate.report(caught.value.run).read_text(), caught.value.run._repr_html_()):
        assert (
            page.index("The run failed at date_id 100")
            < page.index("&lt;script&gt;alert")
            < page.index("<table")
        )
        assert "<script>" not in page
        assert "<b>$x" not in page


def test_a_run_with_nothing_scored_has_a_report(train):
    run = tickgate.run(linear, train.with_columns(is_scored=False))
    assert "nothing was scored" in tickgate.report(run).read_text()


def test_a_folder_that_is_no_run_or_a_later_one_is_refused(train_path):
    assert "not a run folder" in cli("report", ".").stderr
    record = tickgate.run(linear, train_path, out="run").folder / "run.json"
    record.write_text(record.read_text().replace('"format_version": 2', '"format_version": 3'))
    assert "later tickgate" in cli("report", "run").stderr
