"""Decides what is left of each table, and keeps the cut files."""

import csv
import fcntl
import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from tickgate.hosts.cutting.matching import Matcher, Start
from tickgate.hosts.cutting.tables import DAY, InputTable, find_tables
from tickgate.stage.rewriting import Edit, Mask, rewrite
from tickgate_core.calendar import Calendar, Date
from tickgate_core.errors import DataError, listed
from tickgate_gateway.data import files
from tickgate_gateway.data.source import Source
from tickgate_gateway.data.train import TrainSource

_FAULTS_OF_A_FILE = (
    DataError,
    csv.Error,
    pa.ArrowInvalid,
    pa.ArrowNotImplementedError,
    pl.exceptions.PolarsError,
)
_MOCK_ROWS = 1000
_KEEP_NOTHING = Edit(np.zeros(0, bool))
_CUT = "The predictor's input is cut where the replay begins"
_MOCK = "The predictor's test files have zeros for what is not yet known"
_HIDDEN = "Hidden from the predictor, as answers"
_UNREADABLE = "Hidden from the predictor, since it has labels and cannot be cut"


class Cutter:
    def __init__(self, source: Source, cache: Path, made_up: bool) -> None:
        """The dates of data that is `made_up` say nothing about the user's files."""
        self._source, self._task, self._cache = source, source.task, cache
        self._matcher = Matcher(source)
        # For a table whose values show nothing, as when it shares no day with the replayed data.
        has_trains_dates = not made_up and (isinstance(source, TrainSource) or not source.task.renumber)
        self._presumed = self._matcher.own_start if has_trains_dates else None
        self._said: dict[str, list[tuple[Path, str]]] = defaultdict(list)
        self._emptied: list[Path] = []
        self._has_labels_left = False
        self._replaced: dict[Path, Path | None] = {}
        self._shown_as: Callable[[Path], Path] = Path

    @property
    def notes(self) -> list[str]:
        notes = []
        for what, tables in self._said.items():
            folder = os.path.commonpath([path.parent for path, _ in tables])
            names = [f"{path.relative_to(folder)}{how}" for path, how in tables]
            notes.append(f"{what}, in {folder}: {listed(names, 4)}.")
        return notes

    @property
    def emptied(self) -> Path | None:
        """A table to learn from that is cut to nothing, if no other is left."""
        return self._emptied[0] if self._emptied and not self._has_labels_left else None

    def cut(self, paths: Iterable[Path], shown_as: Callable[[Path], Path]) -> dict[Path, Path | None]:
        """For each of the files that must change, the one to show in its place, or `None` to hide it."""
        self._replaced, self._shown_as = {}, shown_as
        starts: dict[InputTable, Start | None] = {}
        other_trains = False
        for table in find_tables(paths, self._task):
            with self._hiding_unreadable(table):
                if not table.is_dated:
                    self._cut_undated(table)
                elif table.days:
                    start, is_other = self._matcher.by_content(table)
                    other_trains |= is_other and table.is_train
                    starts |= {} if is_other else {table: start}
        if trains := [start for table, start in starts.items() if start and table.is_train]:
            self._presumed = self._matcher.own_start if self._matcher.own_start in trains else trains[0]
        elif other_trains:
            self._presumed = None
        # The notes name only the first few, so those that a predictor learns from come first.
        for table in sorted(starts, key=lambda one: not one.has_training_labels):
            start = starts[table] or self._presumed
            if start := start and start.including(table.days):
                with self._hiding_unreadable(table):
                    self._cut_dated(table, start)
        return self._replaced

    @contextmanager
    def _hiding_unreadable(self, table: InputTable) -> Iterator[None]:
        try:
            yield
        except _FAULTS_OF_A_FILE as error:
            if table.labels or table.lags:
                self._hide(table, _UNREADABLE, f" ({str(error).splitlines()[0].rstrip('.')})")

    def _hide(self, table: InputTable, why: str = _HIDDEN, detail: str = "") -> None:
        self._replaced |= dict.fromkeys(table.paths)
        self._said[why].append((self._shown_as(table.path), detail))

    def _cut_undated(self, table: InputTable) -> None:
        if not table.labels:
            return
        if table.is_solution:
            self._hide(table)
        elif hidden := self._matcher.hidden_rows(table):
            if all(mask.all() for mask in hidden):
                self._hide(table)
                return
            for path, mask in zip(table.paths, hidden, strict=True):
                if mask.any():
                    self._replace(table, path, Edit(~mask))
            count = sum(mask.sum() for mask in hidden)
            self._said[_CUT].append((self._shown_as(table.path), f" by {count:,} rows"))

    def _cut_dated(self, table: InputTable, start: Start) -> None:
        end, column_ends = self._ends(table, start)
        earliest = min((day for day in (end, *column_ends) if day is not None), default=None)
        is_emptied = end is not None and end <= table.days[0]  # type: ignore[operator]
        if is_emptied and table.is_solution:
            self._hide(table)
            return
        name, said = self._shown_as(table.path), set()
        if table.has_training_labels:
            self._emptied += [name] * is_emptied
            self._has_labels_left |= not is_emptied
        for path, days in table.days_by_file.items():
            if earliest is None or not days or days[-1] < earliest:  # type: ignore[operator]
                continue
            edit = _KEEP_NOTHING
            if end is None or days[0] < end or self._may_be_mock(table, path):  # type: ignore[operator]
                dates = pl.concat([rows[DAY] for rows in table.read(path)])
                blank = [(names, _from(dates, day)) for day, names in column_ends.items() if day is not None]
                edit = Edit(~_from(dates, end), blank)
                if self._may_be_mock(table, path) and not edit.keep.any() and len(dates) <= _MOCK_ROWS:
                    edit = Edit(~edit.keep, blank, zeros=True)
            self._replace(table, path, edit)
            said.add(_MOCK if edit.zeros else _CUT)
        if _CUT in said:
            where = "to no rows" if is_emptied else f"before {table.date} {earliest if end is None else end}"
            self._said[_CUT].append((name, f" {where}"))
        elif said:
            self._said[_MOCK].append((name, ""))

    def _may_be_mock(self, table: InputTable, path: Path) -> bool:
        """A competition's small test file keeps its rows, since notebooks try their `predict` on it."""
        day = files.folder_value(path, self._task.date)
        is_test = self._task.scored in table.columns and day is None
        return not table.labels and (is_test or day == 0)

    def _ends(self, table: InputTable, start: Start) -> tuple[Date | None, dict[Date | None, list[str]]]:
        """The first date whose rows go, and the first that each column must not show."""
        delays = self._task.delays
        offsets = dict.fromkeys(table.features, self._unknown_from(1))
        offsets |= {name: self._unknown_from(delays[name]) for name in table.labels}
        offsets |= {lag: self._unknown_from(delays[name]) + delays[name] for lag, name in table.lags.items()}
        # Labels with several delays have gaps anyway, so their rows run on as far as the features' do.
        if len({delays[name] for name in table.labels}) == 1:
            rows = offsets[table.labels[0]]
        else:
            rows = self._unknown_from(1) if table.labels or table.features else max(offsets.values())
        ends = defaultdict(list)
        for name, offset in offsets.items():
            ends[start.date(offset)].append(name)
        return start.date(rows), ends

    def _unknown_from(self, delay: int) -> int:
        """The first day, counted from the replay's start, whose labels of this delay are not known then."""
        today = delay + self._source.span.gap
        return Calendar(range(today + 1)).known(today, delay, self._source.span.gap) - today

    def _replace(self, table: InputTable, path: Path, edit: Edit) -> None:
        status = path.stat()
        identity = path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns, edit.digest()
        target = self._cache / hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
        self._cache.mkdir(parents=True, exist_ok=True)
        with target.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # another run may be cutting the same file
            if not target.exists():
                rewrite(path, draft := target.with_suffix(".draft"), edit, table.columns)
                draft.chmod(0o444)
                draft.rename(target)
        self._replaced[path] = target


def _from(dates: pl.Series, first: Date | None) -> Mask:
    return np.zeros(len(dates), bool) if first is None else (dates >= first).fill_null(False).to_numpy()
