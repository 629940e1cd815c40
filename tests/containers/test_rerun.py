"""What a rerun scores, and what its predictor sees, on a real engine. `make test-containers` runs these."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tickgate
from support import (
    EXAMPLES,
    ROOT,
    TICKGATE,
    cli_json,
    linear_score,
    r2_by_hand,
    write,
    write_notebook,
    write_predictor,
)
from ways import AS_REAL_USER, OTHER_GROUP, hand_over, has_real_user

pytestmark = [pytest.mark.containers, pytest.mark.usefixtures("docker"), pytest.mark.timeout(900)]
SLUG = "jane-street-real-time-market-data-forecasting"
TRAINS = f"""
    import numpy as np, polars as pl
    train = pl.read_parquet("/kaggle/input/{SLUG}/train.parquet")
    x, y = (train[name].fill_null(0).to_numpy().astype(float) for name in ("feature_06", "responder_6"))
    slope = x @ y / (x @ x)
"""
# Every labelled table that it can find, anywhere but in the system's and the libraries' folders.
LOOKS_AROUND = """
    import json, os, subprocess
    seen = {}
    for folder, folders, files in os.walk("/"):
        if folder == "/":
            folders[:] = set(folders) - {"proc", "sys", "usr", "opt"}
        for path in (os.path.join(folder, name) for name in files if name.endswith((".parquet", ".csv"))):
            try:
                table = pl.read_csv(path) if path.endswith(".csv") else pl.read_parquet(path)
            except PermissionError:
                assert subprocess.check_output(["head", "-c", "18", path]) == b"tickgate withholds"
                continue
            if "responder_6" in table.columns and table.height:
                seen[os.path.realpath(path)] = sorted(set(table["date_id"]))
    json.dump(seen, open("seen.json", "w"))
"""
SERVES = """
    from kaggle_evaluation.jane_street_inference_server import JSInferenceServer
    def predict(test, lags):
        return test.select("row_id", responder_6=slope * pl.col("feature_06").fill_null(0).cast(pl.Float64))
    JSInferenceServer(predict).serve()
"""


def honest_score(train, first):
    past, rows = train.filter(pl.col("date_id") < first), train.filter(pl.col("date_id") >= first)
    (slope,), *_ = np.linalg.lstsq(
        past.select(pl.col("feature_06").fill_null(0)).to_numpy().astype(float),
        past["responder_6"].to_numpy().astype(float),
        rcond=None,
    )
    return r2_by_hand(rows["responder_6"], slope * rows["feature_06"].fill_null(0), rows["weight"])


def test_from_a_wheel_a_notebook_that_trains_on_train_scores_as_it_does_locally(train, base_image):
    """The competition's folder is both the data and the input, and labels lie beside the notebook too."""
    clutter = shutil.ignore_patterns(".*", "build", "runs", "*.parquet", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, "checkout", symlinks=True, ignore=clutter)
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target=site", "./checkout"]
    subprocess.run(install, check=True)
    shutil.rmtree("checkout")
    Path(SLUG).mkdir()
    train.write_parquet(f"{SLUG}/train.parquet")
    notebook = write_notebook("src/model.ipynb", TRAINS, LOOKS_AROUND, "!cp first.txt second.txt", SERVES)
    train.write_csv("src/prepared.csv")
    write("start/first.txt", "hello")
    options = ["--data", SLUG, "--kaggle-input", SLUG, "--days", "103:", "--working", "start", "--json"]

    def installed(*arguments):
        environment = os.environ | {"PYTHONPATH": str(Path("site").absolute())}
        done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert installed("-c", "import tickgate; print(tickgate.__file__)").startswith(os.getcwd())
    local = write_notebook("src/local.ipynb", TRAINS, SERVES)
    local = json.loads(installed("-m", "tickgate", "run", local, *options, "--out=src/earlier"))
    rerun = ["-m", "tickgate", "rerun", notebook, *options, "--out=src/out", f"--base-image={base_image}"]
    record = json.loads(installed(*rerun))
    assert (record["stage"], record["lockstep"]) == ("containers", True)
    assert record["score"] == pytest.approx(local["score"], rel=1e-9)
    assert record["score"] == pytest.approx(honest_score(train, 103), rel=1e-5)
    assert json.loads(Path("src/out/working/seen.json").read_text()) == {
        f"/kaggle/input/{SLUG}/train.parquet": [100, 101, 102],
        "/kaggle/src/prepared.csv": [100, 101, 102],
    }
    assert Path("src/out/working/second.txt").read_text() == "hello"
    assert {path.stat().st_uid for path in Path("src/out").rglob("*")} == {os.getuid()}


def test_an_export_is_replayed_with_its_train_cut_and_its_solution_emptied(train, base_image):
    Path("input", SLUG).mkdir(parents=True)
    train.write_parquet(f"input/{SLUG}/train.parquet")
    exported = tickgate.export("input/export", train, days="104:")
    assert list(exported.glob("solution*"))
    notebook = write_notebook("src/model.ipynb", TRAINS, LOOKS_AROUND, SERVES)
    run = tickgate.rerun(notebook, exported, kaggle_input="input", base_image=base_image, out="out")
    assert run.score == pytest.approx(honest_score(train, 104), rel=1e-5)
    seen = json.loads(Path("out/working/seen.json").read_text())
    assert seen == {f"/kaggle/input/{SLUG}/train.parquet": [100, 101, 102, 103]}


def test_a_plain_predictor_is_fitted_and_scored_by_the_users_own_metric(base_image):
    rows = pl.DataFrame({"day": range(10), "x": 1.0, "y": [3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3]})
    write("mine.py", "def worst(rows):\n    return float((rows['target'] - rows['prediction']).abs().max())")
    task = tickgate.Task("day", target="y", features=["x"], metric="mine.py:worst", delay=1)
    write("elsewhere/secret.txt", "not the predictor's")
    write("a $b: c,d/offset.txt", "0.25")
    Path("a $b: c,d/link").symlink_to("../elsewhere")
    model = """
        import os, polars as pl, tickgate

        class Model:
            def __init__(self, scale):
                self.scale = scale

            def fit(self, history):
                assert not os.path.exists("/kaggle") and not os.path.exists("link")
                assert tickgate.current_task().target == "y"
                open("new.txt", "w").close()
                self.value = self.scale * history.collect()["y"].sum() + float(open("offset.txt").read())

            def __call__(self, test, lags):
                return test.select("row_id", y=self.value)
    """
    name = write("a $b: c,d/model.py", model) + ":Model"
    run = tickgate.rerun(name, rows, task=task, days="7:", settings={"scale": 2}, base_image=base_image)
    assert run.score == 2 * sum(rows["y"][:7]) + 0.25 - min(rows["y"][7:])
    assert "link" in str(run) and not Path("a $b: c,d/new.txt").exists()


def test_weights_that_only_another_of_the_users_groups_can_read(train, base_image):
    if not has_real_user():
        pytest.skip("this takes root, and a Python that other users can run")
    train.write_parquet("train.parquet")
    model = write_predictor(top="assert open('weights.txt').read() == '1'", name="src/model.py")
    weights = write("src/weights.txt", "1")
    hand_over()
    os.chown(weights, 0, OTHER_GROUP)
    os.chmod(weights, 0o640)
    groups = f"--groups={OTHER_GROUP},{os.stat('/var/run/docker.sock').st_gid}"
    user = [groups if word.startswith("--groups") else word for word in AS_REAL_USER]
    record = cli_json("rerun", model, "--data=train.parquet", f"--base-image={base_image}", through=user)
    assert record["score"] == pytest.approx(linear_score(train))


def test_a_submission_is_held_to_kaggles_rules(train_path, base_image):
    submission = (EXAMPLES / "submission.py").read_text()
    for source, words in [
        ("import tickgate\n" + submission, "tickgate"),
        (submission.replace("predict", "predict_batch"), "predict_batch"),
    ]:
        with pytest.raises(tickgate.PredictorError, match=words):
            tickgate.rerun(write("src/submission.py", source), train_path, base_image=base_image)


def test_requirements_are_one_install(train, train_path, base_image):
    write("inputs/weights/scale.txt", "1")
    write("src/neighbour.py", "SCALE = float(open('/kaggle/input/weights/scale.txt').read())")
    top = """
        import cachetools, neighbour, pandas, pyarrow
        assert (np.__version__, neighbour.SCALE) == ("1.26.4", 1)
        assert os.path.isfile("/kaggle/src/neighbour.py")
        assert pyarrow.table(pandas.DataFrame({"x": np.ones(2)})).num_rows == 2
        ctypes.CDLL("libgomp.so.1")
    """
    requirements = write("requirements.txt", "# for the test\ncachetools>=5\nnumpy==1.26.4\n")
    options = [
        "--kaggle-input=inputs",
        "--days=102:",
        "--memory-gb=2",
        "--out=out",
        f"--base-image={base_image}",
    ]
    model = write_predictor(top=top, name="src/model.py")
    command = [*TICKGATE, "rerun", model, "--requirements", requirements, "--data", train_path, *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert tickgate.Run("out").score == pytest.approx(linear_score(train.filter(pl.col("date_id") >= 102)))
    assert json.loads(Path("out/result.json").read_text()) == {"Succeeded": True}


def test_a_base_image_keeps_its_own_libraries(docker, base_image, train, train_path):
    # On top of our own libraries, only so that they need not be installed again.
    libraries = [
        "--tag=tickgate-test-libraries",
        "--target=libraries",
        f"--build-arg=BASE_IMAGE={base_image}",
    ]
    docker("build", "--quiet", *libraries, f"--file={ROOT}/tickgate/hosts/container/Dockerfile", ROOT)
    install = "python3 -m pip install cachetools==5.5.0 tqdm==4.66.5"
    write("base/Dockerfile", f"FROM tickgate-test-libraries\nRUN {install}\nUSER nobody\n")
    docker("build", "--quiet", "--tag=tickgate-test-own-libraries", "base")
    top = "import cachetools, tqdm\nassert (cachetools.__version__, tqdm.__version__) == ('5.5.0', '4.66.5')"
    model = write_predictor(top=top, name="src/model.py")
    run = tickgate.rerun(model, train_path, base_image="tickgate-test-own-libraries")
    assert run.score == pytest.approx(linear_score(train))


def test_a_plain_compose_up_scores_between_two_containers(docker, base_image):
    plugin = subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0
    compose = [*(["docker", "compose"] if plugin else ["docker-compose"]), "--project-name=tickgate-test"]
    variables = {"BASE_IMAGE": base_image, "PREDICTOR": "examples/submission.py", "ARGS": "--days 0 --json"}
    options = {"cwd": ROOT, "env": os.environ | variables, "capture_output": True, "text": True}
    try:
        done = subprocess.run([*compose, "up", "--build"], **options)
        assert done.returncode == 0, done.stderr
        logs = subprocess.run([*compose, "logs", "--no-log-prefix", "gateway"], **options).stdout
        (network,) = json.loads(docker("network", "inspect", "tickgate-test_default"))
        host_routes = Path("/proc/net/route").read_text()
    finally:
        subprocess.run([*compose, "down", "--volumes"], **options)
    record = json.loads(logs[logs.index("{") :])
    assert record["score"] == pytest.approx(tickgate.run(EXAMPLES / "submission.py", days=0).score, rel=1e-5)
    assert network["Internal"] and f"br-{network['Id'][:12]}" not in host_routes


def test_a_rerun_refits_a_model_on_prepared_rows_whose_labels_take_minutes(base_image):
    stamps = pl.datetime_range(pl.datetime(2024, 1, 1), pl.datetime(2024, 1, 4, 23), "1h", eager=True)
    pl.DataFrame({"when": stamps, "close": [float(n * n % 17) for n in range(96)]}).write_csv("raw.csv")
    features = "def prepare(raw): return raw.with_columns(y=raw['close'].shift(-2))"
    columns = "[columns]\ndate = 'when'\ntarget = 'y'\nfeatures = ['close']"
    write("project/features.py", features)
    write("task.toml", f"metric = 'mae'\ndelay = '120m'\nprepare = 'project/features.py:prepare'\n{columns}")
    model = """
        def fit(history):
            global level
            level = history.collect()["y"].mean()
        def predict(test, lags):
            return test.select("row_id", y=level + lags["y_lag"][0] / 10)
    """
    options = {"task": "task.toml", "days": "2024-01-02:", "refit_days": 1}
    local = tickgate.run(write("project/model.py", model), "raw.csv", **options)
    sealed = tickgate.rerun("project/model.py", "raw.csv", base_image=base_image, **options)
    assert sealed.predictions.equals(local.predictions) and sealed.record.refit_seconds
