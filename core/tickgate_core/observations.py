"""What a predictor's side writes in the workspace about debuggers and profiles, for the gateway to read."""

from typing import Literal

import msgspec

from tickgate_core.workspace import Workspace

Phase = Literal["fit", "first", "rest"]  # `fit`, a day's first batch, its other batches


class Place(msgspec.Struct, frozen=True):
    """A line of the predictor in one phase. With no file, it stands for the phase's count of calls."""

    phase: Phase
    file: str = ""
    line: int = 0
    source: str = ""


def write_paused(workspace: Workspace, seconds: float) -> None:
    draft = workspace.paused.with_suffix(".draft")
    draft.write_text(str(seconds))
    draft.replace(workspace.paused)


def read_paused(workspace: Workspace) -> float:
    try:
        return float(workspace.paused.read_text())
    except FileNotFoundError:
        return 0.0


def sample_line(total: float, place: Place) -> bytes:
    """A place's line never changes length, so that it can be overwritten where it lies."""
    return b"[%20.6f,%s]\n" % (total, msgspec.json.encode(place))


def read_samples(workspace: Workspace) -> list[tuple[float, Place]]:
    whole_lines, _, _ = workspace.samples.read_bytes().rpartition(b"\n")
    return msgspec.json.Decoder(tuple[float, Place]).decode_lines(whole_lines)
