"""What a user may ask of the place where a predictor runs."""

from dataclasses import dataclass
from pathlib import Path

from tickgate_core.errors import UsageError
from tickgate_core.paths import PathArgument


@dataclass(frozen=True)
class StageOptions:
    kaggle_input: Path | None = None
    kaggle_lib: Path | None = None  # utility scripts
    working: Path | None = None  # a submission's working folder starts as a copy of it
    mounts: bool = True
    private: bool = False  # what the run writes in the user's folders goes to its run folder instead
    cut_cache: Path | None = None  # a folder in which runs that start on the same day share their cut input
    outputs: Path | None = None  # a folder that tickgate itself writes to while a private run goes on

    @classmethod
    def of(cls, mounts: bool = True, **folders: PathArgument | None) -> "StageOptions":
        for name, folder in folders.items():
            if folder and not Path(folder).is_dir():
                raise UsageError(f"`{name}=` must be a folder, and {folder} is not.")
        found = {name: Path(folder).resolve() for name, folder in folders.items() if folder}
        return cls(found.get("kaggle_input"), found.get("kaggle_lib"), found.get("working"), mounts)
