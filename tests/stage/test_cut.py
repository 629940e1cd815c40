"""What is left of the input. These tests lay the stage out as files, and start no predictor."""

import datetime
import gzip
import shutil
import tempfile
import zipfile
from pathlib import Path
from random import Random
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet
import pytest
from hypothesis import given, settings, strategies as st

import tickgate
from support import KEYS
from tickgate.inputs.predictors import parse_predictor
from tickgate.running.options import RunOptions
from tickgate.running.spec import RunSpec
from tickgate.stage.copying import copy_mounts
from tickgate.stage.staging import Staging
from tickgate_core.stage import INPUT


def shown(data, **options):
    """The folder `input` as a predictor sees it; and the stage's mounts, with what the record says of it."""
    spec = RunSpec.of(RunOptions(kaggle_input="input", **options), parse_predictor("zero"), data)
    scratch = Path(tempfile.mkdtemp(dir=".")).absolute()
    source = spec.data.open(spec.task, spec.span, scratch)
    staging = Staging(spec.stage, spec.predictor, source.task, source, scratch, scratch)
    said = SimpleNamespace(cut=[], withheld=[], trusted=[], mounts=staging.kaggle_mounts[:-1])
    copy_mounts(said.mounts, INPUT, scratch / "seen")
    staging.report(said)
    return scratch / "seen", said


def is_withheld(path):
    return path.read_bytes().startswith(b"tickgate withholds this file")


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


def without_origin(export):
    """As if the user had made the files, or an earlier release."""
    for path in filter(Path.is_file, export.rglob("*.parquet")):
        pl.read_parquet(path.read_bytes()).write_parquet(path)
    return export


@pytest.fixture(params=["train", "export"])
def replay(request, train_path):
    """Two ways to replay days 103 and 104. An export calls them 0 and 1."""
    if request.param == "train":
        return {"data": train_path, "days": "103:104"}
    return {"data": tickgate.export("export", train_path, days="103:104")}


def test_test_files_with_no_origin_are_found_in_train_or_else_labels_are_withheld(train, train_path):
    export = without_origin(tickgate.export("export", train_path, days="102:104"))
    train.select(*KEYS, "responder_6").write_csv(put("labels.csv"))
    assert is_withheld(shown(export)[0] / "labels.csv")
    train.write_parquet(put("prepared.parquet"))
    seen, _ = shown(export, days="1:")
    assert pl.read_parquet(seen / "prepared.parquet").equals(before(train, 103))
    assert pl.read_csv(seen / "labels.csv")["date_id"].max() == 102


def test_only_the_file_that_straddles_the_cut_is_written_again(train, replay):
    for number in range(3):
        part = train.filter((pl.col("date_id") - 100) // 2 == number)
        part.write_parquet(put(f"js/train.parquet/partition_id={number}/part-0.parquet"))
    seen, staging = shown(**replay)
    assert read_parts(seen / "js/train.parquet").equals(before(train, 103))
    assert len(list(seen.rglob("part-0.parquet"))) == 3  # notebooks loop over the partitions
    assert Path("input/js/train.parquet/partition_id=0").absolute() in [one.source for one in staging.mounts]
    assert staging.cut == [
        f"/kaggle/input/js/train.parquet/partition_id={number}/part-0.parquet before date_id 103"
        for number in (1, 2)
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
    without_origin(tickgate.export("input/older", train_path, days="103:105"))
    pl.read_parquet("input/export/solution.parquet")["row_id", "responder_6"].write_csv(put("answers.csv"))
    seen, _ = shown(**replay)
    assert is_withheld(seen / "older/solution.parquet")
    assert is_withheld(seen / "older/lags.parquet/date_id=1/part-0.parquet")
    if days == "100:101":
        assert read_parts(seen / "export/lags.parquet").equals(read_parts(Path("input/export/lags.parquet")))
        return
    assert is_withheld(seen / "answers.csv") and pl.read_parquet(seen / "export/solution.parquet").is_empty()
    future = train.filter(pl.col("date_id").is_between(103, 104))
    lags, test = (read_parts(seen / f"export/{name}.parquet") for name in ("lags", "test"))
    assert not set(lags["responder_6_lag_1"]) & set(future["responder_6"])
    assert len(test) and not set(test["feature_06"]) & set(future["feature_06"])
    if days == "103:104":
        assert lags["responder_6_lag_1"].to_list() == train.filter(date_id=102)["responder_6"].to_list()


def test_each_kind_of_file_gets_its_rule(train, replay):
    pl.DataFrame({"date_id": range(200), "rate": 0.5}).write_csv(put("rates.csv"))
    pl.DataFrame({"symbol_id": range(200), "sector": "x"}).write_csv(put("sectors.csv"))
    pl.DataFrame({"row_id": range(60), "responder_6": 0.0}).write_csv(put("sample_submission.csv"))
    train.select("feature_00", "feature_01").head(100).write_csv(put("hundred.csv"))
    train.select("feature_00").head(101).write_csv(put("more.csv"))
    train.write_parquet(put("mine/whole.parquet"))
    for name in ("broken.parquet", "sheet.xlsx", "model.pkl"):
        put(name).write_text("anything")
    seen, said = shown(**replay, trust=["input/mine"])
    assert (
        said.cut == ["/kaggle/input/rates.csv before date_id 103"]
        and len(pl.read_csv(seen / "rates.csv")) == 103
    )
    withheld = ["broken.parquet", "more.csv", "sheet.xlsx"]
    assert sorted(Path(line.split()[0]).name for line in said.withheld) == withheld
    assert sorted(Path(line).name for line in said.trusted) == [
        "hundred.csv",
        "model.pkl",
        "sectors.csv",
        "whole.parquet",
    ]
    for path in filter(Path.is_file, Path("input").rglob("*")):
        is_whole = (seen / path.relative_to("input")).read_bytes() == path.read_bytes()
        assert is_whole == (path.name not in ["rates.csv", *withheld]), path


def test_synthetic_days_leave_the_users_train_whole(train):
    train.with_columns(pl.col("date_id") - 100).write_parquet(put("prepared.parquet"))
    assert [mount.source for mount in shown(None, task="hull")[1].mounts] == [Path("input").absolute()]


def derived(rows, random, date, symbol, label):
    """Files that a user might make of train, by name. Each keeps the date, a label or a feature."""
    rows = rows.with_columns(pl.col(label).round(random.choice([2, 9])))
    if random.random() < 0.5:
        rows = rows.with_columns(pl.col(symbol) + 1).sample(fraction=1, shuffle=True, seed=0)
    dropped, renamed = (
        random.sample([date, "feature", label], count) for count in (random.randint(0, 2),) * 2
    )
    kept = [name for name in (date, "feature") if name not in dropped]
    renamed = [name for name in renamed if name not in dropped or name == label]
    if not (set(kept) - set(renamed)) and label in renamed:
        renamed.remove(label)
    rows = rows.drop(set(dropped) - {label}).rename({name: f"my {name}" for name in renamed})
    rows = rows.rename(random.choice([str, str.upper]))
    parts = rows.partition_by(rows.columns[0], include_key=False) if random.random() < 0.5 else [rows]
    suffix = random.choice(["parquet", "csv", "csv.gz", "csv.zip", "arrow"])
    for number, part in enumerate(parts):
        path = put(f"{random.choice(['', 'deep/'])}{'ABCDEFGH'[number]}.{suffix}")
        if suffix == "csv.zip":
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("rows.csv", part.write_csv())
        elif suffix.startswith("csv"):
            path.write_bytes((gzip.compress if suffix == "csv.gz" else bytes)(part.write_csv().encode()))
        else:
            (part.write_parquet if suffix == "parquet" else part.write_ipc)(path)


@settings(max_examples=80)
@given(st.integers(0, 1 << 30), st.booleans(), st.integers(1, 4), st.integers(0, 29))
def test_no_table_that_is_derived_from_train_shows_a_later_label(seed, real_dates, delay, start):
    """A label's whole part is the number of its day, so any that can be read tells when it is known."""
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(2 * n) if real_dates else 2 * n for n in range(30)]
    rows = pl.DataFrame({"name": range(5)}).join(pl.DataFrame({"day": days, "n": range(30)}), how="cross")
    noise = np.random.default_rng(seed).uniform(0.1, 0.9, (2, len(rows)))
    rows = rows.with_columns(feature=noise[0], y=pl.col("n") + 1000 + noise[1]).drop("n")
    shutil.rmtree("input", ignore_errors=True)
    derived(rows, Random(seed), "day", "name", "y")
    task = tickgate.Task("day", target="y", features=["feature"], symbol="name", delay=delay)
    seen, _ = shown(rows, task=task, days=(days[start], None))
    paths = [path for path in seen.rglob("*.*") if not is_withheld(path)]
    readers = {".parquet": pd.read_parquet, ".arrow": pd.read_feather}
    tables = [readers.get(path.suffix, pd.read_csv)(path) for path in paths]
    labels = [value for table in tables for value in table.iloc[:, -1].dropna()]
    assert all(int(label) - 1000 + delay <= start for label in labels)
    assert not paths or len(labels) == 5 * max(0, start - delay + 1)


def test_the_gap_is_cut_too(train, replay):
    train.write_parquet(put("prepared.parquet"))
    seen, _ = shown(**replay, gap_days=2)
    assert pl.read_parquet(seen / "prepared.parquet").equals(before(train, 101))


def test_links_are_followed(train, train_path):
    put("js").mkdir()
    Path("input/js/train.parquet").symlink_to(train_path)
    Path("input/js/loop").symlink_to("..")
    Path("input/dangling").symlink_to("nowhere")
    seen, _ = shown(train_path, days="103:")
    assert [str(path.relative_to(seen)) for path in seen.rglob("*") if path.is_file()] == ["js/train.parquet"]
    assert pl.read_parquet(seen / "js/train.parquet").equals(before(train, 103))


def test_labels_whose_dates_cannot_be_read_are_withheld(train_path):
    put("odd.csv").write_text("date_id,responder_6\n" + "Monday,0.5\n" * 101)
    assert is_withheld(shown(train_path)[0] / "odd.csv")


def test_runs_share_a_cut_until_the_file_changes(train, train_path, monkeypatch):
    def cut_file(days):
        mounts = shown(train_path, days=days)[1].mounts
        (path,) = (mount.source for mount in mounts if mount.place.name == "prepared.parquet")
        return path

    monkeypatch.setattr("tickgate.stage.cache._SMALLEST_BYTES", 0)
    train.write_parquet(put("prepared.parquet"))
    first = cut_file("103:104")
    assert cut_file("103:105").samefile(first) and not cut_file("104:105").samefile(first)
    train.drop("feature_00").write_parquet(put("prepared.parquet"))
    assert "feature_00" not in pyarrow.parquet.read_schema(cut_file("104:105")).names


def test_kaggles_mock_test_is_untouched(real_data):
    shutil.copytree(real_data / "kaggle-mock", "input/mock")
    seen, said = shown(real_data / "train-fragments")
    assert said.cut == said.withheld == said.trusted == []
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
    task = tickgate.Task(
        "day", target="y", features=["x", "n", "kind"], symbol="name", labels=["y", "z"], delay=delay
    )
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


def test_a_daily_table_shows_no_label_from_after_the_last_week_that_is_known():
    days = pl.date_range(datetime.date(2024, 1, 1), datetime.date(2024, 3, 1), eager=True)
    daily = pl.DataFrame({"day": days, "y": np.arange(len(days), dtype=float)})
    daily.write_parquet(put("daily.parquet"))
    fridays = daily.filter(pl.col("day").dt.weekday() == 5)
    seen, _ = shown(fridays, task=tickgate.Task("day", target="y", delay=1), days="2024-02-16:")
    assert pl.read_parquet(seen / "daily.parquet").drop_nulls()["day"].max() == datetime.date(2024, 2, 9)


@given(
    seed=st.integers(0, 1000),
    delay=st.sampled_from([1, 3, "2h", "30h", "7d", "known"]),
    zones=st.tuples(*[st.sampled_from(["Asia/Tokyo", "America/New_York", "UTC"])] * 2),
    forms=st.tuples(*[st.sampled_from(["csv", "parquet"])] * 2),
    days_before=st.sampled_from([0, 1, 10]),
)
@settings(max_examples=60)
def test_a_longer_table_in_any_zone_shows_no_label_that_is_still_to_come(
    seed, delay, zones, forms, days_before
):
    """The replayed data is the table's last days. Shares rest at weekends, and some labels take days."""
    shutil.rmtree("input", ignore_errors=True)
    random, start = np.random.default_rng(seed), datetime.date(2024, 1, 22)
    stamps = pd.date_range("2024-01-01", "2024-01-25", freq="5h", tz=zones[0])
    rows = pd.DataFrame({"when": stamps.repeat(2), "name": ["coin", "share"] * len(stamps)})
    rows = rows[(rows.name == "coin") | (rows.when.dt.weekday < 5)].reset_index(drop=True)
    days, waits = rows.when.dt.date, pd.to_timedelta(random.choice([1, 100], len(rows), p=[0.97, 0.03]), "h")
    rows = rows.assign(y=rows.index, **{"known": rows.when + waits} if delay == "known" else {})
    morning = rows.when[days == start].min()
    if isinstance(delay, int):
        later = [
            days[(rows.name == name) & days.between(day, start)].nunique()
            for name, day in zip(rows.name, days, strict=True)
        ]
        is_known = np.array(later) > delay
    else:
        is_known = (rows.known if delay == "known" else rows.when + pd.Timedelta(delay)) <= morning

    def save(frame, path, form):
        getattr(frame, f"to_{form}")(path := f"{path}.{form}", index=False)
        return path

    data = save(rows[days >= start - datetime.timedelta(days_before)], "data", forms[0])
    path = Path(save(rows.assign(when=rows.when.dt.tz_convert(zones[1])), put("train"), forms[1]))
    timing = {"known": "known"} if delay == "known" else {"delay": delay}
    seen, _ = shown(data, task=tickgate.Task("when", target="y", symbol="name", **timing), days=(start, None))
    labels = set(getattr(pd, f"read_{forms[1]}")(seen / path.name).y.dropna())
    assert labels <= set(rows.y[is_known])
    assert delay == "known" or labels >= set(rows.y[days < start - datetime.timedelta(9)])


def test_a_renumbered_copy_and_a_small_table_of_other_names_are_named_as_on_trust(train, train_path):
    train.with_columns(pl.col("date_id") - 100).write_parquet(put("valid.parquet"))
    train.select(answer="responder_6").head(60).write_csv(put("answers.csv"))
    trusted = shown(train_path, days="103:")[1].trusted
    assert trusted == ["/kaggle/input/answers.csv", "that other tables count their dates as the data does"]


def test_other_tables_go_by_their_own_known_and_midnights_and_lose_no_more():
    days = pd.date_range("2024-06-01", "2024-07-10", tz="UTC")
    data = pd.DataFrame({"when": days, "known": days + pd.Timedelta("1h"), "y": np.arange(40.0)})
    data.assign(known=days + pd.Timedelta("10D")).to_parquet(put("slow.parquet"))
    london = days.tz_localize(None).tz_localize("Europe/London")
    pd.DataFrame({"when": london, "vix": range(40)}).to_csv(put("vix.csv"), index=False)
    seen, _ = shown(data, task=tickgate.Task("when", target="y", known="known"), days="2024-07-01:")
    assert pd.read_parquet(seen / "slow.parquet").y.max() == 19  # known on 30 June
    assert pd.read_csv(seen / "vix.csv").vix.max() == 29
