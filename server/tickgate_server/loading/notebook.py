"""Runs a notebook's cells in IPython, as Kaggle does. Importing this module imports IPython."""

import ast
import contextlib
import os
import shutil
import subprocess
import sys
import tokenize
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from IPython.core.compilerop import CachingCompiler
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from tickgate_core.errors import shorten
from tickgate_server.kaggle.paths import KagglePaths
from tickgate_server.kaggle.scratch import Scratch


class _CellCompiler(CachingCompiler):  # type: ignore[misc]
    """Puts all code down to the running cell, at its true line, even the body of a magic such as %%time."""

    file = "<cell>"
    lines: list[str] = []  # noqa: RUF012

    def ast_parse(self, source: str, filename: str = "", symbol: str = "exec") -> Any:
        part = source.rstrip().split("\n")
        within = [number for number, line in enumerate(self.lines) if len(part) == 1 and part[0] in line]
        # A magic's argument lies within one line. Anything longer ends where the cell does.
        above = within[0] if within else len(self.lines) - len(part)
        return super().ast_parse("\n" * above + source, self.file, symbol)

    def __call__(self, source: Any, filename: str, symbol: str, **options: Any) -> Any:
        return super().__call__(source, self.file, symbol, **options)


class Shell(InteractiveShell):  # type: ignore[misc]
    """Stops at the first error and leaves it to the caller to show."""

    compiler_class = _CellCompiler
    compile: Any

    def __init__(self, scratch: Scratch, paths: KagglePaths) -> None:
        config = Config({"HistoryManager": {"enabled": False}})
        options = {"ast_node_interactivity": "none", "display_page": True}
        super().__init__(ipython_dir=str(scratch.root), config=config, **options)
        self._scratch, self._paths = scratch, paths
        self._errors: list[BaseException] = []
        self.ast_transformers.append(SimpleNamespace(visit=paths.rewrite))
        self.register_magic_function(lambda line: None, "line", "matplotlib")  # nobody sees the plots
        for name in ("conda", "mamba", "micromamba", "uv"):  # IPython would find the real ones
            self.register_magic_function(lambda line, name=name: self.system(f"{name} {line}"), "line", name)
        warnings.filterwarnings("ignore", "To exit: use")

    def execute(self, name: str, source: str) -> None:
        file = self._scratch.cells / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(source, encoding="utf-8")
        self.compile.file, self.compile.lines = str(file), source.rstrip().split("\n")
        result = self.run_cell(source)
        if self._errors:  # also those that a magic caught
            raise self._errors[0]
        result.raise_error()

    def showtraceback(self, exc_tuple: Any = None, *args: Any, **options: Any) -> None:
        self._errors += filter(None, [(exc_tuple or sys.exc_info())[1]])

    def showsyntaxerror(self, *args: Any, **options: Any) -> None:
        self.showtraceback()

    showindentationerror = showsyntaxerror

    def system(self, command: str) -> None:
        """Without the terminal that IPython would give it, so that it ends with the run."""
        command = self.var_expand(command, depth=1)
        captured = sys.stdout is not sys.__stdout__
        output: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} if captured else {}
        shell = shutil.which("bash") or "sh"
        done = subprocess.run([shell, "-c", command], stdin=subprocess.DEVNULL, check=False, **output)
        sys.stdout.write((done.stdout or b"").decode(errors="replace"))
        self.user_ns["_exit_code"] = done.returncode
        if done.returncode:  # the notebook goes on, as on Kaggle, perhaps with a default in place of a file
            line = shorten(self._paths.restore(command.strip()), 200)
            self._scratch.leave_notice(f"A shell line ended with status {done.returncode}: {line}")

    def safe_execfile(self, fname: Any, *where: Any, **options: Any) -> None:
        """What %run calls."""
        with tokenize.open(fname) as file:
            code = self._paths.compile(ast.parse(file.read(), fname), os.path.abspath(fname))
        sys.path.insert(0, str(Path(fname).resolve().parent))
        try:
            exec(code, *where)
        except SystemExit as error:
            if error.code:
                raise

    def ask_exit(self) -> None:
        raise SystemExit

    def enable_gui(self, gui: Any = None) -> None:
        """There are no windows."""

    def init_virtualenv(self) -> None:
        """IPython would add the packages of whichever environment the user's shell has active."""

    def _tee(self, channel: str) -> Any:
        """IPython would keep all that is printed, and the last cell lasts the whole run."""
        return contextlib.nullcontext()
