"""Works out what a `--data` path holds."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from tickgate_core.errors import DataError
from tickgate_core.paths import PathArgument
from tickgate_gateway.data.files import format_of


@dataclass
class Layout:
    rows: Path
    lags: Path | None = None  # set for Kaggle's test layout
    solution: Path | None = None
    notes: list[str] = field(default_factory=list)


def find_layout(data: PathArgument | tuple[PathArgument, PathArgument]) -> Layout:
    if isinstance(data, tuple | list):
        test, lags = map(Path, data)
        return Layout(test, lags, _entry(test.parent, "solution"))
    path = Path(data).expanduser()
    train, test_entry = _entry(path, "train"), _entry(path, "test")
    if train and test_entry:
        note = f"{path} holds train and test; train was used. For the other, pass `data='{test_entry}'`"
        return Layout(train, notes=[note])
    path = train or test_entry or path
    if _stem(path) != "test":
        return Layout(path)
    return Layout(path, _entry(path.parent, "lags"), _entry(path.parent, "solution"))


def _stem(path: Path) -> str:
    """The name less its extensions. The number in `train.3.parquet` is not one."""
    return re.sub(r"(\.[a-z]\w*)+$", "", path.name.lower())


def _entry(folder: Path, stem: str) -> Path | None:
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
