"""A predictor in a process of its own."""

import pickle
import re
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tickgate.hosts.cleanup import guarded
from tickgate.hosts.local import LocalHost
from tickgate.running.spec import RunSpec
from tickgate_core.errors import ErrorKind, LostError
from tickgate_core.workspace import Workspace
from tickgate_gateway.host import Host
from tickgate_server.tracebacks import format_stack

_EXIT_SECONDS = 10  # for the predictor to flush its files after a whole run
_STACK_SECONDS = 1
_DUMPED_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')


class ProcessHost(LocalHost):
    def __init__(self, workspace: Workspace, process: "subprocess.Popen[bytes]") -> None:
        super().__init__(workspace)
        self._process = process

    def exit_error(self, wait: float = 0) -> LostError | None:
        try:
            status = self._process.wait(wait)
        except subprocess.TimeoutExpired:
            return None
        if self.workspace.startup_error.exists():
            return LostError(self.workspace.startup_error.read_text(encoding="utf-8"), ErrorKind.STARTUP)
        if status >= 0:
            return LostError(f"the predictor's process exited with status {status}.", ErrorKind.EXIT)
        message = f"the predictor's process was killed by {signal_name(-status)}."
        if -status == signal.SIGKILL:
            message += " Running out of memory is the usual cause."
        stack = self._dumped_stack()
        return LostError(f"{message} It was at:\n{stack}" if stack else message, ErrorKind.CRASH)

    def locate(self) -> str:
        if not self.workspace.stacks.exists():  # too early: the signal would kill it
            return ""
        self._process.send_signal(signal.SIGUSR2)
        deadline, size = time.monotonic() + _STACK_SECONDS, 0
        while time.monotonic() < deadline:
            time.sleep(0.05)
            previous, size = size, self.workspace.stacks.stat().st_size
            if size and size == previous:
                break
        return self._dumped_stack()

    def _dumped_stack(self) -> str:
        """The thread in `predict`, from faulthandler's dump of all; before serving, the one that loads."""
        path = self.workspace.stacks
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


def signal_name(number: int) -> str:
    name = signal.Signals(number).name if number in list(signal.Signals) else f"signal {number}"
    return f"{name} ({signal.strsignal(number)})"


@contextmanager
def in_own_process(spec: RunSpec, workspace: Workspace) -> Iterator[Host]:
    workspace.launch.write_bytes(pickle.dumps(spec.launch(spec.task)))
    command = [sys.executable, "-m", "tickgate_server", str(workspace.root)]
    output = subprocess.DEVNULL if spec.quiet else None
    with guarded(command, stdin=output, stdout=output, stderr=output) as process:
        yield ProcessHost(workspace, process)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_SECONDS)
