"""Paths that users give."""

from os import PathLike
from pathlib import Path

from tickgate_core.errors import UsageError

PathArgument = str | PathLike[str]


def require_absent(path: Path) -> None:
    """An empty folder counts as absent."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise UsageError(
            f"{path} already exists, and tickgate overwrites nothing. Remove it, or choose another."
        )
