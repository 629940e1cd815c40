"""Makes reading or overwriting a withheld file fail, with a message that says how to go on.

With mounts, such a file holds nothing anyway. Without them, this is all that guards the data's own files.
Polars and pyarrow open files outside Python, where no audit hook reaches, so their functions are wrapped.
"""

import errno
import functools
import glob
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

_MODULES = (
    "polars",
    "polars.io",
    "pyarrow",
    *(f"pyarrow.{name}" for name in ("csv", "dataset", "feather", "ipc", "parquet")),
)
_READER = re.compile(
    r"(read|scan|open)_(csv.*|parquet|ipc.*|table|pandas|file|stream)|dataset|memory_map|input_stream"
)
_WRITER = re.compile(r"(write|sink)_(csv|parquet|ipc.*|table|feather)")
_CLASSES = ("ParquetFile", "ParquetDataset", "OSFile", "ParquetWriter")
_PATH_KEYWORDS = ("source", "path", "path_or_paths", "input_file", "file", "where", "dest", "output_file")


def withhold(messages: Mapping[Path, str], own_folder: Path) -> None:
    """From now on, opening one of these files raises its message. Those in `own_folder` may be replaced."""
    if messages:
        _Withholder(messages, own_folder).install()


class _Withholder:
    def __init__(self, messages: Mapping[Path, str], own_folder: Path) -> None:
        self._paths = [os.path.realpath(path) for path in messages]
        self._messages = {key: text for path, text in messages.items() if (key := _identity(path))}
        # A script that cannot read the user's data may take it for absent, and save an empty table there.
        self._replaceable = {_identity(path) for path in messages if path.is_relative_to(own_folder)}

    def install(self) -> None:
        sys.addaudithook(self._audit)
        sys.meta_path.insert(0, self)
        for name in sys.modules.keys() & _MODULES:
            self._wrap_functions(sys.modules[name])

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        """As an import hook: wrap a module's readers and writers as soon as it has loaded."""
        spec = PathFinder.find_spec(name, path) if name in _MODULES else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_wrap(module: ModuleType) -> None:
                load(module)
                self._wrap_functions(module)

            vars(spec.loader)["exec_module"] = load_and_wrap
        return spec

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            self._check_file(arguments[0], writes=bool(arguments[2] & os.O_WRONLY))
        elif event == "os.rename":
            self._check_file(arguments[1], writes=True)

    def _check_file(self, path: Any, *, writes: bool) -> None:
        identity = _identity(path)
        if identity in self._messages and not (writes and identity in self._replaceable):
            raise PermissionError(errno.EACCES, self._messages[identity])

    def _check(self, source: object, *, writes: bool) -> None:
        """A reader takes a file, a folder, a pattern, or a list of those."""
        if isinstance(source, list | tuple):
            for one in source:
                self._check(one, writes=writes)
        elif isinstance(source, str | os.PathLike):
            text = os.path.expanduser(os.fsdecode(source).removeprefix("file://"))
            for path in [text] if os.path.exists(text) else glob.iglob(text, recursive=True):
                folder = os.path.join(os.path.realpath(path), "")
                for file in (path, *(file for file in self._paths if file.startswith(folder))):
                    self._check_file(file, writes=writes)

    def _wrap_functions(self, module: ModuleType) -> None:
        for name, value in list(vars(module).items()):
            if name in _CLASSES:
                start = self._checked(value.__init__, 1, writes=name.endswith("Writer"))
                setattr(
                    module, name, type(name, (value,), {"__init__": start, "__module__": module.__name__})
                )
            elif _READER.fullmatch(name) and callable(value):
                setattr(module, name, self._checked(value, 0, writes=False))
        frames = [vars(module)[name] for name in ("DataFrame", "LazyFrame") if name in vars(module)]
        for owner in (module, *frames):
            for name in filter(_WRITER.fullmatch, list(vars(owner))):
                setattr(owner, name, self._checked(getattr(owner, name), 1, writes=True))

    def _checked(self, function: Callable[..., Any], position: int, *, writes: bool) -> Callable[..., Any]:
        """`position` says which argument is the path."""

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            paths = [*arguments[position : position + 1], *map(keywords.get, _PATH_KEYWORDS)]
            self._check(paths, writes=writes)
            return None if function is object.__init__ else function(*arguments, **keywords)

        return checked


def _identity(path: Any) -> tuple[int, ...] | None:
    """The same for every link to a file, and another once the predictor has overwritten the file."""
    with suppress(OSError, ValueError):
        status = os.stat(path)
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
    return None
