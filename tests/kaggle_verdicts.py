"""Puts each of `kaggle_cases` through Kaggle's own harness, and writes `kaggle_verdicts.json`.

    python tests/kaggle_verdicts.py PYTHON jane-street=DIR hull=DIR mitsui=DIR

PYTHON has IPython, grpcio, pandas and polars 1, and no tickgate. Each DIR holds that competition's
`kaggle_evaluation`, with both of its ends pinned to 127.0.0.1:50051. A competition that is left out keeps its
verdicts, and with ONLY_NEW=1 so does every case that has one.
As in a rerun, the submission and the gateway are two processes.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import tickgate
from kaggle_cases import CASES
from tickgate_core.competitions import COMPETITIONS

TABLE = Path(__file__).with_name("kaggle_verdicts.json")
PATIENCE = 90  # seconds


def save(case, folder):
    path = Path(folder, f"submission{case.suffix}")
    if case.suffix == ".py":
        path.write_text("\n".join(case.cells))
    else:
        empty = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
        cells = [empty | {"source": cell} for cell in case.cells]
        path.write_text(json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}))
    return path


def small_train(folder, task):
    sizes = {"days": 4, "steps": 3, "symbols": 3} if task == "jane-street" else {"days": 12}
    tickgate.synth(Path(folder, task), task=task, **sizes)
    return Path(folder, task)


def kaggles_verdict(case, python, package, data):
    """ "accepted", or the name of the error."""
    assert "[::]" not in Path(package, "kaggle_evaluation/core/relay.py").read_text(), "pin it to 127.0.0.1"
    competition = COMPETITIONS[case.task]
    paths = [data / "test.parquet", data / "lags.parquet"] if competition.files.by_day else [data]
    module, name = competition.gateway
    gateway = f"import sys, kaggle_evaluation.{module} as it\nit.{name}(sys.argv[1:]).run()"
    cells = f"import IPython\nfor cell in {case.cells!r}:\n"
    cells += "    IPython.InteractiveShell.instance().run_cell(cell).raise_error()"
    variables = {"PYTHONPATH": package, "PATH": f"{Path(python).parent}:/usr/bin:/bin"}
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "start_new_session": True}
        variables |= {"HOME": folder, "PYTHONDONTWRITEBYTECODE": "1"}
        submission = subprocess.Popen(
            [python, save(case, folder)] if case.suffix == ".py" else [python, "-c", cells],
            env=variables | {"KAGGLE_IS_COMPETITION_RERUN": "1"},
            stderr=subprocess.DEVNULL,
            **options,
        )
        judge = subprocess.Popen([python, "-c", gateway, *paths], env=variables, stderr=log, **options)
        deadline = time.monotonic() + PATIENCE
        while submission.poll() is None and judge.poll() is None and time.monotonic() < deadline:
            time.sleep(0.1)
        ended, status = submission.poll() is not None, judge.poll()
        for process in (submission, judge):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if ended:  # on Kaggle its container is then gone, which the gateway reports by this name
            return "SERVER_NEVER_STARTED"
        assert status is not None, "neither end finished"
        log.seek(0)
        return "accepted" if status == 0 else re.findall(r"GatewayRuntimeErrorType\.(\w+): ", log.read())[-1]


def main(python, *pairs):
    verdicts = json.loads(TABLE.read_text()) if TABLE.exists() else {}
    with tempfile.TemporaryDirectory() as folder:
        for task, package in (pair.split("=") for pair in pairs):
            data = tickgate.export(Path(folder, f"{task}-test"), small_train(folder, task), task=task)
            for name, case in CASES.items():
                if case.task == task and (name not in verdicts or not os.environ.get("ONLY_NEW")):
                    verdicts[name] = kaggles_verdict(case, python, package, data)
                    print(name, verdicts[name], flush=True)
    TABLE.write_text(
        json.dumps({name: verdicts[name] for name in CASES if name in verdicts}, indent=2) + "\n"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
