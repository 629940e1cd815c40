"""Replays Kaggle's test and lags files, and finds their labels."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from tickgate_core.calendar import Span
from tickgate_core.errors import DataError, listed
from tickgate_core.task import Task
from tickgate_gateway.data import checks, files
from tickgate_gateway.data.columns import as_numbers, polars_types, require_columns
from tickgate_gateway.data.layout import Layout
from tickgate_gateway.data.source import Source, in_order
from tickgate_gateway.data.table import THREADS, Table


class KaggleSource(Source):
    def __init__(self, table: Table, layout: Layout, task: Task, span: Span, scratch: Path) -> None:
        super().__init__(table, task, span)
        assert layout.lags
        # Kaggle's own test holds train's integer features as floats, and so they stay.
        floats = [name for name in task.features if "Int" in task.types.get(name, "")]
        floats = [name for name in floats if table.found_types(name) == {pl.Float64}]
        has_target = table.has(task.target)
        self._settle(table, task.test_columns + [task.target] * has_target, dict.fromkeys(floats, pl.Float64))

        lag_folders = {files.folder_value(path, task.date) for path in files.list_files(layout.lags)}
        self._lag_dates = {} if None in lag_folders else self._test_folders()
        self._lag_columns = [*task.keys, *task.lag_names.values()]
        self._lag_table = Table(
            layout.lags, task.date, self._lag_columns, scratch, date_from_folder=bool(self._lag_dates)
        )
        self._settle(self._lag_table, self._lag_columns, table.types)
        self._check_every_day_has_lags(lag_folders)

        self._solution_path = layout.solution
        self._solution = self._scan_solution(layout.solution) if layout.solution else None
        self._from_lags = not (layout.solution or has_target)
        self.truth = layout.solution.name if layout.solution else f"{task.target} in the test files"
        self._check_days()

    def _test_folders(self) -> dict[int, int]:
        """Each test date's folder number. Kaggle pairs test and lags by folder, whatever the rows say."""
        name, test = self.task.date, self.table.name
        folders: dict[int, int] = {}
        for date in self.table.dates:
            numbers = {files.folder_value(Path(path), name) for path in self.table.paths(date)}
            if len(numbers) > 1:
                raise DataError(f"{test}: rows with {name} {date} lie in several {name}=N folders.")
            number = numbers.pop()
            folders[date] = date if number is None else number
        if len(set(folders.values())) < len(folders):
            raise DataError(f"{test}: a {name}=N folder holds rows of several dates.")
        return folders

    def _check_every_day_has_lags(self, lag_folders: set[int | None]) -> None:
        known = lag_folders | set(self._lag_table.dates)
        name, first = self.task.date, self.table.dates[0]
        if not self._lag_dates and first - 1 not in known:
            known.add(first)  # the first day may have no yesterday
        if missing := [date for date in self.table.dates if self._lag_dates.get(date, date) not in known]:
            raise DataError(
                f"{self._lag_table.name} has no lags for {name} {listed(missing)}. Each day needs them, "
                f"filed under the {name} of the day that receives them, not under yesterday's."
            )

    def _scan_solution(self, path: Path) -> pl.LazyFrame:
        names = [self.task.id, self.task.target]
        with files.reading(path):
            is_parquet = path.is_file() and files.format_of(path) == "parquet"
            frame = files.scan_parquet(path) if is_parquet else files.read_file(path, names).lazy()
            frame = files.with_names(frame, names, path)
            require_columns(frame.collect_schema(), names, path)
        return frame.select(names)

    def _check_days(self) -> None:
        task, unlabelled = self.task, []
        with ThreadPoolExecutor(THREADS) as pool:
            for block in self._checked_blocks():
                days = block.partition_by(task.date)
                labelled = pool.map(self._check_day, days)
                unlabelled += [rows[task.date][0] for rows, ok in zip(days, labelled, strict=True) if not ok]
        if self._from_lags:
            self.truth = "the next day's lags" if len(unlabelled) < len(self.dates) else None
            if self.truth and unlabelled:
                self.notes.append(
                    f"Not scored, since no next day's lags cover it: {task.date} {listed(unlabelled)}."
                )

    def _check_day(self, rows: pl.DataFrame) -> bool:
        """Whether the day has labels."""
        task, date = self.task, rows[self.task.date][0]
        lags = self._lag_table.read(
            [self._lag_dates.get(date, date)], [*task.keys, task.lag_names[task.target]]
        )
        checks.check_keys(lags, self._lag_table, task)
        rows = self._with_labels(rows, date)
        checks.check_no_leak(rows, lags, self._lag_table.name, task)
        if not self._from_lags:
            checks.check_labels(rows, str(self._solution_path or self.table.sources(date)), task)
        return not rows[task.target].has_nulls()

    def _with_labels(self, rows: pl.DataFrame, date: int) -> pl.DataFrame:
        task = self.task
        if self._solution is not None:
            wanted = pl.col(task.id).is_between(rows[task.id].min(), rows[task.id].max())
            with files.reading(self._solution_path):
                found = self._solution.filter(wanted).collect()
            if found[task.id].n_unique() < found.height:
                raise DataError(f"{self._solution_path} has duplicate values of {task.id}.")
            label = as_numbers(found[task.target], self._solution_path)
            label = label.cast(polars_types(task.types).get(task.target, pl.Float64)).fill_nan(None)
            return _joined(rows, pl.DataFrame([found[task.id].cast(pl.Int64), label]), [task.id], task.target)
        if not self._from_lags:
            return rows
        lag = task.lag_names[task.target]
        if task.symbol and date + 1 in self.table.dates:
            labels = self._lags(date + 1).select(*task.keys[1:], pl.col(lag).alias(task.target))
            joined = _joined(rows, labels, task.keys[1:], task.target)
            # Lags that miss rows may be a digest of the day, such as its last step, under other times.
            if not joined[task.target].has_nulls():
                return joined
        return rows.with_columns(pl.lit(None, self._lag_table.types[lag]).alias(task.target))

    def _rows(self, date: int) -> pl.DataFrame:
        rows = in_order(
            self.table.read([date], list(self.table.types)), [self.task.batch_keys[-1], self.task.id]
        )
        return self._with_labels(self._with_scored(rows), date)

    def _lags(self, date: int) -> pl.DataFrame:
        lags = self._lag_table.read([self._lag_dates.get(date, date)], self._lag_columns)
        return in_order(lags, self.task.keys[1:])


def _joined(rows: pl.DataFrame, labels: pl.DataFrame, on: list[str], target: str) -> pl.DataFrame:
    if rows.select(on).equals(labels.select(on)):
        return rows.with_columns(labels[target])
    found = rows.select(on).with_row_index("_row").join(labels, on=on, how="left").sort("_row")
    return rows.with_columns(found[target])
