"""Compares a run's predictions, row by row, with another run's or with offline ones."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from tickgate import wording
from tickgate.analysis.offline import KEYS, offline_rows
from tickgate.analysis.patterns import Pattern, find_patterns
from tickgate.printing import PrintableTable
from tickgate.results.folds import holds_run
from tickgate.results.run import Run
from tickgate_core.errors import DataError, UsageError, counted, option
from tickgate_core.metrics.rows import long_rows
from tickgate_core.paths import PathArgument
from tickgate_core.task import Task
from tickgate_gateway import find_rows

_SHOWN = ["id", *KEYS, "prediction", "other", "gap"]


@dataclass(frozen=True)
class Diff(PrintableTable):
    """How two sets of predictions differ. `table` has the rows that do, in the run's order."""

    run: str
    other: str
    matched_by: list[str]
    rows: int  # that were compared
    differing: int
    missing: int  # of the differing rows, those for which the other side has no prediction
    tolerance: float
    largest_gap: float | None
    median_gap: float | None  # of the rows that differ
    correlation: float | None
    first: dict[str, Any] | None
    patterns: list[Pattern]
    notes: list[str]
    table: pl.DataFrame = field(repr=False)
    task: Task = field(repr=False)

    @property
    def same(self) -> bool:
        return not self.differing

    def to_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name not in ("table", "task")}
        return {"status": "ok" if self.same else "failed", **msgspec.to_builtins(fields)}

    def cells(self) -> list[tuple[str, str]]:
        lines = [("compared", f"{self.run} with {self.other}, by {', '.join(self.matched_by)}")]
        rows, limit = counted(self.rows, "row"), f"{self.tolerance:.2g}"
        if not (first := self.first):
            lines.append(("same", f"all {rows} agree to within {limit}"))
        else:
            count = f"{self.differing:,} of {rows} ({100 * self.differing / self.rows:.3g}%) by over {limit}"
            absent = f"; {self.missing:,} of those have no prediction in {self.other}" if self.missing else ""
            lines.append(("differing", count + absent))
            if self.median_gap is not None:
                alike = "" if self.correlation is None else f"; the correlation is {self.correlation:.6g}"
                lines.append(("gap", f"median {self.median_gap:.3g}, largest {self.largest_gap:.3g}{alike}"))
            place = wording.batch(self.task, first["date"], first["time"])
            if first["symbol"] is not None:
                place += f", {self.task.symbol + ' ' if self.task.symbol else ''}{first['symbol']}"
            ours, theirs = wording.column([first["prediction"], first["other"]], digits=7)
            lines.append(("first", f"{place}: {ours} against {theirs}"))
        lines += [("where", pattern.text) for pattern in self.patterns]
        return lines + [("note", note) for note in self.notes]


def diff(
    run: Run | PathArgument, other: Any, *, tolerance: float | None = None, column: str | None = None
) -> Diff:
    """Compare a run's predictions, row by row, with others for the same rows.

    Args:
        run: A run, its folder, or a backtest's folder for one predictor.
        other: Another of those; or a file or frame of predictions, keyed by id or by date, time and symbol.
        tolerance: The largest gap that counts as none. Left out, a millionth of the predictions' size.
        column: The column of a file or frame that holds the predictions, if that is not plain.
    """
    if tolerance is not None and not tolerance >= 0:
        raise UsageError(f"{option('tolerance')} must be at least 0, not {tolerance}.")
    run = Run(run)
    ours, notes = _rows(run), _failure(run)
    is_path = isinstance(other, str | os.PathLike)
    if isinstance(other, Run) or (is_path and holds_run(Path(other))):
        second = Run(other)
        name, theirs = str(second.folder), _rows(second).drop("id")
        notes += _failure(second)
        ours, theirs = (_without_warm_up(rows) for rows in (ours, theirs))
    else:
        name = str(other) if is_path else "the frame"
        theirs = offline_rows(other, name, run.task, run.solution, ours, column)
        ours = _without_warm_up(ours)
        if clip := run.task.clip:  # as the run's own were
            theirs = theirs.with_columns(pl.col("prediction").clip(*clip))
    keys, rows = _matched(ours, theirs, name)
    notes += _left_out(run, rows, keys, theirs.height, name)

    if tolerance is None:
        sizes = rows["prediction"].abs()
        tolerance = 1e-6 * (sizes.quantile(0.99) or sizes.quantile(1.0) or 0.0)
    gap = (pl.col("prediction") - pl.col("other")).abs()
    rows = rows.with_columns(gap=gap, differs=(gap > tolerance).fill_null(True))
    table = rows.filter("differs").select(_SHOWN)
    correlation = rows.drop_nulls("other").select(pl.corr("prediction", "other").fill_nan(None)).item()
    return Diff(
        run=str(run.folder),
        other=name,
        matched_by=_named(keys, run.task),
        rows=rows.height,
        differing=table.height,
        missing=rows["other"].null_count(),
        tolerance=tolerance,
        largest_gap=rows.select(pl.col("gap").max()).item(),
        median_gap=table.select(pl.col("gap").median()).item(),
        correlation=correlation,
        first=table.row(0, named=True) if table.height else None,
        patterns=find_patterns(rows),
        notes=notes,
        table=table,
        task=run.task,
    )


def _failure(run: Run) -> list[str]:
    return [f"{run.folder} failed, so only the rows that it answered are compared."] if run.error else []


def _rows(run: Run) -> pl.DataFrame:
    rows = long_rows(run.solution, run.submission, run.task)
    ends = [fold.record.days[-1].date for fold in run.folds if fold.record.days]
    fold = sum((pl.col("date") > end for end in ends), pl.lit(0))
    return rows.with_columns(fold=fold)


def _without_warm_up(rows: pl.DataFrame) -> pl.DataFrame:
    """The days before the first scored one are there to fill buffers, and may well differ."""
    start = pl.col("date").filter("scored").min().over("fold")
    return rows.filter(start.is_null() | (pl.col("date") >= start))


def _matched(ours: pl.DataFrame, theirs: pl.DataFrame, name: str) -> tuple[list[str], pl.DataFrame]:
    """The keys used, and our rows with `other`, on the days that the other side has."""
    keys = _keys_to_match(ours, theirs, name)
    left, right = ours[keys], theirs[keys]
    if "id" not in keys and left.is_duplicated().any():  # rows that share their keys pair up in order
        left, right = (side.with_columns(place=pl.int_range(pl.len()).over(keys)) for side in (left, right))
    numbers = find_rows(left, right, name)
    labels = theirs["target"].gather(numbers) if "target" in theirs else pl.lit(None, pl.Float64)
    rows = ours.with_columns(other=theirs["prediction"].gather(numbers), other_target=labels, found=numbers)
    # An unscored row may be absent from offline predictions, as one with no label often is.
    found = pl.col("found").is_not_null()
    rows = rows.filter(found.any().over("date") & (found | pl.col("scored")))
    if not rows.height:
        spans = [
            f"{key} {side[key].min()!s} to {side[key].max()!s}" for key in keys[:1] for side in (ours, theirs)
        ]
        raise DataError(f"The run and {name} share no row: the run has {spans[0]}, and {name} {spans[1]}.")
    return keys, rows


def _keys_to_match(ours: pl.DataFrame, theirs: pl.DataFrame, name: str) -> list[str]:
    """Date, time and symbol if they tell the rows apart or nothing else can; otherwise the id."""
    keys = [key for key in KEYS if key in theirs and theirs[key].null_count() < theirs.height]
    if "date" in keys and not ("id" in theirs and ours[keys].is_duplicated().any()):
        return keys
    # In a task with many targets, an id has a row for each.
    by_id = ["id", "symbol"] if "symbol" in keys and ours["id"].is_duplicated().any() else ["id"]
    if "id" not in theirs or ours[by_id].is_duplicated().any():
        raise DataError(f"{name} needs date, time and symbol columns: the run's ids repeat across folds.")
    return by_id


def _named(keys: list[str], task: Task) -> list[str]:
    names = {"id": task.id, "date": task.date, "time": task.time, "symbol": task.symbol}
    return [name for key in keys if (name := names[key])]


def _left_out(run: Run, rows: pl.DataFrame, keys: list[str], offered: int, name: str) -> list[str]:
    notes, total = [], run.rows * len(run.task.targets)
    if total > rows.height:
        dates = f"dates {rows['date'][0]} to {rows['date'][-1]}"
        rest = counted(total - rows.height, "row")
        notes.append(f"Compared on {dates}. Left out: {rest} of warm-up, or on days that {name} lacks.")
    if relabelled := ((rows["target"] - rows["other_target"]).abs() > 1e-6 * rows["target"].abs()).sum():
        notes.append(f"The labels differ too, on {relabelled:,} rows: the runs replayed different data.")
    if "id" in keys and run.task.renumber and offered != total:
        notes.append(f"A run counts {run.task.id} from 0. If {name} counts otherwise, give it the dates too.")
    return notes
