"""Tells the user's own code from ours, from Python's and from installed packages."""

import os
import re
from functools import cache
from importlib.util import find_spec

_PACKAGES = ("tickgate", "tickgate_core", "tickgate_gateway", "tickgate_protos", "tickgate_server")
_INSTALLED = re.compile(r"/(site-packages|dist-packages|lib(64)?/python3[^/]*)/|^<(frozen|built-in|string)")


@cache
def is_users_file(path: str) -> bool:
    return not (is_our_file(path) or _INSTALLED.search(path))


def is_our_file(path: str) -> bool:
    return path.startswith(_our_folders())


@cache
def _our_folders() -> tuple[str, ...]:
    # A submission must not find `tickgate` itself, so its folder is worked out from this package's.
    parent = os.path.dirname(os.path.dirname(__file__))
    beside = [os.path.join(folder, _PACKAGES[0], "") for folder in (parent, os.path.dirname(parent))]
    origins = [spec.origin for name in _PACKAGES[1:] if (spec := find_spec(name)) and spec.origin]
    top = [folder for folder in beside if os.path.isfile(folder + "py.typed")]
    return (*top, *(os.path.dirname(origin) + os.sep for origin in origins))
