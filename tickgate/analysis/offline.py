"""Reads predictions that were made outside a run, and gives their keys the run's names and types."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from tickgate_core.errors import DataError, UsageError, listed, option
from tickgate_core.metrics.rows import day_and_time
from tickgate_core.task import Task
from tickgate_gateway import as_dates, as_numbers, converted, is_text, read_file, text_columns, with_names

KEYS = ["date", "time", "symbol"]


def offline_rows(
    given: Any, source: str, task: Task, solution: pl.DataFrame, rows: pl.DataFrame, column: str | None
) -> pl.DataFrame:
    """`prediction`, and those of date, time, symbol and id that `given` has, typed as in the run's `rows`."""
    frame = _read(given, source, task, column)
    is_wide = task.calling.reply == "columns"
    if set(task.keys) <= set(frame.columns) and not _is_long(frame, task):
        typed = pl.DataFrame([_typed(frame[name], solution[name].dtype, source) for name in task.keys])
        date, time = day_and_time(typed, task)
        keys = typed.select(date=date, time=time, **({"symbol": pl.col(task.symbol)} if task.symbol else {}))
    else:
        needed = [key for key in KEYS if key == "date" or rows[key].n_unique() > 1]
        own = {task.date: "date"} if is_wide else {}
        frame = frame.rename({old: new for old, new in own.items() if old in frame and new not in frame})
        keys = pl.DataFrame([_typed(frame[key], rows[key].dtype, source) for key in needed if key in frame])
        if keys.width < len(needed) - (is_wide and not _is_long(frame, task)):
            keys = pl.DataFrame()
    if name := next((name for name in (task.id, "id") if name in frame), None):
        keys = pl.DataFrame([*keys, _typed(frame[name], rows["id"].dtype, source).alias("id")])
    if not keys.width:
        raise DataError(
            f"{source} needs the column {task.id}, or {listed(task.keys)}, to be matched with the run. "
            f"It has {listed(frame.columns, 8)}."
        )
    if is_wide and not _is_long(frame, task):
        if not (names := [name for name in task.predictions if name in frame]):
            raise DataError(f"{source} needs a column for each of {listed(task.predictions)}.")
        values = keys.hstack([_numbers(frame[name], source) for name in names])
        return values.unpivot(index=keys.columns, variable_name="symbol", value_name="prediction")
    return keys.with_columns(prediction=_numbers(frame[_column(frame, task, column, source)], source))


def _read(given: Any, source: str, task: Task, column: str | None) -> pl.DataFrame:
    names = [*KEYS, "id", "prediction", *task.predictions, *task.solution_columns, *filter(None, [column])]
    if isinstance(given, str | os.PathLike):
        return read_file(Path(given), names, text=[*text_columns(task), "symbol"])
    if hasattr(given, "reset_index"):  # pandas, where keys are often the index
        given = pl.from_pandas(given.reset_index() if any(given.index.names) else given)
    if not isinstance(given, pl.DataFrame):
        raise UsageError(f"A run is compared with a run, a file or a frame, not a {type(given).__name__}.")
    return with_names(given, names, source)


def _is_long(frame: pl.DataFrame, task: Task) -> bool:
    """A task with many targets, given as a row for each."""
    return task.calling.reply == "columns" and "symbol" in frame


def _typed(values: pl.Series, dtype: Any, source: str) -> pl.Series:
    found = values
    if is_text(found.dtype) and dtype in (pl.Date, pl.Datetime):
        found = as_dates(found, source)[0].alias(values.name)
    try:
        if dtype == pl.Datetime and found.dtype == pl.Datetime:  # compared as read off the run's own clock
            if getattr(found.dtype, "time_zone", None) and dtype.time_zone:
                found = found.dt.convert_time_zone(dtype.time_zone)
            return found.dt.replace_time_zone(None)
        if found.dtype.is_temporal() == dtype.is_temporal() or is_text(found.dtype):
            wide = pl.Int64() if dtype.is_integer() else dtype
            return found.to_frame().select(converted(found.name, found.dtype, wide)).to_series()
    except pl.exceptions.PolarsError as error:
        raise DataError(f"{source}: {values.name} is {values.dtype}, but {dtype} in the run.") from error
    raise DataError(f"{source}: {values.name} is {values.dtype}, but {dtype} in the run.")


def _numbers(values: pl.Series, source: str) -> pl.Series:
    return as_numbers(values, source).cast(pl.Float64).fill_nan(None)


def _column(frame: pl.DataFrame, task: Task, given: str | None, source: str) -> str:
    if given and given not in frame:
        raise DataError(f"{source} has no column {given!r}. It has {listed(frame.columns, 8)}.")
    if given or "prediction" in frame:
        return given or "prediction"
    # The target's name may hold the labels, so it counts only if nothing else could be the predictions.
    known = {*KEYS, "id", "weight", "", task.id, task.scored, *task.train_columns} - set(task.predictions)
    offered = [name for name in frame.columns if name not in known and not name.startswith("__index")]
    if len(offered) != 1:
        among = f": {listed(offered)}" if offered else ""
        raise UsageError(
            f"Say with {option('column')} which column of {source} holds the predictions{among}."
        )
    return offered[0]
