import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import tickgate
from support import (
    cli,
    cli_json,
    linear,
    linear_score,
    run_in_place,
    serving,
    write,
    write_notebook,
    write_predictor,
)
from ways import submission

REPLY = "test.select('row_id', responder_6=-0.03 * pl.col('feature_06').fill_null(0))"
PREDICT = f"import polars as pl\ndef predict(test, lags):\n    return {REPLY}\n"
SERVE = """
import os
if os.getenv("KAGGLE_IS_COMPETITION_RERUN"):
    server.serve()
else:
    server.run_local_gateway(("/kaggle/input/x/test.parquet", "/kaggle/input/x/lags.parquet"))
pl.read_parquet("submission.parquet")
"""
MODULE = "kaggle_evaluation.jane_street_inference_server"
KAGGLE = f"from {MODULE} import JSInferenceServer\nserver = JSInferenceServer(predict)\n"


@pytest.mark.parametrize(
    "name",
    [
        "src/my model.py",
        "src/my model.py:instance.method",
        "src/my model.py:Model",
        "package.inner:predict",
    ],
)
def test_any_callable_from_a_file_or_a_module(name, train, train_path):
    write("src/neighbour.py", PREDICT)
    write("package/inner.py", PREDICT)
    write(
        "src/my model.py",
        """
        from neighbour import predict
        class Model:
            def method(self, test, lags):
                print("called")
                return predict(test, lags)
            __call__ = method
        instance = Model()
        if __name__ == "__main__":
            raise RuntimeError("training code must not run")
        """,
    )
    assert cli_json("run", name, "--data", train_path)["score"] == pytest.approx(linear_score(train))


@pytest.mark.parametrize(
    "lines",
    [
        "import kaggle_evaluation.jane_street_inference_server as one\n"
        "from kaggle_evaluation import jane_street_inference_server as other, jane_street_gateway\n"
        f"assert one is other\n{KAGGLE}def fit(frame): raise RuntimeError('not a hook')",
        "from tickgate import InferenceServer\nif __name__ == '__main__':\n"
        "    server = InferenceServer(predict)",
    ],
)
def test_a_submission_runs_unedited_beside_its_own_copy_of_kaggles_package(lines, train, train_path):
    write("kaggle_evaluation/__init__.py", "raise RuntimeError('the copy was imported')")
    script = write("submission.py", PREDICT + lines + SERVE)
    assert tickgate.run(script, train_path, days="100:").score == pytest.approx(linear_score(train))


def test_a_script_with_nothing_to_serve_is_told_so(train_path):
    with pytest.raises(tickgate.PredictorError, match="ended without serving"):
        tickgate.run(write("submission.py", "def forecast(test, lags): pass"), train_path)


def test_clearing_kaggle_working_touches_nothing_of_the_users(train, train_path):
    clear = 'import shutil\nshutil.rmtree("/kaggle/working/", ignore_errors=True)'
    notebook = write_notebook("submission.ipynb", PREDICT, clear, KAGGLE + SERVE)
    assert tickgate.run(notebook, train_path).score == pytest.approx(linear_score(train))
    assert Path(notebook).exists()


def test_kaggle_input_stands_for_its_folder_in_the_script_and_its_modules(train_path):
    write("inputs/weights/value.csv", "value\n0.25\n")
    write("inputs/jane-street-real-time-market-data-forecasting/note.txt", "here")
    write(
        "helper.py",
        "import polars as pl\nname = 'value'\n"
        "VALUE = pl.read_csv(f'/kaggle/input/weights/{name}.csv').item()",
    )
    script = write(
        "submission.py",
        """
        import os, pathlib, polars as pl
        from helper import VALUE
        assert open("/kaggle/input/jane-street-realtime-marketdata-forecasting/note.txt").read() == "here"
        assert (pathlib.Path("/kaggle") / "input" / "weights").is_dir() and os.path.isdir("../input/weights")
        assert sum(len(files) for _, _, files in os.walk("/kaggle/input")) == 2
        open("/kaggle/working/made.txt", "w").close()
        def predict(test, lags):
            return test.select("row_id", responder_6=VALUE)
        """,
    )
    for _ in range(2):  # a cached module would keep the first run's folder
        assert set(tickgate.run(script, train_path, kaggle_input="inputs").submission["responder_6"]) == {
            0.25
        }
    assert not Path("made.txt").exists()
    with pytest.raises(tickgate.PredictorError, match="kaggle_input=DIR"):
        tickgate.run(script, train_path)


def test_a_predictors_open_files_are_flushed_when_the_run_ends(train_path):
    tickgate.run(write_predictor("print(step, file=log)", top="log = open('log', 'w')"), train_path)
    assert len(Path("log").read_text().split()) == 72


def test_run_local_gateway_writes_the_submission_and_gives_the_score(train, exported, capsys):
    server = tickgate.InferenceServer(linear)
    for keep_state in (True, False):
        run = server.run_local_gateway(
            keep_state=keep_state, data_paths=(str(exported / "test.parquet"), str(exported / "lags.parquet"))
        )
    assert run.score == pytest.approx(linear_score(train))
    assert f"score      {run.score:.3f}, " in capsys.readouterr().out
    assert pl.read_parquet("submission.parquet").equals(run.submission)


def test_serve_returns_outside_a_rerun_and_can_be_called_again(train, train_path):
    script = PREDICT + (
        "import tickgate\nfor _ in range(2):\n    tickgate.InferenceServer(predict).serve()\n"
        f"    print(tickgate.run(data={str(train_path)!r}, connect='unix:socket').score)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"TICKGATE_ADDRESS": "unix:socket"}
    )
    assert list(map(float, output.split())) == pytest.approx([linear_score(train)] * 2)


class Scaled:
    def __init__(self, slope=0.0):
        self.slope = slope

    def predict(self, test, lags):
        return scaled(test, lags, self.slope)


def scaled(test, lags, slope=0.0):
    return test.select("row_id", responder_6=slope * pl.col("feature_06").fill_null(0))


@pytest.mark.parametrize("predictor", [Scaled, scaled, "model.py"])
def test_settings_reach_a_class_or_a_function_and_an_unknown_one_is_refused(predictor, train):
    write("model.py", PREDICT.replace("lags)", "lags, *, slope)").replace("-0.03", "slope"))
    assert tickgate.run(predictor, train, settings={"slope": -0.03}).score == pytest.approx(
        linear_score(train)
    )
    with pytest.raises(tickgate.UsageError, match=r"no setting called 'lags'\. It takes slope\."):
        tickgate.run(predictor, train, settings={"slope": 1, "lags": 1})


def test_a_built_in_takes_settings(train):
    assert set(tickgate.run("constant", train, settings={"value": 0.5}).submission["responder_6"]) == {0.5}


def test_a_callable_takes_its_modules_fit_and_globals_to_a_process_of_its_own(train):
    space = {"__name__": "__main__", "pl": pl}
    exec(
        "def fit(history, sign=1):\n    global slope\n    slope = sign * 0.03\n"
        + PREDICT.replace("-0.03", "slope"),
        space,
    )
    assert tickgate.run(space["predict"], train, settings={"sign": -1}).score == pytest.approx(
        linear_score(train)
    )
    assert "slope" not in space


def test_only_a_fit_that_takes_history_is_called_and_another_method_is_mentioned(train):
    class Model(Scaled):
        def fit(self, rows):
            raise RuntimeError("not a hook")

    assert "name its parameter `history`" in str(tickgate.run(Model, train))
    helper = {"__name__": "model"}
    exec(PREDICT + "def fit(x): raise RuntimeError('not a hook')", helper)
    assert tickgate.run(helper["predict"], train).score == pytest.approx(linear_score(train))


def test_a_separate_server_calls_fit_with_no_history_and_says_so(train):
    fit = "def fit(history):\n    global slope\n    slope = -0.03 + history.collect().height\n"
    with serving(write("model.py", fit + PREDICT.replace("-0.03", "slope"))) as address:
        run = tickgate.run(data=train, connect=address)
    assert run.score == pytest.approx(linear_score(train))
    assert "fit was given no days of history" in str(run)
    done = cli(
        "serve",
        write("needy.py", f"def fit(history): history.collect().row(0)\n{PREDICT}"),
        "--address",
        "127.0.0.1:0",
    )
    assert done.returncode == 1
    assert "no days of history" in done.stderr


def test_run_scores_what_kaggle_would_reject_and_says_why(train):
    script = "import tickgate\ndef fit(history):\n    global slope\n    slope = -0.03\n" + (
        PREDICT.replace("-0.03", "slope") + KAGGLE
    ).replace("predict", "predict_batch")
    run = tickgate.run(write("submission.py", script), train)
    assert run.score == pytest.approx(linear_score(train))
    causes = ["imports tickgate", "never calls serve()", "named predict_batch", "nothing there calls fit"]
    for cause, said in zip(causes, run.to_dict()["kaggle_rejects"], strict=True):
        assert cause in said
        assert cause in str(run)


def test_the_command_line_never_respells_the_users_text(train_path):
    words = "set `strict=False`, or `days=3`"
    model = write_predictor(f"raise ValueError({words!r})", top="def fit(history): pass")
    record = cli_json("run", model, "--data", train_path, status=1)
    assert words in record["error"]["message"] and "start later with --days" in record["notes"][0]


def test_a_callables_own_exception_is_the_errors_cause(train):
    with pytest.raises(tickgate.PredictorError) as failure:
        tickgate.run(lambda test, lags: 1 / 0, train, keep_state=True)
    assert isinstance(failure.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    ("task", "predict"),
    [
        ("hull", lambda test: 1.0),
        ("mitsui", lambda test, a, b, c, d: pl.DataFrame({f"target_{i}": [i / 1e3] for i in range(424)})),
    ],
)
def test_the_server_class_replays_any_competitions_test_files_from_its_folder(task, predict):
    tickgate.synth("train", days=20, task=task)
    tickgate.export("folder", "train", days="8:", task=task)
    shutil.copytree("train", "folder", dirs_exist_ok=True)
    run = tickgate.InferenceServer(predict).run_local_gateway(("folder",))
    assert pl.read_parquet("submission.parquet")["date_id"].to_list() == list(range(8, 20))
    assert run.score == pytest.approx(run_in_place(predict, "train", days="8:").score)


def test_serve_takes_a_submissions_competition_from_its_import():
    tickgate.synth("train", days=10, task="hull")
    script = "from kaggle_evaluation.default_inference_server import DefaultInferenceServer\n"
    script += "def predict(test): return 1.0\nDefaultInferenceServer(predict).serve()"
    with serving(write("submission.py", script), "unix:socket"):
        run = tickgate.run(data="train", connect="unix:socket")
    assert run.score == tickgate.run("constant:1", "train").score
    with pytest.raises(tickgate.UsageError, match="is for hull, but the task is jane-street"):
        tickgate.run("submission.py", task="jane-street")


def test_a_plain_predictor_can_take_its_function_from_a_submission(train, train_path):
    submission("K = -0.03", "entry.py")
    run = tickgate.run(write("model.py", "from entry import predict"), train_path)
    assert run.score == pytest.approx(linear_score(train))
