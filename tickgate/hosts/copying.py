"""Realises mounts as an ordinary tree of folders."""

import math
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from tickgate_core.stage import Mount

_COPIED_FILE_BYTES = 32 << 20
_COPIED_BYTES = 256 << 20


def copy_mounts(mounts: Sequence[Mount], place: Path, target: Path, *, link_large: bool = False) -> None:
    """Make at `target` what the mounts show at `place`.

    With `link_large`, files that would take long to copy are linked. Folders never are, so that deleting or
    adding a file cannot reach the user's.
    """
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
    left = _COPIED_BYTES if link_large else math.inf
    for size, path in sorted((source.stat().st_size, path) for path, source in files.items()):
        left -= size
        if left < 0 or (link_large and size > _COPIED_FILE_BYTES):
            path.symlink_to(files[path])
        else:
            shutil.copyfile(files[path], path)
            path.chmod(files[path].stat().st_mode | 0o200)
