import gzip
import os
import signal
import threading
import time
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st

import tickgate
from support import KEYS, PATIENCE, Recording, assert_same_calls, linear, linear_score, run_in_place
from tickgate_gateway.data.files import read_chunks, reading
from tickgate_gateway.data.indexing import WantedColumns
from tickgate_gateway.data.table import Table


def replay(data, **options):
    seen = Recording()
    return run_in_place(seen, data, **options), seen.calls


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
SUFFIXES = ["a.parquet", "b.parquet.gzip", "c.snappy.parquet", "d.parquet.zstd", "e.PQ", "000000_0"]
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
    "parts with other suffixes": lambda train: parts(
        train.with_columns(name=pl.col("date_id").replace_strict(dict(enumerate(SUFFIXES, 100)))),
        "name",
        "{}",
        PARQUET,
    ),
    "upper case gzip": lambda train: text("X.CSV.GZ", gzip.compress(train.write_csv().encode())),
    "pandas' own types": lambda train: (
        train.to_pandas()
        .astype({"symbol_id": "category", "feature_09": "float16", "time_id": "Int32"})
        .assign(
            seen=pd.Timestamp("2024-01-31 09:15+05:30"),
            month=pd.Period("2024-01"),
            tags=lambda rows: [[1]] * len(rows),
        )
        .to_parquet("saved/train.parquet")
    ),
}


@pytest.fixture(scope="module")
def clean(train_path, tmp_path_factory):
    return replay(train_path, days="101:", out=tmp_path_factory.mktemp("clean") / "run")


@pytest.mark.parametrize("how", RESAVED)
def test_resaved_train_gives_the_same_batches_types_and_score(how, train, clean):
    Path("saved").mkdir()
    RESAVED[how](train)
    run, calls = replay("saved", days="101:")
    assert_same_calls(calls, clean[1])
    assert run.score == clean[0].score


def test_a_csv_feature_that_is_empty_for_thousands_of_rows():
    train = pl.read_parquet(tickgate.synth("data", days=2, steps=150, symbols=120))
    train = train.with_columns(
        pl.when(pl.int_range(pl.len()) > 30_000).then(pl.col("feature_06")).alias("feature_06")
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


def on_last_row(name, value):
    return lambda train: train.with_columns(
        pl.when(pl.int_range(pl.len()) == pl.len() - 1)
        .then(pl.lit(value))
        .otherwise(pl.col(name))
        .alias(name)
    )


def refusal(data, **options):
    with pytest.raises(tickgate.DataError) as caught:
        run_in_place(lambda test, lags: pytest.fail("a batch was sent"), data, **options)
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
    assert refusal(name).startswith(f"{name} cannot be read; it may be truncated")


def test_missing_data_and_empty_ranges(train_path):
    assert "does not exist" in refusal("nowhere")
    assert "holds no Parquet" in refusal(".")
    assert "no dates in the range 7:9. Its dates run from 100 to 105" in refusal(train_path, days="7:9")


def test_the_current_folder_gives_the_same_score_a_second_time(train):
    parts(train, "date_id", "../day-{}.parquet", PARQUET)
    scores = [run_in_place(linear, ".").score for _ in range(2)]
    assert scores == [pytest.approx(linear_score(train), rel=1e-10)] * 2


@pytest.mark.parametrize(
    "name", ["day-7.csv.zip", "day-7.txt", "more.xlsx", "_day-7.parquet", "old.parquet.bak"]
)
def test_a_file_that_may_hold_rows_is_not_passed_over(name, train):
    parts(train, "date_id", "day-{}.parquet", PARQUET)
    for harmless in ("_SUCCESS", "README.md", ".day-100.parquet.crc", "model.py", name):
        text(harmless, "")
    assert f"{name} may hold rows" in refusal("saved")


@pytest.mark.parametrize("suffix", ["parquet", "csv", "arrow"])
def test_odd_characters_in_the_paths_of_data_and_copies(suffix, train, monkeypatch):
    folder = Path("a #1 ?b=%20 [c]*").absolute()
    folder.mkdir()
    with (folder / f"train.{suffix}").open("wb") as file:
        {"parquet": PARQUET, "csv": CSV, "arrow": pl.DataFrame.write_ipc}[suffix](train, file)
    monkeypatch.setattr("tickgate_gateway.data.parts._MEMORY_BYTES", 0)
    table = Table(folder / f"train.{suffix}", WantedColumns("date_id", KEYS), folder)
    table.settle(KEYS, dict(train.schema), KEYS)
    assert table.read(table.dates, KEYS).equals(train[KEYS])
    assert run_in_place(linear, folder / f"train.{suffix}").score == pytest.approx(linear_score(train))


def test_ctrl_c_does_not_wait_for_the_rest_of_a_csv_file(monkeypatch, tmp_path):
    given_up = time.monotonic() + PATIENCE

    def endless(*arguments, **options):
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        while time.monotonic() < given_up:
            yield pl.DataFrame({"day": [1]})

    Path("long.csv").touch()
    signal.siginterrupt(signal.SIGINT, False)  # as importing polars leaves it
    monkeypatch.setattr("tickgate_gateway.data.files.read_chunks", endless)
    with pytest.raises(KeyboardInterrupt):
        Table(Path("long.csv"), WantedColumns("day", []), tmp_path)
    signal.siginterrupt(signal.SIGINT, True)
    assert time.monotonic() < given_up


def test_only_a_damaged_file_is_called_damaged():
    with pytest.raises(pl.exceptions.PolarsError), reading("sound.parquet"):
        pl.DataFrame({"id": ["a"]}).filter(pl.col("id") > 1)
    with pytest.raises(ValueError, match="invalid literal"), reading("sound.parquet"):
        int("a")
    with pytest.raises(tickgate.DataError, match=r"gone.csv cannot be read: .*No such file") as caught:
        list(read_chunks(Path("gone.csv"), []))
    assert isinstance(caught.value.__cause__, FileNotFoundError)
