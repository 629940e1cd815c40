import gzip
import shutil
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tickgate
from support import KEYS, RESPONDERS, Recording, assert_same_calls, cli, linear, linear_score


def replay(data, **options):
    seen = Recording()
    return tickgate.run(seen, data, **options), seen.calls


def parts(frame, key, name, write):
    for (value,), part in frame.group_by(key):
        path = Path("saved", name.format(value))
        path.parent.mkdir(parents=True, exist_ok=True)
        write(part, path)


def text(name, content):
    Path("saved", name).write_bytes(content.encode() if isinstance(content, str) else content)


def arrow_stream(train):
    with pa.ipc.new_stream("saved/train.arrow", train.to_arrow().schema) as writer:
        writer.write_table(train.to_arrow(), max_chunksize=50)


PARQUET, CSV = pl.DataFrame.write_parquet, pl.DataFrame.write_csv
RESAVED = {
    "extra columns": lambda train: (
        train.with_row_index("id")
        .with_columns(
            partition_id=0, label=pl.col("responder_6") > 0, responder_6_lag_1=pl.col("responder_6"), row_id=7
        )
        .write_parquet("saved/train.parquet")
    ),
    "shuffled": lambda train: train.sample(fraction=1, shuffle=True, seed=0)[
        train.columns[::-1]
    ].write_parquet("saved/a.pq"),
    "wide types": lambda train: (
        train.cast(pl.Float64).fill_null(float("nan")).write_parquet("saved/train.parquet")
    ),
    "letter case": lambda train: train.rename(str.upper).write_parquet("saved/TRAIN.PARQUET"),
    "dask parts": lambda train: parts(
        train.with_columns(part=(pl.col("date_id") - 99) * 2),
        "part",
        "train.{}.parquet",
        lambda part, path: part.to_pandas().set_index("part").to_parquet(path),
    ),
    "date only in the folder": lambda train: train.to_pandas().to_parquet(
        "saved/train.parquet", partition_cols=["date_id"]
    ),
    "days cut across files": lambda train: parts(
        train.with_columns(n=pl.int_range(pl.len()) // 37), "n", "[{}].parquet", PARQUET
    ),
    "csv per symbol": lambda train: parts(train, "symbol_id", "symbol_{}.csv", CSV),
    "csv per partition": lambda train: parts(train, "date_id", "partition_id={}/part.csv", CSV),
    "csv from pandas": lambda train: train.to_pandas().to_csv("saved/train.csv"),
    "csv from a spreadsheet": lambda train: text(
        "train.csv",
        "\ufeffMy export;;\r\n\r\n"
        + train.write_csv(separator=";").replace(".", ",").replace("\n", "\r\n")
        + "\r\n;;;\r\n",
    ),
    "gzipped tsv": lambda train: text(
        "train.tsv.gz", gzip.compress(train.write_csv(separator="\t", null_value="NA").encode())
    ),
    "feather": lambda train: train.write_ipc("saved/train.feather", compression="zstd"),
    "arrow stream": arrow_stream,
}


@pytest.mark.parametrize("how", RESAVED)
def test_resaved_train_gives_the_same_batches_types_and_score(how, train, train_path):
    Path("saved").mkdir()
    RESAVED[how](train)
    (clean, expected), (run, calls) = replay(train_path, days="101:"), replay("saved", days="101:")
    assert_same_calls(calls, expected)
    assert run.score == clean.score


def test_a_csv_feature_that_is_empty_for_thousands_of_rows():
    train = pl.read_parquet(tickgate.synth("data", days=2, steps=600))
    train = train.with_columns(
        pl.when(pl.int_range(pl.len()) > 43_000).then(pl.col("feature_06")).alias("feature_06")
    )
    train.write_csv("train.csv")
    (clean, expected), (run, calls) = replay(train), replay("train.csv")
    assert_same_calls(calls, expected)
    assert run.score == clean.score != 0


@settings(max_examples=10)
@given(st.integers(0, 10_000), st.floats(0.05, 0.9))
def test_a_random_sample_gets_lags_with_each_days_first_batch(train, seed, fraction):
    sample = train.sample(fraction=fraction, shuffle=True, seed=seed)
    run, calls = replay(sample)
    dates = [test["date_id"][0] for test, _ in calls]
    assert [lags is not None for _, lags in calls] == [
        a != b for a, b in zip([None, *dates], dates, strict=False)
    ]
    assert run.batches == sample.select("date_id", "time_id").n_unique()
    assert run.score == pytest.approx(linear_score(sample), rel=1e-9)


def test_values_that_do_not_fit_kaggles_types_are_kept(train):
    changed = train.with_columns(pl.col("feature_09") / 4, pl.col("symbol_id").cast(int) + 1000)
    tests = pl.concat(test for test, _ in replay(changed)[1])
    assert tests["feature_09", "symbol_id"].rows() == changed["feature_09", "symbol_id"].rows()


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


def on_last_row(name, value):
    return lambda train: train.with_columns(
        pl.when(pl.int_range(pl.len()) == pl.len() - 1)
        .then(pl.lit(value))
        .otherwise(pl.col(name))
        .alias(name)
    )


def refusal(data, **options):
    with pytest.raises(tickgate.DataError) as caught:
        tickgate.run(lambda test, lags: pytest.fail("a batch was sent"), data, **options)
    assert not Path("runs").exists()
    return str(caught.value)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda train: train.drop("feature_33"), "no column feature_33"),
        (lambda train: train.drop("date_id"), "no column date_id"),
        (lambda train: train.drop("responder_6"), "no column responder_6"),
        (lambda train: train.clear(), "no rows"),
        (lambda train: pl.concat([train, train.tail(1)]), "duplicate keys"),
        (lambda train: train.with_columns(Weight=1), "two columns called 'weight'"),
        (on_last_row("weight", None), "weight is null, first at date_id 105, time_id 11"),
        (on_last_row("weight", -1), "weight is negative"),
        (on_last_row("weight", float("inf")), "weight is infinite"),
        (on_last_row("responder_6", None), "label responder_6 is null"),
        (on_last_row("responder_6", float("nan")), "label responder_6 is null"),
        (on_last_row("date_id", None), "no date_id"),
        (on_last_row("time_id", None), "time_id is null"),
        (on_last_row("time_id", 0.5), "whole numbers"),
        (on_last_row("feature_03", "oops"), "feature_03 must hold numbers, but holds 'oops'"),
    ],
)
@pytest.mark.parametrize("name", ["bad.parquet", "bad.csv"])
def test_bad_train_is_refused_before_the_first_batch(spoil, words, name, train):
    (CSV if name.endswith("csv") else PARQUET)(spoil(train), name)
    message = refusal(name)
    assert name in message
    assert words in message


@pytest.mark.parametrize("name", ["cut.parquet", "cut.csv", "cut.arrow"])
def test_a_truncated_file_is_named(name, train):
    getattr(train, {"parquet": "write_parquet", "csv": "write_csv", "arrow": "write_ipc"}[name[4:]])(name)
    Path(name).write_bytes(Path(name).read_bytes()[:-500])
    done = cli("run", "--data", name)
    assert done.returncode == 2
    assert done.stderr.startswith(f"tickgate: {name} cannot be read; it may be truncated")


def test_missing_data_and_empty_ranges(train_path):
    assert "does not exist" in refusal("nowhere")
    assert "holds no Parquet" in refusal(".")
    assert "no dates in the range 7:9. Its dates run from 100 to 105" in refusal(train_path, days="7:9")


def leak(train, exported):
    names = {name: f"{name}_lag_1" for name in RESPONDERS}
    rewrite(
        exported / "lags.parquet",
        lambda day, n: train.filter(date_id=100 + n).select(KEYS + RESPONDERS).rename(names),
    )


def cut_solution(train, exported):
    pl.read_parquet(exported / "solution.parquet")[:-1].write_parquet(exported / "solution.parquet")


def restart_ids(over):
    return lambda train, exported: rewrite(
        exported / "test.parquet", lambda day, n: day.with_columns(row_id=pl.int_range(pl.len()).over(over))
    )


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (leak, "repeat that same day's labels, which is a leak"),
        (restart_ids("time_id"), "row_id repeats"),
        (restart_ids("date_id"), "row_id repeats"),
        (lambda train, exported: shutil.rmtree(exported / "lags.parquet"), "there are no lags for it"),
        (lambda train, exported: shutil.rmtree(exported / "lags.parquet/date_id=4"), "no lags for date_id 4"),
        (lambda train, exported: flatten(exported, "lags", shift=-1), "not under yesterday's"),
        (cut_solution, "solution.parquet: the label responder_6 is null or missing, first at date_id 5"),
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
    assert tickgate.run(linear, folder).score == pytest.approx(
        linear_score(train.filter(pl.col("date_id") > 102))
    )
    assert sorted(path.name for path in folder.iterdir()) == [
        "lags.parquet",
        "solution.parquet",
        "test.parquet",
    ]
    assert cli("export", "out", "--data", train_path).returncode == 2
