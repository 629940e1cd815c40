"""What is left of the input. These tests lay the stage out as files, and start no predictor."""

import datetime
import gzip
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tickgate
from support import KEYS, RESPONDERS
from tickgate.hosts.stage import build_stage
from tickgate.running.sources import open_data
from tickgate.running.spec import RunSpec
from tickgate.stage.copying import copy_mounts
from tickgate_core.stage import INPUT


def shown(data, cut_cache=None, **options):
    """The folder `input` as a predictor sees it, and the stage."""
    spec = RunSpec.of("zero", data, kaggle_input="input", **options)
    spec = replace(spec, stage=replace(spec.stage, cut_cache=cut_cache))
    scratch = Path(tempfile.mkdtemp(dir=".")).absolute()
    staging = build_stage(spec, open_data(spec, scratch), scratch, scratch)
    copy_mounts(
        [mount for mount in staging.stage.mounts if mount.mode == "read-only"], INPUT, scratch / "seen"
    )
    return scratch / "seen", staging


def put(name):
    path = Path("input", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def before(rows, date):
    return rows.filter(pl.col("date_id") < date)


def read_parts(folder):
    return pl.concat(
        pl.read_parquet(path, hive_partitioning=False) for path in sorted(folder.rglob("*.parquet"))
    )


@pytest.fixture(params=["train", "export"])
def replay(request, train_path):
    """Two ways to replay days 103 and 104. An export calls them 0 and 1."""
    if request.param == "train":
        return {"data": train_path, "days": "103:104"}
    return {"data": tickgate.export("export", train_path, days="103:104")}


def test_only_the_file_that_straddles_the_cut_is_written_again(train, replay):
    for number in range(3):
        part = train.filter((pl.col("date_id") - 100) // 2 == number)
        part.write_parquet(put(f"js/train.parquet/partition_id={number}/part-0.parquet"))
    seen, staging = shown(**replay)
    assert read_parts(seen / "js/train.parquet").equals(before(train, 103))
    assert len(list(seen.rglob("part-0.parquet"))) == 3  # notebooks loop over the partitions
    assert Path("input/js/train.parquet/partition_id=0").absolute() in [
        m.source for m in staging.stage.mounts
    ]
    assert staging.notes == [
        "The predictor's input is cut where the replay begins, "
        "in /kaggle/input/js: train.parquet before date_id 103."
    ]


def test_prepared_copies_are_cut_whatever_their_name_format_and_order(train, replay):
    small = train.select(*KEYS, "feature_06", "responder_6")
    half = small.to_pandas().astype({"responder_6": "float16", "feature_06": "float16"})
    half.set_index("date_id").to_parquet(put("half.pq"))
    small.sample(fraction=0.7, shuffle=True, seed=1).write_ipc(put("sample.feather"))
    small.with_columns(pl.col("responder_6") * 3 + 1).drop("feature_06").write_parquet(put("scaled.parquet"))
    small.drop("responder_6").write_parquet(put("features.parquet"))
    small.rename(str.upper).write_csv(put("upper.tsv"), separator="\t", float_precision=3)
    small.filter(pl.col("date_id") == 105).write_parquet(put("later.parquet"))
    for (date,), rows in small.group_by("date_id"):
        rows.drop("date_id").write_parquet(put(f"by_day/date_id={date}/0.parquet"))
    train.write_parquet(put("everything.parquet"))
    seen, _ = shown(**replay)
    assert pd.read_parquet(seen / "half.pq").equals(half[half.date_id < 103].set_index("date_id"))
    assert pl.read_ipc(seen / "sample.feather").equals(before(pl.read_ipc("input/sample.feather"), 103))
    for name in ("scaled", "features", "later"):
        whole = pl.read_parquet(f"input/{name}.parquet")
        assert pl.read_parquet(seen / f"{name}.parquet").equals(before(whole, 103)), name
    assert pl.read_csv(seen / "upper.tsv", separator="\t")["DATE_ID"].max() == 102
    assert read_parts(seen / "by_day").equals(before(small, 103).drop("date_id"))


def test_a_csv_file_keeps_its_bytes_up_to_the_cut(train, replay):
    rows = train.select(*KEYS, "responder_6", remark=pl.lit('two\nlines; "é"'))

    def text(rows):
        body = rows.write_csv(separator=";", line_terminator="\r\n")
        return ("\ufeffMy export\r\n" + body).encode()

    put("a.csv").write_bytes(text(rows) + b"\r\n")
    put("b.csv.gz").write_bytes(gzip.compress(text(rows)))
    seen, _ = shown(**replay)
    assert (seen / "a.csv").read_bytes() == text(before(rows, 103))
    assert gzip.decompress((seen / "b.csv.gz").read_bytes()) == text(before(rows, 103))


@pytest.mark.parametrize("days", ["103:104", "104:105", "100:101"])
def test_an_export_under_the_input_gives_no_answer_away(train, train_path, replay, days):
    tickgate.export("input/export", train_path, days=days)
    pl.read_parquet("input/export/solution.parquet")["row_id", "responder_6"].write_csv(put("answers.csv"))
    seen, _ = shown(**replay)
    if days == "100:101":
        assert read_parts(seen / "export/lags.parquet").equals(read_parts(Path("input/export/lags.parquet")))
        assert (seen / "answers.csv").read_bytes() == Path("input/answers.csv").read_bytes()
        return
    assert not (seen / "export/solution.parquet").exists()
    future = train.filter(pl.col("date_id").is_between(103, 104))
    lags, test = (read_parts(seen / f"export/{name}.parquet") for name in ("lags", "test"))
    assert not set(lags["responder_6_lag_1"]) & set(future["responder_6"])
    assert len(test) and not set(test["feature_06"]) & set(future["feature_06"])
    if days == "103:104":
        assert lags["responder_6_lag_1"].to_list() == train.filter(date_id=102)["responder_6"].to_list()
        assert not (seen / "answers.csv").exists()


def test_tables_of_other_data_are_left_alone(train, replay):
    other = pl.read_parquet(tickgate.synth("other", days=6, seed=2, steps=12, symbols=5))
    other.write_parquet(put("from_zero.parquet"))
    other.with_columns(pl.col("date_id") + 100).write_parquet(put("same_dates.parquet"))
    other.select("responder_6").write_csv(put("undated.csv"))
    pl.DataFrame({"date_id": range(200), "rate": 0.5}).write_csv(put("rates.csv"))
    pl.DataFrame({"row_id": range(60), "responder_6": 0.0}).write_csv(put("sample_submission.csv"))
    put("broken.parquet").write_text("not Parquet")
    _, staging = shown(**replay)
    assert [mount.source for mount in staging.stage.mounts if mount.mode == "read-only"] == [
        Path("input").absolute()
    ]
    assert staging.notes == []


def test_synthetic_days_leave_the_users_train_whole(train):
    train.with_columns(pl.col("date_id") - 100).write_parquet(put("prepared.parquet"))
    train.write_parquet(put("later.parquet"))
    made_up = tickgate.synth("made-up", days=3, seed=5, steps=12, symbols=5)
    assert shown(made_up)[1].notes == []


def test_the_gap_is_cut_too(train, replay):
    train.write_parquet(put("prepared.parquet"))
    seen, _ = shown(**replay, gap_days=2)
    assert pl.read_parquet(seen / "prepared.parquet").equals(before(train, 101))


def test_labels_without_dates_lose_the_rows_of_the_replay(train, train_path):
    shuffled = train.sample(fraction=1, shuffle=True, seed=1)
    shuffled.select("feature_06", *RESPONDERS).write_parquet(put("xy.parquet"))
    pl.DataFrame({"row_id": [0, 1], "responder_6": [1, 0]}).write_csv(put("Solution.csv"))
    seen, _ = shown(train_path, days="103:104")
    assert pl.read_parquet(seen / "xy.parquet").equals(
        before(shuffled, 103).select("feature_06", *RESPONDERS)
    )
    assert not (seen / "Solution.csv").exists()


def test_links_are_followed_and_earlier_runs_show_no_labels(train, train_path):
    put("js").mkdir()
    Path("input/js/train.parquet").symlink_to(train_path)
    Path("input/js/loop").symlink_to("..")
    Path("input/dangling").symlink_to("nowhere")
    tickgate.run(lambda test, lags: test.select("row_id", responder_6=0.0), train_path, out="input/runs/old")
    put("runs/theirs/run.json").write_text("{}")
    seen, _ = shown(train_path, days="103:")
    found = {str(path.relative_to(seen)) for path in seen.rglob("*") if path.is_file()}
    assert found == {"js/train.parquet", "runs/theirs/run.json"}
    assert pl.read_parquet(seen / "js/train.parquet").equals(before(train, 103))


def test_labels_that_cannot_be_cut_are_hidden(train_path):
    put("odd.csv").write_text("date_id,responder_6\nMonday,0.5\n")
    seen, staging = shown(train_path)
    assert not list(seen.iterdir())
    assert "cannot be cut" in staging.notes[0] and "Monday" in staging.notes[0]


def test_runs_share_a_cut_until_the_file_changes(train, train_path):
    def cut_file(days):
        staging = shown(train_path, Path("cache"), days=days)[1]
        (path,) = (mount.source for mount in staging.stage.mounts if mount.place.name == "prepared.parquet")
        return path, path.stat().st_mtime_ns

    train.write_parquet(put("prepared.parquet"))
    first = cut_file("103:104")
    assert cut_file("103:105") == first != cut_file("104:105")
    train.drop("feature_00").write_parquet(put("prepared.parquet"))
    assert "feature_00" not in pyarrow.parquet.read_schema(cut_file("103:104")[0]).names


def test_kaggles_mock_test_is_untouched(real_data):
    shutil.copytree(real_data / "kaggle-mock", "input/mock")
    assert shown(real_data / "train-fragments", days="1647:")[1].notes == []
    seen, _ = shown(real_data / "train-fragments")
    assert [len(pl.read_parquet(seen / f"mock/{name}.parquet")) for name in ("test", "lags")] == [39, 39]


def test_hulls_train_keeps_its_start_and_its_test_file_its_rows():
    path = tickgate.synth("input", days=60, task="hull")
    test = tickgate.export("export", path, days="50:", task="hull") / "test.csv"
    shutil.copy(test, "input")
    lines = Path("input/train.csv").read_bytes().splitlines(True)
    for replay, start in (({"data": path, "days": "40:"}, 40), ({"data": test}, 50)):
        seen = shown(**replay, task="hull")[0] / "hull-tactical-market-prediction"
        assert (seen / "train.csv").read_bytes() == b"".join(lines[: 1 + start])
        mock, whole = pl.read_csv(seen / "test.csv"), pl.read_csv(test)
        assert mock.schema == whole.schema and mock["date_id", "is_scored"].equals(
            whole["date_id", "is_scored"]
        )
        assert set(mock["M4"]) == set(mock["lagged_forward_returns"][1:]) == {0}
        assert mock["lagged_forward_returns"][0] == (whole["lagged_forward_returns"][0] if start == 50 else 0)


def test_mitsuis_prices_are_cut_and_each_group_of_labels_by_its_own_delay():
    tickgate.synth("input", days=40, task="mitsui")
    shutil.copytree("input", "data")
    tickgate.export("input", "data", days="20:", task="mitsui")
    seen = shown("data", days="30:", task="mitsui")[0] / "mitsui-commodity-prediction-challenge"
    assert pl.read_csv(seen / "train.csv").equals(pl.read_csv("data/train.csv")[:30])
    assert pl.read_csv(seen / "test.csv")["date_id"].max() == 29
    labels, whole = pl.read_csv(seen / "train_labels.csv"), pl.read_csv("data/train_labels.csv")
    assert len(labels) == 30
    for group in range(1, 5):
        names, last = [f"target_{n}" for n in range(106 * (group - 1), 106 * group)], 30 - group - 1
        assert labels[names][: last + 1].equals(whole[names][: last + 1])
        assert labels[names][last + 1 :].null_count().min_horizontal().item() == 29 - last
        lags = pl.read_csv(seen / f"lagged_test_labels/test_labels_lag_{group}.csv")
        assert lags["label_date_id"].max() == last
    assert pl.read_parquet(seen / "solution.parquet")["target_0"][-1] is None


@settings(max_examples=25)
@given(
    kind=st.sampled_from(["numbers", "dates", "stamps"]),
    suffix=st.sampled_from(["parquet", "csv", "arrow"]),
    delays=st.tuples(st.integers(1, 4), st.integers(1, 4)),
    gap=st.integers(0, 3),
    start=st.integers(0, 11),
    classes=st.booleans(),
)
def test_exactly_the_labels_that_have_arrived_are_left(kind, suffix, delays, gap, start, classes):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(day) for day in range(16) if day % 7 < 5]
    days = [day.toordinal() for day in days] if kind == "numbers" else days
    rows = pl.DataFrame({"n": range(12), "day": days}).join(
        pl.DataFrame({"name": ["0700", "NA", "B"]}), how="cross"
    )
    if kind == "stamps":
        rows = rows.with_columns(pl.col("day").dt.combine(datetime.time(16)))
    x, y, z = np.random.default_rng(start).standard_normal((3, len(rows)))
    rows = rows.with_columns(
        kind=pl.col("name").cast(pl.Categorical), x=x, y=(y > 0).astype(int) if classes else y, z=z
    )
    delay = dict(zip("yz", delays, strict=True))
    task = tickgate.Task("day", target="y", features=["x"], symbol="name", labels=["y", "z"], delay=delay)
    shutil.rmtree("input", ignore_errors=True)
    writer = {"parquet": rows.write_parquet, "csv": rows.write_csv, "arrow": rows.write_ipc}[suffix]
    writer(put(f"mine.{suffix}"))
    seen = shown(rows, task=task, days=(days[start], None), gap_days=gap)[0] / f"mine.{suffix}"
    left = {"parquet": pl.read_parquet, "csv": pl.read_csv, "arrow": pl.read_ipc}[suffix](seen)
    for name in "yz":
        arrived = rows.filter(pl.col("n") + delay[name] <= start, pl.col("n") < start - gap)
        assert left[name].drop_nulls().to_list() == arrived[name].to_list()
    assert all(number < start - gap for number in left["n"])


def test_a_daily_copy_of_timestamped_data_is_cut():
    stamps = pl.datetime_range(datetime.date(2024, 1, 1), datetime.date(2024, 1, 9), "8h", eager=True)
    rows = pl.DataFrame({"at": stamps, "y": np.random.default_rng(0).standard_normal(len(stamps))})
    daily = rows.group_by(pl.col("at").dt.date(), maintain_order=True).mean()
    daily.write_csv(put("daily.csv"))
    seen, _ = shown(rows, task=tickgate.Task("at", target="y", delay=1), days="2024-01-05:")
    assert pl.read_csv(seen / "daily.csv", try_parse_dates=True).equals(daily[:4])
