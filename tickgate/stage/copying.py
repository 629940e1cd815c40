"""Realises mounts as an ordinary tree of copies. No link in it leads to a user's file."""

import fcntl
import os
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tickgate.stage.cache import Cache
from tickgate_core.stage import Mount

_FICLONE = 0x40049409  # Linux's request to share a file's blocks until one of the two files changes


def copy_mounts(mounts: Sequence[Mount], place: Path, target: Path, cache: Cache | None = None) -> None:
    """Make at `target` what the mounts show at `place`. Give a `cache` only if the copies are for reading."""
    files: dict[Path, Path] = {}

    def add(source: Path, path: Path) -> None:
        if source.is_symlink():  # only a skeleton has any, and they stay within it
            path.symlink_to(source.readlink())
        elif source.is_dir():
            path.mkdir(parents=True, exist_ok=True)
            for entry in source.iterdir() if os.access(source, os.R_OK | os.X_OK) else ():
                add(entry, path / entry.name)
        elif os.access(source, os.R_OK):
            files[path] = source

    for mount in mounts:
        add(mount.source, target / mount.place.relative_to(place))
    for path, source in files.items():
        if cache:
            cache.make(source, path, partial(_clone, source))
        else:
            _clone(source, path)
            path.chmod(source.stat().st_mode | 0o200)


def _clone(source: Path, target: Path) -> None:
    try:
        with source.open("rb") as original, target.open("wb") as copy:
            fcntl.ioctl(copy, _FICLONE, original.fileno())
    except OSError:  # this file system cannot clone
        shutil.copyfile(source, target)
