"""The files that a backtest's scores rest on, which must be the same for every fold."""

import hashlib
import os
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path

from tickgate.running.spec import RunSpec
from tickgate.stage.watching import Watcher, differing, users_folders

Versions = dict[str, str]  # by path
_CODE = (".py", ".ipynb")


class Dependencies:
    """The data, the predictors' files, and every file that lies where they may look."""

    def __init__(self, specs: Sequence[RunSpec], outputs: Sequence[Path]) -> None:
        first = specs[0]
        scripts = {spec.predictor.path.resolve() for spec in specs if spec.predictor.path}
        self._homes = {script.parent for script in scripts}
        folders = set(first.stage.folders)
        for predictor in (spec.predictor for spec in specs if spec.predictor.kind != "built-in"):
            self._homes.add(Path.cwd())
            folders.update(users_folders(predictor.path))
        files = [*scripts, *filter(None, [first.task.measure.file]), *first.data.files(first.task)]
        self._watcher = Watcher(folders, files, {path.resolve() for path in outputs})
        self._named = set(map(os.path.abspath, files))

    def changed(self) -> list[str]:
        """Since this object was made."""
        before, now = self._watcher.at_start, self._watcher.stamps()
        return self._that_matter(differing(before, now), before.keys() & now.keys())

    def versions(self) -> Versions:
        """Code is known by its content. Hashing data and weights too would cost as much as a short run."""
        found = {path: f"{size} bytes at {time}" for path, (size, time) in self._watcher.at_start.items()}
        for path in filter(lambda path: path.endswith(_CODE), found):
            with suppress(OSError):
                found[path] = hashlib.sha256(Path(path).read_bytes()).hexdigest()
        return found

    def changed_from(self, before: Versions) -> list[str]:
        now = self.versions()
        return self._that_matter(differing(before, now), before.keys() & now.keys())

    def _that_matter(self, paths: list[str], lasting: Container[str]) -> list[str]:
        """Files come and go beside a predictor and in `runs/`. One more in `models/` may join an ensemble."""

        def is_scratch(path: Path) -> bool:
            return path.parent in self._homes or path.is_relative_to(Path.cwd() / "runs")

        return [one for one in paths if one in lasting or one in self._named or not is_scratch(Path(one))]
