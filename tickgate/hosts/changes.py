"""What a predictor wrote in the user's folders."""

import os
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from tickgate.stage.view import is_bookkeeping

Stamps = dict[str, tuple[int, int]]
_CACHES = ("__pycache__", ".ipynb_checkpoints")


def stamps(folders: Iterable[Path], skip: Collection[Path] = ()) -> Stamps:
    """Each file's size and time of change, less run folders, caches, and the files that we print to."""
    printed_to = []
    for descriptor in (1, 2):
        with suppress(OSError):
            printed_to.append(os.fstat(descriptor))
    found = {}
    for parent, inner, names in (entry for folder in folders for entry in os.walk(folder)):
        paths = (Path(parent, name) for name in inner if name not in _CACHES)
        inner[:] = [path.name for path in paths if not (path in skip or is_bookkeeping(path))]
        for name in names:
            if name.endswith(".ipynb"):  # Jupyter saves an open notebook by itself
                continue
            with suppress(OSError):
                status = os.stat(path := os.path.join(parent, name))
                if not any(os.path.samestat(status, other) for other in printed_to):
                    found[path] = status.st_size, status.st_mtime_ns
    return found


def differing(before: Stamps, after: Stamps) -> list[str]:
    return sorted({path for path, _ in before.items() ^ after.items()})


def keep_files(source: Path, target: Path) -> None:
    """Move the files below `source`. An overlay's marks for deleted ones are no files, and stay behind."""
    for parent, inner, names in os.walk(source):
        inner[:] = [name for name in inner if name != "__pycache__"]
        for path in (Path(parent, name) for name in names):
            if path.is_file() and not path.is_symlink():
                kept = target / path.relative_to(source)
                kept.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, kept)
