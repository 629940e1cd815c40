"""The folder that a submission's processes share for one run."""

import json
import os
import sysconfig
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Scratch:
    root: Path

    @property
    def stand_ins(self) -> Path:
        return self.root / "stand-ins"

    @property
    def cells(self) -> Path:
        """A notebook's cells as files, which tracebacks, debuggers and Numba's cache all need."""
        return self.root / "cells"

    @property
    def environment(self) -> Path:
        return self.root / "environment"

    @property
    def programs(self) -> Path:
        return self.environment / "bin"

    @property
    def packages(self) -> Path:
        return Path(sysconfig.get_path("purelib", "posix_prefix", {"base": str(self.environment)}))

    @property
    def session(self) -> Path:
        """What a child process needs in order to serve, pickled."""
        return self.root / "session"

    @property
    def outcome(self) -> Path:
        """Exists once a child process has begun to serve, and holds its exit status when it is done."""
        return self.root / "outcome"

    def leave_notice(self, text: str, kaggle_rejects: bool = False) -> None:
        """For whichever process comes to serve."""
        with (self.root / "notices").open("a") as file:
            print(json.dumps([text, kaggle_rejects]), file=file)

    def notices(self) -> list[tuple[str, bool]]:
        if not os.path.exists(f"{self.root}/notices"):  # this is asked for each response, so it must be quick
            return []
        with (self.root / "notices").open() as file:
            lines = [line for line in file if line.endswith("\n")]
        return list(dict.fromkeys((text, rejects) for text, rejects in map(json.loads, lines)))
