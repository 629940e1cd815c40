"""The files that a predictor sees, as a list of mounts.

A mount namespace, rewritten paths and a container are three ways to realise the same list.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

KAGGLE = Path("/kaggle")
INPUT = KAGGLE / "input"
WORKING = KAGGLE / "working"
LIB = KAGGLE / "usr" / "lib"


@dataclass(frozen=True)
class Mount:
    source: Path  # a file or a folder
    place: Path
    mode: Literal["read-only", "writable", "copy-on-write"] = "read-only"


@dataclass(frozen=True)
class Stage:
    # A mount comes after the one that it lies in, which has a file or folder for it to cover.
    mounts: tuple[Mount, ...] = ()
    submission: bool = False  # it starts in /kaggle/working, and is told that it is on Kaggle
    stand_in: Path | None = None  # without real mounts, the folder that /kaggle is rewritten to

    def has(self, place: Path) -> bool:
        return any(mount.place == place for mount in self.mounts)

    @property
    def kaggle_mounts(self) -> list[Mount]:
        return [mount for mount in self.mounts if mount.mode != "copy-on-write"]

    @property
    def private_folders(self) -> list[Path]:
        return [mount.place for mount in self.mounts if mount.mode == "copy-on-write"]
