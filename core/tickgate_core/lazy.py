"""Lets a package name what it offers without importing it, so that commands start fast."""

import ast
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def lazy_imports(package: str, file: str) -> tuple[Callable[[str], Any], list[str]]:
    """`__getattr__` and `__all__` for an `__init__.py`, whose imports under `if TYPE_CHECKING:` wait for use.

    The list is thus written once, where editors and type checkers see it too.
    """
    tree = ast.parse(Path(file).read_bytes())
    imports = [line for block in tree.body if isinstance(block, ast.If) for line in block.body]
    homes = {
        alias.name: line.module
        for line in imports
        if isinstance(line, ast.ImportFrom)
        for alias in line.names
    }

    def get(name: str) -> Any:
        if not (home := homes.get(name)):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return import_module(f"{package}.{name}") if home == package else getattr(import_module(home), name)

    return get, sorted(homes)
