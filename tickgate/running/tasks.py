"""Finds the task that a user means."""

from pathlib import Path
from typing import Any

from tickgate_core.competitions import COMPETITIONS, DEFAULT
from tickgate_core.paths import PathArgument
from tickgate_core.task import Task

TaskArgument = Task | PathArgument | None


def find_task(task: TaskArgument, data: Any = None, predictor: Any = None) -> Task:
    """A task, a competition's name or a task file. With none, what the data or the predictor suggests."""
    if isinstance(task, Task):
        return task
    if task is None:
        return DEFAULT.task
    if isinstance(task, str) and task.lower() in COMPETITIONS:
        return COMPETITIONS[task.lower()].task
    from tickgate_core.task_file import read_task

    return read_task(Path(task))
