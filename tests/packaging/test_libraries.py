import os

from support import cli, write


def test_a_pyarrow_that_refuses_numpy_1_gets_the_pin_that_mends_it(train_path):
    write("site/pyarrow.py", "raise ImportError('pyarrow requires NumPy 2.0 or newer, found 1.26.4')")
    path = os.pathsep.join(filter(None, [os.path.abspath("site"), os.environ.get("PYTHONPATH")]))
    done = cli("run", "--data", train_path, env=os.environ | {"PYTHONPATH": path})
    assert done.returncode == 2
    assert "pip install 'pyarrow<26'" in done.stderr and "Traceback" not in done.stderr
