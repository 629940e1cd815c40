"""Keeps copies of large files between runs, so that a second run does not pay for them again."""

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tickgate_core.errors import OutputError

_SMALLEST_BYTES = 1 << 20
_KEPT_SECONDS = 24 * 3600


class Cache:
    """A folder beside a run's scratch folder. It keeps the latest copy of each kind of each file."""

    def __init__(self, scratch: Path) -> None:
        self._root = scratch.parent / f"tickgate-cache-{os.geteuid()}"
        for entry in self._root.glob("*") if self._is_ours() else ():
            with suppress(FileNotFoundError):  # another run has just removed it
                if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    shutil.rmtree(entry, ignore_errors=True)

    def make(self, source: Path, target: Path, write: Callable[[Path], object], edit: str = "") -> None:
        """Put at `target` the copy of `source` that `write` makes. `edit` names any change."""
        if source.stat().st_size < _SMALLEST_BYTES:
            write(target)
        else:
            self._link(source, target, write, edit)
        target.chmod(source.stat().st_mode & 0o777 | 0o644)

    def _link(self, source: Path, target: Path, write: Callable[[Path], object], edit: str) -> None:
        self._root.mkdir(0o700, exist_ok=True)
        if not self._is_ours():
            raise OutputError(f"{self._root} belongs to someone else. Set TMPDIR to another folder.")
        entry = self._root / hashlib.sha256(repr((source.resolve(), bool(edit))).encode()).hexdigest()[:32]
        entry.mkdir(exist_ok=True)
        os.utime(entry)
        copy, status = entry / "copy", source.stat()

        def version() -> str:
            # The copy's own size and time count too, since a predictor without mounts can write to it.
            own = (copy.stat().st_size, copy.stat().st_mtime_ns) if copy.exists() else None
            return repr((status.st_size, status.st_mtime_ns, status.st_ctime_ns, edit, own))

        with (entry / "version").open("a+") as saved:
            fcntl.flock(saved, fcntl.LOCK_EX)  # another run may be making the same copy
            saved.seek(0)
            if saved.read() != version():
                saved.truncate(0)
                copy.unlink(missing_ok=True)
                write(copy)
                os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
                saved.write(version())
            # A hard link, because `cp -r` copies its content, where it would copy a symbolic link as a link.
            os.link(copy, target)

    def _is_ours(self) -> bool:
        return self._root.is_dir() and self._root.lstat().st_uid == os.geteuid()
