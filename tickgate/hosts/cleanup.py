"""Folders and processes that do not outlive us, even if we are killed."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_LONGEST_SOCKET_FOLDER = 70  # a socket's whole path has about 100 bytes


@contextmanager
def _at_exit(command: str, argument: object) -> Iterator[None]:
    """Run a shell command on "$1" when the block ends or this process dies: either closes the pipe."""
    arguments = ["/bin/sh", "-c", f"read _; {command}", "tickgate-cleanup", str(argument)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as shell:
        try:
            yield
        finally:
            shell.communicate(b"\n")  # not by closing alone: a fork of ours may hold the pipe too


@contextmanager
def private_folder() -> Iterator[Path]:
    parent = None if len(tempfile.gettempdir().encode()) <= _LONGEST_SOCKET_FOLDER else "/tmp"
    folder = Path(tempfile.mkdtemp(prefix="tickgate-", dir=parent)).absolute()
    with _at_exit('rm -rf -- "$1"', folder):
        yield folder


@contextmanager
def guarded(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """A process in a group of its own, all of which is killed at the end. Ctrl-C reaches only us."""
    with (
        subprocess.Popen(command, start_new_session=True, **options) as process,
        _at_exit('kill -s KILL -- "-$1"', process.pid),
    ):
        yield process
