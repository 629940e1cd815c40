"""Reads a notebook as Python, without IPython."""

import ast
import json
import linecache
import os
import re
import shlex
import sys
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tickgate_core.errors import ErrorKind, PredictorError, printable

_MAGIC_LINE = re.compile(r"(?P<indent>\s*)(?P<assign>[\w, ]+=\s*)?(?P<magic>[!%].*|(pip|conda|ls|cd) .*)")
_HELP_LINE = re.compile(r"(?P<indent>\s*)(\?+[\w.]+|[\w.]+\?+)\s*")
_CELL_MAGIC = re.compile(r"(?P<blank>\s*)%%(?P<name>\w+)(?P<line>.*)")
_WRAPPERS = {"time", "timeit", "capture", "prun"}  # magics that run the Python they are given


def read_cells(path: Path) -> Iterator[tuple[str, str]]:
    """Each code cell's name for tracebacks, and its source. Code cells are numbered from 1."""
    try:
        cells = json.loads(path.read_bytes())["cells"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError) as error:
        raise PredictorError(f"{path} is not a Jupyter notebook: {error!r}", ErrorKind.STARTUP) from None
    for number, source in enumerate(sources, 1):
        yield f"{path} [cell {number}]", textwrap.dedent(source)  # IPython allows an indented cell


def remember_source(name: str, source: str) -> None:
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)


def parse_cell(name: str, source: str) -> ast.Module:
    """Magics become calls on `get_ipython()`. Line numbers stay as they are."""
    if magic := _CELL_MAGIC.match(source):
        body = source[magic.end() :]
        if magic["name"] not in _WRAPPERS:
            body = f"get_ipython().run_cell_magic({magic['name']!r}, {magic['line']!r}, {body[1:]!r})"
        return parse_cell(name, "\n" * magic["blank"].count("\n") + body)
    lines = source.split("\n")
    while True:
        # The parser finds the magics, so a `%` or `!` inside a string or a bracket is left alone.
        try:
            return ast.parse("\n".join(lines), name)
        except SyntaxError as error:
            if not _replace_magic(lines, min(error.lineno or 1, len(lines)) - 1):
                raise


def _replace_magic(lines: list[str], failed: int) -> bool:
    if help_line := _HELP_LINE.fullmatch(lines[failed]):
        lines[failed] = help_line["indent"] + "pass"
        return True
    match = _MAGIC_LINE.fullmatch(lines[failed].rstrip())
    if not match:
        return False
    text, following = match["magic"], failed + 1
    while text.endswith("\\") and following < len(lines):
        text, lines[following] = text[:-1] + lines[following].strip(), ""
        following += 1
    name, _, rest = text.removeprefix("%").partition(" ")
    if text.startswith("!"):
        call = f"get_ipython().system({text[1:]!r})"
    elif name == "time":
        call = rest.strip()
    else:
        call = f"get_ipython().run_line_magic({name!r}, {rest!r})"
    indent = match["indent"] if "".join(lines[:failed]).strip() else ""  # a cell may start " !pip"
    lines[failed] = indent + (match["assign"] or "") + call
    return True


class Shell:
    """What `get_ipython()` returns. It obeys the magics that later cells depend on, and skips the rest."""

    def __init__(self, execute: Callable[[str, str], None], translate: Callable[[str], str]) -> None:
        self._execute = execute
        self._translate = translate

    def system(self, command: str) -> list[str]:
        return _skip(f"!{command}")

    getoutput = system

    def run_line_magic(self, name: str, line: str) -> Any:
        if name == "cd":
            os.chdir(self._path(line))
        elif name == "env" and (setting := re.fullmatch(r"\s*(\w+)[= ]\s*(.*)", line)):
            os.environ[setting[1]] = setting[2]
        elif name == "run":
            self._execute(str(self._path(line)), self._path(line).read_text(encoding="utf-8"))
        elif name == "time":
            self._execute("<%time>", line)
        else:
            return _skip(f"%{name} {line}")
        return None

    def run_cell_magic(self, name: str, line: str, body: str) -> None:
        if name in _WRAPPERS:
            self._execute(f"<%%{name}>", body)
        elif name == "writefile":
            with self._path(line).open("a" if "-a" in line.split() else "w", encoding="utf-8") as file:
                file.write(body)
        else:
            _skip(f"%%{name} cell")

    def _path(self, line: str) -> Path:
        return Path(self._translate(next(word for word in shlex.split(line) if not word.startswith("-"))))


def _skip(what: str) -> list[str]:
    print(f"tickgate: skipped {printable(what.strip())}", file=sys.stderr)
    return []
