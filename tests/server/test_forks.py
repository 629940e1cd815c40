"""A run that is forked from the warm process equals a fresh one."""

import gzip
import json
import os
import signal
import sys
import time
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


def test_a_module_that_is_edited_within_the_second_runs_as_it_is_now(train_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    for value in (1, 2):
        second = int(time.time()) + 60 if value == 1 else os.path.getmtime("helper.py")
        os.utime(write("helper.py", f"K = {value}"), (second, second))
        assert seen_by_a_run(train_path)["helper"] == value


def test_a_relative_path_of_modules_follows_the_current_folder(train_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "src")
    for value, project in enumerate(map(Path.absolute, [Path("one"), Path("other")])):
        write(project / "src/helper.py", f"K = {value}")
        monkeypatch.chdir(project)
        assert seen_by_a_run(train_path)["helper"] == value


@pytest.mark.parametrize(
    ("file", "source"), [("helper/__init__.py", "import os; os.environ['A'] = '1'"), ("river.py", "")]
)
def test_code_that_loaded_libraries_could_change_gets_a_fresh_process(train_path, file, source):
    write(file, source)
    top = f"import {Path(file).parts[0].removesuffix('.py')}\nopen('seen.json', 'w').write(str(os.getppid()))"
    assert seen_by_a_run(train_path, top) == os.getpid()


def test_a_predictor_that_does_not_end_is_stopped_with_a_note(train_path, monkeypatch):
    monkeypatch.setattr("tickgate.hosts.process._EXIT_SECONDS", 0.1)
    run = tickgate.run(write_predictor(top="import atexit; atexit.register(time.sleep, 600)"), train_path)
    assert any("incomplete" in note for note in run.record.notes)
