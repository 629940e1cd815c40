"""Scores a submission file against a solution."""

from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tickgate import wording
from tickgate.results.run import Run
from tickgate.running.tasks import find_task
from tickgate_core import record as run_folder
from tickgate_core.errors import DataError, UsageError, listed, printable
from tickgate_core.metrics.catalog import Baseline, Metric, cost_kappa, find_metric
from tickgate_core.metrics.formulas import Array
from tickgate_core.paths import PathArgument
from tickgate_core.task import Task
from tickgate_gateway.data.columns import as_numbers, require_columns
from tickgate_gateway.data.files import read_file, with_names


@dataclass(frozen=True)
class Score:
    metric: str
    score: float
    baseline: Baseline
    zero: float | None  # the score of predicting 0, for weighted R²
    rows: int
    target: str
    weight: str | None
    clipped: int
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        rows = f"{self.rows:,} of {self.target}, " + (
            f"weighted by {self.weight}" if self.weight else "unweighted"
        )
        best = (
            f"{wording.number(self.baseline.score)}, by predicting {wording.number(self.baseline.constant)}"
        )
        lines = [
            (self.metric, wording.number(self.score)),
            ("best constant", best),
            *([] if self.zero is None else [("zero", wording.number(self.zero))]),
            ("rows", rows + (f"; {self.clipped:,} clipped" if self.clipped else "")),
            *(("note", note) for note in self.notes),
        ]
        return printable(wording.table(lines))


@dataclass
class _File:
    name: str
    rows: pl.DataFrame

    def column(self, name: str, *, text: bool = False) -> pl.Series:
        require_columns(self.rows.columns, [name], self.name)
        column = self.rows[name]
        if column.dtype.is_float():
            column = column.fill_nan(None)
        if column.has_nulls():
            raise DataError(
                f"{self.name}: {name} is null or NaN in {wording.counted(column.null_count(), 'row')}."
            )
        column = column if text else as_numbers(column, self.name)
        if column.dtype.is_float() and column.is_infinite().any():
            raise DataError(f"{self.name}: some values of {name} are not finite.")
        return column


def score(
    submission: PathArgument | pl.DataFrame,
    solution: PathArgument | pl.DataFrame,
    *,
    metric: str | None = None,
    id: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    costs: PathArgument | None = None,
    task: Task | PathArgument | None = None,
) -> Score:
    """Match rows by id and score them. Columns not named are the task's, or else the only ones left."""
    task = find_task(task or _task_of_run(solution))
    measure = _read_costs(Path(costs), metric) if costs else find_metric(metric or task.metric)
    names = [*filter(None, (id, target, weight)), *task.solution_columns, "id"]
    guess, truth = _open(submission, "the submission", names), _open(solution, "the solution", names)
    truth.rows = with_names(truth.rows, guess.rows.columns, truth.name)
    truth.rows = with_names(
        truth.rows, [name for name in names if name not in guess.rows.columns], truth.name
    )

    id = id or next((name for name in (task.id, "id") if name in guess.rows.columns), guess.rows.columns[0])
    weight = weight or (task.weight if task.weight in truth.rows.columns else None)
    offered = [name for name in guess.rows.columns if name != id and not name.startswith("__")]
    labels = [name for name in truth.rows.columns if name not in (id, weight, task.scored)]
    target = target or _only_target(task, offered, labels, truth)
    guess.rows = _in_order_of(truth, guess, id)
    notes = [
        f"{file.name} holds only part of a failed run." for file in (guess, truth) if ".partial." in file.name
    ]
    if task.scored in truth.rows.columns:
        scored = truth.column(task.scored).cast(pl.Boolean)
        guess.rows, truth.rows = guess.rows.filter(scored), truth.rows.filter(scored)

    y = truth.column(target, text=measure.predicts != "number")
    w = truth.column(weight).to_numpy() if weight else None
    if target in offered or len(offered) == 1:
        p = guess.column(
            target if target in offered else offered[0], text=measure.predicts == "class"
        ).to_numpy()
    elif measure.predicts == "probability" and offered:
        y, p = _class_columns(y, guess, offered)
    else:
        raise DataError(f"{guess.name} has no column {target}. It has {listed(guess.rows.columns)}.")
    clipped = 0
    if task.clip and target == task.target and p.dtype.kind in "iuf":
        raw, p = p, p.clip(*task.clip)
        clipped = int((raw != p).sum())
    values = y.to_numpy()
    result = measure(values, p, w)
    baseline = measure.baseline(values, w, columns=p.shape[1] if p.ndim > 1 else 0)
    zero = measure(values, np.zeros(len(y)), w) if measure.name == "r2" else None
    return Score(measure.name, result, baseline, zero, len(y), target, weight, clipped, notes)


def _task_of_run(solution: object) -> Task | None:
    """A run's own solution is scored by that run's task."""
    if not (isinstance(solution, str | PathLike) and Path(solution).name.startswith("solution.")):
        return None
    folder = Path(solution).parent
    return Run(folder).task if (folder / run_folder.RECORD).exists() else None


def _open(source: PathArgument | pl.DataFrame, role: str, names: list[str]) -> _File:
    if isinstance(source, str | PathLike):
        return _File(str(source), read_file(Path(source), names))
    return _File(role, with_names(pl.DataFrame(source), names, role))


def _only_target(task: Task, offered: list[str], labels: list[str], truth: _File) -> str:
    shared = [name for name in offered if name in labels]
    if task.target in offered:
        require_columns(truth.rows.columns, [task.target], truth.name)
        return task.target
    for candidates in (shared, labels, [name for name in labels if name == task.target]):
        if len(candidates) == 1:
            return candidates[0]
    raise UsageError(
        f"{truth.name} has the columns {listed(truth.rows.columns, 8)}. Name the labels with `target=`."
    )


def _in_order_of(truth: _File, guess: _File, id: str) -> pl.DataFrame:
    wanted, given = truth.column(id, text=True), guess.column(id, text=True)
    if wanted.dtype != given.dtype:
        both = pl.concat([wanted.to_frame(), given.to_frame()], how="vertical_relaxed")[id]
        wanted, given = both[: len(wanted)], both[len(wanted) :]
    wanted_order, given_order = wanted.arg_sort(), given.arg_sort()
    wanted, given = wanted[wanted_order], given[given_order]
    for file, ids in ((truth, wanted), (guess, given)):
        if len(repeats := ids[1:].filter(ids[1:] == ids[:-1]).unique(maintain_order=True)):
            raise DataError(f"{file.name} has duplicate ids: {id} {listed(repeats.to_list())}.")
    if not wanted.equals(given):
        faults = [
            f"{wording.counted(len(absent), noun)} ({id} {listed(absent.sort().to_list())})"
            for ids, others, noun in ((wanted, given, "missing id"), (given, wanted, "extra id"))
            if len(absent := ids.to_frame(id).join(others.to_frame(id), on=id, how="anti")[id])
        ]
        raise DataError(f"{guess.name} does not match {truth.name}: {' and '.join(faults)}.")
    order = np.empty(len(wanted), dtype=np.uint32)
    order[wanted_order.to_numpy()] = given_order.to_numpy()
    return guess.rows[order]


def _class_columns(labels: pl.Series, guess: _File, offered: list[str]) -> tuple[pl.Series, Array]:
    """Labels as positions among the columns, each of which is named after a class, or ends in `_CLASS`."""
    positions = {}
    for label in labels.unique():
        spelling = (f"{label:g}" if isinstance(label, float) else str(label)).lower()
        found = [name for name in offered if name.lower() == spelling]
        found = found or [name for name in offered if name.lower().endswith(f"_{spelling}")]
        if len(found) != 1:
            raise DataError(
                f"{guess.name} needs one column named after the class {label!r}. It has {listed(offered)}."
            )
        positions[label] = offered.index(found[0])
    return labels.replace_strict(positions), np.column_stack([guess.column(name) for name in offered])


def _read_costs(path: Path, metric: str | None) -> Metric:
    if metric and find_metric(metric).name != "kappa":
        raise UsageError(f"A cost matrix goes with the metric kappa, not {metric}.")
    file = _File(str(path), read_file(path, []))
    if file.rows.width == file.rows.height + 1 and file.rows.dtypes[0] == pl.String:  # a column of row names
        file.rows = file.rows[:, 1:]
    if file.rows.width != file.rows.height:
        raise DataError(f"{path} must name the classes in its header, and have a row of costs for each.")
    names = pl.Series(file.rows.columns)
    numbers = names.cast(pl.Float64, strict=False)
    matrix = np.column_stack([file.column(name) for name in names])
    return cost_kappa(matrix, (names if numbers.has_nulls() else numbers).to_numpy())
