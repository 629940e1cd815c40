import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

import polars as pl
import psutil
import pytest

import tickgate
from support import (
    PATIENCE,
    ROOT,
    TICKGATE,
    background,
    cli_json,
    is_gone,
    linear,
    linear_score,
    wait_for,
    write,
    write_predictor,
)
from tickgate.cli import backtest as backtest_command
from tickgate.inputs.data import parse_data

FOLDS = {"folds": 2, "fold_days": 2}
LEARNER = """
mean = None
def fit(history):
    global mean
    mean = history.select(pl.col("responder_6").cast(pl.Float64).mean()).collect().item()
"""
PREDICT_MEAN = "reply = reply.with_columns(pl.col('responder_6') + mean)\n"
STALL = """
if (history_days, date, step) == (FOLD, 1, 3) and not os.path.exists(f"{MARKS}/stalled"):
    open(f"{MARKS}/stalled", "w").write(os.environ.get("WORKER", ""))
    while not os.path.exists(f"{MARKS}/go"):
        time.sleep(0.02)
"""


def stall_in(marks, fold):
    """The top of a predictor that stalls once, in the fold with so many days of history."""
    return f"""
MARKS, FOLD = "{marks}", {fold}
def fit(history):
    global history_days
    history_days = history.select(pl.col("date_id").n_unique()).collect().item()
"""


def test_fit_sees_only_the_days_before_the_gap_numbered_as_in_the_replay(train, train_path):
    class Model:
        histories = ()

        def fit(self, history):
            assert isinstance(history, pl.LazyFrame)
            assert history.filter(pl.col("date_id") >= -1).collect().is_empty()
            self.histories += (history.collect(),)

        def predict(self, test, lags):
            assert self.histories
            return linear(test, lags)

    model = Model()
    tickgate.run(model.predict, train_path, days="104:", gap_days=1, keep_state=True)
    tickgate.run(model, train_path, days="100:", keep_state=True)
    earlier, nothing = model.histories
    assert earlier.equals(train.filter(pl.col("date_id") < 103).with_columns(pl.col("date_id") - 104))
    assert (nothing.height, nothing.schema) == (0, train.schema)


def test_a_failing_fit_is_the_predictors_failure(train_path):
    with pytest.raises(tickgate.PredictorError, match=r"(?s)fit raised.*ZeroDivisionError"):
        tickgate.run(write_predictor(top="def fit(history): 1 / 0"), train_path, days="103:")


def test_each_fold_is_the_same_as_its_own_run(train, train_path):
    model = write_predictor(PREDICT_MEAN, LEARNER)
    result = tickgate.backtest(model, train_path, folds=2, fold_days=1, gap_days=1, warmup_days=1)
    assert result.folds == ["104:104", "105:105"]
    for fold, last in zip(result.runs, (104, 105), strict=False):
        run = tickgate.Run(fold.folder)
        alone = tickgate.run(model, train_path, days=(last - 1, last), gap_days=1, warmup_days=1)
        assert run.submission.equals(alone.submission)
        seen = train.filter(pl.col("date_id") < last - 2)["responder_6"].mean()
        assert run.scored["prediction"].to_list() == pytest.approx(
            list(seen - 0.03 * train.filter(date_id=last)["feature_06"]), abs=1e-6
        )


def test_a_sweep_of_a_notebooks_class_on_a_frame_keeps_its_holdout(train):
    class Slope:
        def __init__(self, k, seen_until):
            self.k, self.seen_until = k, seen_until

        def fit(self, history):
            assert history.select(pl.col("date_id").n_unique()).collect().item() <= self.seen_until

        def predict(self, test, lags):
            return test.select("row_id", responder_6=self.k * pl.col("feature_06").fill_null(0))

    settings = {"k": [-0.03, 5], "seen_until": 3}
    result = tickgate.backtest({"<b>": Slope}, train, folds=2, fold_days=1, days=":103", settings=settings)
    assert result.table.columns == ["predictor", "102:102", "103:103", "pooled"]
    assert result.table["predictor"].to_list() == ["<b> k=-0.03", "<b> k=5"]
    expected = linear_score(train.filter(pl.col("date_id").is_between(102, 103)))
    assert result.table["pooled"][0] == result.best.score == pytest.approx(expected)
    assert result["<b> k=5"].record.settings == {"k": 5, "seen_until": 3}
    assert str(result.folders["<b> k=5"]) in str(result)
    page = Path("runs/backtest/backtest.html").read_text()
    assert "2 days, from 104" in page
    links = re.findall(r'href="([^"]+)"', page)
    assert len(links) == 6
    assert all(Path("runs/backtest", unquote(link)).exists() for link in links)
    for text in (page, result._repr_html_()):
        assert "&lt;b&gt; k=5" in text and "<b> k=" not in text


@pytest.mark.parametrize(
    ("pair", "values"),
    [
        ("k=1", [1]),
        ("k=-1,2.5e-1", [-1, 0.25]),
        ("k=[64,32],[8]", [[64, 32], [8]]),
        ("k=mean,true,3", ["mean", True, 3]),
        ("k='a,b'", ["a,b"]),
        ("k=", [""]),
    ],
)
def test_commas_make_a_sweep(pair, values):
    arguments = ["zero", "--data", "x", "--folds", "1", "--fold-days", "1", "--set", pair]
    assert backtest_command.make_context("backtest", arguments).params["settings"] == {"k": values}


def test_nothing_is_reused_and_nothing_is_lost(train, train_path, monkeypatch):
    shutil.copytree(ROOT / "tests/fixtures/version-1/backtest", "out")
    old = {path.relative_to("out"): path.read_bytes() for path in Path("out").rglob("*.*")}
    write("out/mine.txt", "mine")
    write("models/w.txt", "1")
    top = """
    scale = float(open(os.path.join(os.path.dirname(__file__), "models", "w.txt")).read())
    scale *= float(os.environ.get("SCALE", 1))
    """
    model = write_predictor("reply = reply.with_columns(pl.col('responder_6') * scale)", top)
    options = {"folds": 1, "fold_days": 1, "out": "out"}
    with pytest.raises(tickgate.UsageError, match="written by an earlier tickgate"):
        tickgate.backtest(model, train_path, resume=True, **options)

    first = tickgate.backtest(model, train_path, **options)
    assert {name: (first.moved_aside / name).read_bytes() for name in old} == old
    assert tickgate.Run(first.moved_aside / "noise-efe2a5").score == pytest.approx(-16.14611139560098)
    write("models/w.txt", "4")
    monkeypatch.setenv("SCALE", "0.5")
    second = tickgate.backtest(model, train_path, **options)
    last = train.filter(date_id=105)
    assert second.best.score == pytest.approx(linear_score(last.with_columns(pl.col("feature_06") * 2)))
    assert first.best.score == pytest.approx(linear_score(last))
    assert Path("out/mine.txt").read_text() == "mine"


def test_a_stopped_backtest_keeps_its_work_and_resumes_only_unchanged(train, train_path, tmp_path_factory):
    marks = tmp_path_factory.mktemp("marks")
    shutil.copy(train_path, "train.parquet")
    write("models/w.txt", "1")
    model = write_predictor(STALL, stall_in(marks, fold=4))
    command = ["backtest", model, "--data", "train.parquet", "--folds", 2, "--fold-days", 2, "--workers", 1]
    with background(*TICKGATE, *command, "--json", stdout=subprocess.PIPE) as process:
        wait_for((marks / "stalled").exists)
        with pytest.raises(tickgate.UsageError, match="Another backtest"):
            tickgate.backtest("zero", train_path, **FOLDS)
        started = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGHUP)
        stopped = json.loads(process.communicate(timeout=PATIENCE)[0])
    assert process.returncode == 130
    wait_for(lambda: all(is_gone(child.pid) for child in started))
    assert [run["error"] and run["error"]["kind"] for run in stopped["runs"]] == [None, "interrupted"]
    assert tickgate.Run("runs/backtest/model").status == "failed"

    def refused(why, **options):
        with pytest.raises(tickgate.UsageError, match=f"cannot be resumed: .*{why}.* changed"):
            tickgate.backtest(model, "train.parquet", resume=True, **FOLDS | options)

    refused("gap_days", gap_days=1)
    refused("timeout", timeout=30)
    for name in (model, "models/w.txt", "train.parquet"):
        status, content = os.stat(name), Path(name).read_bytes()
        Path(name).write_bytes(content + b" " * (name == model))
        refused(name)
        Path(name).write_bytes(content)
        if name != model:  # code is known by its content
            os.utime(name, ns=(status.st_atime_ns, status.st_mtime_ns))
    write("models/one-more.txt", "2")
    refused("one-more.txt")
    os.remove("models/one-more.txt")
    for harmless in ("scratch.py", ".idea/workspace.xml", "other/backtest-plan.json", "models/notes.md"):
        write(harmless, "")

    resumed = tickgate.backtest(model, "train.parquet", resume=True, **FOLDS)
    assert [(run.reused, run.replaced) for run in resumed.runs] == [(True, False), (False, True)]
    assert resumed.best.score == pytest.approx(linear_score(train.filter(pl.col("date_id") >= 102)))


def test_a_predictor_that_is_edited_between_folds_gets_no_score(train_path, tmp_path_factory):
    marks = tmp_path_factory.mktemp("marks")
    write("helper.py", "K = 1")
    model = write_predictor(STALL, "import helper\n" + stall_in(marks, fold=2))
    with ThreadPoolExecutor(1) as caller:
        pending = caller.submit(tickgate.backtest, model, train_path, workers=1, **FOLDS)
        wait_for((marks / "stalled").exists)
        write("helper.py", "K = 22")
        (marks / "go").touch()
        with pytest.raises(tickgate.PredictorError, match=r"helper\.py changed during") as caught:
            pending.result(PATIENCE)
    assert caught.value.run.table.row(0) == (model, None, None, None)
    assert not list(Path("runs").rglob("submission.parquet"))


@pytest.mark.parametrize("mounts", [True, False])
def test_no_fold_loads_another_folds_checkpoint(train, train_path, tmp_path_factory, mounts):
    marks = tmp_path_factory.mktemp("marks")
    top = f"""
    def fit(history):
        global mean
        rows = history.collect()
        days, mean = rows["date_id"].n_unique(), rows["responder_6"].mean()
        with open("best.txt", "w") as file:
            file.write(str(mean))
        open(f"{marks}/{{days}}", "w").close()
        while len(os.listdir("{marks}")) < 2:
            time.sleep(0.01)
        mean = float(open("best.txt").read() or 0)
    """
    result = tickgate.backtest(
        write_predictor(PREDICT_MEAN, top), train_path, workers=2, mounts=mounts, **FOLDS
    )
    for fold, first in zip(result.runs, (102, 104), strict=True):
        run = tickgate.Run(fold.folder)
        if run.record.stage != "mounts":
            assert (fold.error.kind, "best.txt" in fold.error.message) == ("shared_files", True)
            continue
        mean = train.filter(pl.col("date_id") < first)["responder_6"].mean()
        assert float(Path(fold.folder, "working/best.txt").read_text()) == pytest.approx(mean)
        rows = train.filter(pl.col("date_id").is_between(first, first + 1))
        assert run.scored["prediction"].to_list() == pytest.approx(
            list(mean - 0.03 * rows["feature_06"]), abs=1e-6
        )
        assert not Path("best.txt").exists()


def test_a_failure_is_kept_apart(train, train_path):
    bad = write_predictor(
        "raise ValueError('<b>')", "assert pl.thread_pool_size() <= max(1, os.cpu_count() // 2)"
    )
    result = cli_json(
        "backtest", bad, "noise", "--data", train_path, "--folds", 1, "--fold-days", 2, status=1
    )
    assert [entry["name"] for entry in result["pooled"]["ranking"]] == ["noise"]
    assert "ValueError: &lt;b&gt;" in Path("runs/backtest/backtest.html").read_text()


def test_a_setting_that_the_predictor_does_not_take_is_refused(train_path):
    with pytest.raises(tickgate.UsageError, match="dpeth"):
        tickgate.backtest(linear, train_path, settings={"dpeth": [1, 2]}, workers=1, **FOLDS)


def test_too_few_days_are_refused(train_path):
    with pytest.raises(tickgate.DataError, match="has 6 days"):
        tickgate.backtest("zero", train_path, folds=4, fold_days=2)


@contextlib.contextmanager
def cluster(folder):
    """A scheduler's address, and its two workers."""
    quiet = {"stderr": subprocess.DEVNULL, "cwd": folder}
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    with contextlib.ExitStack() as stack:
        command = [sys.executable, "-m", "distributed.cli.dask_scheduler", *loopback, "--port", 0]
        file = folder / "scheduler.json"
        stack.enter_context(background(*command, "--scheduler-file", file, **quiet))
        wait_for(lambda: file.exists() and file.stat().st_size)
        address = json.loads(file.read_text())["address"]
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            address,
            *loopback,
            "--nthreads",
            1,
            "--no-nanny",
        ]
        yield (
            address,
            [
                stack.enter_context(background(*command, env=os.environ | {"WORKER": str(n)}, **quiet))
                for n in range(2)
            ],
        )


def test_on_dask_ctrl_c_ends_the_runs_and_a_lost_workers_run_starts_again(
    train, train_path, tmp_path_factory
):
    marks = tmp_path_factory.mktemp("marks")
    model = write_predictor(STALL, stall_in(marks, fold=4))
    stalled = marks / "stalled"
    with cluster(marks) as (address, workers), ThreadPoolExecutor(1) as caller:
        command = [
            "backtest",
            model,
            "--data",
            train_path,
            "--folds",
            1,
            "--fold-days",
            2,
            "--scheduler",
            address,
        ]
        with background(*TICKGATE, *command) as process:
            worker = workers[int(wait_for(lambda: stalled.exists() and stalled.read_text()))]
            started = psutil.Process(worker.pid).children(recursive=True)
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == 130
        wait_for(lambda: all(is_gone(child.pid) for child in started))

        stalled.unlink()
        pending = caller.submit(tickgate.backtest, model, train, scheduler=address, **FOLDS)
        worker = workers[int(wait_for(lambda: stalled.exists() and stalled.read_text()))]
        started = psutil.Process(worker.pid).children(recursive=True)
        worker.send_signal(signal.SIGKILL)
        result = pending.result(PATIENCE)
        wait_for(lambda: all(is_gone(child.pid) for child in started))
        # A worker may lack the caller's folder, through which these paths lead.
        tickgate.export("export", tickgate.synth("mitsui", days=20, task="mitsui"), days="8:")
        paths = ["test.csv", *(f"lagged_test_labels/test_labels_lag_{group}.csv" for group in range(1, 5))]
        Path("here").mkdir()
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir("here")
            data = [f"../export/{path}" for path in paths]
            assert not any("here" in str(path) for path in parse_data(data).from_anywhere().paths)
            five = tickgate.backtest("noise", data, folds=1, fold_days=12, scheduler=address)
            assert five.best.score == pytest.approx(tickgate.run("noise", data).score)
        split = tickgate.run(linear, train_path, workers=2, remembers_days=0, scheduler=address)
    assert (split.score, len(split.record.split)) == (pytest.approx(linear_score(train)), 2)
    assert result.best.score == pytest.approx(linear_score(train.filter(pl.col("date_id") >= 102)))


@pytest.mark.parametrize("weights", ["models/w.txt", "runs/trained/w.txt"])
def test_weights_behind_a_link_or_beside_the_runs_are_watched_too(train_path, tmp_path_factory, weights):
    Path("models").symlink_to(tmp_path_factory.mktemp("disk"))
    write(weights, "1")
    tickgate.backtest(model := write_predictor(), train_path, **FOLDS)
    write("runs/board/events.out.tfevents.1", "another job's log")
    write("runs/today.csv", "predictions")
    assert all(run.reused for run in tickgate.backtest(model, train_path, resume=True, **FOLDS).runs)
    write(weights, "22")
    with pytest.raises(tickgate.UsageError, match=r"cannot be resumed: .*w\.txt changed"):
        tickgate.backtest(model, train_path, resume=True, **FOLDS)
