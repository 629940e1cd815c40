"""What a run asks of its stage."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class StageRequest:
    kaggle_input: Path | None = None
    kaggle_lib: Path | None = None  # utility scripts
    working: Path | None = None  # /kaggle/working starts as a copy of it
    trust: tuple[Path, ...] = ()  # files and folders that are shown whole
    mounts: bool = True
    # Set for a fold or a scenario: the folder of all their run folders. What such a run writes in the user's
    # folders goes to its own run folder instead.
    shared_out: Path | None = None
    starts: int = 1  # on how many different days those runs begin, each of which needs its own cut

    @property
    def folders(self) -> list[Path]:
        return [folder for folder in (self.kaggle_input, self.kaggle_lib, self.working) if folder]
