"""Arguments that several functions of the API share."""

from __future__ import annotations

import math
import re
import time
from dataclasses import replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

from tickgate_protos.errors import OutputError, UsageError
from tickgate_protos.task import JANE_STREET, Task
from tickgate_protos.wire import KAGGLE_PORT

PathArgument = str | PathLike[str]
Days = str | int | range | tuple[int | None, int | None] | None


def parse_days(days: Days) -> tuple[int | None, int | None]:
    """The first and last date, inclusive; `None` is an open end."""
    if days is None:
        return None, None
    if isinstance(days, range):
        return days.start, days.stop - 1
    if isinstance(days, tuple | list):
        return days[0], days[1]
    match = re.fullmatch(r"(-?\d+)?(:)?(-?\d+)?", str(days).strip())
    if not (match and match[0]) or (match[3] and not match[2]):
        raise UsageError(f"{days!r} is not a range of days. Write FIRST:LAST, FIRST:, :LAST or one date.")
    first, last = (None if end is None else int(end) for end in (match[1], match[3]))
    return first, last if match[2] else first


def resolve_task(task: Task | PathArgument | None, **limits: Any) -> Task:
    """The task, with each limit that is not `None` put in place of its own. Infinity lifts a limit."""
    if task is None:
        task = JANE_STREET
    elif not isinstance(task, Task):
        from tickgate_gateway.task_file import read_task

        task = read_task(Path(task))
    given = {name: value for name, value in limits.items() if value is not None}
    for name, value in given.items():
        if not (value > 0 or (value == 0 and name == "unscored_days")):
            raise UsageError(f"{name.replace('_', '-')} must be above 0, not {value}.")
    given = {name: None if value == math.inf else value for name, value in given.items()}
    return replace(task, limits=replace(task.limits, **given))


def require_at_least(least: int, **numbers: int) -> None:
    for name, number in numbers.items():
        if number < least:
            raise UsageError(f"{name.replace('_', '-')} must be at least {least}, not {number}.")


def require_absent(path: Path) -> None:
    """An empty folder counts as absent."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise UsageError(
            f"{path} already exists, and tickgate overwrites nothing. Remove it, or choose another."
        )


def input_folder(kaggle_input: PathArgument | None) -> Path | None:
    if kaggle_input and not Path(kaggle_input).is_dir():
        raise UsageError(f"--kaggle-input must be a folder, and {kaggle_input} is not.")
    return Path(kaggle_input).resolve() if kaggle_input else None


def with_port(address: str) -> str:
    return address if ":" in address else f"{address}:{KAGGLE_PORT}"


def as_flags(**options: object) -> list[str]:
    """Keyword arguments as the command line spells them."""
    return [f"--{key.replace('_', '-')}={value}" for key, value in options.items() if value is not None]


def short_name(predictor: str) -> str:
    """A predictor's name as part of a folder's."""
    name = re.sub(r"\.(py|ipynb)\b", "", Path(predictor).name)
    return re.sub(r"[^\w.]+", "-", name).strip("-.")[:60] or "predictor"


def new_folder(out: PathArgument | None, predictor: str) -> Path:
    """`out` if it is unused, or a new folder under `runs/`."""
    try:
        if out is not None:
            require_absent(Path(out))
            Path(out).mkdir(parents=True, exist_ok=True)
            return Path(out)
        Path("runs").mkdir(exist_ok=True)
        stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{short_name(predictor)}"
        for attempt in count(1):
            folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
            try:
                folder.mkdir()
                break
            except FileExistsError:
                continue
        return folder
    except OSError as error:
        raise OutputError(f"The run folder cannot be created: {error}") from None
