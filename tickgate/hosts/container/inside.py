"""Our side inside the container: python -m tickgate.hosts.container.inside COMMAND.

The predictor could change what any of these commands says, so the host trusts none of it with a score.
"""

import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from tickgate.hosts.endings import why_it_ended
from tickgate_core.stage import WORKING
from tickgate_core.workspace import Ending, Workspace

GIVEN = Path("/run/given")  # from the host, and read-only. It holds:
LAUNCH, HISTORY, FIRST_FILES = "launch", "history.parquet", "working"
WORKSPACE = Workspace(Path("/run/tickgate"))
COMMAND = ["python3", "-m", "tickgate.hosts.container.inside"]
_CURRENT = WORKSPACE.root / "current"
_SERVED, _EXITED = WORKSPACE.root / "served", WORKSPACE.root / "exited"
_POLL_SECONDS = 0.02
_CHUNK_BYTES = 1 << 20


def as_path(text: str) -> Path:
    """For pickles: the class of a path lives in another module from one Python to the next."""
    return Path(text)


def serve(source: str) -> None:
    """Run the server as a local run does, and say how it ended. Standard output is for that alone."""
    WORKSPACE.write_launch(pickle.loads((GIVEN / LAUNCH).read_bytes()))
    if (GIVEN / FIRST_FILES).exists():
        for entry in (GIVEN / FIRST_FILES).iterdir():
            (shutil.copytree if entry.is_dir() else shutil.copy)(entry, WORKING / entry.name)
    # A plain predictor finds its neighbours by relative paths, and can add files.
    _CURRENT.mkdir()
    for entry in Path(source).iterdir():
        (_CURRENT / entry.name).symlink_to(entry)
    server = [sys.executable, "-m", "tickgate_server", str(WORKSPACE.root)]
    status = subprocess.call(server, cwd=_CURRENT, stdout=sys.stderr)
    _EXITED.touch()
    error = why_it_ended(status, WORKSPACE)
    print(msgspec.json.encode(Ending(error.kind, error.message, error.raised)).decode(), flush=True)
    # /kaggle/working lasts as long as the container. But only its end has Docker say if memory ran out.
    if _SERVED.exists() and status >= 0:
        signal.pause()


def wait() -> None:
    """Return once the server listens."""
    while not WORKSPACE.socket.exists():
        time.sleep(_POLL_SECONDS)


def plan_history() -> None:
    """A query plan holds only for the polars that made it, so the host's would not do."""
    import polars as pl

    pl.scan_parquet(GIVEN / HISTORY).serialize(WORKSPACE.history)


def relay() -> None:
    """Join standard input and output to the server's socket."""
    server = socket.socket(socket.AF_UNIX)
    while server.connect_ex(str(WORKSPACE.socket)):  # it is there a moment before it listens
        time.sleep(_POLL_SECONDS)
    _SERVED.touch()

    def pass_requests() -> None:
        with suppress(OSError):
            while data := os.read(0, _CHUNK_BYTES):
                server.sendall(data)
            server.shutdown(socket.SHUT_WR)

    threading.Thread(target=pass_requests, daemon=True).start()
    with suppress(OSError):
        while data := server.recv(_CHUNK_BYTES):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


def pack(seconds: str) -> None:
    """Give the server so long to exit and close its files, then write /kaggle/working out as a tar file."""
    deadline = time.monotonic() + float(seconds)
    while not _EXITED.exists() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
        if WORKING.exists():
            archive.add(WORKING, ".")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
