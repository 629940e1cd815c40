"""Shows a user's folder read-only, with some of its files replaced, and copies none of the rest."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from tickgate_core.paths import is_bookkeeping
from tickgate_core.stage import Mount


class View:
    """The files below a folder, links followed, less the folders in `hidden` and those of bookkeeping."""

    def __init__(self, folder: Path, hidden: Collection[Path]) -> None:
        self.folder = folder
        self.files: list[Path] = []
        self._hidden = hidden
        self._entries: dict[Path, list[Path]] = {}
        self._rebuilt: set[Path] = set()  # folders that cannot be mounted as they are
        self._walk(folder, [folder.resolve()])

    def _walk(self, folder: Path, above: list[Path]) -> None:
        self._entries[folder] = []
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except PermissionError:
            return
        for entry in entries:
            path = folder / entry.name
            if os.path.isdir(path):
                real = path.resolve()
                if shown := not (real in above or real in self._hidden or is_bookkeeping(path)):
                    self._walk(path, [*above, real])
            elif shown := os.path.isfile(path):
                self.files.append(path)
            if shown:
                self._entries[folder].append(path)
            # A link would lead out of the mount, and a mount inside it would stay writable.
            if not shown or entry.is_symlink() or (entry.is_dir() and os.path.ismount(path)):
                self.rebuild(folder)

    def rebuild(self, folder: Path) -> None:
        """Have `mounts` make this folder in the skeleton, and mount its entries one by one."""
        self._rebuilt.update([folder, *folder.parents])

    def mounts(self, place: Path, replaced: Mapping[Path, Path], skeleton: Path) -> list[Mount]:
        """Make at `skeleton` what is to be mounted at `place`, and return the mounts that go over it."""
        for path in replaced:
            self.rebuild(path.parent)
        mounts = []

        def lay(path: Path) -> None:
            relative = path.relative_to(self.folder)
            if path in self._entries:
                (skeleton / relative).mkdir(parents=True, exist_ok=True)
            else:
                (skeleton / relative).touch()
            if path in self._rebuilt:
                for entry in self._entries[path]:
                    lay(entry)
            else:
                mounts.append(Mount(replaced.get(path, path).resolve(), place / relative))

        lay(self.folder)
        return mounts
