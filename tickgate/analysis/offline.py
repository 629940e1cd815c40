"""Reads predictions that were made outside a run, and gives their keys the names that a run's rows have."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from tickgate_core.errors import DataError, UsageError, listed, option
from tickgate_core.metrics.rows import day_and_time
from tickgate_core.task import Task
from tickgate_gateway import as_dates, as_numbers, as_polars, comparable, read_file, text_columns, with_names

KEYS = ["date", "time", "symbol"]


def offline_rows(
    given: Any, source: str, task: Task, solution: pl.DataFrame, rows: pl.DataFrame, column: str | None
) -> pl.DataFrame:
    """`prediction`, and those of date, time, symbol and id that `given` has. `rows` are the run's."""
    frame = _read(given, source, task, column)
    # A task with many targets may be given with a column for each, or with a row for each.
    has_target_columns = task.calling.reply == "columns" and "symbol" not in frame
    has_target_rows = task.calling.reply == "columns" and not has_target_columns
    if set(task.keys) <= set(frame.columns) and not has_target_rows:
        keys = _from_task_keys(frame, task, solution, source)
    else:
        needed = [key for key in KEYS if key == "date" or rows[key].n_unique() > 1]
        keys = _from_plain_keys(frame, task, needed[:-1] if has_target_columns else needed)
    keys += [frame[name].alias("id") for name in (task.id, "id") if name in frame][:1]
    if not keys:
        raise DataError(
            f"{source} needs the column {task.id}, or {listed(task.keys)}, to be matched with the run. "
            f"It has {listed(frame.columns, 8)}."
        )
    if has_target_columns:
        return _unpivoted(frame, keys, task, source)
    predictions = _numbers(frame[_column(frame, task, column, source)], source)
    return pl.DataFrame(keys).with_columns(prediction=predictions)


def _from_task_keys(frame: pl.DataFrame, task: Task, solution: pl.DataFrame, source: str) -> list[pl.Series]:
    """From columns that have the task's names. A timestamp is split into the run's day and time."""
    if declared := task.date_types[task.date]:
        frame = frame.with_columns(as_dates(frame[task.date], source, declared)[0].alias(task.date))
    typed = pl.DataFrame([comparable(solution[name][:0], frame[name], source)[1] for name in task.batch_keys])
    if solution.schema[task.date] == pl.Date:  # pandas has timestamps in their place
        typed = typed.cast({task.date: pl.Date})
    date, time = day_and_time(typed, task.date, task.time)
    symbols = [frame[task.symbol].alias("symbol")] if task.symbol else []
    return [*typed.select(date=date, time=time), *symbols]


def _from_plain_keys(frame: pl.DataFrame, task: Task, needed: list[str]) -> list[pl.Series]:
    """From columns that are named as in `Run.scored`. Some of the needed ones are no use."""
    if task.calling.reply == "columns" and "date" not in frame and task.date in frame:
        frame = frame.with_columns(date=task.date)
    return frame[needed].get_columns() if set(needed) <= set(frame.columns) else []


def _unpivoted(frame: pl.DataFrame, keys: list[pl.Series], task: Task, source: str) -> pl.DataFrame:
    if not (names := [name for name in task.predictions if name in frame]):
        raise DataError(f"{source} needs a column for each of {listed(task.predictions)}.")
    values = pl.DataFrame([*keys, *(_numbers(frame[name], source) for name in names)])
    return values.unpivot(index=[key.name for key in keys], variable_name="symbol", value_name="prediction")


def _read(given: Any, source: str, task: Task, column: str | None) -> pl.DataFrame:
    names = [*KEYS, "id", "prediction", *task.predictions, *task.solution_columns, *filter(None, [column])]
    if isinstance(given, str | os.PathLike):
        return read_file(Path(given), names, text=[*text_columns(task), "symbol"])
    if not (isinstance(given, pl.DataFrame) or hasattr(given, "reset_index")):
        raise UsageError(f"A run is compared with a run, a file or a frame, not a {type(given).__name__}.")
    return with_names(as_polars(given, source), names, source)


def _numbers(values: pl.Series, source: str) -> pl.Series:
    return as_numbers(values, source).cast(pl.Float64).fill_nan(None)


def _column(frame: pl.DataFrame, task: Task, given: str | None, source: str) -> str:
    if given and given not in frame:
        raise DataError(f"{source} has no column {given!r}. It has {listed(frame.columns, 8)}.")
    if given or "prediction" in frame:
        return given or "prediction"
    # The target's name may hold the labels, so it counts only if nothing else could be the predictions.
    known = {*KEYS, "id", "utc_offset", "weight", "", task.id, task.scored, *task.train_columns}
    known -= set(task.predictions)
    offered = [name for name in frame.columns if name not in known and not name.startswith("__index")]
    if len(offered) != 1:
        among = f": {listed(offered)}" if offered else ""
        raise UsageError(
            f"Say with {option('column')} which column of {source} holds the predictions{among}."
        )
    return offered[0]
