"""The command in a process that is forked from one that has loaded the libraries, which halves a short run.

The command line itself loads afresh each time, and so does all that is in the predictor's process.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "click",
        "scipy.special",
        "tickgate.analysis.reporting",
        "tickgate.checking.api",
        "tickgate.running.recording",
        "tickgate_core.task_file",
        "tickgate_gateway.data.opening",
        "tqdm",
    ]
)


def _main(arguments, cwd, environment, outputs):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(outputs, 1):
        with path.open("w") as file:
            os.dup2(file.fileno(), number)
    sys.argv[1:] = arguments
    runpy.run_module("tickgate", run_name="__main__", alter_sys=True)


def run_forked(arguments, timeout, cwd="."):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _CONTEXT.Process(
            target=_main, args=(arguments, os.path.abspath(cwd), dict(os.environ), outputs)
        )
        process.start()
        try:
            process.join(timeout)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            process.kill()
            process.join()
        return subprocess.CompletedProcess(arguments, process.exitcode, *map(Path.read_text, outputs))
