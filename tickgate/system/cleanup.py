"""Folders and processes that do not outlive us, even if we are killed."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from tickgate_core.errors import OutputError, TickgateError

# Its path goes into shell lines and a socket's address, which is a URI of about 100 bytes at most.
_PLAIN_FOLDER = re.compile(r"[\w/.+-]{1,70}", re.ASCII)
_LEAST_FREE_BYTES = 1 << 20
# The namespace's descriptor is passed as stdout, to compare each process with it. Each pass also catches
# what was forked during the one before.
_END_NAMESPACE = """for pass in 1 2 3; do found=
    for process in /proc/[0-9]*; do
        [ "$process/ns/mnt" -ef /proc/$$/fd/1 ] && kill -s KILL "${process#/proc/}" && found=1
    done
    [ "$found" ] || break
done"""


@contextmanager
def at_exit(command: str, argument: object = "", output: Any = subprocess.DEVNULL) -> Iterator[None]:
    """Run a shell command on "$1" when the block ends or this process dies: either closes the pipe."""
    arguments = ["/bin/sh", "-c", f"read _; {command}", "tickgate-cleanup", str(argument)]
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.DEVNULL, start_new_session=True
    ) as shell:
        try:
            yield
        finally:
            shell.communicate(b"\n")  # not by closing alone: a fork of ours may hold the pipe too


def lack_of_room(folder: Path) -> str:
    """A full temporary folder shows as many other faults, so any failure is checked for it."""
    if shutil.disk_usage(folder).free >= _LEAST_FREE_BYTES:
        return ""
    return f"The temporary folder {folder} is full. Make room, or set TMPDIR to another."


@contextmanager
def private_folder() -> Iterator[Path]:
    try:
        parent = Path(tempfile.gettempdir())
        parent = parent if _PLAIN_FOLDER.fullmatch(str(parent)) else Path("/tmp")
        if full := lack_of_room(parent):
            raise OutputError(full)
        folder = Path(tempfile.mkdtemp(prefix="tickgate-", dir=parent))
    except OSError as error:
        raise OutputError(f"No temporary folder can be made: {error}. Set TMPDIR to another.") from error
    # Copies of read-only folders, and an overlay's own, must be opened before they can be emptied.
    with at_exit('rm -rf -- "$1" || { chmod -R u+rwx -- "$1"; rm -rf -- "$1"; }', folder):
        try:
            yield folder
        except Exception as error:
            is_said = isinstance(error, TickgateError) and "room" in error.hints
            if not is_said and (full := lack_of_room(parent)):
                raise OutputError(full) from error
            raise


def python_calling(module: str, function: str, *arguments: object) -> list[str]:
    """The command for a fresh Python that calls a function of ours with some text."""
    # Without the current folder on the path, where a user's `random.py` would stand in for the library's.
    code = (
        f"import sys; sys.path[:] = filter(None, sys.path); import {module} as m; m.{function}(*sys.argv[1:])"
    )
    return [sys.executable, "-c", code, *map(str, arguments)]


@contextmanager
def guarded(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """A process in a group of its own, all of which is killed at the end. Ctrl-C reaches only us."""
    with (
        subprocess.Popen(command, start_new_session=True, **options) as process,
        guarded_group(process.pid),
    ):
        yield process


def guarded_group(pid: int) -> AbstractContextManager[None]:
    return at_exit('kill -s KILL -- "-$1"', pid)


@contextmanager
def guarded_namespace(pid: int, number: int) -> Iterator[None]:
    """Kill at the end all that is in the mount namespace that our child has made, in whichever group."""
    with ExitStack() as stack:
        # Held open, the namespace keeps its number, which could otherwise pass to someone else's.
        with suppress(FileNotFoundError, PermissionError), open(f"/proc/{pid}/ns/mnt") as namespace:
            if os.fstat(namespace.fileno()).st_ino == number != os.stat("/proc/self/ns/mnt").st_ino:
                stack.enter_context(at_exit(_END_NAMESPACE, output=namespace))
        yield
