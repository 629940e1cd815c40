import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import tickgate
from support import cli_json, linear, linear_score, write, write_notebook, write_predictor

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
        "src/my model.py:instance",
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
        f"import {MODULE}\nserver = {MODULE}.JSInferenceServer(predict)",
        "import kaggle_evaluation.jane_street_inference_server as js\nserver = js.JSInferenceServer(predict)",
        "from kaggle_evaluation import jane_street_inference_server as js, jane_street_gateway\n"
        "server = js.JSInferenceServer(predict)",
        KAGGLE + "def fit(frame): raise RuntimeError('not a hook')",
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
    for _ in range(2):
        run = server.run_local_gateway((str(exported / "test.parquet"), str(exported / "lags.parquet")))
    assert run.score == pytest.approx(linear_score(train))
    assert f"{run.score:.6g}" in capsys.readouterr().out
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
