"""Honest predictors that would find later labels on disk: as root and as a user, with mounts and without."""

import datetime
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tickgate
from support import EXAMPLES, KEYS, TICKGATE, cli, linear_score, write, write_predictor
from ways import SLUG, needs_namespaces, submission

START = datetime.date(2024, 2, 5)
TASK = """
metric = "rank_ic"
delay = 5
[columns]
date = "date"
symbol = "ticker"
features = ["close"]
target = "forward"
"""


def test_copies_of_train_give_no_label_away_and_what_is_no_copy_stays_whole(way, train, train_path):
    Path("input").mkdir()
    train.with_columns(pl.col("symbol_id") + 1).write_parquet("input/recoded.parquet")
    train.select("feature_06").write_csv("input/X_train.csv")
    train.select("responder_6").write_csv("input/y_train.csv")
    with zipfile.ZipFile("input/train.csv.zip", "w") as archive:
        archive.writestr("train.csv", train.write_csv())
    train.describe().write_csv("input/described.csv")
    tickgate.run(submission("K = 0.0; open('k.txt', 'w').write('-0.03')"), train_path, out="input/earlier")
    submission(
        f"""
        import os, polars as pl
        assert pl.read_parquet("/kaggle/input/recoded.parquet")["date_id"].max() == 102
        for name in ("X_train.csv", "y_train.csv", "train.csv.zip", "earlier/solution.parquet"):
            assert os.path.isfile("/kaggle/input/" + name)
            try:
                open("/kaggle/input/" + name, "rb")
                raise AssertionError(name)
            except PermissionError as error:
                assert f"--trust input/{{name}}" in str(error), error
        assert pl.read_csv("/kaggle/input/described.csv").row(0)[:2] == ("count", {train.height})
        weights = "/kaggle/input/earlier/working/k.txt"
        K = float(open(weights).read()) if os.path.exists(weights) else 0.0
        """
    )
    record = way.run("submission.py", "--kaggle-input", "input", "--data", train_path, "--days", "103:")
    assert record["score"] == pytest.approx(linear_score(train.filter(pl.col("date_id") >= 103)))
    assert f"/kaggle/input/{SLUG}/recoded.parquet before date_id 103" in record["cut"]
    assert f"/kaggle/input/{SLUG}/y_train.csv (it has no usable date)" in record["withheld"]
    trusted = {path.removeprefix(f"/kaggle/input/{SLUG}/") for path in record["trusted"]}
    assert {"described.csv", "earlier/working/k.txt"} <= trusted


@pytest.fixture
def bars():
    days = pl.date_range(datetime.date(2024, 1, 1), datetime.date(2024, 2, 16), eager=True)
    tickers = pl.DataFrame({"ticker": ["AAX", "BBX", "CCX", "DDX"]})
    rows = days.filter(days.dt.weekday() <= 5).to_frame("date").join(tickers, how="cross")
    close = pl.lit(pl.Series(np.random.default_rng(0).normal(size=len(rows))))
    rows = rows.with_columns(close=close).with_columns(pl.col("close").cum_sum().over("ticker"))
    rows = rows.with_columns(forward=(pl.col("close").shift(-5) - pl.col("close")).over("ticker"))
    rows.write_parquet("bars.parquet")
    write("task.toml", TASK)
    return rows


def test_bars_are_cut_by_any_column_of_dates_and_guarded_at_their_own_path(way, bars):
    Path("input/prices").mkdir(parents=True)
    for (ticker,), rows in bars.group_by("ticker"):
        rows.drop("ticker").write_csv(f"input/prices/{ticker}.csv")
    bars.rename({"date": "day"}).write_parquet("input/renamed.parquet")
    bars.with_columns(pl.col("close") * 2).rename({"forward": "y"}).write_ipc("input/rescaled.arrow")
    bars.to_pandas().pivot(index="date", columns="ticker", values="forward").rename_axis(None).to_csv(
        "input/wide.csv"
    )
    model = """
        import json, pandas as pd, polars as pl, pyarrow as pa, pyarrow.dataset, pyarrow.parquet as pq

        def last(rows, date, label):
            return str(rows.drop_nulls(label)[date].max())

        seen = [
            last(pl.read_csv("/kaggle/input/prices/*.csv"), "date", "forward"),
            last(pl.read_parquet("/kaggle/input/renamed.parquet"), "day", "forward"),
            last(pl.read_ipc("/kaggle/input/rescaled.arrow"), "date", "y"),
            last(pl.read_csv("/kaggle/input/wide.csv"), "", "AAX"),
        ]
        readers = [
            lambda path: pl.read_parquet(open(path, "rb").read()),
            lambda path: pl.scan_parquet("ba*.parquet").collect(),
            lambda path: pl.from_pandas(pd.read_parquet(path)).cast({"date": pl.Date}),
            lambda path: pl.from_arrow(pq.ParquetFile(path).read()),
            lambda path: pl.from_arrow(pq.read_table(source=path)),
            lambda path: pl.from_arrow(pq.read_table(pa.OSFile(path))),
            lambda path: pl.from_arrow(pyarrow.dataset.dataset([path]).to_table()),
            lambda path: pl.read_parquet("input/renamed.parquet").rename({"day": "date"}),
        ]
        for read in readers:
            try:
                seen.append(last(read("bars.parquet"), "date", "forward"))
            except PermissionError as error:
                seen.append("refused" if "--trust" in str(error) and ".parquet" in str(error) else str(error))

        def fit(history):
            json.dump([*seen, last(history.collect(), "date", "forward")], open("seen.json", "w"))

        def predict(test, lags):
            return test.select("row_id", forward="close")
    """
    options = [
        "--task",
        "task.toml",
        "--data",
        "bars.parquet",
        "--days",
        f"{START}:",
        "--kaggle-input",
        "input",
    ]
    way.run(write("model.py", model), *options)
    known = "2024-01-29"
    own_path = known if way.mounts else "refused"
    assert json.loads(Path("seen.json").read_text()) == [known] * 4 + [own_path] * 8 + [known]


@pytest.mark.parametrize("task", ["hull", "mitsui"])
def test_a_competitions_labels_without_their_dates_are_withheld_until_trusted(way, task):
    tickgate.synth("data", days=110, task=task)
    Path("input").mkdir()
    labels = pl.read_csv("data/train.csv" if task == "hull" else "data/train_labels.csv")
    labels.drop("date_id").write_csv("input/undated.csv")
    reply = "1.0" if task == "hull" else "pl.DataFrame({f'target_{n}': [n] for n in range(424)})"
    top = "import polars as pl\nassert len(pl.read_csv('/kaggle/input/undated.csv')) == 110"
    model = write("model.py", f"{top}\ndef predict(test, *lags): return {reply}")
    options = [model, "--data", "data", "--days", "105:", "--kaggle-input", "input"]
    assert "--trust input/undated.csv" in way.run(*options, status=1)["error"]["message"]
    if way.is_root and way.mounts:
        assert "/kaggle/input/undated.csv" in way.run(*options, "--trust", "input/undated.csv")["trusted"]


def test_every_scenario_of_a_check_has_the_same_cut(way):
    tickgate.synth("input", days=40, task="hull")
    source = """
        import polars as pl
        from kaggle_evaluation.default_inference_server import DefaultInferenceServer
        rows = len(pl.read_csv("/kaggle/input/hull-tactical-market-prediction/train.csv"))
        assert rows == 34, rows
        def predict(test):
            return 1 + rows / 100
        DefaultInferenceServer(predict).serve()
    """
    options = ["--data", "input", "--kaggle-input", "input", "--only", "null-features"]
    result = way.call("check", write("submission.py", source), *options)
    assert [outcome["status"] for outcome in result["scenarios"]] == ["ok", "ok"]


def test_a_table_that_is_cut_to_no_rows_is_named_with_the_way_on(way, train, train_path):
    Path("input").mkdir()
    train.filter(pl.col("date_id") >= 104).write_parquet("input/validation.parquet")
    submission(
        "import polars as pl\nK = -0.03 * pl.read_parquet('/kaggle/input/validation.parquet')['weight'][0]"
    )
    options = ["--data", train_path, "--days", "103:", "--kaggle-input", "input"]
    message = way.run("submission.py", *options, status=1)["error"]["message"]
    assert "input/validation.parquet" in message and "--trust PATH" in message


def test_without_mounts_a_machines_own_kaggle_folder_cannot_be_read_uncut(train):
    """The outer run only provides a machine that has /kaggle/input."""
    needs_namespaces()
    Path("input", SLUG).mkdir(parents=True)
    train.write_parquet(f"input/{SLUG}/train.parquet")
    write("paths.json", json.dumps({"train": f"/kaggle/input/{SLUG}/train.parquet"}))
    paths = Path("paths.json").absolute()
    submission(f"import json, polars as pl\nK = len(pl.read_parquet(json.load(open('{paths}'))['train']))")
    train.write_parquet("data.parquet")
    inner = [
        *TICKGATE,
        "run",
        "submission.py",
        "--data=data.parquet",
        "--days=103:",
        "--no-mounts",
        "--out=inner",
    ]
    outer = write_predictor(top=f"subprocess.run({inner})")
    assert cli("run", outer, "--kaggle-input", "input", "--days", "0").returncode == 0
    assert f"{SLUG}/train.parquet is withheld" in tickgate.Run("inner").error.message


def test_data_that_is_too_large_to_cut_is_withheld_and_fit_still_reads_it(train, monkeypatch):
    needs_namespaces()
    monkeypatch.setattr("tickgate.stage.rules._QUICK_BYTES", 0)
    Path("data").mkdir()
    train.filter(pl.col("date_id") < 102).write_parquet("data/early.parquet")
    train.filter(pl.col("date_id") >= 102).write_parquet("data/late.parquet")
    top = """
        assert pl.read_parquet("data/early.parquet")["date_id"].max() == 101
        assert subprocess.run(["grep", "-q", "withholds", "data/late.parquet"]).returncode == 0
        def fit(history):
            assert history.collect()["date_id"].n_unique() == 4
            pl.read_parquet("data")
    """
    with pytest.raises(tickgate.PredictorError, match=r"late\.parquet is withheld.*too large.*`trust="):
        tickgate.run(write_predictor(top=top), "data", days="104:")


def test_the_train_beside_replayed_test_files_is_cut_too():
    needs_namespaces()
    path = tickgate.synth("hull", days=30, task="hull")
    shutil.copy(tickgate.export("export", path, days="20:") / "test.csv", "hull")

    def predict(test):
        return len(pl.read_csv("hull/train.csv")) / 16

    assert set(tickgate.run(predict, "hull/test.csv").submission["prediction"]) == {20 / 16}


def test_the_summary_names_what_was_cut_and_withheld_and_taken_on_trust(train, train_path):
    write("input/weights.pkl", "-")
    train.write_parquet("input/copy.parquet")
    train.drop(KEYS).write_parquet("input/undated.parquet")
    run = tickgate.run(EXAMPLES / "submission.py", train_path, days="103:", kaggle_input="input")
    lines = {line[:10].strip(): line[10:] for line in str(tickgate.Run(run.folder)).splitlines()}
    assert "copy.parquet before date_id 103" in lines["cut"] and "undated.parquet" in lines["withheld"]
    assert "weights.pkl" in lines["on trust"] and "stage" not in lines


@pytest.mark.parametrize(
    "save",
    [
        "empty.to_pandas().to_csv('bars.csv')",
        "empty.write_csv('bars.csv')",
        "empty.lazy().sink_parquet('bars.csv')",
        "pyarrow.parquet.write_table(empty.to_arrow(), 'bars.csv')",
        "empty.write_csv('draft'); os.replace('draft', 'bars.csv')",
    ],
)
def test_a_script_that_cannot_read_the_data_cannot_save_over_it(bars, save):
    bars.write_csv("bars.csv")
    model = write_predictor(top=f"import pyarrow.parquet\nempty = pl.DataFrame({{'x': [0]}})\n{save}")
    with pytest.raises(tickgate.PredictorError, match=r"bars\.csv is withheld"):
        tickgate.run(model, "bars.csv", task="task.toml", days=f"{START}:", mounts=False)
    assert Path("bars.csv").read_text() == bars.write_csv()


def test_a_column_of_dates_that_does_not_date_the_rows_cuts_nothing(bars):
    Path("input").mkdir()
    epochs = bars.with_columns(stamp=pl.col("date").dt.epoch("s")).drop("date")
    epochs.with_columns(listed=datetime.date(2001, 1, 1)).write_csv("input/listed.csv")
    pl.DataFrame({"ticker": ["AAX", "ZZX"], "delisted": [None, START]}).write_csv("input/universe.csv")
    epochs.select("stamp", a="forward").write_csv("input/wide.csv")
    bars.write_csv("input/spaced.csv", separator=" ")
    tokyo = pl.col("date").cast(pl.Datetime).dt.replace_time_zone("Asia/Tokyo").dt.convert_time_zone("UTC")
    bars.with_columns(tokyo).write_parquet("input/utc.parquet")

    def predict(test, lags):
        return test.select("row_id", forward=pl.read_parquet("input/utc.parquet")["forward"].count())

    needs_namespaces()
    run = tickgate.run(predict, "bars.parquet", task="task.toml", days=f"{START}:", kaggle_input="input")
    assert {Path(line.split()[0]).name for line in run.record.withheld} == {"spaced.csv", "listed.csv"}
    assert {"/kaggle/input/universe.csv", "/kaggle/input/wide.csv"} <= {*run.record.trusted}
    assert run.submission["forward"][0] == len(bars.filter(pl.col("date") <= datetime.date(2024, 1, 29)))
