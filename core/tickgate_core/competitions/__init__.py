"""The Kaggle competitions that tickgate knows, one file each."""

from collections.abc import Iterable

from tickgate_core.competitions import hull, jane_street, mitsui
from tickgate_core.competitions.description import Competition as Competition
from tickgate_core.task import Task

JANE_STREET, HULL, MITSUI = jane_street.TASK, hull.TASK, mitsui.TASK
DEFAULT = jane_street.COMPETITION
COMPETITIONS = {entry.name: entry for entry in (DEFAULT, hull.COMPETITION, mitsui.COMPETITION)}


def competition_of(task: Task) -> Competition | None:
    return COMPETITIONS.get(task.competition or "")


def by_columns(columns: Iterable[str]) -> Competition | None:
    present = {name.strip().lower() for name in columns}
    return next((entry for entry in COMPETITIONS.values() if entry.marker.lower() in present), None)


def by_source(text: str) -> Competition | None:
    """The competition whose server class a script or notebook names."""
    return next((entry for entry in COMPETITIONS.values() if entry.server[1] in text), None)
