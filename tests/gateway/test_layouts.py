"""Kaggle's test layout, and the checks on rows."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import tickgate
from support import (
    KEYS,
    RESPONDERS,
    Recording,
    assert_same_calls,
    cli,
    cli_json,
    linear,
    linear_score,
    run_in_place,
)


def replay(data, **options):
    seen = Recording()
    return run_in_place(seen, data, **options), seen.calls


def rewrite(folder, change):
    for path in folder.glob("*/*.parquet"):
        change(
            pl.read_parquet(path, hive_partitioning=False), int(path.parent.name.partition("=")[2])
        ).write_parquet(path)


def test_a_target_left_in_test_is_the_truth_and_is_never_sent(train, exported):
    expected = replay(exported)[1]
    (exported / "solution.parquet").unlink()
    rewrite(
        exported / "test.parquet",
        lambda day, n: day.with_columns(train.filter(date_id=100 + n)["responder_6"]),
    )
    run, calls = replay(exported)
    assert_same_calls(calls, expected)
    assert run.score == pytest.approx(linear_score(train), rel=1e-10)


def test_renumbered_folders_with_old_dates_are_made_consistent(train, exported):
    expected = replay(exported)[1]
    rewrite(exported / "test.parquet", lambda day, n: day.with_columns(pl.col("date_id") + 1690))
    rewrite(exported / "lags.parquet", lambda day, n: day.with_columns(pl.col("date_id") + 1689))
    run, calls = replay(exported)
    assert_same_calls(calls, expected)
    assert run.by_day["date"].to_list() == list(range(1690, 1696))


def flatten(exported, name, shift=0):
    rows = pl.read_parquet(exported / f"{name}.parquet/*/*.parquet", hive_partitioning=False)
    shutil.rmtree(exported / f"{name}.parquet")
    rows.with_columns(pl.col("date_id") + shift).reverse().write_csv(exported / f"{name}.csv")


def test_test_and_lags_as_single_files(exported):
    clean, expected = replay(exported)
    flatten(exported, "test")
    flatten(exported, "lags")
    run, calls = replay(exported / "test.csv")
    assert_same_calls(calls, expected)
    assert run.score == clean.score


def test_unsigned_row_ids_work(train, exported):
    rewrite(exported / "test.parquet", lambda day, n: day.cast({"row_id": pl.UInt32}))
    run, calls = replay(exported)
    assert calls[0][0]["row_id"].dtype == pl.Int64
    assert run.score == pytest.approx(linear_score(train), rel=1e-10)


def test_nothing_scored_is_a_success_with_no_score(exported):
    rewrite(exported / "test.parquet", lambda day, n: day.with_columns(is_scored=False))
    change_solution(is_scored=False)(None, exported)
    run, _ = replay(exported)
    assert (run.status, run.score) == ("ok", None)
    assert "nothing was scored" in str(run)


def test_lags_that_digest_the_day_are_not_taken_for_its_labels(exported):
    (exported / "solution.parquet").unlink()
    rewrite(
        exported / "lags.parquet", lambda day, n: day.filter(time_id=11).with_columns(pl.col("time_id") * 0)
    )
    assert replay(exported)[0].score is None


def test_a_folder_with_train_and_test_says_which_was_used(train_path, exported):
    shutil.copy(train_path, exported)
    assert f"train was used. For the other, pass `data='{exported / 'test.parquet'}'`" in str(
        replay(exported)[0]
    )
    assert replay(exported / "test.parquet")[0].record.truth == "solution.parquet"


def refusal(data, **options):
    with pytest.raises(tickgate.DataError) as caught:
        run_in_place(lambda test, lags: pytest.fail("a batch was sent"), data, **options)
    assert not Path("runs").exists()
    return str(caught.value)


def leak(train, exported, change=lambda lag: lag):
    names = {name: f"{name}_lag_1" for name in RESPONDERS}
    rewrite(
        exported / "lags.parquet",
        lambda day, n: (
            train.filter(date_id=100 + n)
            .select(KEYS + RESPONDERS)
            .rename(names)
            .with_columns(change(pl.col("^responder_.*$")))
        ),
    )


def cut_solution(train, exported):
    pl.read_parquet(exported / "solution.parquet")[:-1].write_parquet(exported / "solution.parquet")


def change_solution(**columns):
    def change(train, exported):
        path = exported / "solution.parquet"
        pl.read_parquet(path).with_columns(**columns).write_parquet(path)

    return change


def restart_ids(over):
    return lambda train, exported: rewrite(
        exported / "test.parquet", lambda day, n: day.with_columns(row_id=pl.int_range(pl.len()).over(over))
    )


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (leak, "repeat that same day's labels, which is a leak"),
        (lambda *data: leak(*data, lambda lag: lag.round(4)), "which is a leak"),
        (lambda *data: leak(*data, lambda lag: lag.round(1)), "which is a leak"),
        (change_solution(weight=1), "weight contradicts that of the test files"),
        (change_solution(is_scored=pl.col("time_id") > 3), "is_scored contradicts"),
        (change_solution(symbol_id=pl.col("symbol_id").reverse()), "symbol_id contradicts"),
        (change_solution(date_id=0), "date_id contradicts"),
        (restart_ids("time_id"), "row_id repeats"),
        (restart_ids("date_id"), "row_id repeats"),
        (lambda train, exported: shutil.rmtree(exported / "lags.parquet"), "there are no lags for it"),
        (lambda train, exported: shutil.rmtree(exported / "lags.parquet/date_id=4"), "no lags for date_id 4"),
        (lambda train, exported: flatten(exported, "lags", shift=-1), "not under yesterday's"),
        (cut_solution, "solution.parquet: the label responder_6 is missing, first at date_id 5"),
    ],
)
def test_a_bad_test_layout_is_refused_before_the_first_batch(spoil, words, train, exported):
    spoil(train, exported)
    assert words in refusal(exported)


def test_a_batch_past_the_limit_is_refused():
    rows = pl.DataFrame({"x": range(500_001)}).with_columns(day=0, step=0, y=1.0)
    task = tickgate.Task(date="day", time="step", target="y", features=("x",))
    assert "past the limit of 500,000 rows" in refusal(rows, task=task)
    assert tickgate.run("zero", rows[1:], task=task).score == 1


def test_export_keeps_warm_up_days_unscored_and_overwrites_nothing(train, train_path):
    folder = tickgate.export("out", train_path, days="102:", warmup_days=1)
    assert run_in_place(linear, folder).score == pytest.approx(
        linear_score(train.filter(pl.col("date_id") > 102))
    )
    assert sorted(path.name for path in folder.iterdir()) == [
        "lags.parquet",
        "solution.parquet",
        "test.parquet",
    ]
    assert cli("export", "out", "--data", train_path).returncode == 2


def test_the_command_line_names_a_pair_by_any_names(train, exported):
    test, lags = (
        (exported / f"{old}.parquet").rename(exported / f"synthetic_{new}.parquet")
        for old, new in (("test", "test"), ("lags", "lag"))
    )
    record = cli_json("run", "constant:0.1", "--data", test, "--data", lags)
    assert record["score"] == pytest.approx(tickgate.run("constant:0.1", train).score, rel=1e-12)


def test_rows_with_no_label_go_unscored_and_are_counted_but_the_predictor_is_not_told(train):
    blank = pl.int_range(pl.len()) % 7 == 0
    holes = train.with_columns(pl.when(~blank).then("responder_6"))
    for data in (holes, tickgate.export("out", holes)):
        run, calls = replay(data)
        assert all(test["is_scored"].all() for test, _ in calls)
        assert run.record.unlabelled_rows == train.filter(blank).height
        assert run.score == pytest.approx(linear_score(train.filter(~blank)), rel=1e-10)


def test_labels_come_from_the_lags_across_a_gap_in_the_dates():
    rows = pl.DataFrame({"day": [20240131, 20240201, 20240205], "y": [1.0, 2.0, 4.0]}).join(
        pl.DataFrame({"slot": [0, 0], "name": ["a", "b"], "x": [0.0, 1.0]}), how="cross"
    )
    task = tickgate.Task("day", "slot", "y", ("x",), "name", metric="mae")
    (tickgate.export("out", rows, task=task) / "solution.parquet").unlink()
    run = run_in_place(lambda test, lags: test.select("row_id", y=0.0), "out", task=task)
    assert (run.score, run.record.scored_rows) == (1.5, 4)


def test_a_day_missing_from_test_does_not_lend_its_labels_to_the_day_before(train, exported):
    (exported / "solution.parquet").unlink()
    shutil.rmtree(exported / "test.parquet/date_id=3")
    expected = train.filter(pl.col("date_id").is_in([100, 101, 102, 104]))
    assert replay(exported)[0].score == pytest.approx(linear_score(expected), rel=1e-10)
