"""What is left of the input. These tests lay the stage out as files, and start no predictor."""

import gzip
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow.parquet
import pytest

import tickgate
from support import KEYS, RESPONDERS
from tickgate.hosts.copying import copy_mounts
from tickgate.hosts.stage import build_stage
from tickgate.running.sources import open_data
from tickgate.running.spec import RunSpec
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
        "The predictor's input is cut where the replay begins: "
        "/kaggle/input/js/train.parquet before date_id 103."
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
    put("runs/old/working/weights.txt").write_text("1")
    seen, _ = shown(train_path, days="103:")
    found = {str(path.relative_to(seen)) for path in seen.rglob("*") if path.is_file()}
    assert found == {"js/train.parquet", "runs/old/run.json", "runs/old/working/weights.txt"}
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
