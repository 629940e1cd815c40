"""Turns a replay's answers into a run folder."""

import contextlib
import time
from pathlib import Path

import msgspec
import polars as pl

from tickgate_core.competitions import competition_of
from tickgate_core.errors import (
    BaseTickgateError,
    ErrorKind,
    ErrorRecord,
    OutputError,
    UndefinedMetricError,
)
from tickgate_core.metrics.rows import scored_rows
from tickgate_core.metrics.scorer import Scorer
from tickgate_core.record import (
    COUNTS,
    FAILED_BATCH,
    KAGGLE_RESULT,
    RECORD,
    TABLES,
    DayRecord,
    Latency,
    Record,
    table_name,
)
from tickgate_gateway import output
from tickgate_gateway.kaggle_result import kaggle_result

_UNFINISHED = ErrorRecord(ErrorKind.UNFINISHED, "the run is still going, or its gateway was killed.")


class Recorder:
    """The folder says "failed" from the start, and "ok" only once every other file is in place."""

    def __init__(self, folder: Path, record: Record, no_score: str | None = None) -> None:
        """With `no_score`, the run is not scored, for that reason."""
        self._folder, self.record, self._task, self._no_score = folder, record, record.task, no_score
        self._started = time.monotonic()
        self._tables = {name: output.GrowingParquet(folder / f".{name}.draft") for name in TABLES}
        self._scorer = Scorer(record.task, record.overlap)
        self.score_so_far: float | None = None
        self._write_record(_UNFINISHED)

    def add(self, days: list[DayRecord], tables: dict[str, pl.DataFrame]) -> None:
        """The next days, with their rows of each table."""
        try:
            for name, rows in tables.items():
                self._tables[name].append(rows)
        except OutputError:
            self._discard_tables()
            raise
        sums = self._scorer.add(scored_rows(tables["solution"], tables["submission"], self._task))
        self.score_so_far = self._scorer.so_far()
        self.record.days += [msgspec.structs.replace(day, sums=sums.get(day.date)) for day in days]

    def finish(self, error: BaseTickgateError | None) -> BaseTickgateError | None:
        """Complete the folder, and return the run's failure."""
        try:
            for table in self._tables.values():
                table.close()
            self._add_latency()
            if not error:
                self._add_score()
            for name, table in self._tables.items():
                if table.path.exists():
                    with output.writing(table.path):
                        table.path.rename(self._folder / table_name(name, whole=not error))
            for name, frame in error.frames.items() if error else ():
                output.write_frame(self._folder / FAILED_BATCH / f"{name}.parquet", frame)
            self._write_record(error.record() if error else None)
        except OutputError as failure:
            error = error or failure
            self._discard_tables()
            with contextlib.suppress(OutputError):
                self._write_record(error.record())
        return error

    def _discard_tables(self) -> None:
        self.record.days.clear()  # the record counts only what the folder holds
        for name, table in self._tables.items():
            with contextlib.suppress(OutputError):
                table.close()
            table.path.unlink(missing_ok=True)
            (self._folder / table_name(name, whole=True)).unlink(missing_ok=True)

    def _read(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self._tables[name].path.read_bytes())

    def _add_score(self) -> None:
        record, task = self.record, self._task
        record.no_score, scored = None, any(day.scored_rows for day in record.days)
        if self._no_score:
            record.no_score = self._no_score
        elif not record.truth:
            record.no_score = "there are no labels: no solution beside the test files, and no later lags."
        elif not scored and any(day.unlabelled_rows for day in record.days):
            record.no_score = "the replayed days have no labels yet."
        elif not scored:
            record.no_score = f"nothing was scored: {task.scored} is false on every labelled row."
        else:
            try:
                record.score = self._scorer.finish(
                    lambda: scored_rows(self._read("solution"), self._read("submission"), task), self._folder
                )
            except UndefinedMetricError as undefined:
                record.no_score = undefined.message
        competition = competition_of(task)
        is_its_metric = competition and task.metric == competition.task.metric
        if competition and is_its_metric and (record.score or 0) > competition.plausible:
            record.notes.append(
                f"A score above {competition.plausible:g} is far past what is plausible in this competition. "
                "Were the model's weights trained on the days that were replayed?"
            )

    def _add_latency(self) -> None:
        if not self._tables["batches"].path.exists():
            return
        batches = self._read("batches")
        timed = batches[1:] if batches.height > 1 else batches
        date, time, slowest = timed["date", "time", "seconds"].row(timed["seconds"].arg_max() or 0)
        p50, p90, p99 = (timed["seconds"].quantile(level) or 0.0 for level in (0.5, 0.9, 0.99))
        time = time if isinstance(time, int) else str(time)
        self.record.latency = Latency(p50, p90, p99, batches["seconds"][0], slowest, date, time)
        constants = batches["constant"].drop_nulls()
        self.record.constant_batches = max(constants.unique_counts().top_k(1), default=0)

    def _write_record(self, error: ErrorRecord | None) -> None:
        record = self.record
        record.status, record.error = "failed" if error else "ok", error
        if error:
            record.score, record.no_score = None, "the run failed."
        record.seconds = time.monotonic() - self._started
        for name in COUNTS:
            setattr(record, name, sum(getattr(day, name) for day in record.days))
        output.write_json(self._folder / RECORD, record.to_dict())
        output.write_json(self._folder / KAGGLE_RESULT, kaggle_result(error))
