"""Runs a script or a notebook."""

import ast
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from tickgate_core.predictor import parse_or_empty
from tickgate_server.kaggle.paths import KagglePaths
from tickgate_server.kaggle.scratch import Scratch


def run_script(path: Path, source: str, paths: KagglePaths, *, as_main: bool) -> ModuleType:
    taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names
    module = ModuleType("__main__" if as_main else f"_{path.stem}_" if taken else path.stem)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(paths.compile(ast.parse(source, path), str(path)), vars(module))
    return module


def run_cells(
    path: Path, cells: list[str], paths: KagglePaths, scratch: Scratch, between: Callable[[], None]
) -> ModuleType:
    from tickgate_server.loading.notebook import Shell

    shell = Shell.instance(scratch=scratch, paths=paths)
    for number, source in enumerate(cells, 1):
        between()
        importlib.invalidate_caches()  # an earlier cell may have written a module
        shell.execute(f"{path.name} [cell {number}]", source)
    module: ModuleType = shell.user_module
    return module


def needs_ipython(source: str) -> bool:
    """Whether a script is a notebook's cells, exported or pasted together."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return bool(parse_or_empty(source).body)
    lines = (line for line in tree.body if isinstance(line, ast.Expr | ast.Assign))
    return any("get_ipython()." in ast.unparse(line) for line in lines)
