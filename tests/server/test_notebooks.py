"""Submissions as Kaggle runs them: IPython, shell lines, installs, and processes of their own."""

import json
import os
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import tickgate
from support import linear_score, write, write_notebook

PREDICT = """
import polars as pl
def predict(test, lags):
    return test.select("row_id", responder_6=K * pl.col("feature_06").fill_null(0))
"""
SERVER = "from kaggle_evaluation.jane_street_inference_server import JSInferenceServer\n"
SERVE = SERVER + "JSInferenceServer(predict).serve()\nraise RuntimeError('a rerun never gets here')\n"
READ_K = "K = float(open('/kaggle/input/w/k.txt').read())\n"
both_ways = pytest.mark.parametrize("mounts", [True, False], ids=["mounts", "no-mounts"])


@pytest.fixture
def scores_right(train, train_path):
    write("inputs/w/k.txt", "-0.03")

    def run(predictor, **options):
        result = tickgate.run(predictor, train_path, kaggle_input="inputs", **options)
        assert result.score == pytest.approx(linear_score(train))
        assert not result.to_dict()["kaggle_rejects"]
        return "\n".join(result.to_dict()["notes"])

    return run


def write_wheel(folder, name, version, source, requires=()):
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": source,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {other}\n" for other in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    Path(folder).mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(f"{folder}/{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)


@both_ways
def test_magics_and_shell_lines_do_what_they_do_on_kaggle(scores_right, mounts):
    write("inputs/w/helper.py", "SIGN = -1")
    write("inputs/w/s.py", "import sys\nn = int(sys.argv[2])\nopen('/kaggle/input/w/k.txt').close()")
    write("lib/mytools/mytools.py", "ONE = 1")
    write("lib/flat.py", "TWO = 2")
    notebook = write_notebook(
        "submission.ipynb",
        "import os\n%matplotlib inline\nlen?\nHERE = os.getcwd()\ndisplay(HERE)",
        "!cp /kaggle/input/w/k.txt .\n!mkdir -p \\\n  out\nfound = !ls /kaggle/input/w\n!exit 3",
        "assert os.path.isdir('/kaggle/working/out') and 'k.txt' in found\nk = float(open('k.txt').read())",
        "%%bash\ncp /kaggle/input/w/k.txt out/copy.txt",
        "%env SLOPE={k}",
        "%%writefile parts.py\nA = 1",
        "%%writefile --append parts.py\nB = 2",
        "from parts import A, B\nassert os.listdir('out') == ['copy.txt']",
        "%cd /kaggle/input/w\nimport helper\n%run s.py --n 3",
        "%cd {HERE}",
        "ls",
        "import asyncio\nawaited = await asyncio.sleep(0, 100)\nassert os.getcwd() == HERE",
        "%%capture log\nprint('said')\n!echo echoed",
        "assert log.stdout.split() == ['said', 'echoed']",
        "import multiprocessing\ndef double(x): return 2 * x\n"
        "with multiprocessing.Pool(1) as pool: assert pool.apply_async(double, [1]).get(60) == 2",
        "from mytools import ONE\nfrom flat import TWO",
        "from kaggle_evaluation.core.base_gateway import GatewayRuntimeError\n"
        "from kaggle_evaluation.jane_street_gateway import JSGateway\n"
        "import kaggle_evaluation.core.relay, jane_street_gateway\n"
        "class Mine(JSGateway):\n    def __init__(self): super().__init__(None)\n"
        "assert isinstance(Mine(), kaggle_evaluation.core.templates.Gateway)\n"
        "assert jane_street_gateway.JSGateway is JSGateway",
        "%%time\nK = helper.SIGN * n / awaited * ONE * TWO / B\nassert K == float(os.environ['SLOPE'])",
        PREDICT,
        "if 'KAGGLE_KERNEL_RUN_TYPE' in os.environ and 'KAGGLE_URL_BASE' in os.environ:\n"
        f"    {SERVER}    JSInferenceServer(predict).serve()",
        "raise RuntimeError('a rerun never gets here')",
    )
    notes = scores_right(notebook, mounts=mounts, kaggle_lib="lib")
    assert "A shell line ended with status 3: exit 3" in notes
    assert not Path("out").exists()


@both_ways
def test_numba_can_cache_a_cells_function(scores_right, mounts):
    pytest.importorskip("numba")
    cell = "import numba\n@numba.njit(cache=True)\ndef slope():\n    return -0.03\nK = slope()"
    scores_right(write_notebook("submission.ipynb", cell, PREDICT, SERVE), mounts=mounts)


@both_ways
def test_a_script_that_a_cell_writes_and_starts_may_serve(scores_right, mounts):
    write("inputs/copy/kaggle_evaluation/__init__.py", "raise RuntimeError('the copy was imported')")
    script = f"import sys\nsys.path.insert(0, '/kaggle/input/copy')\n{READ_K}{PREDICT}{SERVE}"
    notebook = write_notebook(
        "submission.ipynb", "!pip install anything", f"%%writefile go.py\n{script}", "!python go.py", "1 / 0"
    )
    assert "pip install anything" in scores_right(notebook, mounts=mounts)


@both_ways
def test_spawned_workers_can_import_the_submission(scores_right, mounts):
    script = f"""
import multiprocessing
{SERVER}{PREDICT}
def negate(value):
    return -value
server = JSInferenceServer(predict)
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        [K] = pool.map(negate, [0.03])
    server.serve()
"""
    scores_right(write("submission.py", script), mounts=mounts, startup_timeout=100)


@both_ways
def test_pip_installs_from_the_input_into_the_run_and_contacts_nobody(scores_right, mounts):
    write_wheel(
        "inputs/wheels", "slope_of_ours", "1.0", "from sign_of_ours import K", ["sign_of_ours", "polars"]
    )
    write_wheel("inputs/wheels", "sign_of_ours", "1.0", "K = -0.03")
    write_wheel("inputs/wheels", "msgspec", "0.0.1", "raise RuntimeError")
    with socket.create_server(("127.0.0.1", 0)) as index:
        index.setblocking(False)
        url = f"http://127.0.0.1:{index.getsockname()[1]}"
        write("inputs/remote.txt", f"{url}/remote-1.0-py3-none-any.whl")
        notebook = write_notebook(
            "submission.ipynb",
            f"!pip install -i {url} remote\n!pip uninstall -y polars",
            "%conda install remote\n!apt-get install x",
            "!pip install -q -r /kaggle/input/remote.txt",
            "%pip install -q --user -f /kaggle/input/wheels slope_of_ours msgspec==0.0.1",
            "from slope_of_ours import K",
            PREDICT,
            SERVE,
        )
        notes = scores_right(notebook, mounts=mounts)
        with pytest.raises(BlockingIOError):
            index.accept()
    assert notes.count("Skipped") == 4
    assert "nothing was installed: pip install -q -r /kaggle/input/remote.txt" in notes
    assert "your own msgspec was already imported" in notes
    ours = "import importlib.util as u, msgspec.json; assert not u.find_spec('slope_of_ours')"
    subprocess.run([sys.executable, "-c", ours], check=True)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (
            "\n%%time\n!true\ndef predict(test, lags):\n    return lags.height / 0",
            r'last\):\n  File "n.ipynb \[cell 2\]", line 5, in predict\n +return lags.height / 0',
        ),
        ("%%capture\ny = 1\nint('a')", r'last\):\n  File "n.ipynb \[cell 2\]", line 3, in <.*>\n +int'),
        ("y = 1\ndef f(:\n    pass", r'(?s)"n.ipynb \[cell 2\]", line 2.*SyntaxError'),
    ],
)
def test_a_traceback_names_the_cell_and_its_line(train_path, cell, expected):
    with pytest.raises(tickgate.PredictorError, match=expected):
        tickgate.run(write_notebook("n.ipynb", "x = 1", cell, SERVE), train_path)


def test_a_notebook_that_was_exported_as_a_script_runs(scores_right):
    script = (
        f"get_ipython().system('cp /kaggle/input/w/k.txt .')\nK = float(open('k.txt').read()){PREDICT}{SERVE}"
    )
    scores_right(write("exported.py", script))


def test_a_plain_file_is_not_told_that_it_is_on_kaggle(scores_right):
    seen = (
        "import json, os, sys\njson.dump([dict(os.environ), 'IPython' in sys.modules], open('seen', 'w'))\n"
    )
    scores_right(write("model.py", f"{seen}K = -0.03{PREDICT}"))
    variables, has_ipython = json.loads(Path("seen").read_text())
    assert not [name for name in set(variables) - set(os.environ) if name.startswith(("KAGGLE", "PIP"))]
    assert variables["PATH"] == os.environ["PATH"]
    assert not has_ipython
