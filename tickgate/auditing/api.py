"""`tickgate.audit`, and the step that turns raw data into what is replayed."""

import pickle
import time
from dataclasses import replace
from pathlib import Path

import msgspec
import polars as pl

from tickgate.auditing.cuts import Cuts, checked_cuts
from tickgate.auditing.exchange import ANSWER, ORDER, RAW, ROWS, Answer, Order
from tickgate.auditing.results import Audit
from tickgate.inputs.data import Data, DataArgument, Files, Frame, parse_data
from tickgate.inputs.tasks import TaskArgument, find_task
from tickgate.system.cleanup import guarded, private_folder, python_calling
from tickgate.system.terminal import is_watched
from tickgate_core import pickling
from tickgate_core.errors import DataError, ErrorKind, UsageError, option
from tickgate_core.task import Task
from tickgate_gateway import writing


def audit(data: DataArgument, *, task: TaskArgument, cuts: Cuts = None, progress: bool = True) -> Audit:
    """Find out whether a task's `prepare` sees the future, and whether its labels are known by their delay.

    Args:
        data: The raw rows, as a path or a frame.
        task: A `Task` or a task file, with `prepare`.
        cuts: How many batches to try, or "all". Left out, as many as cost ten calls on all the data.
        progress: Show progress in a terminal or a notebook.
    """
    found = find_task(task)
    if not found.prepare:
        raise UsageError("The task has no prepare, so there is nothing to audit.")
    if checked_cuts(cuts) == 0:
        raise UsageError(f"With {option('cuts', 0)} there is no audit.")
    with private_folder() as scratch:
        return _ask(parse_data(data), found, cuts, progress, scratch, wants_rows=False).audit


def prepared(data: Data, task: Task, cuts: Cuts = None, progress: bool = True) -> Data:
    """The rows that `prepare` makes of the data, once they have passed the audit."""
    if isinstance(data, Files) and data.layout(task).is_test:  # an export is prepared already
        return data
    with private_folder() as scratch:
        answer = _ask(data, task, cuts, progress, scratch, wants_rows=True)
        if not answer.audit.passed:
            raise DataError(f"A score on these rows would be false.\n{answer.audit}", ErrorKind.LOOK_AHEAD)
        with (scratch / ROWS).open("rb") as file:
            rows = pl.read_ipc(file.read())
    return Frame(
        rows,
        name=str(data.layout(task).rows) if isinstance(data, Files) else None,
        made_from=tuple(path.absolute() for path in data.files(task)),
        offsets=tuple(answer.offsets),
        notes=(*answer.notes, *([answer.audit.summary] if answer.audit.cuts else [])),
        trusted=tuple(answer.audit.trusted),
    )


def _ask(data: Data, task: Task, cuts: Cuts, progress: bool, scratch: Path, *, wants_rows: bool) -> Answer:
    if not isinstance(data, Files | Frame):
        raise UsageError(f"A task with prepare needs its raw rows as {option('data')}.")
    path = data.layout(task).rows if isinstance(data, Files) else None
    # Without the code of a user's metric, which may be impossible to copy.
    plain = Task.from_dict(replace(task, metric="mse").to_dict())
    order = Order(plain, _function(task), path, checked_cuts(cuts), progress and is_watched(), wants_rows)
    with writing(scratch):
        (scratch / ORDER).write_bytes(pickle.dumps(order))
        if isinstance(data, Frame):
            data.rows.write_ipc(scratch / RAW)
    with guarded(python_calling("tickgate.auditing.worker", "work", scratch)) as process:
        while process.poll() is None:  # once polars is loaded, Ctrl-C ends no wait
            time.sleep(0.005)
    if not (scratch / ANSWER).exists():
        raise DataError(f"The process that ran prepare ended with status {process.returncode}.")
    answer = msgspec.json.decode((scratch / ANSWER).read_bytes(), type=Answer)
    if error := answer.error:
        raise (UsageError if error.kind == ErrorKind.USAGE else DataError)(error.message)
    return answer


def _function(task: Task) -> str | bytes:
    if not callable(task.prepare):
        if ".py:" not in str(task.prepare):
            raise UsageError(f"prepare must be a function or FILE.py:FUNCTION, not {task.prepare!r}.")
        return str(task.prepare)
    try:
        return pickling.dumps(task.prepare)
    except Exception as error:
        raise UsageError(
            f"prepare cannot be copied to a process of its own: {error}. Name it as FILE.py:FUNCTION."
        ) from error
