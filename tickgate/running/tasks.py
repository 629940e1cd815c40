"""Finds the task that a user means."""

from os import PathLike
from pathlib import Path
from typing import Any

from tickgate_core.competitions import COMPETITIONS, DEFAULT, Competition, by_columns
from tickgate_core.errors import DataError, UsageError
from tickgate_core.paths import PathArgument
from tickgate_core.task import Task
from tickgate_server.loading.spec import competition_served

TaskArgument = Task | PathArgument | None


def find_task(task: TaskArgument, data: Any = None, predictor: Any = None) -> Task:
    """A task, a competition's name or a task file. With none, what the predictor or the data suggests."""
    if isinstance(task, Task):
        return task
    if task is None:
        return (competition_served(predictor) or _competition_in(data) or DEFAULT).task
    if isinstance(task, str) and (name := task.lower().replace("_", "-")) in COMPETITIONS:
        return COMPETITIONS[name].task
    if not Path(task).exists():
        raise UsageError(f"`task=` takes {', '.join(COMPETITIONS)} or a task file, and {task} is neither.")
    from tickgate_core.task_file import read_task

    return read_task(Path(task))


def _competition_in(data: Any) -> Competition | None:
    if not isinstance(data, str | PathLike | tuple):
        return by_columns(map(str, getattr(data, "columns", ())))
    from tickgate_gateway.data.files import column_names
    from tickgate_gateway.data.layout import find_layout

    try:
        return by_columns(column_names(find_layout(data).rows, [one.marker for one in COMPETITIONS.values()]))
    except DataError:  # opening the data reports it
        return None
