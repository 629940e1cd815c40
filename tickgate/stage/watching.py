"""Keeps track of the user's folders, for runs that must all see the same files."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from tickgate_core.errors import DataError
from tickgate_core.paths import is_bookkeeping
from tickgate_core.record import BACKTEST_PLAN, RECORD, Record

Stamps = dict[str, tuple[int, int]]  # each file's size and time of change, by its path
# What people, editors and Jupyter write while a run goes on, and no predictor loads.
_PICTURES = (".png", ".svg", ".jpg", ".jpeg", ".gif")
_FOR_READING = (".md", ".html", ".log", ".out", ".pdf", ".ipynb", "~", ".swp", ".swx", "#", *_PICTURES)
_NEVER_LOADED = (".DS_Store", "Thumbs.db", "__pycache__", ".ipynb_checkpoints", ".idea", ".vscode")


def users_folders(predictor: Path | None) -> list[Path]:
    """The current folder, the predictor's and those that they link to, less any that lies in another."""
    folders = [Path.cwd(), *([predictor.resolve().parent] if predictor else [])]
    links = [path for folder in folders for path in folder.iterdir() if path.is_symlink()]
    folders += [link.resolve() for link in links if os.path.isdir(link) and not is_bookkeeping(link)]
    return [one for one in dict.fromkeys(folders) if not any(other in one.parents for other in folders)]


class Watcher:
    """The files below `folders` that a predictor may load, and `files` whatever they are."""

    def __init__(
        self, folders: Iterable[Path], files: Iterable[Path] = (), skip: Collection[Path] = ()
    ) -> None:
        self._folders, self._files, self._skip = list(folders), list(files), set(skip)
        self.at_start = self.stamps()

    def changed(self) -> list[str]:
        """The paths that were written, added or removed since the watcher was made."""
        return differing(self.at_start, self.stamps())

    def stamps(self) -> Stamps:
        printed_to = []  # our own output may be redirected to a file there
        for descriptor in (1, 2):
            with suppress(OSError):
                printed_to.append(os.fstat(descriptor))
        found = {}
        below = (path for folder in self._folders for path in _watched_files(folder, self._skip))
        for path in (*below, *self._files):
            with suppress(OSError):
                status = path.stat()
                if not any(os.path.samestat(status, other) for other in printed_to):
                    found[os.path.abspath(path)] = status.st_size, status.st_mtime_ns
        return found


def differing(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return sorted({path for path, _ in before.items() ^ after.items()})


def keep_changes(changes: Path, original: Path, target: Path) -> None:
    """Move to `target` the files that a run wrote over the folder `original`."""
    for parent, inner, names in os.walk(changes):
        inner[:] = [name for name in inner if name != "__pycache__"]
        for path in (Path(parent, name) for name in names):
            relative = path.relative_to(changes)
            # An overlay's marks for deleted files are no files. It may also hold copies that never changed.
            if path.is_file() and not path.is_symlink() and not _is_unchanged(path, original / relative):
                (target / relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, target / relative)


def _is_unchanged(copy: Path, original: Path) -> bool:
    return original.is_file() and copy.stat().st_mtime_ns == original.stat().st_mtime_ns


def _watched_files(folder: Path, skip: Collection[Path]) -> Iterator[Path]:
    for parent, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if _is_watched_folder(Path(parent, name), skip)]
        for name in names:
            is_for_reading = name.lower().endswith(_FOR_READING) or ".tfevents." in name
            if name not in _NEVER_LOADED and not is_for_reading:
                yield from {Path(parent, name)}.difference(skip)


def _is_watched_folder(path: Path, skip: Collection[Path]) -> bool:
    is_tools_cache = path.name.startswith(".") and path.name.endswith("_cache")
    if path.name in _NEVER_LOADED or is_tools_cache or path in skip or is_bookkeeping(path):
        return False
    with suppress(DataError):  # other tools write a run.json too
        if os.path.isfile(path / RECORD) and Record.read(path):
            return False
    return not os.path.isfile(path / BACKTEST_PLAN)
