"""Starts a predictor's process as a fork of one that has loaded the libraries, which saves their imports."""

import os
import pickle
import select
import signal
import site
import socket
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from tickgate.system.cleanup import python_calling
from tickgate_core.errors import ErrorKind, LostError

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

    Python and its libraries read their surroundings as they load, so any change to those takes a new process.
    """
    environment = {**variables, **os.environ}
    path = [os.path.abspath(entry) for entry in environment.get("PYTHONPATH", "/").split(os.pathsep)]
    installed = [os.stat(folder).st_mtime_ns for folder in site.getsitepackages() if os.path.isdir(folder)]
    key = os.getpid(), os.geteuid(), frozenset(environment.items()), *path, *installed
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
