import compileall
import fcntl
import importlib.util
import os
import signal
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, settings

import tickgate

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A background job or nohup hands down "ignore", which the processes under test would obey.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
# Each process under test would otherwise start a pool of threads that spin as NumPy loads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_configure(config):
    """Under PYTHONDONTWRITEBYTECODE, each of a thousand processes would compile tickgate again."""
    if not hasattr(config, "workerinput"):
        for part in ("", "_core", "_gateway", "_protos", "_server"):
            compileall.compile_dir(Path(importlib.util.find_spec(f"tickgate{part}").origin).parent, quiet=2)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def train_path(tmp_path_factory):
    """Six small days, dated 100 to 105. One symbol joins on the third."""
    path = tickgate.synth(tmp_path_factory.mktemp("data"), days=6, seed=1, steps=12, symbols=5)
    pl.read_parquet(path).with_columns(pl.col("date_id") + 100).write_parquet(path)
    return path


@pytest.fixture
def train(train_path):
    return pl.read_parquet(train_path)


@pytest.fixture
def exported(train_path, tmp_path):
    return tickgate.export(tmp_path / "exported", train_path)


@pytest.fixture
def real_data():
    folder = Path(os.environ.get("TICKGATE_REAL_DATA", "none"))
    if not folder.is_absolute():
        pytest.skip("set TICKGATE_REAL_DATA to the absolute path of the folder with the competition's data")
    return folder


@pytest.fixture
def kaggles_port(tmp_path_factory):
    """Kaggle's package knows one port, so the tests that use it take turns."""
    with (tmp_path_factory.getbasetemp().parent / "port.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@pytest.fixture
def kaggle_package(kaggles_port):
    folder = os.environ.get("TICKGATE_KAGGLE_PACKAGE")
    if not folder:
        pytest.skip("set TICKGATE_KAGGLE_PACKAGE to the folder that holds kaggle_evaluation")
    relay = Path(folder, "kaggle_evaluation/core/relay.py").read_text()
    assert "[::]" not in relay, "point that copy's server at 127.0.0.1 first"
    return folder


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call():
    """This variable changes with each test, and runs in different environments share no warm process."""
    os.environ.pop("PYTEST_CURRENT_TEST", None)
