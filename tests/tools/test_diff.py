import datetime

import numpy as np
import polars as pl
import pytest

import tickgate
from support import KEYS, cli, cli_json, linear, run_in_place
from tickgate import diff

DATE, TIME, SYMBOL = map(pl.col, KEYS)
GUESS = -0.03 * pl.col("feature_06").fill_null(0).cast(pl.Float64)


@pytest.fixture(scope="module")
def run(train_path, tmp_path_factory):
    return run_in_place(linear, train_path, out=tmp_path_factory.mktemp("diff") / "run")


@pytest.fixture
def offline(train):
    return train.select(*KEYS, guess=GUESS)


def test_the_same_predictions_agree_however_they_were_saved(run, train, offline):
    offline.sample(fraction=1, shuffle=True, seed=0).write_csv("shuffled.csv")
    for other in (
        "shuffled.csv",
        run.folder,
        run.folder / "submission.parquet",
        run.scored,
        offline.to_pandas().set_index(KEYS),
        offline.cast({"date_id": pl.Float64, "symbol_id": pl.String}),
        train.with_columns(prediction=GUESS),
    ):
        result = diff(run, other)
        assert (result.rows, result.differing) == (train.height, 0)
    assert "agree" in result._repr_html_()


@pytest.mark.parametrize(
    ("where", "kinds"),
    [
        (DATE <= 101, ["first_days"]),
        ((DATE == 100) & (TIME < 3), ["first_days"]),
        (TIME < 2, ["start_of_day"]),
        (TIME > 9, ["end_of_day"]),
        (pl.int_range(pl.len()).over(SYMBOL) < 3, ["first_rows_of_symbols"]),
        (DATE >= 103, ["from_then_on"]),
        (SYMBOL == 2, ["symbols"]),
        (pl.int_range(pl.len()) % 37 == 20, ["scattered"]),
        (DATE > 0, ["everywhere"]),
    ],
)
def test_it_counts_the_rows_that_differ_and_says_where_they_gather(run, offline, where, kinds):
    result = diff(run, offline.with_columns(pl.col("guess") + 0.25 * where))
    planted = offline.filter(where)
    assert [pattern.kind for pattern in result.patterns] == kinds
    assert result.table.select("date", "time", "symbol").rows() == planted.select(KEYS).rows()
    assert (result.differing, result.largest_gap) == (planted.height, pytest.approx(0.25))
    assert "date_id {}, time_id {}, symbol_id {}:".format(*planted.row(0)) in str(result)


def test_it_names_a_factor_and_a_shift(run, offline):
    assert "2 times" in str(diff(run, offline.with_columns(pl.col("guess") / 2)))
    assert "next row" in str(diff(run, offline.with_columns(pl.col("guess").shift().over(SYMBOL))))


def test_an_absent_prediction_differs_but_an_absent_day_is_left_out(run, offline):
    later = offline.filter(DATE >= 104)
    result = diff(run, later)
    assert (result.same, result.rows) == (True, later.height)
    assert f"{run.rows - later.height} rows" in result.notes[0]
    holed = later[1:].with_columns(guess=pl.when(pl.int_range(pl.len()) == 4).then(np.nan).otherwise("guess"))
    assert (diff(run, holed).differing, diff(run, holed).missing) == (2, 2)


def test_runs_pair_by_keys_and_warm_up_is_left_out(run, train, train_path):
    def cold(test, lags):
        return linear(test, lags).with_columns(pl.col("responder_6") * (test["date_id"][0] > 0))

    later = run_in_place(cold, train_path, days="102:", warmup_days=1)
    for result in (diff(run, later), diff(later, run)):
        assert (result.rows, result.differing) == (train.filter(DATE > 102).height, 0)


def test_runs_on_different_data_are_called_so(run, train):
    other = run_in_place(linear, train.with_columns(-pl.col("responder_6")))
    assert "different data" in str(diff(run, other))


def test_what_cannot_be_matched_is_refused(run, offline):
    for other, why in (
        (offline.drop("time_id"), "needs the column row_id"),
        (offline.with_columns(DATE + 50), "share no row"),
        (pl.concat([offline, offline[:1]]), "more than one row for date 100"),
        (offline.with_columns(responder_6=1.0), "`column=`"),
        (offline.with_columns(date_id=datetime.date(2024, 1, 1)), "date_id is Date"),
    ):
        with pytest.raises(tickgate.TickgateError, match=why):
            diff(run, other)
    assert diff(run, offline.with_columns(responder_6=1.0), column="guess").same


def test_the_command_exits_1_if_they_differ(run, offline):
    offline.with_columns(pl.col("guess") + 1e-3 * (TIME == 0)).write_parquet("offline.parquet")
    found = cli_json("diff", run.folder, "offline.parquet", status=1)
    assert found["differing"] == offline.filter(TIME == 0).height
    assert cli("diff", run.folder, "offline.parquet", "--tolerance", 0.01).returncode == 0


@pytest.mark.parametrize("symbol", ["ticker", None])
def test_timestamps_and_tickers_match_from_csv(symbol):
    stamps = [datetime.datetime(2024, 3, 1 + step // 4, 9 + step % 4) for step in range(12)]
    rows = pl.DataFrame({"at": sorted(stamps * 2), "ticker": ["0700", "NA"] * 12, "x": np.arange(24.0)})
    rows = rows.with_columns(pl.col("at").dt.replace_time_zone("Asia/Tokyo"), y=pl.col("x").sin())
    task = tickgate.Task(date="at", symbol=symbol, features=("x",), target="y", delay=1)
    run = run_in_place(lambda test, lags: test.select("row_id", y="x"), rows, task=task)
    offline = rows.select("at", "ticker", prediction=pl.col("x") + (pl.col("x") == 11))
    offline.write_csv("offline.csv")
    for other in ("offline.csv", offline.with_columns(pl.col("at").dt.convert_time_zone("UTC"))):
        result = diff(run, other)
        assert (result.rows, result.differing) == (24, 1)
        assert "at 2024-03-02 10:00:00" in str(result)
    assert result.to_dict()["first"]["date"] == "2024-03-02"


def test_a_task_with_many_targets_is_matched_target_by_target():
    run = tickgate.run("noise", tickgate.synth("data", task="mitsui", days=8))
    wide = run.submission.with_columns(pl.col("target_7") + 1)
    long = wide.unpivot(index="date_id", variable_name="symbol", value_name="prediction")
    for other in (wide, long):
        result = diff(run, other)
        assert (result.rows, result.differing) == (8 * 424, 8)
        assert "(target_7)" in str(result)
