"""Keeps a backtest's run folders, each with a note of what it was made from."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tickgate.backtesting.fingerprints import stamps
from tickgate.backtesting.jobs import Job
from tickgate.results.run import Run
from tickgate_core.errors import DataError, UsageError
from tickgate_gateway.output import staged, write_json

_INPUTS = "inputs.json"


@dataclass
class Slot:
    """The place of one predictor on one fold."""

    predictor: str
    fold: str
    folder: Path
    job: Job
    inputs: dict[str, Any]
    named_files: dict[str, list[int] | None]  # weights and the like, as they were before the run
    reused: bool = True
    replaced: bool = False

    def holds_current_run(self) -> bool:
        if not self.folder.exists():
            return False
        if not (self.folder / _INPUTS).exists():
            raise UsageError(f"{self.folder} was not written by a backtest. Choose another --out.")
        try:
            saved = json.loads((self.folder / _INPUTS).read_bytes())
            run = Run(self.folder)
            whole = run.status == "ok" and run.scored.height == run.record.scored_rows
        except (ValueError, DataError):
            return False
        return whole and saved["inputs"] == self.inputs and saved["files"] == stamps(saved["files"])

    def save(self, files: dict[str, bytes]) -> None:
        # A named file that changed during the run is the predictor's own output.
        now = stamps(self.named_files)
        read = {path: stamp for path, stamp in self.named_files.items() if now[path] == stamp}
        self.reused, self.replaced = False, self.folder.exists()
        with staged(self.folder) as draft:
            write_json(draft / _INPUTS, {"inputs": self.inputs, "files": read})
            for name, content in files.items():
                (draft / name).parent.mkdir(exist_ok=True)
                (draft / name).write_bytes(content)
            if self.replaced:
                shutil.rmtree(self.folder)
