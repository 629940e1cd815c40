import base64
import datetime
import re
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest

import tickgate
from support import ROOT, cli, linear, linear_score, r2_by_hand, run_in_place, write_predictor
from tickgate.results.baselines import Baselines
from tickgate.results.tables import gamma_fit
from tickgate_core.record import Stretch


def test_the_tables_agree_with_scores_worked_out_by_hand(train, train_path):
    run = tickgate.Run(run_in_place(linear, train_path).folder)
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
    run = run_in_place(linear, train_path, out="run")
    assert cli("report", "run").returncode == 0
    page = Path("run/report.html").read_text()
    assert f"{run.score:.6g}" in page
    assert "Close-up" in page
    assert "95% interval" in page
    assert "95% interval" in run._repr_html_()
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 11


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
    run = run_in_place(linear, train.with_columns(is_scored=False))
    assert "nothing was scored" in tickgate.report(run).read_text()


def test_a_folder_that_is_no_run_or_a_later_one_is_refused(train_path):
    assert "not a run folder" in cli("report", ".").stderr
    record = run_in_place(linear, train_path, out="run").folder / "run.json"
    record.write_text(record.read_text().replace('"format_version": 3', '"format_version": 4'))
    assert "later tickgate" in cli("report", "run").stderr


def test_a_report_replaces_nothing_but_a_page(train_path):
    run = run_in_place(linear, train_path, out="run")
    before = Path("run/submission.parquet").read_bytes()
    done = cli("report", "run", "--out", "run/submission.parquet")
    assert (done.returncode, "--out" in done.stderr) == (2, True)
    assert Path("run/submission.parquet").read_bytes() == before
    for out in (train_path, "run/metric.json", "."):
        with pytest.raises(tickgate.UsageError, match="not a place"):
            tickgate.report(run, out)


def chart_texts(page):
    return "".join(base64.b64decode(svg).decode() for svg in re.findall(r"base64,([^\"]+)", page))


def test_daily_data_is_reported_under_its_own_dates():
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(day) for day in range(90)]
    x, noise = np.random.default_rng(0).normal(size=(2, 90))
    rows = pl.DataFrame({"day": days, "x": x, "y": [None, *(x + noise)[1:]]})
    task = tickgate.Task(date="day", features=("x",), target="y", delay=2)
    run = run_in_place(lambda test, lags: test.select("row_id", y="x"), rows, task=task, timeout=60)
    assert re.search(r"at day 2024-\d\d-\d\d\n", str(run))
    assert "1 prediction unscored for want of a label" in str(run)
    page = tickgate.report(run).read_text()
    assert "in blocks of" in page
    assert ">Feb<" in chart_texts(page)
    assert "By symbol" not in page
    assert "By time" not in page
    top = rows[1:].top_k(run.deciles["rows"][-1], by="x")
    assert run.deciles["target"][-1] == pytest.approx(top["y"].mean())


def test_a_position_is_judged_against_buy_and_hold():
    data = tickgate.synth("data", task="hull", days=80)
    hold, run = tickgate.run("constant:1", data), run_in_place(lambda test: 1.0 + test["D1"][0], data)
    assert (run.lead.reference_score, run.lead.difference) == pytest.approx(
        (hold.score, run.score - hold.score)
    )
    assert hold.lead.interval == (0, 0)
    assert run.lead.interval[0] < run.lead.difference < run.lead.interval[1]
    assert "buy and hold scores" in str(run)
    assert "buy and hold" in chart_texts(tickgate.report(run).read_text())
    assert tickgate.calibrate(run).correction.parameters["towards"] == 1


def test_a_ranking_has_no_constant_to_beat():
    run = tickgate.run("noise", tickgate.synth("data", task="mitsui", days=8))
    page = tickgate.report(run).read_text()
    assert "Rank IC by day" in page
    assert "constant" not in page
    assert run.baselines["baseline"].to_list() == ["random"]


def test_the_curve_of_constants_is_right_on_many_rows():
    y, w = np.random.default_rng(0).gamma(2, size=(2, 50_000))
    rows = pl.DataFrame({"target": y - 2, "prediction": 0.0, "weight": w})
    curve = Baselines(rows, tickgate.metrics.r2, tickgate.JANE_STREET).close_up(0.009)
    constant, score = curve.row(0)
    assert -0.04 < score < -0.005
    assert score == pytest.approx(r2_by_hand(y - 2, np.full(len(y), constant), w), rel=1e-3)


def test_the_summary_shows_how_a_run_was_set_up_only_where_there_is_something_to_show():
    plain = tickgate.Run(ROOT / "tests/fixtures/version-1/whole")
    set_up = {"settings": {"window": 5}, "trusted": ["a.pkl", "b"], "kaggle_rejects": ["it is late."]}
    split = [Stretch(0, 0, 3), Stretch(2, 4, 7)]
    facts = dict(tickgate.Run(plain, msgspec.structs.replace(plain.record, split=split, **set_up)).facts())
    assert {name: facts[name] for name in facts.keys() - dict(plain.facts()).keys()} == {
        "settings": "window=5",
        "on trust": "a.pkl; b",
        "split": "among 2 workers, from dates 0, 4",
        "note": "Kaggle would reject it: it is late.",
    }
