"""What the tests share: running the command, writing predictors, and answers worked out another way."""

import contextlib
import json
import math
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import polars as pl
import psutil
import pytest

import tickgate
from forked import run_forked

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
TICKGATE = [sys.executable, "-m", "tickgate"]
PATIENCE = 120  # seconds after which a test gives up; never a measure of speed
FEATURES = [f"feature_{number:02}" for number in range(79)]
RESPONDERS = [f"responder_{number}" for number in range(9)]
KEYS = ["date_id", "time_id", "symbol_id"]


def cli(*arguments, through=(), fresh=False, **options):
    """`fresh` starts a new interpreter, as `through` and `env` do: for tests of how one starts or ends."""
    if not (fresh or through) and options.keys() <= {"cwd"}:
        return run_forked(list(map(str, arguments)), PATIENCE, **options)
    command = [*through, *TICKGATE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


def cli_json(*arguments, status=0, **options):
    done = cli(*arguments, "--json", **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def write(name, source):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return str(path)


def write_predictor(body="pass", top="", name="model.py"):
    """A file whose predict runs `body` and then, unless that returns, answers as `linear` does."""
    return write(
        name,
        "import ctypes, os, re, signal, subprocess, sys, time\nimport numpy as np\nimport polars as pl\n"
        f"{textwrap.dedent(top)}\n"
        "def predict(test, lags):\n"
        "    date, step = test['date_id'][0], test['time_id'][0]\n"
        "    reply = test.select('row_id', responder_6=-0.03 * pl.col('feature_06').fill_null(0))\n"
        f"{textwrap.indent(textwrap.dedent(body), '    ')}\n"
        "    return reply\n",
    )


def write_notebook(name, *cells):
    code = [{"cell_type": "code", "source": textwrap.dedent(cell).splitlines(True)} for cell in cells]
    return write(name, json.dumps({"cells": [{"cell_type": "markdown", "source": ["# Title"]}, *code]}))


def run_in_place(predictor, *arguments, **options):
    """A callable itself, on a thread: the test can look at it afterwards, and no process need start."""
    return tickgate.run(predictor, *arguments, keep_state=True, **options)


def linear(test, lags):
    return test.select("row_id", responder_6=-0.03 * pl.col("feature_06").fill_null(0))


def zero(test, lags):
    return test.select("row_id", responder_6=0.0)


def r2_by_hand(labels, predictions, weights):
    rows = list(zip(labels, predictions, weights, strict=True))
    return 1 - math.fsum(w * (y - p) ** 2 for y, p, w in rows) / math.fsum(w * y * y for y, _, w in rows)


def linear_score(train):
    return r2_by_hand(train["responder_6"], -0.03 * train["feature_06"].fill_null(0), train["weight"])


class Recording:
    """A predictor that keeps what it is given."""

    def __init__(self):
        self.calls = []

    def __call__(self, test, lags):
        self.calls.append((test, lags))
        return linear(test, lags)


def assert_same_calls(left, right):
    assert len(left) == len(right)
    for ours, theirs in zip(left, right, strict=True):
        for one, other in zip(ours, theirs, strict=True):
            assert (one is None) == (other is None)
            assert one is None or (one.schema == other.schema and one.equals(other))


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextlib.contextmanager
def background(*command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def serving(predictor="zero", address="127.0.0.1:0", task=None):
    """`tickgate serve` in a process of its own. Yields its address."""
    command = [*TICKGATE, "serve", predictor, "--address", address, *(["--task", task] if task else [])]
    with background(*command, stderr=subprocess.PIPE) as server:
        line = server.stderr.readline()
        assert line.startswith("Serving"), line + server.stderr.read()
        yield line.split()[-1]


def _holds(new, old):
    if isinstance(old, list):
        return len(new) == len(old) and all(map(_holds, new, old))
    return all(_holds(new[key], old[key]) for key in old) if isinstance(old, dict) else new == old


def assert_opens_whole(name, tables):
    """The run folder gives all that its run.json holds, each of `tables`, and both pages."""
    run, saved = tickgate.Run(name), json.loads(Path(name, "run.json").read_text())
    assert _holds(json.loads(json.dumps(run.to_dict())), saved)
    assert (run.submission.height, run.scored.height) == (saved["rows"], saved["scored_rows"])
    assert all(getattr(run, table).height for table in tables)
    headline = saved["error"]["batch"] if run.error else f"{saved['score']:.6g}"
    assert headline in tickgate.report(run).read_text()
    assert headline in run._repr_html_()
    if not run.error:
        assert run.by_day["cumulative"][-1] == pytest.approx(saved["score"], rel=1e-12)
        shown = str(run).split()[1].rstrip(",")
        assert shown == f"{saved['score']:.{len(shown.partition('.')[2])}f}"
