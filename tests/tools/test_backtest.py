import contextlib
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import tickgate
from support import (
    PATIENCE,
    background,
    cli,
    cli_json,
    is_gone,
    linear,
    linear_score,
    wait_for,
    write,
    write_predictor,
)

FOLDS = {"folds": 2, "fold_days": 2}
LEARNER = """
mean = None
def fit(history):
    global mean
    mean = history.select(pl.col("responder_6").cast(pl.Float64).mean()).collect().item()
"""
PREDICT_MEAN = "reply = reply.with_columns(pl.col('responder_6') + mean)\n"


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
    tickgate.run(model.predict, train_path, days="104:", gap_days=1)
    tickgate.run(model, train_path, days="100:")
    earlier, nothing = model.histories
    assert earlier.equals(train.filter(pl.col("date_id") < 103).with_columns(pl.col("date_id") - 104))
    assert (nothing.height, nothing.schema) == (0, train.schema)


def test_a_failing_fit_is_the_predictors_failure(train_path):
    with pytest.raises(tickgate.PredictorError, match=r"(?s)fit raised.*ZeroDivisionError"):
        tickgate.run(write_predictor(top="def fit(history): 1 / 0"), train_path, days="103:")


def test_each_fold_is_the_same_as_its_own_run(train, train_path):
    model = write_predictor(PREDICT_MEAN, LEARNER)
    result = tickgate.backtest([model, "zero"], train_path, folds=2, fold_days=1, gap_days=1, warmup_days=1)
    assert result.folds == ["104:104", "105:105"]
    for fold, last in zip(result.runs, (104, 105), strict=False):
        run = tickgate.Run(fold.folder)
        alone = tickgate.run(model, train_path, days=(last - 1, last), gap_days=1, warmup_days=1)
        assert run.submission.equals(alone.submission)
        seen = train.filter(pl.col("date_id") < last - 2)["responder_6"].mean()
        assert run.scored["prediction"].to_list() == pytest.approx(
            list(seen - 0.03 * train.filter(date_id=last)["feature_06"]), abs=1e-6
        )


def test_failures_are_kept_apart_and_a_second_call_resumes(train, train_path):
    Path("train.parquet").write_bytes(train_path.read_bytes())
    write("helper.py", "SCALE = 1")
    write("weights.txt", "1")
    good = write_predictor(
        "open('calls', 'a').write('.')",
        "import helper\nopen('weights.txt')\nassert pl.thread_pool_size() <= max(1, os.cpu_count() // 4)",
        "good.py",
    )
    bad = write_predictor("raise ValueError('<b>')", name="bad.py")

    def again(*more):
        arguments = [
            "--data",
            "train.parquet",
            "--folds",
            2,
            "--fold-days",
            2,
            "--workers",
            64,
            "--out",
            "out",
            *more,
        ]
        result = cli_json("backtest", good, bad, *arguments, status=1)
        return result, [run["reused"] for run in result["runs"]]

    result, reused = again()
    assert reused == [False] * 4
    (standing,) = result["pooled"]["ranking"]
    assert standing["score"] == pytest.approx(linear_score(train.filter(pl.col("date_id") >= 102)))
    assert "ValueError: &lt;b&gt;" in Path("out/backtest.html").read_text()
    assert again()[1] == [True, True, False, False]
    assert len(Path("calls").read_text()) == 48
    for change in (
        lambda: write("helper.py", "SCALE = 2"),
        lambda: write("weights.txt", "22"),
        lambda: train.write_parquet("train.parquet"),
    ):
        change()
        assert again()[1] == [False] * 4
    assert again("--timeout", 30)[1] == [False] * 4


def test_too_few_days_are_refused(train_path):
    done = cli("backtest", "zero", "--data", train_path, "--folds", 4, "--fold-days", 2)
    assert (done.returncode, "has 6 days" in done.stderr) == (2, True)


def test_a_lost_dask_workers_run_starts_again_and_the_table_is_the_same(train_path):
    stall = """
if (date, step) == (1, 3) and os.path.exists("armed"):
    with contextlib.suppress(FileNotFoundError):
        os.rename("armed", f"victim-{os.environ['WORKER']}-{os.getpid()}")
        time.sleep(1000)
"""
    model = write_predictor(PREDICT_MEAN + stall, "import contextlib" + LEARNER)
    local = tickgate.backtest([model, "noise"], train_path, out="local", **FOLDS)

    quiet = {"stderr": subprocess.DEVNULL}
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    with ThreadPoolExecutor(1) as caller, contextlib.ExitStack() as stack:
        command = [sys.executable, "-m", "distributed.cli.dask_scheduler", *loopback, "--port", 0]
        stack.enter_context(background(*command, "--scheduler-file", "scheduler.json", **quiet))
        wait_for(lambda: Path("scheduler.json").exists() and Path("scheduler.json").stat().st_size)
        address = json.loads(Path("scheduler.json").read_text())["address"]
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
        workers = [
            stack.enter_context(background(*command, env=os.environ | {"WORKER": str(n)}, **quiet))
            for n in range(2)
        ]
        Path("armed").touch()
        pending = caller.submit(
            tickgate.backtest, [model, "noise"], train_path, out="dask", scheduler=address, **FOLDS
        )
        _, worker, predictor = wait_for(lambda: list(Path().glob("victim-*")))[0].name.split("-")
        workers[int(worker)].send_signal(signal.SIGKILL)
        remote = pending.result(PATIENCE)

    wait_for(lambda: is_gone(int(predictor)))
    assert remote.table.equals(local.table)
    assert remote.pooled == local.pooled
    for here, there in zip(local.runs, remote.runs, strict=True):
        assert tickgate.Run(here.folder).submission.equals(tickgate.Run(there.folder).submission)
