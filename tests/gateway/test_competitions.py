"""Hull Tactical and MITSUI, on look-alikes against formulas written here, and on the real files."""

import math
import os
import statistics
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tickgate
from support import assert_same_calls, cli_json, run_in_place

TARGETS = [f"target_{number}" for number in range(424)]


@pytest.fixture(scope="module")
def hull(tmp_path_factory):
    return tickgate.synth(tmp_path_factory.mktemp("hull"), 60, task="hull").parent


@pytest.fixture(scope="module")
def mitsui(tmp_path_factory):
    return tickgate.synth(tmp_path_factory.mktemp("mitsui"), 16, task="mitsui").parent


def real(variable):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to the folder with that competition's files")
    return Path(os.environ[variable])


def contrarian(test):
    return 1.5 if (test["lagged_forward_returns"][0] or 0) < 0 else 0.5


def hull_by_hand(positions, returns, rates):
    def growth(values):
        return math.prod(1 + value for value in values) ** (1 / len(values)) - 1

    mine = [f * (1 - p) + p * r for p, r, f in zip(positions, returns, rates, strict=True)]
    ours, market = (growth([a - f for a, f in zip(one, rates, strict=True)]) for one in (mine, returns))
    risk = 1 + max(0, statistics.stdev(mine) / statistics.stdev(returns) - 1.2)
    shortfall = 1 + max(0, 25200 * (market - ours)) ** 2 / 100
    return ours / statistics.stdev(mine) * math.sqrt(252) / risk / shortfall


def demo(test, *lags):
    return pl.DataFrame({name: number / 1000 for number, name in enumerate(TARGETS)})


def follow_the_lags(test, *lags):
    seen = {name: frame[name][0] for frame in lags if frame.height for name in frame.columns}
    return pd.DataFrame(
        [[(seen.get(name) or 0) + n * 1e-9 for n, name in enumerate(TARGETS)]], columns=TARGETS
    )


def recording(predict):
    calls = []
    return calls, lambda *arguments: calls.append(arguments) or predict(*arguments)


def test_hull_from_train_and_from_its_export(hull):
    train = pl.read_csv(hull / "train.csv", infer_schema_length=None)
    returns, rates = train["forward_returns"].to_list(), train["risk_free_rate"].to_list()
    positions = [1.5 if before < 0 else 0.5 for before in returns[29:-1]]
    calls, predict = recording(contrarian)
    run = run_in_place(predict, hull, days="30:")
    assert run.score == pytest.approx(hull_by_hand(positions, returns[30:], rates[30:]), abs=1e-9)
    assert run.submission.rows() == list(zip(range(30, 60), positions, strict=True))
    assert run.submission.columns == ["date_id", "prediction"]
    labels = train.columns[-3:]
    (first,) = calls[0]
    assert first.columns == [*train.columns[:-3], "is_scored", *(f"lagged_{name}" for name in labels)]
    assert first.row(0) == (*train.row(30)[:-3], True, *train[labels].row(29))

    again, predict = recording(contrarian)
    assert run_in_place(predict, tickgate.export("out", hull, days="30:")).score == run.score
    assert_same_calls(again, calls)
    Path("out/solution.parquet").unlink()
    without_last = hull_by_hand(positions[:-1], returns[30:-1], rates[30:-1])
    assert run_in_place(contrarian, "out/test.csv").score == pytest.approx(without_last, abs=1e-9)


def test_hull_takes_each_reply_that_kaggle_does_and_rounds_as_it_does(hull):
    replies = [0.1, np.float64(0.1), 1, pd.Series([0.1]), pl.DataFrame({"prediction": 0.1})]
    replies.append(pd.DataFrame({"date_id": [5], "prediction": 0.1}))
    run = run_in_place(lambda test: replies[test["date_id"][0]], hull, days=":5")
    assert run.submission["prediction"].to_list() == [float(np.float32(0.1)), 0.1, 1, 0.1, 0.1, 0.1]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (None, "expected a number, but predict returned None"),
        ([1.0], "returned a list. Take the number out"),
        (np.ones(1), "returned a ndarray"),
        (2.001, "from 0 to 2, but received 2.00"),
        (math.nan, "NaN, null or infinite"),
        (pl.DataFrame({"position": 1.0}), "just the columns 'prediction', but the reply has 'position'"),
    ],
)
def test_a_hull_reply_that_kaggle_would_refuse_or_misread(reply, words, hull):
    with pytest.raises(tickgate.InvalidReplyError, match=f"at date_id 3: .*{words}"):
        run_in_place(lambda test: reply if test["date_id"][0] == 3 else 1.0, hull, days=":9")


def test_mitsui_from_train_and_from_its_export(mitsui):
    train, labels = (pl.read_csv(mitsui / name).to_pandas() for name in ("train.csv", "train_labels.csv"))
    calls, predict = recording(follow_the_lags)
    run = run_in_place(predict, mitsui, days="4:")
    for day, (test, *lags) in enumerate(calls, 4):
        assert test.columns == [*train.columns, "is_scored"]
        assert test.row(0) == (*train.iloc[day], True)
        for group, frame in enumerate(lags, 1):
            names, due = TARGETS[106 * (group - 1) : 106 * group], day - group - 1
            assert frame.columns == ["date_id", *names, "label_date_id"]
            expected = [[day, *labels.loc[due, names], due]] if due >= 0 else np.empty((0, 108))
            np.testing.assert_array_equal(frame.to_numpy(), expected)
    daily = [
        labels.loc[day, TARGETS].astype(float).corr(follow_the_lags(*call).iloc[0], method="spearman")
        for day, call in enumerate(calls, 4)
    ]
    assert run.score == pytest.approx(statistics.mean(daily) / statistics.pstdev(daily), abs=1e-9)
    assert run.submission.columns == ["date_id", *TARGETS]

    again, predict = recording(follow_the_lags)
    assert run_in_place(predict, tickgate.export("out", mitsui, days="4:")).score == run.score
    assert_same_calls(again, calls)


def test_mitsuis_history_lacks_each_groups_last_days(mitsui):
    class Model:
        def fit(self, history):
            self.history = history.collect()

        predict = staticmethod(demo)

    run_in_place(model := Model(), mitsui, days="12:")
    for group in range(1, 5):
        known = pl.any_horizontal(pl.col(TARGETS[106 * (group - 1) : 106 * group]).is_not_null())
        assert model.history.filter(known)["date_id"].to_list() == list(range(12 - group))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda reply: reply[sorted(TARGETS)], "order is wrong: column 2 is 'target_10'"),
        (lambda reply: reply.rename({"target_7": "t7"}), "lacks 'target_7' and also has 't7'"),
        (lambda reply: reply.with_columns(date_id=3), "also has 'date_id'"),
        (lambda reply: reply.with_columns(target_9=math.nan), "target_9 is NaN"),
        (lambda reply: reply * 0, "every prediction is 0"),
        (lambda reply: pl.concat([reply, reply]), "received 2"),
    ],
)
def test_a_mitsui_reply_that_kaggle_would_refuse_or_misread(spoil, words, mitsui):
    with pytest.raises(tickgate.InvalidReplyError, match=f"at date_id 1: .*{words}"):
        run_in_place(lambda test, *lags: spoil(demo(test)) if test[0, 0] else demo(test), mitsui, days=":2")


@pytest.mark.parametrize(("name", "baseline"), [("hull", "constant:1"), ("mitsui", "noise")])
def test_each_runs_with_no_data(name, baseline):
    assert math.isfinite(cli_json("run", baseline, "--task", name, "--days", ":19")["score"])


def test_a_score_past_all_that_is_plausible_is_flagged(hull):
    returns = pl.read_csv(hull / "train.csv", infer_schema_length=None)["forward_returns"]
    assert "plausible" in str(run_in_place(lambda test: float(returns[test[0, 0]] > 0), hull))
    assert "plausible" not in str(run_in_place(lambda test: 0.0, hull))


@pytest.mark.parametrize(
    ("predict", "expected"),
    [
        (lambda test: 0.0, 0),
        (lambda test: 1.0, 0.4600186900),
        (lambda test: 2.0, 0.2070268447),
        (contrarian, 1.1294740723),
    ],
)
def test_known_answers_on_hulls_real_train(predict, expected):
    run = run_in_place(predict, real("TICKGATE_HULL_DATA") / "train.csv", days="8810:8989")
    assert run.score == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("predict", "expected"), [(demo, -0.0562732865), (follow_the_lags, -0.1577557112)])
def test_known_answers_on_mitsuis_real_test_files(predict, expected):
    run = run_in_place(predict, real("TICKGATE_MITSUI_DATA") / "test.csv")
    assert (run.score, run.record.scored_rows) == (pytest.approx(expected, abs=1e-9), 90)
