"""What a predictor's process sees and can change, in each way of laying its files out."""

import json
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
    linear_score,
    r2_by_hand,
    write,
    write_predictor,
)
from ways import (
    AS_REAL_USER,
    OTHER_GROUP,
    REFUSING,
    SLUG,
    USER,
    WAYS,
    contents,
    hand_over,
    has_real_user,
    needs_namespaces,
    submission,
)


def test_a_submission_has_kaggles_folders_and_harms_none_of_the_users(way, train, train_path):
    write("project/input/w/k.txt", "-0.03")
    write("project/lib/mytools/mytools.py", "ONE = 1")
    train.write_parquet("project/input/train.parquet")  # so the input is the competition's folder itself
    with open("project/input/w/large.bin", "wb") as large:
        large.truncate(33 << 20)
    submission(
        f"""
        import errno, os, shutil, polars as pl
        assert os.listdir(".") == [] and os.path.samefile(".", "/kaggle/working")
        open("checkpoint.txt", "w").close()
        shutil.rmtree("/kaggle/working/", ignore_errors=True)
        assert os.listdir(".") == []
        open("checkpoint.txt", "w").write("learned")
        os.makedirs("/kaggle/temp/x")
        os.symlink("/kaggle/input/w/large.bin", "link")
        new = "/kaggle/input/new", "/kaggle/usr/lib/new"
        for path in ("/kaggle/input/w/k.txt", "../input/w/large.bin", "link", *new):
            try:
                open(path, "w")
                raise AssertionError(path)
            except OSError as error:
                assert error.errno == errno.EROFS, error
        os.remove("link")
        assert os.path.isfile("/kaggle/usr/lib/mytools/mytools.py")
        for name in ("", "{SLUG}", "competitions/{SLUG}", "jane-street-realtime-marketdata-forecasting"):
            train = pl.read_parquet(os.path.join("/kaggle/input", name, "train.parquet"))
            assert train["date_id"].max() == 102
        K = float(open("../input/w/k.txt").read())
        shutil.rmtree("/kaggle/input/w", ignore_errors=True)
        """,
        "project/submission.py",
    )
    mine = contents("project")
    options = ["--kaggle-input", "input", "--kaggle-lib", "lib", "--data", train_path, "--days", "103:"]
    for out in ("../first", "../second")[: 1 + (way is WAYS["no-mounts"])]:
        record = way.run("submission.py", *options, "--out", out, cwd="project")
        assert record["score"] == pytest.approx(linear_score(train.filter(pl.col("date_id") >= 103)))
    assert contents("project") == mine
    assert contents("first/working") == {Path("first/working/checkpoint.txt"): b"learned"}
    assert f"/kaggle/input/{SLUG}/train.parquet before date_id 103" in record["cut"]
    assert any("no mounts" in note for note in record["notes"]) != way.mounts


def test_no_write_reaches_a_large_input_and_a_second_run_does_not_copy_it_again(way, train_path, short_tmp):
    Path("input/w").mkdir(parents=True)
    large = pl.DataFrame({"x": range(4_400_000)})
    large.write_parquet("input/w/large.parquet", compression="uncompressed")
    assert Path("input/w/large.parquet").stat().st_size > 33 << 20
    mine = contents("input")
    submission(
        """
        import contextlib, os, polars as pl
        path = "/kaggle/input/w/large.parquet"
        assert pl.scan_parquet(path).select(pl.len()).collect().item() == 4_400_000
        os.system("cp -r /kaggle/input/w .")
        pl.DataFrame({"x": [1]}).write_parquet("w/large.parquet")
        os.link(path, os.environ["SEEN"]) if "SEEN" in os.environ else None
        if "OVERWRITE" in os.environ:
            with contextlib.suppress(OSError):
                pl.DataFrame({"x": [1]}).write_parquet(path)
        K = 0.1
        """
    )
    seen = [short_tmp / "first", short_tmp / "second"]
    for variables in [{"OVERWRITE": "1"}, *({"SEEN": str(path)} for path in seen if not way.mounts)]:
        environment = os.environ | {"TMPDIR": str(short_tmp)} | variables
        way.run("submission.py", "--kaggle-input", "input", "--data", train_path, env=environment)
        assert contents("input") == mine
    assert way.mounts or (seen[0].samefile(seen[1]) and not seen[0].samefile("input/w/large.parquet"))


def test_real_paths_reach_configuration_files_wheels_and_children(mounted, train, train_path):
    write("input/w/k.txt", "-0.03")
    write("input/w/settings.json", '{"weights": "/kaggle/input/w/k.txt"}')
    write("site-packages/wheel_of_mine.py", "def read(): return float(open('/kaggle/input/w/k.txt').read())")
    submission(
        """
        import json, os, subprocess, joblib, wheel_of_mine
        path = json.load(open("/kaggle/input/w/settings.json"))["weights"]
        K = float(open(path).read()) if os.path.exists(path) else 0.0
        assert joblib.Parallel(2)([joblib.delayed(wheel_of_mine.read)()]) == [K]
        assert subprocess.run(["cp", "/etc/passwd", path], stderr=subprocess.DEVNULL).returncode
        assert os.geteuid() == int(os.environ["EXPECTED_USER"])
        """
    )
    user = 0 if mounted is WAYS["root"] else os.geteuid() or (USER if has_real_user() else 1000)
    paths = os.pathsep.join([os.path.abspath("site-packages"), *sys.path])
    variables = os.environ | {"PYTHONPATH": paths, "EXPECTED_USER": str(user)}
    record = mounted.run("submission.py", "--kaggle-input", "input", "--data", train_path, env=variables)
    assert record["score"] == pytest.approx(linear_score(train))


def test_a_plain_file_stays_in_the_users_folder_and_is_not_on_kaggle(way, train, train_path):
    top = f"""
        assert os.path.exists("/kaggle") == {os.path.exists("/kaggle")}
        open("made.txt", "w").close()
    """
    record = way.run(write_predictor(top=top), "--data", train_path, "--out", "run")
    assert record["score"] == pytest.approx(linear_score(train)) and record["notes"] == []
    assert Path("made.txt").exists() and not Path("run/working").exists()


def test_a_refused_namespace_is_said_and_the_run_goes_on(train, train_path):
    needs_namespaces()
    write("input/w/k.txt", "-0.03")
    submission("K = float(open('/kaggle/input/w/k.txt').read())")
    done = cli(
        "run", "submission.py", "--kaggle-input", "input", "--data", train_path, "--json", through=REFUSING
    )
    record = json.loads(done.stdout)
    assert record["score"] == pytest.approx(linear_score(train)) and record["stage"] == "rewritten paths"
    assert "refuses a mount namespace" in record["notes"][-1]


def test_failures_name_the_option_that_mends_them(train, train_path):
    write("start/k.txt", "-0.03")
    train.write_parquet("start/prepared.parquet")
    submission(
        """
        import polars as pl
        K = float(open("k.txt").read())
        assert len(pl.read_parquet("prepared.parquet")), "nothing to learn from"
        open("k.txt", "w").write("0")
        """
    )
    with pytest.raises(tickgate.PredictorError, match=r"k\.txt is not there.*`working=DIR`"):
        tickgate.run("submission.py", train_path, mounts=False)
    with pytest.raises(tickgate.PredictorError, match=r"(?s)no rows.*prepared\.parquet.*`days=`"):
        tickgate.run("submission.py", train_path, working="start")
    run = tickgate.run("submission.py", train_path, working="start", days="105")
    assert run.score == pytest.approx(linear_score(train.filter(date_id=105)))
    assert Path("start/k.txt").read_text() == "-0.03"


def test_what_a_fold_writes_goes_to_its_own_run_folder(way, train_path):
    write("project/best.txt", "the user's")
    write("project/old.txt", "the user's")
    Path("elsewhere").mkdir()
    Path("project/cache").symlink_to("../elsewhere")
    top = """
        assert open("best.txt").read() == "the user's"
        open("best.txt", "w").write("the fold's")
        assert open("best.txt").read() == "the fold's"
        os.remove("old.txt")
        open("cache/linked.txt", "w").write("too")
        open(os.path.join(os.path.dirname(__file__), "beside.txt"), "w").write("too")
    """
    write_predictor(top=top, name="models/model.py")
    mine = contents("project") | contents("models")
    command = ["backtest", "../models/model.py", "--data", train_path, "--folds", 1, "--fold-days", 1]
    result = way.call(*command, "--out", "runs/b", cwd="project", status=int(not way.mounts))
    if way.mounts:
        kept = {path.name: text for path, text in contents("project/runs/b/model/105-105/working").items()}
        assert kept == {"best.txt": b"the fold's", "beside.txt": b"too", "linked.txt": b"too"}
        shutil.rmtree("project/runs")
        assert contents("project") | contents("models") == mine
    else:
        error = result["runs"][0]["error"]
        assert error["kind"] == "shared_files"
        assert all(name in error["message"] for name in ("best.txt", "old.txt", "beside.txt", "linked.txt"))


def test_without_mounts_what_editors_and_finder_write_fails_no_fold(train, train_path):
    write("helper.py", "")
    top = (
        "import helper\nfor name in ('open.ipynb', '.DS_Store', 'notes.md', '.model.py.swp'): open(name, 'w')"
    )
    result = tickgate.backtest(write_predictor(top=top), train_path, folds=1, fold_days=6, mounts=False)
    assert result.best.score == pytest.approx(linear_score(train))


def test_a_fold_can_write_in_a_project_that_belongs_to_another_of_the_users_groups(train):
    needs_namespaces()
    if not has_real_user():
        pytest.skip("this takes root, and a Python that other users can run")
    train.write_parquet("train.parquet")
    for name in ("best.txt", "other.txt"):
        write(f"models/{name}", "the user's")
    top = (
        "def fit(history):\n    for name in ('best', 'new'): open(f'models/{name}.txt', 'w').write('fitted')"
    )
    model = write_predictor(top=top)
    hand_over()
    subprocess.run(["chgrp", "-R", str(OTHER_GROUP), "."], check=True)
    result = cli_json(
        "backtest", model, "--data=train.parquet", "--folds=1", "--fold-days=6", through=AS_REAL_USER
    )
    assert result["runs"][0]["score"] == pytest.approx(linear_score(train))
    assert set(os.listdir(Path(result["runs"][0]["folder"], "working/models"))) == {"best.txt", "new.txt"}
    assert Path("models/best.txt").read_text() == "the user's"


def test_a_thread_that_sitecustomize_starts_costs_only_the_mounts(train):
    needs_namespaces()
    write(
        "site/sitecustomize.py",
        "import threading, time\nthreading.Thread(target=time.sleep, args=[99], daemon=True).start()",
    )
    train.write_parquet("train.parquet")
    variables = os.environ | {"PYTHONPATH": os.path.abspath("site")}
    command = ["run", submission("K = -0.03"), "--data", "train.parquet"]
    record = cli_json(*command, through=WAYS["user"].through, env=variables)
    assert (record["score"], record["stage"]) == (pytest.approx(linear_score(train)), "rewritten paths")


LEARNER = """
import lightgbm, polars as pl
def learn(train):
    features = [name for name in train.columns if name.startswith("feature_")]
    rows = lightgbm.Dataset(train[features].to_numpy(), train["responder_6"].to_numpy())
    trees = lightgbm.train({"verbose": -1, "num_threads": 1, "max_bin": 15}, rows, 50)
    # What the last two days' labels were at each time, as a history to start from.
    recent = train.filter(pl.col("date_id").is_in(train["date_id"].unique().sort().tail(2).to_list()))
    usual = recent.group_by("time_id").agg(pl.col("responder_6").mean())
    def predict(test, lags=None):
        history = test["time_id"].replace_strict(*usual, default=0.0, return_dtype=pl.Float64)
        guess = trees.predict(test[features].to_numpy(), num_threads=1) + history.to_numpy()
        return test.select("row_id", responder_6=pl.Series(guess / 2))
    return predict
"""


def test_a_submission_that_learns_from_train_scores_as_on_the_earlier_days(way, train, train_path):
    pytest.importorskip("lightgbm")
    Path("input", SLUG).mkdir(parents=True)
    shutil.copy(train_path, Path("input", SLUG, "train.parquet"))
    serve = f"""
import kaggle_evaluation.jane_street_inference_server as kaggle
kaggle.JSInferenceServer(learn(pl.read_parquet("/kaggle/input/{SLUG}/train.parquet"))).serve()
"""
    write("submission.py", LEARNER + serve)
    replayed = train.filter(pl.col("date_id") >= 104).with_row_index("row_id")
    exec(LEARNER, names := {})
    honest, leaky = (
        r2_by_hand(replayed["responder_6"], names["learn"](rows)(replayed)["responder_6"], replayed["weight"])
        for rows in (train.filter(pl.col("date_id") < 104), train)
    )
    data = (
        [tickgate.export("export", train_path, days="104:")] if way.mounts else [train_path, "--days", "104:"]
    )
    score = way.run("submission.py", "--kaggle-input", "input", "--data", *data)["score"]
    assert score == pytest.approx(honest) and score < leaky - 0.1


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("cp /kaggle/input/a '/kaggle/working'", "cp /s/input/a '/s/working'"),
        ("pip -f file:/kaggle/input -f file:///kaggle/input", "pip -f file:/s/input -f file:///s/input"),
        (
            "https://kaggle.com/kaggle /kaggle-data ~/kaggle",
            "https://kaggle.com/kaggle /kaggle-data ~/kaggle",
        ),
    ],
)
def test_only_paths_in_kaggle_are_rewritten(written, meant):
    # In a process of its own, since the rewriting stays in force.
    code = f"""
        from pathlib import Path
        from tickgate_core.stage import Stage
        from tickgate_server.kaggle.paths import KagglePaths
        print(KagglePaths(Stage(stand_in=Path("/s"))).translate({written!r}), end="")
    """
    assert subprocess.check_output([sys.executable, write("show.py", code)], text=True) == meant
