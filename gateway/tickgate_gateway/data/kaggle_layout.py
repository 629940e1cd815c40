"""Replays Kaggle's test and lags files, and finds their labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from tickgate_core.calendar import Calendar, Date, Span
from tickgate_core.competitions import competition_of
from tickgate_core.errors import DataError, UsageError, listed, option
from tickgate_core.task import Task
from tickgate_gateway.data import checks, files, leaks
from tickgate_gateway.data.block import FIRST_ROW
from tickgate_gateway.data.checks import in_order
from tickgate_gateway.data.clock import Clock
from tickgate_gateway.data.columns import day_of, text_columns
from tickgate_gateway.data.indexing import WantedColumns
from tickgate_gateway.data.layout import Layout
from tickgate_gateway.data.solution import Solution
from tickgate_gateway.data.table import DAY, Table
from tickgate_gateway.data.table_source import TableSource, with_series


class KaggleSource(TableSource):
    def __init__(self, table: Table, layout: Layout, task: Task, span: Span, scratch: Path) -> None:
        super().__init__(table, task, span)
        task, competition = self.task, competition_of(task)
        self.is_renumbered = task.renumber
        if span.refit or not task.counts_days:
            what = option("refit_days") if span.refit else "A delay that is no count of days"
            raise UsageError(f"{what} needs data laid out as train is, and {table.name} holds test files.")
        # Kaggle's own test holds train's integer features as floats, and so they stay.
        loose = competition.integer_features if competition else {}
        floats = {name: pl.Float64 for name in loose if table.found_types(name) == {pl.Float64}}
        self._labels = task.scored_labels
        has_labels = all(map(table.has, self._labels))
        self._settle(table, task.test_columns + self._labels * has_labels, floats)
        self._order = [DAY, *task.batch_keys, task.id][: 2 if task.id == task.date else None]

        self._find_lags(layout.lags, scratch)
        self._solution = Solution(layout.solution, task) if layout.solution else None
        self._from_lags = not (self._solution or has_labels)
        self.truth = layout.solution.name if layout.solution else f"{task.target} in the test files"
        self._check_days()
        self.clock = Clock(table, task)  # the lags are ready made, but intervals and the stage ask it too
        if not competition:
            self.trusted += [
                "that no feature looks ahead",
                "that the lags come no sooner than they were known",
            ]

    def _find_lags(self, paths: list[Path], scratch: Path) -> None:
        table, task = self.table, self.task
        by_folder = all(_has_folders(path, task) for path in paths)
        # Kaggle pairs test and lags by folder, whatever the rows say.
        self._filed = self._folders() if paths and by_folder else list(table.dates)
        groups = [task.labels] if task.lag_frames == 1 else list(task.label_groups.values())
        self._lags = [self._open_lags(*pair, by_folder, scratch) for pair in zip(paths, groups, strict=False)]
        self._all_filed = Calendar(
            sorted({*self._filed, *(day for lags in self._lags for day in lags.dates)})
        )

    def _folders(self) -> list[Date]:
        """The number of the folder that each of test's dates lies in."""
        name, test = self.task.date, self.table.name
        folders: list[Date] = []
        for date in self.table.dates:
            numbers = {files.folder_value(Path(path), name) for path in self.table.paths(date)}
            if len(numbers) > 1:
                raise DataError(f"{test}: rows with {name} {date} lie in several {name}=N folders.")
            number = numbers.pop()
            folders.append(date if number is None else number)
        if folders != sorted(set(folders)):
            raise DataError(f"{test}: a {name}=N folder holds rows of several dates, or is out of order.")
        return folders

    def _open_lags(self, path: Path, labels: Sequence[str], by_folder: bool, scratch: Path) -> Table:
        task, name = self.task, self.task.date
        columns = [*task.keys, *map(task.lag_names.__getitem__, labels)]
        names = [*columns, *filter(None, [task.label_date])]
        date_types = dict.fromkeys([name, *names[len(columns) :]], task.date_types[name])
        wanted = WantedColumns(name, names, text_columns(task), date_types, date_from_folder=by_folder)
        lags = Table(path, wanted, scratch)
        if task.calling.label_date:
            columns = names
        elif task.label_date and lags.has(task.label_date):  # exports of earlier releases lack it
            columns.insert(len(task.keys), task.label_date)
        self._settle(lags, columns, {key: self.table.types[key] for key in task.keys})
        filed = {*lags.dates, *(files.folder_value(file, name) for file in files.list_files(path))}
        # The first days may have nothing to look back on, unless the lags begin even before them.
        early = lags.dates and Calendar(lags.dates).position(self._filed[0]) and not by_folder
        excused = 0 if early or by_folder else min(task.day_counts[label] for label in labels)
        pairs = list(zip(self.table.dates, self._filed, strict=True))[excused:]
        # Lags that say whose they are may be empty on a day when no symbol's delay has run out.
        may_be_empty = lags.dates and task.label_date in columns and not task.competition
        if not may_be_empty and (missing := [date for date, key in pairs if key not in filed]):
            raise DataError(
                f"{lags.name} has no lags for {name} {listed(missing)}. Each day needs them, "
                f"filed under the {name} of the day that receives them, not under yesterday's."
            )
        return lags

    def _read(self, parts: list[Sequence[Date]]) -> Iterator[tuple[pl.DataFrame, list[pl.DataFrame]]]:
        for dates in parts:
            rows = in_order(self.table.read_numbered(dates, list(self.table.types)), self._order)
            lags = [
                self._as_sent(self._lag_rows(table, dates, list(table.types)), rows) for table in self._lags
            ]
            yield self._with_scored(self._with_labels(rows, dates)), lags

    def _as_sent(self, lags: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        """A file dates its lags by the day that receives them, so their own times have another column."""
        date, own = self.task.date, str(self.task.label_date)
        if own in lags.columns and self.date_type == pl.Datetime:
            lags = lags.with_columns(pl.col(own).alias(date)).drop(own)
        return lags.hstack([pl.Series(FIRST_ROW, rows[DAY].to_numpy().searchsorted(lags[DAY].to_numpy()))])

    def _lag_rows(
        self, table: Table, dates: Sequence[Date], columns: list[str], later: int = 0
    ) -> pl.DataFrame:
        """The lags that go with each of `dates`, or that come so many days after it."""
        first, calendar = self.calendar.position(dates[0]), self._all_filed
        days = {}
        for day in range(first, first + len(dates)):
            position = calendar.position(self._filed[day]) + later
            if position < len(calendar.dates) and table.rows(calendar.dates[position]):
                days[calendar.dates[position]] = day
        # A table is read from one date to another, and test may lack some of the days between.
        between = Calendar(table.dates).between(min(days), max(days)) if days else []
        rows = table.read_numbered(between, columns, [days.get(date, -1) for date in between])
        rows = rows if len(between) == len(days) else rows.filter(pl.col(DAY) >= 0)
        own_date = [name for name in columns if name == self.task.label_date]
        return in_order(rows, [DAY, *own_date, *self.task.keys])

    def _with_labels(self, rows: pl.DataFrame, dates: Sequence[Date], check: bool = False) -> pl.DataFrame:
        if self._solution:
            return with_series(rows, self._solution.labels_for(rows, check=check))
        if not self._from_lags:
            return rows
        task, found = self.task, []
        for delay, group in task.label_groups.items():
            if names := {task.lag_names[label]: label for label in group if label in self._labels}:
                table = next((lags for lags in self._lags if names.keys() <= lags.types.keys()), self.table)
                if table is not self.table and task.label_date in table.types and not task.competition:
                    labels = self._by_label_date(table, rows, dates, list(names))
                else:
                    labels = self._by_position(table, rows, dates, list(names), int(delay))
                found += labels.rename(names).get_columns()
        return with_series(rows, found)

    def _by_position(
        self, table: Table, rows: pl.DataFrame, dates: Sequence[Date], names: list[str], delay: int
    ) -> pl.DataFrame:
        """The labels of `rows`, from the lags that come so many days later."""
        later = self._lag_rows(table, dates, [*self.task.keys, *names], delay).with_columns(__found=True)
        labels = leaks.matched(self.task, rows, later, [*names, "__found"]).with_columns(rows[DAY])
        # Lags that miss rows may be a digest of the day, such as its last step, under other times.
        return labels.select(pl.when(pl.col("__found").is_not_null().all().over(DAY)).then(pl.col(names)))

    def _by_label_date(
        self, table: Table, rows: pl.DataFrame, dates: Sequence[Date], names: list[str]
    ) -> pl.DataFrame:
        """The same from lags that say whose they are. Those of a symbol that misses days come later."""
        task, own = self.task, str(self.task.label_date)
        days = day_of(own, table.types[own])
        later = table.scan(table.dates, [*task.keys, own, *names]).filter(
            days.is_in(pl.Series(dates).to_list())
        )
        positions = [self.calendar.position(date) for date in dates]
        numbered = later.with_columns(
            days.replace_strict(dates, positions, return_dtype=pl.Int32).alias(DAY),
            pl.col(own).alias(task.date),
        )
        return leaks.matched(task, rows, self._of_the_target(numbered.collect()), names).fill_nan(None)

    def _of_the_target(self, lags: pl.DataFrame) -> pl.DataFrame:
        """Where labels with several delays share a frame, each delay has rows of its own."""
        task = self.task
        is_shared = task.label_date in lags.columns and task.lag_frames < len(task.label_groups)
        return lags.drop_nulls(task.lag_names[task.target]) if is_shared else lags

    def _check_days(self) -> None:
        task, unlabelled = self.task, []
        lag_names = [task.lag_names[name] for name in self._labels]
        for dates, rows in self._checked_chunks([] if self._lags else lag_names):
            rows = self._with_scored(self._with_labels(in_order(rows, self._order), dates, check=True))
            checks.check_labels(rows, self._solution.name if self._solution else self.table, task)
            for table in self._lags or [self.table]:
                self._check_lags(table, dates, rows)
            labelled = set(rows.filter(pl.any_horizontal(pl.col(task.targets).is_not_null()))[DAY].unique())
            unlabelled += [date for date in dates if self.calendar.position(date) not in labelled]
        if self._from_lags:
            later = "the next day's lags" if list(task.label_groups) == [1] else "later days' lags"
            self.truth = later if len(unlabelled) < len(self.replayed) else None
            if self.truth and unlabelled:
                self.notes.append(
                    f"Not scored, since no later lags cover it: {task.date} {listed(unlabelled)}."
                )

    def _check_lags(self, table: Table, dates: Sequence[Date], rows: pl.DataFrame) -> None:
        task = self.task
        names = [task.lag_names[label] for label in self._labels if task.lag_names[label] in table.types]
        own_date = [name for name in table.types if name == task.label_date]
        lags = self._as_sent(
            self._of_the_target(self._lag_rows(table, dates, [*task.keys, *own_date, *names])), rows
        )
        checks.check_keys(lags, table, task)
        if (day := leaks.leaking_day(task, rows, lags)) is not None:
            raise DataError(
                f"{table.name}: the lags for {task.date} {self.table.dates[day]} repeat that same day's "
                "labels, which is a leak. They must hold an earlier day's; `tickgate export` writes them so."
            )


def _has_folders(path: Path, task: Task) -> bool:
    return all(files.folder_value(file, task.date) is not None for file in files.list_files(path))
