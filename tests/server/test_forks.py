"""A run that is forked from the warm process equals a fresh one."""

import gzip
import json
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

import tickgate
from support import is_gone, linear_score, wait_for, write, write_predictor

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

REPORT = """
import json, random, helper
from sklearn.linear_model import Ridge
seen = {"draws": [random.random(), np.random.rand()], "helper": helper.K, "patched": hasattr(Ridge, "mark")}
seen |= {"parent": os.getppid(), "folder": os.getcwd(), "variable": os.getenv("SETTING"), "pid": os.getpid()}
Ridge.mark = True
json.dump(seen, open("seen.json", "w"))
"""


def seen_by_a_run(train_path, top=REPORT):
    tickgate.run(write_predictor(top=top), train_path, days=100)
    return json.loads(Path("seen.json").read_text())


def test_forks_share_no_seed_no_module_and_no_change_to_a_library(train_path, monkeypatch):
    write("helper.py", "K = 1")
    first = seen_by_a_run(train_path)
    write("elsewhere/helper.py", "K = 2")
    monkeypatch.chdir("elsewhere")
    second = seen_by_a_run(train_path)
    assert first["parent"] == second["parent"] != os.getpid()
    assert not set(first["draws"]) & set(second["draws"])
    assert (second["helper"], second["patched"], second["folder"]) == (2, False, os.getcwd())
    monkeypatch.setenv("SETTING", "new")
    assert seen_by_a_run(train_path)["variable"] == "new"


def test_a_predictor_that_sets_the_environment_starts_afresh(train_path):
    write("helper.py", "import os\nos.environ['OMP_NUM_THREADS'] = K = '1'")
    assert seen_by_a_run(train_path)["parent"] == os.getpid()


def test_a_warm_process_that_has_died_is_replaced(train, train_path):
    write("helper.py", "K = 1")
    warm = psutil.Process(seen_by_a_run(train_path)["parent"])
    assert warm.ppid() == os.getpid()
    warm.send_signal(signal.SIGKILL)
    wait_for(lambda: is_gone(warm.pid) and warm.num_threads() == 1)
    assert tickgate.run(write_predictor(), train_path).score == pytest.approx(linear_score(train))


def test_what_a_fork_leaves_open_is_saved_as_at_any_exit(train_path):
    source = """
        import atexit, gzip, sys
        plain = sys.held = open("plain", "w")
        atexit.register(lambda: open("last", "w").write("words"))
        class Model:
            def __init__(self):
                self.log = sys.also_held = gzip.open("log.gz", "wt")
            def predict(self, test, lags):
                plain.write("."), self.log.write(".")
                return test.select("row_id", responder_6=0.0)
    """
    tickgate.run(write("model.py", source) + ":Model", train_path, days=100)
    assert Path("plain").read_text() == gzip.decompress(Path("log.gz").read_bytes()).decode() == "." * 12
    assert Path("last").read_text() == "words"
