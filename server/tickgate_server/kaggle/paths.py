"""Gives `/kaggle` a meaning where nothing can be mounted there.

Polars and most model libraries open files outside Python, where no patch of `open` reaches. So paths are
rewritten where the user's own source spells them out.
"""

import ast
import os
import re
import sys
import time
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType
from typing import Any

from tickgate_core.stage import INPUT, KAGGLE, LIB, WORKING, Stage
from tickgate_core.users_code import is_users_file
from tickgate_server.kaggle.guard import guard

_KAGGLE_WORD = re.compile(r"""(?:(?<=[\s"'=:;,<>(|&`])|(?<=file://)|(?<=\s-\w)|^)/kaggle(?![\w.-])""")
_NEW_SECONDS = 2
_RELATIVE_INPUT = re.compile(r"^\.\.(?=/input(/|$))")


class KagglePaths:
    """The stage's paths as this process must spell them. Making one puts the rewriting in force."""

    def __init__(self, stage: Stage) -> None:
        self._root = stage.stand_in or KAGGLE
        self.working = self._root / WORKING.relative_to(KAGGLE) if stage.has(WORKING) else None
        self.lib = self._root / LIB.relative_to(KAGGLE) if stage.has(LIB) else None
        # Only from /kaggle/working does ../input lead to the input by itself.
        self._relative_input = stage.has(INPUT) and not stage.submission
        self._has_changes = bool(stage.stand_in or self._relative_input)
        if KagglePaths not in map(type, sys.meta_path):
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
            guard(stage)

    def translate(self, text: str) -> str:
        """A path, or a shell command with paths in it."""
        if self._relative_input:
            text = _RELATIVE_INPUT.sub(str(KAGGLE), text)
        return _KAGGLE_WORD.sub(str(self._root), text)

    def restore(self, text: str) -> str:
        """A message with its paths as the user wrote them."""
        return text.replace(str(self._root), str(KAGGLE))

    def rewrite(self, tree: ast.Module) -> ast.Module:
        """Translate the tree's strings in place, be they paths or commands for `os.system`."""
        if not self._has_changes:
            return tree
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
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                prefix = "_" if id(node) in inner else ""
                node.value = self.translate(prefix + node.value)[len(prefix) :]
        return tree

    def compile(self, tree: ast.Module, filename: str) -> CodeType:
        return compile(self.rewrite(tree), filename, "exec", dont_inherit=True)

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        """As an import hook: rewrite the user's other modules too, and leave installed ones alone."""
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader and is_users_file(spec.origin):
            spec.loader = _RewritingLoader(name, spec.origin, self)
        return spec


class _RewritingLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, paths: KagglePaths) -> None:
        super().__init__(name, path)
        self._paths = paths

    def get_code(self, fullname: str) -> CodeType | None:
        source = self.get_data(self.path)
        # The cache of bytecode must not keep this run's paths, and cannot tell two edits in a second apart.
        is_new = time.time() - os.path.getmtime(self.path) < _NEW_SECONDS
        if not (is_new or re.search(rb"/kaggle|\.\./input", source)):
            return super().get_code(fullname)
        return self._paths.compile(ast.parse(source, self.path), self.path)
