import shlex

import polars as pl
import pytest

import tickgate
from support import EXAMPLES, cli, cli_json, write_predictor


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """Short days of 39 steady symbols by 20 steps."""
    from tickgate_core.competitions.jane_street import synthetic_day

    path = tmp_path_factory.mktemp("sample") / "train.parquet"
    pl.concat(synthetic_day(date, steps=20, steady=True) for date in range(9)).write_parquet(path)
    return path


def faults(result):
    return {
        outcome.scenario: outcome.error.message for outcome in result.scenarios if outcome.status == "failed"
    }


def test_the_zero_baseline_passes_on_synthetic_days():
    result = cli_json("check", "zero")
    assert (result["status"], result["deterministic"], result["budget"]["fits"]) == ("ok", True, True)
    assert len(result["scenarios"]) == 13


@pytest.mark.parametrize(
    "predictor",
    ["constant", "noise", "ridge", *(str(path) for path in sorted(EXAMPLES.glob("*.py")))],
    ids=lambda name: name.rpartition("/")[2],
)
def test_no_built_in_or_example_gets_a_false_alarm(predictor, sample):
    result = tickgate.check(predictor, sample, sample_days=3)
    assert (result.passed, result.deterministic) == (True, True), str(result)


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
def test_a_fault_on_ordinary_days_is_reported_once(kind, sample):
    body, words = ORDINARY_FAULTS[kind]
    result = tickgate.check(write_predictor(body, top="kept = None"), sample, sample_days=3)
    assert list(faults(result)) == ["ordinary"], str(result)
    assert all(word in faults(result)["ordinary"] for word in words), str(result)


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
def test_check_names_the_changes_in_the_data_that_break_a_predictor(body, expected, sample):
    result = tickgate.check(write_predictor(body, top="grid = np.zeros((20, 39))"), sample, sample_days=3)
    assert set(faults(result)) == expected, str(result)


def test_a_failure_comes_with_its_traceback_and_a_command_that_reproduces_it(sample):
    model = write_predictor("assert len(test) > 1", name="my model.py")
    first = cli("check", model, "--data", sample, "--only", "one-row-batch")
    command = first.stdout.partition("Reproduce: ")[2].splitlines()[0]
    again = cli(*shlex.split(command)[1:])
    for done in (first, again):
        assert done.returncode == 1
        assert "has a single row" in done.stdout
        assert "assert len(test) > 1" in done.stdout


def test_two_runs_that_differ_are_noted_but_pass(sample):
    result = tickgate.check(
        write_predictor("reply = reply.with_columns(responder_6=np.random.rand(len(test)))"),
        sample,
        sample_days=3,
    )
    assert (result.passed, result.deterministic) == (True, False)


