"""The folder that a submission's processes share for one run."""

import json
import sysconfig
from pathlib import Path


class Scratch:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.stand_ins = root / "stand-ins"
        # A notebook's cells as files, which tracebacks, debuggers and Numba's cache all need.
        self.cells = root / "cells"
        self.environment = root / "environment"
        self.programs = self.environment / "bin"
        self.packages = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": str(self.environment)}))
        self.session = root / "session"  # what a child process needs in order to serve, pickled
        # It exists once a child process has begun to serve, and holds its exit status when it is done.
        self.outcome = root / "outcome"
        self._notices = root / "notices"

    def leave_notice(self, text: str, kaggle_rejects: bool = False) -> None:
        """For whichever process comes to serve."""
        with self._notices.open("a") as file:
            print(json.dumps([text, kaggle_rejects]), file=file)

    def notices(self) -> list[tuple[str, bool]]:
        if not self._notices.exists():
            return []
        with self._notices.open() as file:
            lines = [line for line in file if line.endswith("\n")]
        return list(dict.fromkeys((text, rejects) for text, rejects in map(json.loads, lines)))
