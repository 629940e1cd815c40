"""Calls that Kaggle's real gateways made on synthetic rows, replayed to our server on any machine.

To record them again:
PYTHONPATH=tests python tests/server/test_kaggle_calls.py COMPETITION FOLDER_WITH_ITS_PACKAGE
"""

import ast
import gzip
import io
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import polars as pl
import pytest

import tickgate
from support import PATIENCE, assert_same_calls, serving, write
from tickgate_core.competitions import COMPETITIONS
from tickgate_protos.kaggle_pb2 import Answer

SERVICE, ADDRESS = "kaggle_evaluation_client.KaggleEvaluationService", "127.0.0.1:50051"
REPLIES = {
    "jane-street": "test.select('row_id', responder_6=0.1)",
    "hull": "np.float64(0.1)",
    "mitsui": "pl.DataFrame({f'target_{n}': 0.1 + n for n in range(424)})",
}
MODEL = """
import os, numpy as np, polars as pl
def predict(test, *lags):
    with open(os.environ.get("CALLS", "calls"), "a") as file:
        print([f if f is None else f.write_ipc(None).getvalue() for f in (test, *lags)], file=file)
    return {}
"""


def recording_of(name):
    return Path(__file__).parents[1] / "fixtures" / "kaggle-calls" / f"{name}.gz"


def exported(name):
    shape = {"steps": 2, "symbols": 3} if name == "jane-street" else {}
    days = {"jane-street": "0:1", "hull": "21:23", "mitsui": "4:5"}[name]
    return tickgate.export("out", tickgate.synth("data", 24, task=name, **shape), days=days).absolute()


def calls_in(path):
    calls = map(ast.literal_eval, Path(path).read_text().splitlines())
    return [[data and pl.read_ipc(data) for data in call] for call in calls]


def their_gateway(name, package, folder):
    module, gateway = COMPETITIONS[name].gateway
    paths = [folder / "test.parquet", folder / "lags.parquet"] if name == "jane-street" else [folder]
    script = f"from kaggle_evaluation.{module} import {gateway}\n{gateway}({tuple(map(str, paths))}).run()"
    assert "[::]" not in Path(package, "kaggle_evaluation/core/relay.py").read_text(), "pin it to 127.0.0.1"
    env = os.environ | {"PYTHONPATH": str(package), "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run([sys.executable, "-c", script], env=env, check=True, timeout=PATIENCE)


def same_values(theirs, ours):
    """Kaggle's gateway guesses the types of CSV columns, and takes one with no value for text."""
    typed = [
        [a if a is None else a.cast(dict(b.schema)) for a, b in zip(*pair, strict=True)]
        for pair in zip(theirs, ours, strict=True)
    ]
    assert_same_calls(typed, ours)


@pytest.mark.parametrize("name", REPLIES)
def test_recorded_calls_give_predict_what_our_gateway_does(name):
    data = gzip.decompress(recording_of(name).read_bytes())
    model = write("model.py", MODEL.format(REPLIES[name]))
    with serving(model, task=name) as address, grpc.insecure_channel(address) as channel:
        while data:
            end = 4 + int.from_bytes(data[:4], "big")
            value, data = (
                Answer.FromString(channel.unary_unary(f"/{SERVICE}/Send")(data[4:end])).value,
                data[end:],
            )
            first = (
                pl.read_ipc_stream(value.arrow).row(0)
                if value.arrow
                else [np.load(io.BytesIO(value.numpy_scalar))]
            )
            assert 0.1 in first
    theirs, ours = calls_in("calls"), list(tickgate.batches(exported(name)))
    assert [[frame is None or frame.columns for frame in call] for call in theirs] == [
        [frame is None or frame.columns for frame in call] for call in ours
    ]
    # To a tolerance, since NumPy may round the synthetic rows otherwise on another machine.
    for pair in zip(theirs, ours, strict=True):
        for one, other in zip(*pair, strict=True):
            if one is not None:
                np.testing.assert_allclose(*(f.cast(pl.Float64).to_numpy() for f in (one, other)), 1e-4, 1e-6)


@pytest.mark.parametrize("name", ["hull", "mitsui"])
def test_both_directions_with_the_real_package(name, monkeypatch, kaggles_port):
    if not (package := os.environ.get(f"TICKGATE_{name.upper()}_DATA")):
        pytest.skip(f"set TICKGATE_{name.upper()}_DATA to the folder with that competition's files")
    if name == "mitsui" and not pl.__version__.startswith("1."):
        pytest.skip("MITSUI's own gateway needs polars 1")
    folder, model = exported(name), write("model.py", MODEL.format(REPLIES[name]))
    monkeypatch.setenv("CALLS", "ours")
    ours = tickgate.run(model, folder)

    monkeypatch.setenv("CALLS", "their-gateway")
    with serving(model, ADDRESS, task=name):
        their_gateway(name, package, folder)
    same_values(calls_in("their-gateway"), calls_in("ours"))
    assert pl.read_parquet("submission.parquet").rows() == ours.submission.rows()

    module, server = COMPETITIONS[name].server
    script = f"import model\nfrom kaggle_evaluation.{module} import {server}\n{server}(model.predict).serve()"
    env = {"PYTHONPATH": package, "KAGGLE_IS_COMPETITION_RERUN": "1", "CALLS": "their-server"}
    with subprocess.Popen([sys.executable, "-Bc", script], env=os.environ | env) as process:
        try:
            assert tickgate.run(data=folder, connect=ADDRESS).submission.equals(ours.submission)
        finally:
            process.kill()
    assert_same_calls(calls_in("their-server"), calls_in("ours"))


def record(name, package):
    calls = []
    with serving(write("model.py", MODEL.format(REPLIES[name])), task=name) as address:
        send = grpc.insecure_channel(address).unary_unary(f"/{SERVICE}/Send")
        tap = grpc.unary_unary_rpc_method_handler(lambda call, context: calls.append(call) or send(call))
        server = grpc.server(
            ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler(SERVICE, {"Send": tap})]
        )
        server.add_insecure_port(ADDRESS)
        server.start()
        their_gateway(name, package, exported(name))
        server.stop(0)
    return gzip.compress(b"".join(len(call).to_bytes(4, "big") + call for call in calls), mtime=0)


if __name__ == "__main__":
    target, package = recording_of(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        target.write_bytes(record(sys.argv[1], package))
