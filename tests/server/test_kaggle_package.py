"""Against Kaggle's real package. It knows only port 50051, so this is a single test."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import tickgate
from support import PATIENCE, assert_same_calls, background, linear_score, serving, write_predictor

ADDRESS = "127.0.0.1:50051"
RECORD = """
name = os.environ["CALLS"] + f"/{date:03}-{step:03}"
os.makedirs(name)
test.write_parquet(name + "/test")
if lags is not None:
    lags.write_parquet(name + "/lags")
if step % 2:
    return reply.to_pandas()
"""
SERVER = """
import model
from kaggle_evaluation.jane_street_inference_server import JSInferenceServer
server = JSInferenceServer(model.predict)
"""


def recorded(folder):
    return [
        [
            pl.read_parquet((call / name).read_bytes()) if (call / name).exists() else None
            for name in ("test", "lags")
        ]
        for call in sorted(Path(folder).iterdir())
    ]


def test_both_directions_give_the_same_frames_and_report_failures(
    kaggle_package, train, exported, monkeypatch
):
    env = {"PYTHONPATH": kaggle_package, "PYTHONDONTWRITEBYTECODE": "1"}
    paths = (str(exported / "test.parquet"), str(exported / "lags.parquet"))

    def their_gateway():
        script = f"from kaggle_evaluation.jane_street_gateway import JSGateway\nJSGateway({paths}).run()"
        return subprocess.run(
            [sys.executable, "-c", script],
            env=os.environ | env,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def their_server():
        return background(
            sys.executable,
            "-c",
            SERVER + "server.serve()\nserver.server.wait_for_termination()",
            env=os.environ | env,
        )

    model = write_predictor(RECORD)
    monkeypatch.setenv("CALLS", "ours")
    ours = tickgate.run(model, exported)

    monkeypatch.setenv("CALLS", "their-gateway")
    with serving(model, ADDRESS):
        assert their_gateway().returncode == 0
    assert pl.read_parquet("submission.parquet").rows() == ours.submission.rows()

    monkeypatch.setenv("CALLS", "their-server")
    with their_server():
        assert tickgate.run(data=exported, connect=ADDRESS).score == pytest.approx(linear_score(train))
    assert len(recorded("ours")) == 72
    assert_same_calls(recorded("their-gateway"), recorded("ours"))
    assert_same_calls(recorded("their-server"), recorded("ours"))

    model = write_predictor("if step == 4: raise ValueError('my own words')")
    with serving(model, ADDRESS):
        stderr = their_gateway().stderr
    assert "SERVER_RAISED_EXCEPTION" in stderr
    assert "my own words" in stderr
    with (
        their_server(),
        pytest.raises(tickgate.PredictorError, match="time_id 4: predict raised: my own words"),
    ):
        tickgate.run(data=exported, connect=ADDRESS)

    write_predictor("if step == 4: time.sleep(1000)")
    with their_server(), pytest.raises(tickgate.PredictorError, match="time_id 4: predict did not answer"):
        tickgate.run(data=exported, connect=ADDRESS, timeout=2)
