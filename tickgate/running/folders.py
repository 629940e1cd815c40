"""Names and creates run folders."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from tickgate_core.errors import OutputError
from tickgate_core.paths import PathArgument, require_absent


def short_name(predictor: str) -> str:
    """A predictor's name as part of a folder's."""
    name = re.sub(r"\.(py|ipynb)\b", "", Path(predictor).name)
    return re.sub(r"[^\w.]+", "-", name).strip("-.")[:60] or "predictor"


def numbered(name: str, separator: str = "-") -> Iterator[str]:
    """The name, and then the same with 2, 3 and so on."""
    return (name if number == 1 else f"{name}{separator}{number}" for number in count(1))


def new_folder(out: PathArgument | None, predictor: str) -> Path:
    """`out` if it is unused, or a new folder under `runs/`."""
    try:
        if out is not None:
            require_absent(Path(out))
            Path(out).mkdir(parents=True, exist_ok=True)
            return Path(out)
        Path("runs").mkdir(exist_ok=True)
        names = numbered(f"{time.strftime('%Y%m%d-%H%M%S')}-{short_name(predictor)}")
        while True:
            with suppress(FileExistsError):
                (folder := Path("runs", next(names))).mkdir()
                return folder
    except OSError as error:
        raise OutputError(f"The run folder cannot be created: {error}") from error
