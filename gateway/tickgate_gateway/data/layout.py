"""Works out what a data path holds."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from tickgate_core.competitions import competition_of
from tickgate_core.competitions.description import Files
from tickgate_core.errors import DataError
from tickgate_core.paths import PathArgument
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


def files_of(task: Task | None) -> Files:
    competition = task and competition_of(task)
    return competition.files if competition else Files()


def find_layout(data: PathArgument | tuple[PathArgument, ...], task: Task | None = None) -> Layout:
    names = files_of(task)
    if isinstance(data, tuple | list) and len(data) > 1:
        test, *lags = map(Path, data)
        return Layout(test, True, lags, _entry(test.parent, "solution"))
    is_tuple = isinstance(data, tuple | list)  # as Kaggle's local gateway takes a folder: it means test
    path = Path(data[0] if isinstance(data, tuple | list) else data).expanduser()
    train, test_entry = _entry(path, "train"), _entry(path, "test")
    notes = []
    if train and test_entry and not is_tuple:
        notes = [f"{path} holds train and test; train was used. For the other, pass `data='{test_entry}'`"]
    path = (test_entry if is_tuple else None) or train or test_entry or path
    if _stem(path) == "test":
        found = [_entry(path.parent, name) for name in names.lags]
        if lags := [entry for entry in found if entry] if all(found) else []:
            return Layout(path, True, lags, _entry(path.parent, "solution"))
        return Layout(path, not found, solution=_entry(path.parent, "solution"))
    return Layout(
        path,
        train_labels=(names.train_labels and _entry(path.parent, names.train_labels)) or None,
        notes=notes,
    )


def _stem(path: Path) -> str:
    """The name less its extensions. The number in `train.3.parquet` is not one."""
    return re.sub(r"(\.[a-z]\w*)+$", "", path.name.lower())


def _entry(folder: Path, name: str) -> Path | None:
    folder, stem = (folder / name).parent, Path(name).name
    if not folder.is_dir():
        return None
    found = [
        path
        for path in sorted(folder.iterdir())
        if _stem(path) == stem and (path.is_dir() or format_of(path))
    ]
    if len(found) > 1:
        raise DataError(
            f"{folder} holds both {found[0].name} and {found[1].name}. Name one, or move one away."
        )
    return found[0] if found else None
