"""Reads a run's tables from its folder, or from the folders of a backtest's folds."""

import math
import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from tickgate_core import record as run_folder
from tickgate_core.errors import DataError, ErrorKind, ErrorRecord, UndefinedMetricError, listed
from tickgate_core.metrics import kept, own
from tickgate_core.metrics.rows import scored_rows
from tickgate_core.record import COUNTS, DayRecord, Record
from tickgate_core.task import Task
from tickgate_gateway import reading

_FOLD = re.compile(r"(\d{4}-\d\d-\d\d|-?\d+)-(\d{4}-\d\d-\d\d|-?\d+)")


class RunFolder:
    def __init__(self, path: Path, record: Record) -> None:
        self.path, self.record = path.absolute(), record
        self._opened = self._written()

    def require_unchanged(self) -> None:
        """Files are read when first asked for, and by then a later run may have taken their place."""
        if self._opened and self._written() != self._opened:
            raise DataError(
                f"{self.path} was moved or replaced after this run was opened. Open it again; "
                "a backtest's result finds its own runs, as `result[NAME]`."
            )

    def _written(self) -> int | None:
        path = self.path / run_folder.table_name("submission", whole=not self.record.error)
        return path.stat().st_mtime_ns if path.exists() else None

    def has(self, name: str) -> bool:
        return (self.path / run_folder.table_name(name, whole=not self.record.error)).exists()

    def table(self, name: str) -> pl.DataFrame:
        self.require_unchanged()
        path = self.path / run_folder.table_name(name, whole=not self.record.error)
        if self.record.error and not path.exists():
            raise DataError(f"{self.path} holds no predictions: the run failed before any were saved.")
        with reading(path), path.open("rb") as file:
            return pl.read_parquet(file)

    def rows_of(self, name: str, days: list[DayRecord]) -> pl.DataFrame:
        """A table's rows for some of the run's days, which must be consecutive."""
        before = self.record.days[: self.record.days.index(days[0])]
        start, length = (
            sum(day.batches if name == "batches" else day.rows for day in part) for part in (before, days)
        )
        return self.table(name).slice(start, length)

    def scored(self) -> pl.DataFrame:
        return scored_rows(self.table("solution"), self.table("submission"), self.record.task)


class Joined(RunFolder):
    """Runs over consecutive days, in order, as one.

    A day that an earlier one replayed is left out of the later.
    """

    def __init__(self, path: Path, parts: list[RunFolder]) -> None:
        self.path, self.parts = path.absolute(), parts
        self._kept: list[tuple[RunFolder, list[DayRecord]]] = []
        days: list[DayRecord] = []
        for part in parts:
            if new := _after(part.record.days, days):
                self._kept.append((part, new))
                days += new
        self.record = self._pooled_record(days)

    def require_unchanged(self) -> None:
        for part in self.parts:
            part.require_unchanged()

    def has(self, name: str) -> bool:
        return bool(self._kept) and all(part.has(name) for part, _ in self._kept)

    def table(self, name: str) -> pl.DataFrame:
        if not self._kept:
            raise DataError(f"{self.path} holds no predictions: every fold failed before any were saved.")
        return pl.concat([part.rows_of(name, days) for part, days in self._kept], how="vertical_relaxed")

    def _pooled_record(self, days: list[DayRecord]) -> Record:
        records = [part.record for part in self.parts]
        totals: dict[str, Any] = {name: sum(getattr(day, name) for day in days) for name in COUNTS}
        batches = max(1, sum(one.batches for one in records))
        constant_share = sum(one.constant_batches for one in records) / batches
        pooled = msgspec.structs.replace(
            records[0],
            score=None,
            no_score=None,
            latency=None,
            split=[],
            seconds=sum(record.seconds for record in records),
            refit_seconds=sum(record.refit_seconds for record in records),
            constant_batches=round(constant_share * totals["batches"]),
            days=days,
            **totals,
        )
        for record in records:
            pooled.add_remarks(record)
        return pooled


class Folds(Joined):
    """One predictor's folds of a backtest, with their score together."""

    def __init__(self, path: Path) -> None:
        folders = _subfolders(path.absolute())
        parts = [RunFolder(fold, Record.read(fold)) for fold in folders if _has_record(fold)]
        super().__init__(path, sorted(parts, key=lambda part: [day.date for day in part.record.days[:1]]))
        self._require_one_backtest()
        record, errors = self.record, [part.record.error for part in self.parts if part.record.error]
        if absent := [fold.name for fold in folders if not _has_record(fold)]:
            errors.append(ErrorRecord(ErrorKind.STARTUP, f"the fold {listed(absent)} did not start."))
        if errors:
            record.status, record.error, record.no_score = "failed", errors[0], "a fold failed."
            return
        try:
            record.score = self._score()
        except UndefinedMetricError as error:
            record.no_score = error.message

    def spans(self) -> list[str]:
        """Each fold's scored dates, as FIRST:LAST."""
        return [_FOLD.sub(r"\1:\2", part.path.name) for part in self.parts]

    def _require_one_backtest(self) -> None:
        def set_up(record: Record) -> Any:
            return record.predictor, record.settings, record.task.to_dict() | {"limits": None}

        for earlier, later in pairwise(self.parts):
            names = f"{earlier.path.name} and {later.path.name}"
            if set_up(earlier.record) != set_up(later.record):
                raise DataError(
                    f"{self.path} is not a run folder, nor one predictor's folds: {names} differ in their "
                    "predictor, settings or task."
                )
            scored = [day for day in later.record.days if day.scored_rows]
            if _after(scored, earlier.record.days) != scored:
                raise DataError(
                    f"{self.path} is not a run folder, nor one backtest's folds: {names} both hold date "
                    f"{scored[0].date}. Remove the folds that an earlier backtest left."
                )

    def _score(self) -> float:
        metric, scored = self.record.task.measure, self.scored()
        if not own.is_own(metric):
            return metric.score(scored)
        if (self.path / kept.FILE).exists():
            saved = kept.Kept.read(self.path)
            if math.isclose(saved.checksum, kept.checksum(scored), rel_tol=1e-9):
                return saved.score
        raise UndefinedMetricError(f"{metric.title} has no value over these folds. Run the backtest again.")


def holds_run(path: Path) -> bool:
    return any(map(_has_record, [path, *_subfolders(path)]))


def open_folder(path: Path) -> RunFolder:
    if holds_run(path) and not _has_record(path):
        return Folds(path)
    if not _has_record(path) and (
        inside := [entry.name for entry in sorted(path.glob("*")) if holds_run(entry)]
    ):
        raise DataError(f"{path} is not a run folder. Name one that it holds: {listed(inside)}.")
    return RunFolder(path, Record.read(path))


def keep_pooled(path: Path, task: Task) -> None:
    """Score one predictor's folds by the user's own metric, since opening them will run no code."""
    if not (own.is_own(task.measure) and holds_run(path)):
        return
    (path / kept.FILE).unlink(missing_ok=True)
    if not (folds := Folds(path)).record.error:
        with suppress(UndefinedMetricError):  # the folds' own records say why
            kept.work_out(own.with_code(task.measure), folds.scored(), folds.record.overlap).write(path)


def _after(days: list[DayRecord], earlier: list[DayRecord]) -> list[DayRecord]:
    last: Any = earlier[-1].date if earlier else None
    return [day for day in days if last is None or day.date > last]


def _has_record(path: Path) -> bool:
    return (path / run_folder.RECORD).exists()


def _subfolders(path: Path) -> list[Path]:
    """Those that are named as folds are: FIRST-LAST."""
    return sorted(entry for entry in path.glob("*-*") if _FOLD.fullmatch(entry.name) and entry.is_dir())
