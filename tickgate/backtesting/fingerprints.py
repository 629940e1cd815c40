"""What a finished run depends on, so that it is reused only while none of that changes."""

import ast
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tickgate_core.errors import PredictorError
from tickgate_server.kaggle.paths import is_users_file
from tickgate_server.loading import notebook
from tickgate_server.loading.spec import Spec


def stamps(paths: Iterable[Path | str]) -> dict[str, list[int] | None]:
    """Size and time of change: reading gigabytes to hash them would cost as much as a short run."""
    found: dict[str, list[int] | None] = {}
    for path in paths:
        status = os.stat(path) if os.path.isfile(path) else None
        found[str(path)] = [status.st_size, status.st_mtime_ns] if status else None
    return found


def predictor_files(predictor: str, kaggle_input: Path | None) -> tuple[dict[str, str], list[Path]]:
    """Hashes of its source and of the user's modules that it imports; and the files that those name."""
    spec = Spec.parse(predictor)
    roots = [Path.cwd(), *(Path(entry) for entry in sys.path if is_users_file(f"{entry}/") and entry)]
    pending = []
    if spec.kind == "file":
        pending = [Path(spec.source).resolve()]
        roots.insert(0, pending[0].parent)
    elif spec.kind == "module":
        pending = list(_module_files(spec.source, [*roots, *map(Path, sys.path)]))
    hashes: dict[str, str] = {}
    named = set(kaggle_input.rglob("*")) if kaggle_input else set()
    while pending:
        path = pending.pop()
        if str(path) in hashes:
            continue
        hashes[str(path)] = hashlib.sha256(path.read_bytes()).hexdigest()
        for node in _nodes(path):
            if isinstance(node, ast.Import):
                pending += [file for alias in node.names for file in _module_files(alias.name, roots)]
            elif isinstance(node, ast.ImportFrom):
                homes = list(path.parents[node.level - 1 : node.level]) if node.level else roots
                names = (f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names)
                pending += [file for name in names for file in _module_files(name, homes)]
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                named |= {folder / node.value for folder in (Path.cwd(), path.parent)}
    return hashes, sorted(filter(os.path.isfile, named))


def _module_files(name: str, roots: list[Path]) -> Iterator[Path]:
    parts = name.split(".")
    for root in roots:
        for depth in range(1, len(parts) + 1):
            stem = root.joinpath(*parts[:depth])
            yield from (
                file.resolve() for file in (Path(f"{stem}.py"), stem / "__init__.py") if file.is_file()
            )


def _nodes(path: Path) -> Iterator[ast.AST]:
    with suppress(SyntaxError, ValueError, PredictorError):  # the run itself will report it
        if path.suffix.lower() == ".ipynb":
            for cell in notebook.read_cells(path):
                yield from ast.walk(notebook.parse_cell(*cell))
        else:
            yield from ast.walk(ast.parse(path.read_bytes()))
