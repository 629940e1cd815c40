"""The places where a predictor can run: a process of its own, this process, or a container."""

import ctypes
import json
import re
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tickgate.running.processes import guarded
from tickgate_gateway.host import Host
from tickgate_protos.errors import LostError
from tickgate_protos.journal import read_journal
from tickgate_protos.predictor_pb2 import Reply
from tickgate_protos.workspace import Workspace
from tickgate_server.tracebacks import format_stack

_EXIT_SECONDS = 10  # for the predictor to flush its files after a whole run
_STACK_SECONDS = 1
_DUMPED_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')


class LocalHost(Host):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.address)
        self._workspace = workspace

    def may_be_listening(self) -> bool:
        return self._workspace.socket.exists()

    def recover(self, first: int) -> list[Reply]:
        return read_journal(self._workspace.journal, first)


class ProcessHost(LocalHost):
    def __init__(self, workspace: Workspace, process: "subprocess.Popen[bytes]") -> None:
        super().__init__(workspace)
        self._process = process

    def death(self, wait: float = 0) -> LostError | None:
        try:
            status = self._process.wait(wait)
        except subprocess.TimeoutExpired:
            return None
        if self._workspace.startup_error.exists():
            return LostError(self._workspace.startup_error.read_text(encoding="utf-8"), "startup")
        if status >= 0:
            return LostError(f"the predictor's process exited with status {status}.", "exit")
        message = f"the predictor's process was killed by {signal_name(-status)}."
        if -status == signal.SIGKILL:
            message += " Running out of memory is the usual cause."
        stack = self._dumped_stack()
        return LostError(f"{message} It was at:\n{stack}" if stack else message, "crash")

    def locate(self) -> str:
        if not self._workspace.stacks.exists():  # too early: the signal would kill it
            return ""
        self._process.send_signal(signal.SIGUSR2)
        deadline, size = time.monotonic() + _STACK_SECONDS, 0
        while time.monotonic() < deadline:
            time.sleep(0.05)
            previous, size = size, self._workspace.stacks.stat().st_size
            if size and size == previous:
                break
        return self._dumped_stack()

    def _dumped_stack(self) -> str:
        """The thread in `predict`, from faulthandler's dump of all; before serving, the one that loads."""
        path = self._workspace.stacks
        threads = path.read_text(errors="replace").split("\n\n") if path.exists() else []
        wanted = "handler.py" if self.may_be_listening() else "loader.py"
        for thread in threads:
            frames = [
                traceback.FrameSummary(file.encode().decode("unicode_escape"), int(line), name)
                for file, line, name in _DUMPED_FRAME.findall(thread)
            ]
            if wanted in thread and (stack := format_stack(reversed(frames))):
                return stack
        return ""


class ContainerHost(Host):
    """A server whose container is watched from outside. The watcher leaves word when it ends."""

    def __init__(self, address: str, obituary: Path) -> None:
        super().__init__(address)
        self._obituary = obituary

    def death(self, wait: float = 0) -> LostError | None:
        deadline = time.monotonic() + wait
        while not self._obituary.exists():
            if time.monotonic() >= deadline:
                return None
            time.sleep(0.05)
        state = json.loads(self._obituary.read_text(encoding="utf-8"))
        status = state["status"]
        if state["out_of_memory"]:
            kind, cause = "out_of_memory", f"ran out of memory (limit: {state['memory']})"
        elif 128 < status < 128 + signal.NSIG:
            kind, cause = "crash", f"was killed by {signal_name(status - 128)}"
        else:
            kind, cause = "exit", f"exited with status {status}"
        output = f" Its last output:\n{state['log']}" if state["log"] else ""
        return LostError(f"the predictor's container {cause}.{output}", kind)


def signal_name(number: int) -> str:
    name = signal.Signals(number).name if number in list(signal.Signals) else f"signal {number}"
    return f"{name} ({signal.strsignal(number)})"


@contextmanager
def in_own_process(predictor: str, workspace: Workspace, kaggle_input: str, quiet: bool) -> Iterator[Host]:
    command = [sys.executable, "-m", "tickgate_server", str(workspace.root), predictor, kaggle_input]
    output = subprocess.DEVNULL if quiet else None
    with guarded(command, stdin=output, stdout=output, stderr=output) as process:
        yield ProcessHost(workspace, process)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_SECONDS)


@contextmanager
def in_this_process(predict: Any, workspace: Workspace) -> Iterator[Host]:
    from tickgate_server.loading.callables import as_predictor
    from tickgate_server.service import Server

    module = sys.modules.get(getattr(predict, "__module__", ""))
    server = Server(as_predictor(predict, module), workspace.address, workspace)
    try:
        yield LocalHost(workspace)
    finally:
        server.finished.set()
        if server.handler and server.handler.stack():
            # A thread cannot be killed. This ends `predict` as soon as it next runs Python code.
            thread = ctypes.c_ulong(server.handler.thread_id)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(SystemExit))
        server.stop()
