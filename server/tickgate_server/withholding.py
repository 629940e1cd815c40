"""Makes reading a withheld file fail, with a message that says how to go on.

With mounts, such a file holds nothing anyway. Without them, this is all that guards the data's own files.
Polars and pyarrow open files outside Python, where no audit hook reaches, so their readers are wrapped.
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
    "pyarrow",
    *(f"pyarrow.{name}" for name in ("csv", "dataset", "feather", "ipc", "parquet")),
)
_READER = re.compile(
    r"(read|scan|open)_(csv.*|parquet|ipc.*|table|pandas|file|stream)|dataset|memory_map|input_stream"
)
_READER_CLASSES = ("ParquetFile", "ParquetDataset", "OSFile")
_SOURCE_KEYWORDS = ("source", "path", "path_or_paths", "input_file")


def withhold(messages: Mapping[Path, str]) -> None:
    """From now on, reading one of these files raises its message."""
    if messages:
        _Withholder(messages).install()


class _Withholder:
    def __init__(self, messages: Mapping[Path, str]) -> None:
        self._by_path = {os.path.realpath(path): text for path, text in messages.items()}
        self._by_identity = {key: text for path, text in messages.items() if (key := _identity(path))}

    def install(self) -> None:
        sys.addaudithook(self._audit)
        sys.meta_path.insert(0, self)
        for name in sys.modules.keys() & _MODULES:
            self._wrap_readers(sys.modules[name])

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        """As an import hook: wrap a module's readers as soon as it has loaded."""
        spec = PathFinder.find_spec(name, path) if name in _MODULES else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_wrap(module: ModuleType) -> None:
                load(module)
                self._wrap_readers(module)

            vars(spec.loader)["exec_module"] = load_and_wrap
        return spec

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int) and not arguments[2] & os.O_WRONLY:
            self._check_file(arguments[0])

    def _check_file(self, path: Any) -> None:
        if message := self._by_identity.get(_identity(path) or ()):
            raise PermissionError(errno.EACCES, message)

    def _check(self, source: object) -> None:
        """A reader takes a file, a folder, a pattern, or a list of those."""
        if isinstance(source, list | tuple):
            for one in source:
                self._check(one)
        elif isinstance(source, str | os.PathLike):
            text = os.path.expanduser(os.fsdecode(source).removeprefix("file://"))
            for path in [text] if os.path.exists(text) else glob.iglob(text, recursive=True):
                self._check_file(path)
                if os.path.isdir(path):
                    folder = os.path.join(os.path.realpath(path), "")
                    for file in filter(lambda file: file.startswith(folder), self._by_path):
                        self._check_file(file)

    def _wrap_readers(self, module: ModuleType) -> None:
        for name, reader in list(vars(module).items()):
            if name in _READER_CLASSES:
                checked = {"__init__": self._checked(reader.__init__, 1), "__module__": module.__name__}
                setattr(module, name, type(name, (reader,), checked))
            elif _READER.fullmatch(name) and callable(reader):
                setattr(module, name, self._checked(reader, 0))

    def _checked(self, reader: Callable[..., Any], position: int) -> Callable[..., Any]:
        @functools.wraps(reader)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            self._check([*arguments[position : position + 1], *map(keywords.get, _SOURCE_KEYWORDS)])
            return None if reader is object.__init__ else reader(*arguments, **keywords)

        return checked


def _identity(path: Any) -> tuple[int, ...] | None:
    """The same for every link to a file, and another once the predictor has overwritten the file."""
    with suppress(OSError, ValueError):
        status = os.stat(path)
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
    return None
