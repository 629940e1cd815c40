"""Keeps a backtest's run folders, each with a note of what it was made from."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from tickgate.backtesting.jobs import Job
from tickgate_gateway.output import staged


@dataclass
class Slot:
    """The place of one predictor on one fold."""

    predictor: str
    fold: str
    folder: Path
    job: Job
    reused: bool = True
    replaced: bool = False

    def save(self, files: dict[str, bytes]) -> None:
        self.reused, self.replaced = False, self.folder.exists()
        with staged(self.folder) as draft:
            for name, content in files.items():
                (draft / name).parent.mkdir(exist_ok=True)
                (draft / name).write_bytes(content)
            if self.replaced:
                shutil.rmtree(self.folder)
