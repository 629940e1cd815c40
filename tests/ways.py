"""The ways in which a stage is laid out, and submissions to try in them."""

import functools
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import (
    cli,
    write,
)

SLUG = "jane-street-real-time-market-data-forecasting"
AS_ROOT = [] if os.geteuid() == 0 else ["unshare", "--map-root-user"]
AS_USER = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
# The limit is that of the test's own user namespace.
REFUSING = ["unshare", "-r", "sh", "-c", 'echo 0 > /proc/sys/user/max_mnt_namespaces && exec "$@"', "sh"]
SERVE = """
import polars as pl
from kaggle_evaluation.jane_street_inference_server import JSInferenceServer
def predict(test, lags):
    return test.select("row_id", responder_6=K * pl.col("feature_06").fill_null(0))
JSInferenceServer(predict).serve()
"""


@functools.cache
def has_namespaces():
    trial = ["unshare", "-rm", "mount", "-t", "tmpfs", "none", "/dev/shm"]
    return bool(shutil.which("unshare")) and not subprocess.run(trial, capture_output=True).returncode


def needs_namespaces():
    if not has_namespaces():
        pytest.skip("this system refuses mount namespaces")


@dataclass
class Way:
    through: list
    mounts: bool

    def run(self, *arguments, status=0, **options):
        flags = [] if self.mounts else ["--no-mounts"]
        done = cli("run", *arguments, *flags, "--json", through=self.through, **options)
        assert done.returncode == status, done.stderr
        record = json.loads(done.stdout)
        assert record["stage"] == ("mounts" if self.mounts else "rewritten paths")
        return record


WAYS = {"root": Way(AS_ROOT, True), "user": Way(AS_USER, True), "no-mounts": Way([], False)}


def submission(top, name="submission.py"):
    path = Path(write(name, top))
    path.write_text(path.read_text() + SERVE)
    return name


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
