"""Paths that users give."""

import os
from os import PathLike
from pathlib import Path

from tickgate_core.errors import UsageError

PathArgument = str | PathLike[str]


def full_path(path: Path) -> Path:
    """The same path from any folder, even one that no longer exists. A link keeps its own name."""
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def require_absent(path: Path) -> None:
    """An empty folder counts as absent."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise UsageError(
            f"{path} already exists, and tickgate overwrites nothing. Remove it, or choose another."
        )


def is_bookkeeping(folder: Path) -> bool:
    """A repository's history or a virtual environment, which has countless files and no data."""
    return folder.name == ".git" or os.path.isfile(folder / "pyvenv.cfg")
