"""The files that a backtest's scores rest on, which must be the same for every fold."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tickgate.hosts.changes import differing, stamps
from tickgate.running.spec import RunSpec
from tickgate_gateway.data.files import data_files
from tickgate_gateway.data.layout import find_layout
from tickgate_server.loading.spec import Spec

Versions = dict[str, str]  # by path
PLAN = "backtest-plan.json"
_CODE = (".py", ".ipynb")
_FOR_READING = (".md", ".html", ".log", ".out", ".pdf", ".png", ".svg", "~")


class Watched:
    """The data, the predictors' files, and every file that lies where they may look."""

    def __init__(self, specs: Sequence[RunSpec], outputs: Sequence[Path]) -> None:
        named = [Spec.parse(spec.predictor) for spec in specs if isinstance(spec.predictor, str)]
        self._files = {Path(name.source).resolve() for name in named if name.kind == "file"}
        self._homes = {file.parent for file in self._files}
        if sum(name.kind == "built-in" for name in named) < len(specs):
            self._homes.add(Path.cwd())
        stage, self._data, self._task = specs[0].stage, specs[0].data, specs[0].task
        self._inputs = list(filter(None, (stage.kaggle_input, stage.kaggle_lib, stage.working)))
        self._files.update(filter(None, [self._task.measure.file]))
        self._skip = {path.resolve() for path in (Path("runs"), *outputs)}
        self._at_start = self._stamps()

    def changed(self) -> list[str]:
        """Since this object was made."""
        now = self._stamps()
        return self._that_matter(differing(self._at_start, now), self._at_start.keys() & now.keys())

    def versions(self) -> Versions:
        """Code is known by its content. Hashing data and weights too would cost as much as a short run."""
        found = {path: f"{size} bytes at {time}" for path, (size, time) in self._at_start.items()}
        for path in filter(lambda path: path.endswith(_CODE), found):
            with suppress(OSError):
                found[path] = hashlib.sha256(Path(path).read_bytes()).hexdigest()
        return found

    def differing(self, before: Versions, now: Versions) -> list[str]:
        paths = sorted({path for path, _ in before.items() ^ now.items()})
        return self._that_matter(paths, before.keys() & now.keys())

    def _that_matter(self, paths: list[str], lasting: set[str]) -> list[str]:
        """Scratch files come and go beside a predictor. One more file in `models/` may join an ensemble."""
        return [path for path in paths if path in lasting or Path(path).parent not in self._homes]

    def _stamps(self) -> dict[str, tuple[int, int]]:
        found = {}
        for root in (*self._homes, *self._inputs):
            below = stamps([root], self._skip)
            backtests = {os.path.dirname(path) for path in below if os.path.basename(path) == PLAN} - {
                str(root)
            }
            skipped = tuple(folder + os.sep for folder in backtests)
            for path, stamp in below.items():
                is_hidden = f"{os.sep}." in path[len(str(root)) :]
                if not (is_hidden or path.startswith(skipped) or path.lower().endswith(_FOR_READING)):
                    found[path] = stamp
        for ours in self._skip:
            found.pop(str(ours), None)
        for file in (*self._files, *self._data_files()):
            status = file.stat() if file.exists() else None
            found[os.path.abspath(file)] = (status.st_size, status.st_mtime_ns) if status else (-1, -1)
        return found

    def _data_files(self) -> list[Path]:
        if not isinstance(self._data, str | os.PathLike | tuple | list):
            return []
        return [file for path in find_layout(self._data, self._task).paths for file in data_files(path)]
