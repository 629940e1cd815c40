"""The ways in which a stage is laid out, and submissions to try in them."""

import functools
import json
import os
import shutil
import subprocess
import sys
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
USER, OTHER_GROUP = 61234, 61235
AS_REAL_USER = [
    "setpriv",
    f"--reuid={USER}",
    f"--regid={USER}",
    f"--groups={OTHER_GROUP}",
    "env",
    "HOME=/tmp",
]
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


@functools.cache
def has_real_user():
    """Whether we can become another user, and that user can reach this Python and this checkout."""
    trial = [*AS_REAL_USER, sys.executable, "-c", "import tickgate"]
    return (
        bool(shutil.which("setpriv")) and not subprocess.run(trial, capture_output=True, cwd="/").returncode
    )


def hand_over(*paths):
    """Give the current folder to the real user, and let them into pytest's private folders above `paths`."""
    subprocess.run(["chown", "-hR", "--from=0", f"{USER}:{USER}", "."], check=True)
    for path in (Path.cwd(), *filter(os.path.exists, paths)):
        for folder in Path(path).absolute().parents:
            if "pytest-of-" in str(folder):
                folder.chmod(0o755)


@dataclass
class Way:
    is_root: bool
    mounts: bool

    @property
    def through(self):
        if self.is_root:
            return AS_ROOT if self.mounts else []
        if has_real_user():
            hand_over()
            return AS_REAL_USER
        return AS_USER if has_namespaces() else []

    def call(self, *arguments, status=0, **options):
        if not self.is_root and has_real_user():
            hand_over(*map(str, arguments))
        flags = [] if self.mounts else ["--no-mounts"]
        done = cli(*arguments, *flags, "--json", through=self.through, **options)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    def run(self, *arguments, **options):
        record = self.call("run", *arguments, **options)
        assert record["stage"] == ("mounts" if self.mounts else "rewritten paths")
        return record


WAYS = {
    "root": Way(True, True),
    "user": Way(False, True),
    "no-mounts": Way(True, False),
    "user-no-mounts": Way(False, False),
}


def submission(top, name="submission.py"):
    path = Path(write(name, top))
    path.write_text(path.read_text() + SERVE)
    return name


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
