"""Tells the user's own code from ours, Python's and installed packages, and loads a function of it."""

import os
import re
import runpy
import sys
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from tickgate_core.errors import UsageError
from tickgate_core.paths import full_path

_PACKAGES = ("tickgate", "tickgate_core", "tickgate_gateway", "tickgate_protos", "tickgate_server")
_INSTALLED = re.compile(r"/(site-packages|dist-packages|lib(64)?/python3[^/]*)/|^<(frozen|built-in|string)")


@cache
def is_users_file(path: str) -> bool:
    return not (is_our_file(path) or _INSTALLED.search(path))


def function_in_file(text: str, role: str, *, as_module: bool = False) -> tuple[Path, str, Any]:
    """Run the file of "FILE.py:FUNCTION", and return its path, the name and the function.

    `as_module` is for a process of the function's own: the file and its neighbours stay importable.
    """
    file, _, name = text.rpartition(":")
    path = full_path(Path(file).expanduser())
    sys.path.insert(0, str(path.parent))
    try:
        found = PathFinder.find_spec(path.stem) if as_module and path.stem not in sys.modules else None
        if found and found.origin == str(path):
            names = vars(import_module(path.stem))
        else:
            names = runpy.run_path(str(path), run_name=f"tickgate_{path.stem}")
    except (Exception, SystemExit) as error:
        raise UsageError(f"{file}, which is to be {role}, did not load: {error!r}") from error
    finally:
        sys.path.remove(str(path.parent))
    if as_module:
        sys.path.append(str(path.parent))  # last, so that no neighbour stands in for a library's import
    if not callable(names.get(name)):
        raise UsageError(f"{file} has no function {name!r} to be {role}.")
    return path, name, names[name]


def is_our_file(path: str) -> bool:
    return path.startswith(_our_folders())


@cache
def _our_folders() -> tuple[str, ...]:
    # Not through the import system, whose hooks ask this very question. A checkout has each in a folder.
    parent = Path(__file__).parents[1]
    homes = [parent, parent.parent, *(parent.with_name(name.partition("_")[2]) for name in _PACKAGES[1:])]
    folders = (home / name for home in homes for name in _PACKAGES)
    return tuple(f"{folder}{os.sep}" for folder in folders if os.path.isfile(folder / "py.typed"))
