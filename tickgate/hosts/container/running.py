"""Reaches a running container, through `docker exec` alone: it shares no network and no writable folder."""

import shutil
import socket
import subprocess
import tarfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from tickgate.hosts.container import inside
from tickgate.hosts.endings import as_error, signal_name
from tickgate.wording import size
from tickgate_core.errors import ErrorKind, LostError, UsageError, option
from tickgate_core.workspace import Ending

_LOG_LINES = 25
_PACK_SECONDS = 600


def _start(*arguments: str, **streams: Any) -> "subprocess.Popen[bytes]":
    """A docker command that ends with its container. Ctrl-C reaches only us."""
    quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(["docker", *arguments], start_new_session=True, **quiet | streams)


def _output(*arguments: str) -> tuple[str, str]:
    out, err = _start(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE).communicate()
    return out.decode(errors="replace").strip(), err.decode(errors="replace").strip()


class RunningContainer:
    """Once the container's server listens, so does `path`. Its one connection is joined to that server."""

    def __init__(self, name: str, memory_bytes: int, path: Path, cleanup: ExitStack) -> None:
        self._name, self._memory_bytes = name, memory_bytes
        self._ended = threading.Event()
        listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        threading.Thread(target=self._watch, name="tickgate-container", daemon=True).start()
        threading.Thread(
            target=self._relay, args=(listener, path), name="tickgate-relay", daemon=True
        ).start()

    def _watch(self) -> None:
        _start("wait", self._name).wait()
        self._ended.set()

    def _relay(self, listener: socket.socket, path: Path) -> None:
        with suppress(OSError):  # the run is over
            if self.ask("wait"):
                listener.bind(str(path))
                listener.listen()
                connection, _ = listener.accept()
                with connection:  # the bytes do not pass through this process
                    relay = self._exec("relay", stdin=connection, stdout=connection)
                relay.wait()

    def _exec(self, *arguments: str, **streams: Any) -> "subprocess.Popen[bytes]":
        return _start("exec", "--interactive", self._name, *inside.COMMAND, *arguments, **streams)

    def ask(self, command: str) -> bool:
        return self._exec(command).wait() == 0

    def why_it_ended(self, wait: float) -> LostError | UsageError | None:
        """`None` while the predictor lives. With a `wait`, the connection has been lost."""
        if not (ended := self._ended.wait(wait)) and not wait:
            return None
        state, _ = _output("inspect", "--format={{.State.OOMKilled}} {{.State.ExitCode}}", self._name)
        out_of_memory, _, status = state.partition(" ")
        if out_of_memory == "true":
            message = f"the predictor's container ran out of memory (limit: {size(self._memory_bytes)})."
            return LostError(f"{message} To raise it, pass {option('memory_gb')}.", ErrorKind.OUT_OF_MEMORY)
        report, log = _output("logs", f"--tail={_LOG_LINES}", self._name)
        log = f"\nIts last output:\n{log[-4000:]}" if log else ""
        with suppress(msgspec.MsgspecError):
            error = as_error(msgspec.json.decode(report, type=Ending))
            if error.kind in (ErrorKind.EXIT, ErrorKind.CRASH):
                error.cause += log
            return error
        if not ended:
            return None
        if not status.isdigit():
            return LostError("the predictor's container is gone.")
        if 128 < int(status) <= 128 + 64:
            cause = f"was killed by {signal_name(int(status) - 128)}"
            return LostError(f"the predictor's container {cause}.{log}", ErrorKind.CRASH)
        return LostError(f"the predictor's container exited with status {status}.{log}", ErrorKind.EXIT)

    def fetch_working(self, target: Path, seconds: float) -> bool:
        """Copy out /kaggle/working, after giving the predictor so long to exit. False if any is lost."""
        with self._exec("pack", str(seconds), stdout=subprocess.PIPE) as packer:
            timer = threading.Timer(_PACK_SECONDS, packer.kill)
            timer.start()
            try:
                assert packer.stdout
                return unpack(packer.stdout, target, self._memory_bytes) and packer.wait() == 0
            finally:
                timer.cancel()
                packer.kill()

    def save_log(self, path: Path) -> None:
        with path.open("wb") as file:
            _start("logs", self._name, stderr=file).wait()


def unpack(stream: IO[bytes], target: Path, most_bytes: int) -> bool:
    """From a tar stream that the predictor controls, take only so much, and no links, owners or modes."""
    try:
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                path = target / member.name
                most_bytes -= max(member.size, 0) + 4096
                if most_bytes < 0 or ".." in Path(member.name).parts or not path.is_relative_to(target):
                    return False
                if member.isdir():
                    path.mkdir(exist_ok=True)
                elif member.isfile() and (content := archive.extractfile(member)):
                    with path.open("wb") as file:
                        shutil.copyfileobj(content, file)
    except (tarfile.TarError, ValueError):
        return False
    return True
