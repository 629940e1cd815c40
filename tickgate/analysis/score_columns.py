"""Chooses the columns of a submission and a solution that `score` works on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from tickgate.analysis import sheets
from tickgate.analysis.sheets import Sheet
from tickgate.system.cleanup import private_folder
from tickgate_core.errors import DataError, UsageError, listed, option
from tickgate_core.metrics.catalog import Metric
from tickgate_core.task import Task
from tickgate_gateway import Table, WantedColumns, format_of, inferred, is_number, require_columns


class Chosen(NamedTuple):
    """Which columns of the two files are scored."""

    id: str
    targets: list[str]
    predictions: list[str]  # one for each target, or for each class of the one target
    roles: dict[str, str]  # the solution's date, time, symbol, weight, rate and scored, if used
    are_the_tasks: bool


def choose(
    guess: Sheet,
    truth: Sheet,
    task: Task,
    measure: Metric,
    id: str | None,
    target: str | None,
    weight: str | None,
) -> Chosen:
    id = id or next((name for name in (task.id, "id") if name in guess.columns), guess.columns[0])
    roles = {role: name for role, name in _roles(task, measure).items() if name in truth.columns}
    roles |= {"weight": weight} if weight else {}
    if len(task.targets) > 1 and not target:
        return Chosen(id, task.targets, task.predictions, roles, True)
    offered = _other_columns(guess, id)
    labels = _other_columns(truth, id, roles.get("weight"), task.scored)
    target = target or _only_target(task, offered, labels, truth)
    return Chosen(
        id, [target], _predictions(guess, offered, target, task, measure), roles, target in task.targets
    )


def require_inputs(truth: Sheet, columns: Chosen, task: Task, measure: Metric) -> None:
    needed = [*measure.inputs, *(["date", "time"] if measure.across_symbols else [])]
    # Several targets stand for symbols, and a task may have no time column.
    implied = {"symbol": len(columns.targets) > 1, "time": not task.time}
    for role in needed:
        if role not in columns.roles and not implied.get(role):
            column = getattr(task, role) or f"for the {role}"
            raise DataError(
                f"{truth.name} has no column {column}, which {measure.name} needs. "
                f"{option('task')} names the columns."
            )


def refuse_copied_labels(guess: Sheet, truth: Sheet, columns: Chosen) -> None:
    """A submission may bring a column of the solution along, and that must not be scored against itself."""
    others = _other_columns(guess, columns.id, *columns.predictions)
    for name in set(columns.targets) & set(columns.predictions) if others else ():
        one, other = (inferred(sheet.rows[name], sheet.name) for sheet in (guess, truth))
        if is_number(one.dtype) and is_number(other.dtype):
            x, y = (column.cast(pl.Float64).to_numpy() for column in (one, other))
            x, y = x[np.isfinite(y)], y[np.isfinite(y)]
            is_copy = len(y) > 0 and np.allclose(x, y, rtol=1e-6, atol=0.01 * y.std())  # it may be rounded
        else:
            is_copy = one.filter(other.is_not_null()).equals(other.drop_nulls())
        if is_copy:
            raise DataError(
                f"{guess.name} has the same {name} as {truth.name}, so that is no prediction. Keep only "
                f"the ids and the predictions in it, or name the labels with {option('target')}."
            )


def _other_columns(sheet: Sheet, *taken: str | None) -> list[str]:
    """Less those that are `taken`, and pandas' index."""
    return [name for name in sheet.columns if name not in taken and not name.startswith("__")]


def _predictions(guess: Sheet, offered: list[str], target: str, task: Task, measure: Metric) -> list[str]:
    """The column that is named for the target, or `prediction`; else the only one, or one for each class."""
    expected = task.predictions[task.targets.index(target)] if target in task.targets else target
    if expected != "prediction" and {expected, "prediction"} <= set(offered):
        raise DataError(f"{guess.name} has both {expected} and prediction. Keep only the one to be scored.")
    predictions = [name for name in (expected, target, "prediction") if name in offered][:1] or offered
    if not predictions or (len(predictions) > 1 and measure.predicts != "probability"):
        raise DataError(f"{guess.name} has no column {expected}. It has {listed(guess.columns)}.")
    return predictions


def _roles(task: Task, measure: Metric) -> dict[str, str]:
    """The task's columns, beside ids and labels, that this metric's value can depend on."""
    keys = ["date", "time", "symbol"] if measure.function or measure.across_symbols else []
    return {role: name for role in (*keys, "weight", "rate", "scored") if (name := getattr(task, role))}


def _only_target(task: Task, offered: list[str], labels: list[str], truth: Sheet) -> str:
    if task.target in offered or (task.predictions[0] in offered and task.target in labels):
        require_columns(truth.columns, [task.target], truth.name)
        return task.target
    shared = [name for name in offered if name in labels]
    for candidates in (shared, labels, [name for name in labels if name == task.target]):
        if len(candidates) == 1:
            return candidates[0]
    raise UsageError(
        f"{truth.name} has the columns {listed(truth.columns, 8)}. Name the labels with {option('target')}."
    )


def complete_from_test(truth: Sheet, columns: Chosen, task: Task, measure: Metric) -> list[str]:
    """`run` takes keys, weights and the scored flag from test, so a solution beside it need not have them."""
    lacking = {role: name for role, name in _roles(task, measure).items() if role not in columns.roles}
    if not (lacking and columns.are_the_tasks and columns.id == task.id and (path := _test_beside(truth))):
        return []
    test = Sheet(path, "", task.test_columns)
    test.spell_as(task.test_columns)
    if task.id not in test.columns:
        return []
    with private_folder() as scratch:
        wanted = WantedColumns(task.date, [task.id, *lacking.values()], [task.id, task.symbol or ""])
        table = Table(path, wanted, scratch)
        table.settle(table.columns, {}, whole=[])
        test.rows = table.read(table.dates, table.columns)
    found = {role: name for role, name in lacking.items() if name in table.columns}
    truth.put(*sheets.in_order_of(truth, test, task.id, extra=True).select(*found.values()))
    columns.roles.update(found)
    return [f"Taken from {path}: {listed(list(found.values()))}."] if found else []


def _test_beside(truth: Sheet) -> Path | None:
    if not (truth.path and truth.path.name.lower().startswith("solution.")):
        return None
    beside = [path for path in truth.path.parent.iterdir() if path.name.lower().partition(".")[0] == "test"]
    return next((path for path in sorted(beside) if path.is_dir() or format_of(path)), None)
