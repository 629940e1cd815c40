"""Works out what a data path holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tickgate_core.competitions import competition_of
from tickgate_core.competitions.description import Files
from tickgate_core.errors import DataError, option
from tickgate_core.task import Task
from tickgate_gateway.data.files import format_of


@dataclass
class Layout:
    rows: Path
    is_test: bool = False  # Kaggle's test layout, in which the lags come ready made
    lags: list[Path] = field(default_factory=list)
    solution: Path | None = None
    train_labels: Path | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.rows, *self.lags, self.solution, self.train_labels) if path]

    def with_neighbours(self, task: Task) -> list[Path]:
        """Also the competition's other tables beside it. Hull's train holds the labels of its test."""
        names = files_of(task)
        stems = ["train", "test", "solution", *names.lags, *filter(None, [names.train_labels])]
        beside = [_entries(self.rows.parent, stem) for stem in stems if _stem(self.rows) in ("train", "test")]
        return list(dict.fromkeys([*self.paths, *(path for paths in beside for path in paths)]))


def files_of(task: Task | None) -> Files:
    competition = task and competition_of(task)
    return competition.files if competition else Files()


def find_layout(paths: Sequence[Path], task: Task | None = None, *, prefer_test: bool = False) -> Layout:
    """`paths` is one file or folder, or else test and then its lags."""
    names, (path, *lags) = files_of(task), paths
    if lags:
        return Layout(path, True, lags, _entry(path.parent, "solution"))
    train, test_entry = _entry(path, "train"), _entry(path, "test")
    notes = []
    if train and test_entry and not prefer_test:
        notes = [
            f"{path} holds train and test; train was used. For the other, pass "
            f"{option('data', str(test_entry))}"
        ]
    path = (test_entry if prefer_test else None) or train or test_entry or path
    if _stem(path) == "test":
        return _test_layout(path, names)
    labels = _entry(path.parent, names.train_labels) if names.train_labels else None
    return Layout(path, train_labels=labels, notes=notes)


def _test_layout(test: Path, names: Files) -> Layout:
    """A file that is called test, but lacks the lags that it needs, is read as train is."""
    lags = [path for name in names.lags if (path := _entry(test.parent, name))]
    has_lags = len(lags) == len(names.lags)
    return Layout(test, has_lags, lags if has_lags else [], _entry(test.parent, "solution"))


def _stem(path: Path) -> str:
    """The name less its extensions. The number in `train.3.parquet` is not one."""
    return re.sub(r"(\.[a-z]\w*)+$", "", path.name.lower())


def _entries(folder: Path, name: str) -> list[Path]:
    folder, stem = (folder / name).parent, Path(name).name
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in entries if _stem(path) == stem and (path.is_dir() or format_of(path))]


def _entry(folder: Path, name: str) -> Path | None:
    found = _entries(folder, name)
    if len(found) > 1:
        raise DataError(
            f"{folder} holds both {found[0].name} and {found[1].name}. Name one, or move one away."
        )
    return found[0] if found else None
