"""A run never changes a callable: it runs a copy, with the user's own modules as they stand in memory."""

import ctypes
import os
import subprocess
import sys
import threading

import pandas as pd
import polars as pl
import pytest

import tickgate
from support import KEYS, PATIENCE, linear, linear_score, write

DAYS = pl.col("date_id")


class Memoriser:
    """Replies with the label of any row that it has ever been shown, which for a fresh one is none."""

    def __init__(self):
        self.memory, self.calls = {}, 0

    def fit(self, history):
        self.memory |= dict(history.select("feature_06", "responder_6").collect().iter_rows())

    def predict(self, test, lags):
        self.calls += 1
        values = [self.memory.get(key, 0.0) for key in test["feature_06"]]
        return test.select("row_id", responder_6=pl.Series(values))


def in_a_script(source, **variables):
    """A user's own program, in which no module of the tests is loaded. Returns the numbers that it prints."""
    command = [sys.executable, write("script.py", source)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE, env=os.environ | variables
    )
    assert done.returncode == 0, done.stderr
    return list(map(float, done.stdout.split()))


def test_a_model_that_trains_on_from_its_last_fit_scores_as_a_fresh_one(train):
    model = Memoriser()
    assert tickgate.run(model, train, days="105:").score == 0
    assert tickgate.run(model, train, days="102:104").score == 0
    assert tickgate.backtest(model, train, folds=1, fold_days=3).best.score == 0
    assert (model.memory, model.calls) == ({}, 0)


def test_keep_state_runs_it_in_place_and_the_record_says_so(train):
    model = Memoriser()
    tickgate.run(model, train, days="105:", keep_state=True)
    second = tickgate.run(model, train, days="102:104", keep_state=True)
    assert second.score == pytest.approx(1) and model.calls == 48
    assert second.record.stage == "in place" and "ran in place" in str(second)


def test_the_users_modules_go_as_they_stand_in_memory(train, train_path):
    write("project/__init__.py", "from project.settings import unit")
    write(
        "project/settings.py",
        "import logging\nHANDLER = logging.StreamHandler()\nSIGN = 1\ndef unit(): return 1",
    )
    write("project/late.py", "SCALE = 5")
    write(
        "model.py",
        """
        import functools, multiprocessing, pickle
        import polars as pl
        import project, project.late
        from project import settings
        import counter

        K = 1.0

        class Weights:
            @functools.cached_property
            def one(self):
                return 1

        @functools.lru_cache
        def load():
            return pickle.load(open("weights.pkl", "rb"))

        def double(value):
            return 2 * value

        def fit(history):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                assert pool.map(double, [1]) == [2]

        def predict(test, lags):
            from project.late import SCALE
            before = counter.calls
            counter.count()
            assert counter.calls == before + 1
            k = K * getattr(settings, "SIGN") * settings.SIGN * SCALE * project.unit() * load().one
            return test.select("row_id", responder_6=k * pl.col("feature_06").fill_null(0))
        """,
    )
    write("counter.py", "calls = 0\ndef count():\n    global calls\n    calls += 1")
    script = f"""
        import pickle, counter, model, project, tickgate
        pickle.dump(model.Weights(), open("weights.pkl", "wb"))
        model.K, project.late.SCALE = -0.015, 2
        data = {str(train_path)!r}
        print(tickgate.run(model.predict, data, days="104:").score)
        print(tickgate.backtest(model.predict, data, folds=1, fold_days=2).best.score, counter.calls)
    """
    expected = linear_score(train.filter(DAYS >= 104))
    assert in_a_script(script) == pytest.approx([expected, expected, 0])


def test_a_variable_that_was_left_behind_is_never_taken_for_an_absent_one(train_path):
    write("settings.py", "import threading\nLOCK = threading.Lock()")
    script = f"""
        import settings, tickgate
        def predict(test, lags):
            return test.select("row_id", responder_6=float(not getattr(settings, "LOCK", None)))
        try:
            tickgate.run(predict, {str(train_path)!r})
        except tickgate.PredictorError as error:
            print(int("settings.LOCK was not copied" in error.message and "keep_state" in error.message))
    """
    assert in_a_script(script) == [1]


def test_a_notebooks_traceback_keeps_its_lines(train_path):
    script = f"""
        import tickgate
        from IPython import InteractiveShell
        shell = InteractiveShell.instance()
        shell.run_cell("def predict(test, lags):\\n    return 1 / 0 + 42")
        try:
            tickgate.run(shell.user_ns["predict"], {str(train_path)!r})
        except tickgate.PredictorError as error:
            print(int("1 / 0 + 42" in error.message and "pdb=True" in error.message))
    """
    assert in_a_script(script, IPYTHONDIR="ipython") == [1]


def test_what_cannot_be_copied_is_refused_with_the_way_on(train):
    lock = threading.Lock()

    def predict(test, lags):
        with lock:
            return linear(test, lags)

    with pytest.raises(tickgate.UsageError, match=r"cannot be copied.*lock.*`keep_state=True`"):
        tickgate.run(predict, train)
    assert tickgate.run(predict, train, keep_state=True).score == pytest.approx(linear_score(train))


@pytest.mark.parametrize("keep_state", [False, True])
def test_holding_the_interpreter_lock_does_not_stop_the_clock(train, keep_state):
    def predict(test, lags):
        ctypes.PyDLL(None).usleep(700_000)
        return linear(test, lags)

    with pytest.raises(tickgate.LateError) as caught:
        tickgate.run(predict, train, total_timeout=2, keep_state=keep_state)
    assert caught.value.kind == "total_timeout" and caught.value.run.batches < 12


def test_an_option_is_obeyed_or_refused(train):
    write("start/k.txt", "-0.03")

    def predict(test, lags):
        with open("/kaggle/working/k.txt") as file:
            return test.select("row_id", responder_6=float(file.read()) * pl.col("feature_06").fill_null(0))

    try:
        assert tickgate.run(predict, train, working="start").score == pytest.approx(linear_score(train))
    except tickgate.UsageError as error:
        assert "refuses a mount namespace" in error.message
    for options, why in (
        ({"working": "start", "keep_state": True}, "no stage"),
        ({"working": "start", "mounts": False}, "only a predictor in a file"),
        ({"days": range(100, 106, 2)}, "skips no days"),
        ({"trust": "absent.csv"}, "absent.csv does not exist"),
    ):
        with pytest.raises(tickgate.UsageError, match=why):
            tickgate.run(predict, train, **options)


def test_kaggles_server_class_serves_and_replays_copies(train, exported, monkeypatch):
    memory = {}

    def predict(test, lags):
        for date, time, symbol, label in (
            () if lags is None else lags.select(*KEYS, "responder_6_lag_1").rows()
        ):
            memory[date - 1, time, symbol] = label
        return test.select(
            "row_id", responder_6=pl.Series([memory.get(key, 0.0) for key in test[KEYS].rows()])
        )

    monkeypatch.setenv("TICKGATE_ADDRESS", "unix:socket")
    server = tickgate.InferenceServer(predict)
    assert server.run_local_gateway((exported / "test.parquet", exported / "lags.parquet")).score == 0
    server.serve()
    assert tickgate.run(data=train, connect="unix:socket").score == 0 and not memory
    server.serve(keep_state=True)
    assert tickgate.run(data=train, connect="unix:socket").score == 0 and memory


def test_seeds_and_names_that_are_reached_by_a_string_go_with_the_copy(train_path):
    write("shop/__init__.py", "from .scale import scale\n__version__ = 3")
    write("shop/scale.py", "def scale(): return 2")
    write("shop/config.py", "K = 0")
    script = f"""
        import importlib, random, numpy as np, pandas as pd, shop, shop.config, tickgate
        shop.config.K, threshold = 5, 7

        def seeded(test, lags):
            value = np.random.rand() + random.random() + shop.scale() + shop.__version__
            value += importlib.import_module("shop.config").K
            value += pd.DataFrame({{"x": [0]}}).eval("x + @threshold")[0]
            return test.select("row_id", responder_6=value / 100)

        def by_globals(test, lags):
            return test.select("row_id", responder_6=globals().get("threshold", 0) / 100)

        for predict in (seeded, by_globals):
            for keep_state in (False, True):
                np.random.seed(0), random.seed(0)
                print(tickgate.run(predict, {str(train_path)!r}, days=100, keep_state=keep_state).score)
    """
    scores = in_a_script(script)
    assert scores[::2] == scores[1::2]


def test_a_copy_has_the_options_of_pandas(train_path):
    def predict(test, lags):
        import pandas

        return test.select(
            "row_id", responder_6=float(pandas.get_option("mode.chained_assignment") == "raise")
        )

    with pd.option_context("mode.chained_assignment", "raise"):
        assert set(tickgate.run(predict, train_path, days=100).submission["responder_6"]) == {1}
