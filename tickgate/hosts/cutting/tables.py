"""Finds the files that have a task's columns, and reads a few of those columns."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import polars as pl

from tickgate_core.calendar import Date
from tickgate_core.errors import DataError
from tickgate_core.task import Task
from tickgate_gateway.data import files
from tickgate_gateway.data.columns import day_of, text_columns
from tickgate_gateway.data.date_columns import parse_dates

DAY = "_day"


class InputTable:
    """Files that have the same columns and are parts of one whole."""

    def __init__(self, task: Task, paths: list[Path], columns: frozenset[str]) -> None:
        self.task, self.paths, self.columns = task, paths, columns
        self.labels = [name for name in dict.fromkeys((*task.targets, *task.labels)) if name in columns]
        self.features = [name for name in task.features if name in columns]
        # Each column of lags, and its label.
        self.lags = {lag: name for name, lag in task.lag_names.items() if lag in columns and lag != name}
        own_date = task.calling.label_date
        self.date = own_date if own_date and own_date in columns else task.date
        self.is_dated = self.date in columns or files.folder_value(paths[0], self.date) is not None

    @property
    def path(self) -> Path:
        """Its file, or the folder of its files."""
        path = Path(os.path.commonpath(self.paths))
        return path.parents[1] if "=" in path.parent.name and len(self.paths) == 1 else path

    @property
    def is_solution(self) -> bool:
        is_marked = self.task.scored in self.columns or "solution" in self.path.name.lower()
        return bool(self.labels) and not self.features and is_marked

    @property
    def has_training_labels(self) -> bool:
        return bool(self.labels) and not self.is_solution and self.date == self.task.date

    @property
    def is_train(self) -> bool:
        """Train or a copy of it, as against test, lags or a solution."""
        return bool(self.labels and self.features) and self.task.scored not in self.columns

    @cached_property
    def has_timestamps(self) -> bool:
        return next(self.read(self.paths[0])).schema[self.task.date] == pl.Datetime

    @cached_property
    def days_by_file(self) -> dict[Path, list[Date]]:
        return {
            path: sorted({day for rows in self.read(path) for day in rows[DAY].drop_nulls().unique()})
            for path in self.paths
        }

    @cached_property
    def days(self) -> list[Date]:
        days = set().union(*self.days_by_file.values())
        if len(set(map(type, days))) > 1:
            raise DataError(f"{self.paths[0].parent} holds both numbers and dates as {self.date}.")
        return sorted(days)

    def read(self, path: Path, columns: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """Every row of a file, in chunks, with `DAY` and its date under the task's name, if it has one."""
        names = [name for name in (self.date, *columns) if name in self.columns] or [min(self.columns)]
        for rows in files.read_chunks(path, names, text=text_columns(self.task), all_columns=False):
            if self.is_dated:
                if self.date not in self.columns:
                    rows = rows.with_columns(pl.lit(files.folder_value(path, self.date)).alias(self.date))
                dates = _as_dates(rows[self.date], path).alias(self.task.date)
                rows = rows.with_columns(dates).with_columns(day_of(dates.name, dates.dtype).alias(DAY))
            yield rows

    def read_days(self, first: Date, last: Date, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        for path, days in self.days_by_file.items():
            if days and days[0] <= last and first <= days[-1]:  # type: ignore[operator]
                yield from (
                    rows.filter(pl.col(DAY).is_between(first, last)) for rows in self.read(path, columns)
                )


def _as_dates(column: pl.Series, path: Path) -> pl.Series:
    if column.dtype in (pl.Date, pl.Datetime):
        return column
    numbers = column.cast(pl.Int64, strict=False)
    return (
        parse_dates(column.cast(pl.String), path)[0]
        if numbers.null_count() > column.null_count()
        else numbers
    )


def find_tables(paths: Iterable[Path], task: Task) -> list[InputTable]:
    """The tables that have a label, a lag or a feature of the task."""
    values = {*task.labels, *task.lag_names.values(), *task.features}
    names = {*values, *task.present_columns, *filter(None, [task.calling.label_date])}
    spellings = {name.lower(): name for name in names}
    groups: dict[tuple[str, frozenset[str]], list[Path]] = defaultdict(list)
    for path in paths:
        with suppress(DataError):
            found = files.column_names(path, names) if files.format_of(path) else []
            columns = frozenset(filter(None, (spellings.get(name.strip().lower()) for name in found)))
            if columns & values:
                groups[_whole(path), columns].append(path)
    return [InputTable(task, parts, columns) for (_, columns), parts in groups.items()]


def _whole(path: Path) -> str:
    """What the parts of one table have in common: all but their numbers, or their partition."""
    if partition := [folder for folder in path.parents[:3] if "=" in folder.name][-1:]:
        return str(partition[0].parent)
    return str(path.parent / re.sub(r"\d+", "0", path.name))
