"""The predictor's process beside the gateway's: forking, pausing, the environment and the progress line."""

import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tickgate
from support import (
    PATIENCE,
    TICKGATE,
    background,
    cli_json,
    linear,
    linear_score,
    run_in_place,
    wait_for,
    write_predictor,
)

POOLS = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
FORK = multiprocessing.get_context("fork")
def fit(history):
    with FORK.Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
"""
POOL_EACH_DAY = """
if lags is not None:
    with ProcessPoolExecutor(2, FORK) as pool:
        assert list(pool.map(abs, [-1, -2])) == [1, 2]
"""


@pytest.mark.parametrize("way", ["'model.py'", "__import__('model').predict"], ids=["process", "thread"])
def test_pools_of_processes_work_in_fit_and_predict(way, train, train_path):
    write_predictor(POOL_EACH_DAY, POOLS)
    arguments = f"{way}, {str(train_path)!r}, keep_state=True, total_timeout=100"
    script = f"import tickgate; print(tickgate.run({arguments}).score)"
    output = subprocess.check_output([sys.executable, "-c", script], timeout=PATIENCE)
    assert float(output) == pytest.approx(linear_score(train))


def test_our_grpc_settings_reach_neither_the_caller_nor_the_predictor(train_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("GRPC_")}
    clean = "assert not [name for name in os.environ if name.startswith('GRPC_')]"
    assert cli_json("run", write_predictor(clean, clean), "--data", train_path, "--days", 100, env=env)[
        "rows"
    ]
    script = (
        f"import os, tickgate, model; tickgate.run(model.predict, {str(train_path)!r}, days=100); {clean}"
    )
    subprocess.run([sys.executable, "-c", script], env=env, check=True, timeout=PATIENCE)


@pytest.mark.parametrize("mode", [[], ["--lockstep"]], ids=["ahead", "lockstep"])
def test_a_gateway_that_is_paused_past_the_limit_does_not_blame_the_predictor(mode, train_path):
    wait = (
        "if step == 3:\n    open('here', 'w').close()\n    while not os.path.exists('go'): time.sleep(0.01)"
    )
    options = ["--data", train_path, "--days", 100, "--timeout", 3, "--out", "run", *mode]
    with background(*TICKGATE, "run", write_predictor(wait), *options) as gateway:
        wait_for(Path("here").exists)
        gateway.send_signal(signal.SIGSTOP)
        Path("go").touch()
        time.sleep(3.5)
        gateway.send_signal(signal.SIGCONT)
        assert gateway.wait(PATIENCE) == 0
    assert tickgate.Run("run").batches == 12


def test_the_progress_line_shows_where_a_long_fit_stands(train_path):
    model = write_predictor(top="def fit(history):\n    time.sleep(1000)")
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "cols", "150", "rows", "40"], stdin=theirs, check=True)
    with background(*TICKGATE, "run", model, "--data", train_path, stderr=theirs):
        os.close(theirs)
        shown = b""
        while b"in fit (model.py:5)" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert b"fitting" in shown


def test_a_failure_gives_both_dates_the_saved_batch_and_its_cause(train_path):
    def predict(test, lags):
        return linear(test, lags) if test["date_id"][0] < 2 else 1 / 0

    with pytest.raises(tickgate.PredictorError) as caught:
        run_in_place(predict, train_path, out="run")
    assert str(caught.value).startswith("at date_id 102, time_id 0")
    assert str(caught.value).endswith("saw this day as date_id 2. The batch is saved in run/failed_batch.")
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert caught.traceback[-1].name == "predict"


def test_fit_is_called_even_with_no_history_and_the_run_says_so(train_path, exported):
    def model(needed):
        return write_predictor(
            top=f"def fit(history): assert history.collect()['date_id'].n_unique() >= {needed}"
        )

    assert "fit got no days of history" in str(tickgate.run(model(0), exported))
    with pytest.raises(tickgate.PredictorError, match=r"fit got 2 days of history.*\n.*`days=`"):
        tickgate.run(model(3), train_path, days="102:")
