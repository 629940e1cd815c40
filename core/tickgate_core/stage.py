"""The files that a predictor sees, as a list of mounts.

A mount namespace, rewritten paths and a container are three ways to realise the same list.
"""

from dataclasses import dataclass, field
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
    # The first two make up /kaggle. The others lie over the user's own folders and files, and a cover is
    # read-only too.
    mode: Literal["read-only", "writable", "copy-on-write", "cover"] = "read-only"


@dataclass(frozen=True)
class Stage:
    # A mount comes after the one that it lies in, which has a file or folder for it to cover.
    mounts: tuple[Mount, ...] = ()
    submission: bool = False  # it starts in /kaggle/working, and is told that it is on Kaggle
    stand_in: Path | None = None  # without real mounts, the folder that /kaggle is rewritten to
    withheld: dict[Path, str] = field(default_factory=dict)  # files that must not be read, and the message

    def has(self, place: Path) -> bool:
        return any(mount.place == place for mount in self.mounts)

    @property
    def kaggle_mounts(self) -> list[Mount]:
        return [mount for mount in self.mounts if mount.mode in ("read-only", "writable")]

    @property
    def private_folders(self) -> list[Path]:
        return [mount.place for mount in self.mounts if mount.mode == "copy-on-write"]
