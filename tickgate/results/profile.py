"""Where a predictor spent its time."""

import os
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tickgate import wording
from tickgate.printing import Printable
from tickgate_core.errors import DataError, counted
from tickgate_core.observations import Phase, read_samples
from tickgate_core.workspace import Workspace

PROFILE = "profile.json"
_TITLES: dict[Phase, str] = {"fit": "fit", "first": "A day's first batch", "rest": "Other batches"}
_SHOWN_LINES = 8
_SHOWN_SHARE = 0.01
_SOURCE_CHARACTERS = 70


class HotLine(msgspec.Struct, frozen=True):
    phase: Phase
    seconds: float  # over the whole run, with the libraries that the line calls
    file: str
    line: int
    source: str


@dataclass(frozen=True)
class Profile(Printable):
    """The predictor's lines, hottest first, in the phases "fit", "first" (batch of a day) and "rest"."""

    calls: dict[Phase, int]
    lines: list[HotLine]

    @classmethod
    def read(cls, folder: Path) -> "Profile | None":
        """A run folder's profile, if it was run with `profile=True`."""
        try:
            return msgspec.json.decode((folder / PROFILE).read_bytes(), type=cls)
        except FileNotFoundError:
            return None
        except msgspec.MsgspecError as error:
            raise DataError(f"{folder / PROFILE} is not a profile: {error}") from error

    def _text(self) -> str:
        return "\n\n".join(self._section(phase) for phase in _TITLES if phase in self.calls)

    def _section(self, phase: Phase) -> str:
        lines, calls = [line for line in self.lines if line.phase == phase], self.calls[phase]
        if not (total := sum(line.seconds for line in lines)):
            return f"{_TITLES[phase]}: no line of Python was timed."
        rows = [
            [
                f"{line.seconds / total:6.0%}",
                wording.duration(line.seconds / calls),
                f"{os.path.basename(line.file)}:{line.line}",
                line.source[:_SOURCE_CHARACTERS] + "..." * (len(line.source) > _SOURCE_CHARACTERS),
            ]
            for line in lines[:_SHOWN_LINES]
            if line is lines[0] or line.seconds >= _SHOWN_SHARE * total
        ]
        each = "" if phase == "fit" else f" each, over {counted(calls, 'batch')}"
        return f"{_TITLES[phase]}: {wording.duration(total / calls)}{each}\n{wording.table(rows)}"


def keep_profile(workspace: Workspace, folder: Path) -> None:
    """Save the predictor's samples, if it took any, in the run folder."""
    if workspace.samples.exists():
        from tickgate_gateway import write_json

        samples = sorted(read_samples(workspace), key=lambda sample: -sample[0])
        calls = {at.phase: int(total) for total, at in samples if not at.file}
        lines = [HotLine(at.phase, total, at.file, at.line, at.source) for total, at in samples if at.file]
        write_json(folder / PROFILE, Profile(calls, lines).to_dict())
