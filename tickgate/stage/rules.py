"""The rules that say how much of each file a predictor sees. They go by names, types and dates alone."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Literal

import polars as pl
import pyarrow as pa

from tickgate.stage.request import StageRequest
from tickgate.stage.rewriting import Edit
from tickgate.stage.tables import RowDates, TableFile
from tickgate.stage.timeline import Timeline, as_date, as_number, find_start, in_trains_dates
from tickgate_core.errors import DataError
from tickgate_gateway import Origin, TableSource, files_of, format_of, is_named_like_a_table

FAULTS_OF_A_FILE = (DataError, csv.Error, pa.ArrowException, pl.exceptions.PolarsError)
_SMALL_ROWS = 100
_MOCK_ROWS = 1000
# About a second of cutting. Sizes decide, and not a stopwatch, so that every machine shows the same files.
_QUICK_BYTES = 64 << 20
_BYTES_TO_OPEN_A_FILE = 1 << 20


@dataclass(frozen=True)
class Ruling:
    """What a predictor sees of one file."""

    kind: Literal["whole", "trusted", "cut", "withheld"]
    detail: str = ""  # where it is cut, or why it is withheld
    edit: Edit | None = None
    leaves_no_rows: bool = False  # in any file of its table


_WHOLE, _TRUSTED = Ruling("whole"), Ruling("trusted")
UNREADABLE = Ruling("withheld", "it cannot be read as a table")
_UNDATED = Ruling("withheld", "it has no usable date")
_TOO_LARGE = Ruling("withheld", "it is too large to cut at once")
RAW = Ruling("withheld", "prepare may have changed its dates and columns")
_ALL_REPLAYED = Ruling("withheld", "it has no day before the replay")


class Rules:
    """Rulings are kept by each file's real path, so a file is treated alike wherever it is shown."""

    def __init__(self, source: TableSource, request: StageRequest) -> None:
        self._source, self._task, self._trust = source, source.task, request.trust
        self._starts = request.starts
        self._own_files = {path.resolve() for path in source.files}
        self._own_timeline = Timeline.of(source)
        self._trains_timeline = self._recorded_timeline() if source.is_renumbered else self._own_timeline
        self._rulings: dict[Path, Ruling] = {}
        self.believes_other_dates = False  # whether a table that is not the data has been shown by its dates

    def apply(self, paths: Sequence[Path]) -> dict[Path, Ruling]:
        new = {path.resolve(): path for path in paths if path.resolve() not in self._rulings}
        self._rulings |= {path.resolve(): ruling for path, ruling in self._judge(new.values())}
        return {path: self._rulings[path.resolve()] for path in paths}

    def apply_to_the_data(self) -> dict[Path, Ruling]:
        """For the replayed data at its own path. Few predictors read it, so it must not cost them much."""
        source, timeline = self._source, self._own_timeline
        all_known = timeline.all_labels_end
        last_days = {path: as_number(day) for path, day in source.last_days().items()}
        later = [path for path in source.files if last_days.get(path, all_known) >= all_known]
        new = [path for path in later if path.resolve() not in self._rulings and not self._is_trusted(path)]
        cost = sum(path.stat().st_size + _BYTES_TO_OPEN_A_FILE for path in new)
        if source.dates[0] == source.calendar.dates[0] and len(last_days) == len(source.files):
            self._rulings |= {path.resolve(): _ALL_REPLAYED for path in new}
        elif cost * self._starts > _QUICK_BYTES:
            self._rulings |= {path.resolve(): _TOO_LARGE for path in new}
        return self.apply(later)

    def _is_trusted(self, path: Path) -> bool:
        return any(one.is_relative_to(named) for named in self._trust for one in (path, path.resolve()))

    def _recorded_timeline(self) -> Timeline | None:
        origin, start = Origin.read(self._source.files[0]), self._own_timeline.start
        if not (origin and 0 <= origin.first + start < len(origin.dates)):
            return None
        return Timeline(origin.dates, origin.dates[origin.first + start], self._source)

    def _judge(self, paths: Iterable[Path]) -> Iterator[tuple[Path, Ruling]]:
        read: dict[TableFile, RowDates | None] = {}
        for path in paths:
            try:
                if ruling := self._judge_unopened(path):
                    yield path, ruling
                else:
                    table = TableFile(path, self._source)
                    read[table] = table.read_dates()
            except FAULTS_OF_A_FILE:
                yield path, UNREADABLE
        trains = {table: dates for table, dates in read.items() if dates and not table.has_kaggles_layout}
        if trains and not self._trains_timeline:
            self._trains_timeline = find_start(self._source, trains)
        yield from self._judge_tables(read)

    def _judge_unopened(self, path: Path) -> Ruling | None:
        if self._is_trusted(path):
            return _TRUSTED
        if self._task.prepare and path.resolve() in self._own_files:
            return RAW
        if not path.stat().st_size:
            return _WHOLE
        if not format_of(path):
            return UNREADABLE if is_named_like_a_table(path) else _TRUSTED
        return None

    def _judge_tables(self, read: dict[TableFile, RowDates | None]) -> Iterator[tuple[Path, Ruling]]:
        """Files with the same columns count as one table."""
        undated: dict[tuple[str, ...], list[TableFile]] = defaultdict(list)
        dated: dict[tuple[tuple[str, ...], bool], dict[TableFile, RowDates]] = defaultdict(dict)
        for table, dates in read.items():
            is_own = table.path.resolve() in self._own_files and table.has_kaggles_layout
            if usable := dates if is_own else self._in_trains_dates(table, dates):
                dated[table.columns, is_own][table] = usable
            else:
                undated[table.columns].append(table)
        for tables in undated.values():
            ruling = self._judge_undated(tables)
            yield from ((table.path, ruling) for table in tables)
        for (_, is_own), parts in dated.items():
            timeline = self._own_timeline if is_own else self._trains_timeline
            assert timeline
            try:
                yield from self._judge_dated(parts, timeline.reaching_back(parts.values()))
            except FAULTS_OF_A_FILE:
                yield from ((table.path, UNREADABLE) for table in parts)

    def _in_trains_dates(self, table: TableFile, dates: RowDates | None) -> RowDates | None:
        """Where a task renumbers its days, test, lags and solution files need their origin."""
        if not (dates and self._trains_timeline):
            return None
        if self._task.renumber and table.has_kaggles_layout:
            return in_trains_dates(dates, table.origin) if table.origin else None
        return dates

    def _judge_undated(self, tables: list[TableFile]) -> Ruling:
        first = tables[0]
        try:
            is_small = all(rows <= _SMALL_ROWS for rows in accumulate(table.count_rows() for table in tables))
        except FAULTS_OF_A_FILE:
            return UNREADABLE
        if first.has_values or any(table.date_column for table in tables):
            if not is_small:
                return _UNDATED
            return _WHOLE if all(self._is_the_competitions(table.path) for table in tables) else _TRUSTED
        return _TRUSTED  # it names nothing of the task's, but may hold labels under other names

    def _is_the_competitions(self, path: Path) -> bool:
        names = files_of(self._task)
        own = {name + names.suffix for name in ("test", *names.lags)} | {"sample_submission.csv"}
        return bool(self._task.competition) and not own.isdisjoint(path.parts[-3:])

    def _judge_dated(
        self, parts: dict[TableFile, RowDates], timeline: Timeline
    ) -> Iterator[tuple[Path, Ruling]]:
        first = next(iter(parts))
        is_other = any(table.path.resolve() not in self._own_files for table in parts)
        timeline = timeline.with_waits_of(parts) if is_other and first.labels else timeline
        rows_end, column_ends = self._ends(first, timeline)
        earliest = min([rows_end, *column_ends])
        is_emptied = not any((dates.values < rows_end).any() for dates in parts.values())
        # A competition's small test file keeps its rows, since notebooks try their `predict` on it.
        is_small = sum(int(dates.lengths.sum()) for dates in parts.values()) <= _MOCK_ROWS
        is_mock = is_emptied and is_small and first.has_scored_flag and not first.labels
        detail = f"before {parts[first].column} {as_date(rows_end, self._source.dates[0])}"
        detail = "to zeros" if is_mock else "to no rows" if is_emptied else detail
        self.believes_other_dates |= is_other and first.has_values and not is_emptied
        for table, dates in parts.items():
            if not (dates.values >= earliest).any():
                yield table.path, _WHOLE if table.has_values or dates.column == self._task.date else _TRUSTED
                continue
            blank = [(names, dates.from_on(end)) for end, names in column_ends.items() if end < rows_end]
            if is_mock:
                blank = [(names, dates.from_on(end)) for end, names in column_ends.items()]
            edit = Edit(~dates.from_on(rows_end) | is_mock, blank, is_mock, table.known_names)
            yield table.path, Ruling("cut", detail, edit, is_emptied and not is_mock)

    def _ends(self, table: TableFile, timeline: Timeline) -> tuple[int, dict[int, list[str]]]:
        """The first date whose rows go, and the columns that must be blank from each date on."""
        delays = self._task.delays
        all_known = timeline.all_labels_end
        label_ends = {delay: timeline.labels_end(delay) for delay in self._task.label_groups}
        ends: dict[int, list[str]] = defaultdict(list)
        for names, end in (
            (table.features, timeline.features_end),
            (table.lags, timeline.lags_end if self._task.counts_days else all_known),
            (table.unnamed_columns, all_known),
            *(([name], label_ends[delays[name]]) for name in table.labels),
            ([name for name in table.columns if name == self._task.known], all_known),
        ):
            ends[end] += names
        if table.unnamed_columns or self._task.prepare:  # a raw label may have any name
            return all_known, ends
        # Rows of lags last as long as they hold something. Others stay in step with the rows of features.
        holds_only_lags = table.lags and not table.features and not table.labels
        if table.has_values and (holds_only_lags or table.date_column == self._task.calling.label_date):
            return max(end for end in ends if ends[end]), ends
        return timeline.features_end, ends
