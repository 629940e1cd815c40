"""Gives `/kaggle/input` and `/kaggle/working` a meaning on a machine that has neither.

Polars and most model libraries open files outside Python, where no patch of `open` reaches, and a mount
needs root. So paths are rewritten where the user's own source spells them out.
"""

import ast
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from tickgate_core.competitions import DEFAULT

COMPETITION_FOLDERS = DEFAULT.slugs
_KAGGLE_PATH = re.compile(r"^/kaggle(?=/|$)")
_RELATIVE_INPUT = re.compile(r"^\.\.(?=/input(/|$))")
_COMPETITION = re.compile(rf"^(/kaggle/input/|/?)({'|'.join(COMPETITION_FOLDERS)})(?=/|$)")


class KagglePaths:
    def __init__(self, scratch: Path, kaggle_input: Path | None) -> None:
        self._root = scratch / "kaggle"
        self._has_input = kaggle_input is not None
        self._active = self._has_input or not Path("/kaggle").exists()
        self._root.mkdir()
        self.working = self._root / "working"  # never the user's folder, since notebooks clear it
        self.working.mkdir()
        self._competition = None
        if kaggle_input:
            (self._root / "input").symlink_to(kaggle_input.resolve())
            self._competition = _competition_folder(kaggle_input)
        if self._active:
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def translate(self, text: str) -> str:
        if not self._active:
            return text
        if self._has_input:
            text = _RELATIVE_INPUT.sub("/kaggle", text)
        if self._competition:
            text = _COMPETITION.sub(rf"\g<1>{self._competition}", text)
        return _KAGGLE_PATH.sub(lambda _: str(self._root), text)

    def compile(self, tree: ast.Module, filename: str) -> CodeType:
        # In f"{base}/kaggle/x" the second part does not start a path.
        inner = {
            id(part) for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) for part in node.values[1:]
        }
        inner |= {
            id(node.right)
            for node in ast.walk(tree)
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)
        }
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in inner:
                node.value = self.translate(node.value)
        return compile(tree, filename, "exec", dont_inherit=True)

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        """As an import hook: rewrite the user's other modules too, and leave installed ones alone."""
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader and is_users_file(spec.origin):
            spec.loader = _RewritingLoader(name, spec.origin, self)
        return spec


def _competition_folder(inputs: Path) -> str | None:
    """Scripts use either name for the competition, and `inputs` may itself be its data."""
    if found := [name for name in COMPETITION_FOLDERS if (inputs / name).exists()]:
        return found[0] if len(found) == 1 else None
    return "." if (inputs / "train.parquet").exists() or (inputs / "test.parquet").exists() else None


def is_users_file(path: str) -> bool:
    return not re.search(r"/(site-packages|dist-packages|lib(64)?/python3[^/]*)/", path)


class _RewritingLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, paths: KagglePaths) -> None:
        super().__init__(name, path)
        self._paths = paths

    def get_code(self, fullname: str) -> CodeType | None:
        source = self.get_data(self.path)
        if not re.search(rb"""['"](/kaggle|\.\./input)""", source):
            return super().get_code(fullname)
        # Bypasses the bytecode cache, which must not keep this run's paths.
        return self._paths.compile(ast.parse(source, self.path), self.path)
