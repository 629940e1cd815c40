"""Starts a predictor's process as a fork of one that has loaded the libraries, which saves their imports."""

import ast
import os
import pickle
import re
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tickgate.system.cleanup import python_calling
from tickgate_core.errors import ErrorKind, LostError
from tickgate_core.library_state import SETTINGS
from tickgate_core.predictor import PredictorSpec, parse_or_empty

# Importing these starts nothing that a fork would break. Any other library is imported after the fork.
_SAFE = ("numpy", "polars", "pandas", "pyarrow", "scipy", "sklearn", "lightgbm", "xgboost", "river")
_ESTIMATORS = ("sklearn", "lightgbm", "xgboost")
# In a pickle, an opcode and a length come before a name.
_PICKLED_NAME = re.compile(rb"(?s)\x8c.((?:%s)[\w.]*)" % "|".join(_SAFE).encode())
_MOST_WARM = 2  # one for single runs, and one for a pool's, which limit their threads

_lock = threading.Lock()
_warm: dict[object, tuple[socket.socket, "subprocess.Popen[bytes]"]] = {}


class Fork:
    """What a host needs of `Popen`, for a process that is not our own child."""

    def __init__(self, report: socket.socket) -> None:
        self._report, self._lock = report, threading.Lock()
        self._numbers: list[int] = []  # its id, and then its exit status

    @property
    def pid(self) -> int:
        if not self._has_said(1, None) or self._numbers[0] <= 1:
            raise LostError("the process that starts predictors has ended.", ErrorKind.STARTUP)
        return self._numbers[0]

    def wait(self, timeout: float) -> int:
        if not self._has_said(2, timeout):
            raise subprocess.TimeoutExpired("the predictor", timeout)
        return self._numbers[1]

    def send_signal(self, number: int) -> None:
        if not self._has_said(2, 0):
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def _has_said(self, count: int, timeout: float | None) -> bool:
        while len(self._numbers) < count:
            if not select.select([self._report], [], [], timeout)[0] and len(self._numbers) < count:
                return False
            with self._lock, suppress(BlockingIOError):  # the watchdog asks too
                data = self._report.recv(64, socket.MSG_DONTWAIT)
                self._numbers += list(map(int, data.split())) or [-signal.SIGKILL]
        return True


def preload(libraries: list[str], variables: Mapping[str, str]) -> None:
    with suppress(OSError):  # each run then finds out for itself
        ask_warm_process(libraries, variables, (), [])


def ask_warm_process(
    libraries: list[str], variables: Mapping[str, str], arguments: tuple[str, ...], descriptors: Sequence[int]
) -> None:
    """Have it load the libraries and, given descriptors, fork. `variables` are defaults for its environment.

    Libraries read the environment as they load, so each environment has a warm process of its own.
    """
    environment = {**variables, **os.environ}
    key = os.getpid(), os.geteuid(), frozenset(environment.items())
    with _lock:
        if key in _warm and _warm[key][1].poll() is not None:
            _warm.pop(key)[0].close()
        _warm[key] = _warm.pop(key) if key in _warm else _start_warm(environment)
        if len(_warm) > _MOST_WARM:
            control, process = _warm.pop(next(iter(_warm)))
            control.close()  # it ends after its last fork
            threading.Thread(target=process.wait, name="tickgate-warm", daemon=True).start()
        socket.send_fds(_warm[key][0], [pickle.dumps((libraries, arguments))], descriptors)


def _start_warm(environment: Mapping[str, str]) -> tuple[socket.socket, "subprocess.Popen[bytes]"]:
    control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with theirs:
        command = python_calling("tickgate_server.warm", "serve_forks", theirs.fileno())
        process = subprocess.Popen(
            command, pass_fds=[theirs.fileno()], env=environment, start_new_session=True, **quiet
        )
    return control, process


def libraries_of(predictor: PredictorSpec) -> list[str] | None:
    """The modules that it is going to import, of those that are safe to load before a fork.

    `None` if its source touches the environment, which libraries that are loaded already would not notice.
    """
    names = [predictor.source]
    if predictor.kind == "copy":
        pickled = map(bytes.decode, _PICKLED_NAME.findall(predictor.content))
        names = [name for name in pickled if name in sys.modules and name not in SETTINGS]
    elif predictor.path:
        sources: dict[Path, str] = {}
        names = list(_imports(predictor.path, sources))
        if any(re.search(r"\b(environ|putenv|load_dotenv)\b", source) for source in sources.values()):
            return None
    safe = [name for name in dict.fromkeys(names) if name.partition(".")[0] in _SAFE]
    safe = [name for name in safe if "experimental" not in name]  # importing one of those changes the library
    return safe + ["pandas"] * any(name.startswith(_ESTIMATORS) for name in safe)


def _imports(file: Path, sources: dict[Path, str]) -> Iterator[str]:
    """Those at the top of the file, and of the files beside it that it imports. `sources` gains each file."""
    sources[file] = file.read_text(encoding="utf-8", errors="replace")
    for line in parse_or_empty(sources[file]).body:
        names = [alias.name for alias in line.names] if isinstance(line, ast.Import) else []
        names += [line.module] if isinstance(line, ast.ImportFrom) and line.module and not line.level else []
        for name in names:
            beside = file.parent / f"{name.replace('.', '/')}.py"
            if not beside.is_file():
                yield name
            elif beside not in sources:
                yield from _imports(beside, sources)
