import os
import runpy
import shlex

import polars as pl
import pytest

import tickgate
from support import EXAMPLES, cli, cli_json, write_predictor
from tickgate.checking.outcomes import ScenarioRuns
from tickgate.checking.results import Check
from tickgate.checking.sample import take_sample
from tickgate.checking.scenarios import scenarios_for
from tickgate.checking.trials import Trials
from tickgate.inputs.made_up import synthetic_days
from tickgate.inputs.predictors import parse_predictor
from tickgate.running.options import CheckOptions
from tickgate.running.spec import RunSpec
from tickgate_core.competitions import DEFAULT


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """Short days of 39 steady symbols by 20 steps."""
    path = tmp_path_factory.mktemp("sample") / "train.parquet"
    synthetic_days(DEFAULT, range(9), steps=20, steady=True).write_parquet(path)
    return path


def faults(result):
    return {
        outcome.scenario: outcome.error.message for outcome in result.scenarios if outcome.status == "failed"
    }


def test_the_zero_baseline_passes_on_synthetic_days():
    result = cli_json("check", "zero", "--sample-days", 3, "--horizon-days", 4)
    assert (result["status"], result["deterministic"], result["budget"]["fits"]) == ("ok", True, True)
    assert len(result["scenarios"]) == 14


def faults_on_a_thread(model, sample, tmp_path):
    """What `check` finds of a file's predictor, without the cost of a process for each scenario."""

    class Fresh:
        def __init__(self):
            self.module = runpy.run_path(str(model))

        def __call__(self, test, lags):
            return self.module["predict"](test, lags)

    spec = RunSpec.of(CheckOptions(progress=False), parse_predictor(Fresh), sample)
    days = take_sample(spec, 3, tmp_path)
    scenarios = scenarios_for(days)
    runs = ScenarioRuns(Trials(spec, days, tmp_path), scenarios, str)
    return faults(Check("", [runs.outcome(scenario) for scenario in scenarios], None, None, []))


@pytest.mark.parametrize("name", ["plain", "stateful", "with_pandas"])
def test_no_example_gets_a_false_alarm(name, sample, tmp_path):
    assert not faults_on_a_thread(EXAMPLES / f"{name}.py", sample, tmp_path)


@pytest.mark.parametrize("predictor", ["ridge", EXAMPLES / "submission.py", EXAMPLES / "with_lightgbm.py"])
def test_only_a_plain_predictor_is_told_what_a_submission_would_need(predictor, sample):
    result = tickgate.check(predictor, sample, only="unseen-symbol", sample_days=3)
    assert result.passed, str(result)
    assert ("JSInferenceServer(predict).serve()" in str(result)) == ("lightgbm" in str(predictor))


HOLDS_OUT = """
def fit(history):
    dates = history.select(pl.col("date_id").unique().sort()).collect().to_series().to_list()
    raise ValueError(f"got {len(dates[:-5])} to learn from, {dates[0]} to {dates[-1]}")
"""


def test_fit_gets_all_the_days_before_those_that_are_replayed():
    model = write_predictor(top=HOLDS_OUT)
    for days, expected in ((30, "got 19 to learn from, -24 to -1"), (10, "got 2 to learn from, -7 to -1")):
        data = synthetic_days(DEFAULT, range(100, 100 + days), steps=2, symbols=2)
        message = faults(tickgate.check(model, data, only="ordinary"))["ordinary"]
        assert expected in message
        assert "`days=`" not in message


def test_synthetic_history_leaves_days_to_learn_from_when_five_are_held_out(tmp_path):
    history = take_sample(
        RunSpec.of(CheckOptions(), parse_predictor("zero"), None), 3, tmp_path
    ).source.history()
    assert history.rows.select(pl.col("date_id").n_unique()).collect().item() >= 10


def test_a_class_from_a_notebook_gets_its_settings_and_a_process_of_its_own(train):
    home = os.getpid()

    class Model:
        def __init__(self, least=0):
            self.least = least

        def __call__(self, test, lags):
            assert os.getpid() != home and len(test) >= self.least
            return test.select("row_id", responder_6=pl.col("weight"))

    result = tickgate.check(Model, train, only="one-row-batch", settings={"least": 2})
    assert [outcome.status for outcome in result.scenarios] == ["ok", "failed"]
    assert "only='one-row-batch'" in result.scenarios[1].reproduce
    assert "To save the batch, pass `out=DIR`." in result.scenarios[1].error.message


JOIN = """
global kept
kept = kept if lags is None else lags
joined = test.join(kept, on=["date_id", "symbol_id"], how="left").sort("row_id")
reply = joined.select("row_id", responder_6=pl.col("responder_6_lag_1").fill_null(0))
"""
ORDINARY_FAULTS = {
    "join": (JOIN, ["expected 39 rows, but received 780", "join is the usual cause"]),
    "join, then zeros": (
        JOIN + "if len(reply) != len(test): return test.select('row_id', responder_6=0)",
        ["constant on most batches"],
    ),
    "try and zeros": (
        "try: lags.filter(time_id=0)\nexcept Exception: return test.select('row_id', responder_6=0.0)",
        ["constant on most batches"],
    ),
    "lags on every batch": ("lags.filter(time_id=0)", ["lags.filter(time_id=0)", "only with a day's first"]),
    "nulls into a linear model": (
        "reply = reply.with_columns(responder_6=test[:, 6:].to_numpy() @ np.ones(79))",
        ["39 of 39 rows: row_id 0, 1, 2", "have nulls in feature_15"],
    ),
    "groups": (
        "reply = pl.concat(reply.with_columns(g=pl.col('row_id') % 2).partition_by('g', include_key=False))",
        ["order is wrong"],
    ),
}


@pytest.mark.parametrize("kind", ORDINARY_FAULTS)
def test_a_fault_on_ordinary_days_is_reported_once(kind, sample, tmp_path):
    body, words = ORDINARY_FAULTS[kind]
    found = faults_on_a_thread(write_predictor(body, top="kept = None"), sample, tmp_path)
    assert list(found) == ["ordinary"], found
    assert all(word in found["ordinary"] for word in words), found


GRID = """
grid[step, test["symbol_id"]] = test["feature_06"]
grid[step] = test["feature_06"].to_numpy()
"""
APPEND = "pl.concat([pl.DataFrame(schema={{'feature_09': pl.{}}}), test.select('feature_09')])"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (GRID, {"unseen-symbol", "symbol-leaves", "longer-day"}),
        (
            "if lags is not None and len(lags) > 39: "
            "lags['responder_6_lag_1'].to_numpy().reshape(20, -1)[:, 38]",
            {"symbol-leaves", "symbol-without-lags", "one-row-batch", "longer-day", "shorter-day"},
        ),
        (
            "reply = reply.with_columns(responder_6=pl.Series(list(test[['weight']].to_numpy().squeeze())))",
            {"one-row-batch"},
        ),
        (APPEND.format("Int8"), {"float-features"}),
        (APPEND.format("Float64"), {"integer-features"}),
        (
            "reply = test.select('row_id', responder_6=pl.col('feature_06').exp())",
            {"null-features", "extreme-values"},
        ),
        ("reply = reply.filter(test['is_scored'])", {"unscored-days"}),
        ("if test['symbol_id'].max() > 38: return test.select('row_id', responder_6=0)", {"unseen-symbol"}),
        ("if not test['is_scored'].any(): return test.select('row_id', responder_6=0)", set()),
    ],
    ids=[
        "grid",
        "grid of lags",
        "squeeze",
        "ints only",
        "floats only",
        "exp",
        "drops unscored",
        "falls back",
        "skips unscored",
    ],
)
def test_check_names_the_changes_in_the_data_that_break_a_predictor(body, expected, sample, tmp_path):
    found = faults_on_a_thread(write_predictor(body, top="grid = np.zeros((20, 39))"), sample, tmp_path)
    assert set(found) == expected, found


def test_a_failure_comes_with_its_traceback_and_a_command_that_reproduces_it(sample):
    model = write_predictor("assert len(test) > 1", name="my model.py")
    first = cli("check", model, "--data", sample, "--only", "one-row-batch")
    command = first.stdout.partition("Reproduce: ")[2].splitlines()[0]
    again = cli(*shlex.split(command)[1:])
    for done in (first, again):
        assert done.returncode == 1
        assert "has a single row" in done.stdout
        assert "assert len(test) > 1" in done.stdout
