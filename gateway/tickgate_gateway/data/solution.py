"""The labels of test files, from a solution that must agree with them."""

from pathlib import Path

import polars as pl

from tickgate_core.task import Task
from tickgate_gateway.data import checks, files
from tickgate_gateway.data.columns import (
    as_dates,
    as_numbers,
    as_type,
    polars_types,
    require_columns,
    text_columns,
)
from tickgate_gateway.data.matching import find_rows

_WEIGHT_TOLERANCE = 1e-6  # relative: a weight may have been saved as text, or in 32 bits


class Solution:
    def __init__(self, path: Path, task: Task) -> None:
        self.name, self._task = str(path), task
        names = task.solution_columns
        if path.is_file() and files.format_of(path) == "parquet":
            with files.reading(path):
                frame = files.with_names(files.scan_parquet(path), names, path)
        else:
            frame = files.read_file(path, names, text=text_columns(task)).lazy()
        present = frame.collect_schema()
        require_columns(present, [task.id, *task.scored_labels], path)
        self._frame = frame.select(name for name in names if name in present)
        if not (present[task.id].is_integer() or present[task.id].is_temporal()):
            rows = self._frame.collect()
            self._frame = rows.with_columns(self._as_key(rows[task.id])).lazy()

    def _as_key(self, column: pl.Series) -> pl.Series:
        if column.name == self._task.date:
            return as_dates(column, self.name)[0]
        return as_type(column, None, self.name, whole=column.name != self._task.symbol)

    def labels_for(self, rows: pl.DataFrame, *, check: bool) -> list[pl.Series]:
        task, ids = self._task, rows[self._task.id]
        frame = self._frame if check else self._frame.select(task.id, *task.scored_labels)
        with files.reading(self.name):
            found = frame.filter(pl.col(task.id).is_between(ids.min(), ids.max())).collect()
        numbers = find_rows(ids.to_frame(), found[[task.id]], self.name)
        found = found.select(pl.all().gather(numbers))
        if check:
            missing = pl.col(task.scored) & pl.col("__number").is_null()
            self._refuse(rows.with_columns(__number=numbers), missing, f"the label {task.target} is missing")
            self._check_agrees(rows, found)
        types = polars_types(task.types)
        labels = (as_numbers(found[name], self.name) for name in task.scored_labels)
        return [label.cast(types.get(label.name, pl.Float64)).fill_nan(None) for label in labels]

    def _check_agrees(self, rows: pl.DataFrame, found: pl.DataFrame) -> None:
        """`score` reads these columns from the solution and a replay from test, so they must be the same."""
        task = self._task
        labelled = found.select(pl.any_horizontal(pl.col(task.targets).is_not_null())).to_series()
        for name in (*task.keys, *task.weights, task.scored):
            if name == task.id or name not in found.columns:
                continue
            ours, theirs = pl.col(name), pl.col("__theirs")
            if name == task.date:  # one file may have them renumbered
                differs = ours.rle_id() != theirs.rle_id()
            elif name == task.weight:
                differs = (ours - theirs.cast(pl.Float64, strict=False)).abs() > _WEIGHT_TOLERANCE * ours
                differs = differs.fill_null(True)
            else:
                differs = ours.ne_missing(theirs.cast(rows.schema[name], strict=False))
            fault = f"{name} contradicts that of the test files, so the two would give different scores"
            column = self._as_key(found[name]) if name in task.batch_keys else found[name]
            self._refuse(rows.with_columns(__theirs=column).filter(labelled), differs, fault)

    def _refuse(self, rows: pl.DataFrame, bad: pl.Expr, fault: str) -> None:
        checks.refuse_rows(rows, bad, fault, self.name, self._task)
