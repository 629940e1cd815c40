"""Finds the task that a user means."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from tickgate.inputs.data import Data
from tickgate_core.errors import DataError, UsageError, option
from tickgate_core.paths import PathArgument
from tickgate_core.predictor import PredictorSpec
from tickgate_core.task import Task

if TYPE_CHECKING:
    from tickgate_core.competitions import Competition

TaskArgument = Task | PathArgument | None


def find_task(task: TaskArgument, data: Data | None = None, predictor: PredictorSpec | None = None) -> Task:
    """A task, a competition's name or a task file. With none, what the predictor or the data suggests."""
    from tickgate_core.competitions import COMPETITIONS, DEFAULT, by_source
    from tickgate_core.task_file import read_task

    if isinstance(task, Task):
        return task
    if task is None:
        code = "\n".join(predictor.cells()) if predictor and predictor.path else ""
        found = by_source(re.sub(r"(?m)^\s*#.*", "", code))
        return (found or (data and _by_data(data)) or DEFAULT).task
    if isinstance(task, str) and (name := task.lower().replace("_", "-")) in COMPETITIONS:
        return COMPETITIONS[name].task
    if not Path(task).exists():
        known = ", ".join(COMPETITIONS)
        raise UsageError(f"{option('task')} takes {known} or a task file, and {task} is neither.")
    return read_task(Path(task))


def _by_data(data: Data) -> "Competition | None":
    """Data that has no feature or label of any competition is refused, with a task file to start from."""
    from tickgate_core.competitions import COMPETITIONS, by_columns

    marks = [entry.marker for entry in COMPETITIONS.values()]
    columns = data.columns(marks)
    tasks = [entry.task for entry in COMPETITIONS.values()]
    names = [*marks, *(name for task in tasks for name in (*task.features, *task.labels))]
    if columns and set(map(str.lower, names)).isdisjoint(map(str.lower, columns)):
        from tickgate.inputs.starter import starter_task

        raise DataError(
            f"The data is no competition's, so it needs {option('task', 'task.toml')}. "
            f"Save this under that name, and correct it:\n\n{starter_task(data.first_rows())}"
        )
    return by_columns(columns)
