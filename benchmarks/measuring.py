"""Times whole processes."""

import os
import platform
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
TICKGATE = [sys.executable, "-m", "tickgate"]
# A new process inherits its parent's peak memory, so a small one stands in between.
_METER = """
import os, resource, sys, time
started = time.perf_counter()
status = os.spawnv(os.P_WAIT, sys.argv[2], sys.argv[2:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - started, peak / 1e6, file=open(sys.argv[1], "w"))
sys.exit(status)
"""


@dataclass(order=True)
class Cost:
    seconds: float
    megabytes: float  # the peak of the largest process


def measure(command, cwd, env=None):
    with tempfile.NamedTemporaryFile("r") as meter, tempfile.TemporaryFile("w+") as log:
        wrapped = [sys.executable, "-S", "-c", _METER, meter.name, *map(str, command)]
        if subprocess.run(wrapped, cwd=cwd, env=env, stdout=log, stderr=log).returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read()[-3000:]}")
        return Cost(*map(float, meter.read().split()))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))


def print_machine():
    libraries = ", ".join(f"{name} {version(name)}" for name in ("polars", "pyarrow", "grpcio"))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}")


def require_loopback(package):
    if "[::]" in (package / "kaggle_evaluation/core/relay.py").read_text():
        sys.exit(
            f"The copy in {package} listens on every interface. Replace [::] by 127.0.0.1 in core/relay.py."
        )
