"""Names and creates run folders."""

import re
import time
from itertools import count
from pathlib import Path

from tickgate_core.errors import OutputError
from tickgate_core.paths import PathArgument, require_absent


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
        raise OutputError(f"The run folder cannot be created: {error}") from error
