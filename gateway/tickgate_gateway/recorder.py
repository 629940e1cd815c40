"""Turns a replay's steps into a run folder."""

import contextlib
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tickgate_core import record as run_folder
from tickgate_core.errors import (
    BaseTickgateError,
    ErrorKind,
    OutputError,
    TickgateError,
    UndefinedMetricError,
)
from tickgate_core.metrics.rows import scored_rows
from tickgate_core.record import Latency, Record
from tickgate_gateway import output
from tickgate_gateway.data.source import Day, Source
from tickgate_gateway.kaggle_result import kaggle_result
from tickgate_gateway.replay import Replay, Step
from tickgate_gateway.tally import DayTally

_UNFINISHED = TickgateError("the run is still going, or its gateway was killed.", ErrorKind.UNFINISHED)


class Recorder:
    """The folder says "failed" from the start, and "ok" only once every other file is in place."""

    def __init__(self, folder: Path, source: Source, replay: Replay, record: Record) -> None:
        self._folder, self._source, self._replay, self.record = folder, source, replay, record
        self._task = source.task
        self._started = time.monotonic()
        self._tables = {name: output.GrowingParquet(folder / f".{name}.draft") for name in run_folder.TABLES}
        self._tally: DayTally | None = None
        self._days = record.days
        self._r2_parts = np.zeros(2)
        self._write_record(_UNFINISHED)

    def add(self, step: Step) -> None:
        if not step.batch:  # yesterday is written only now, while the server has today to work on
            self._close_day()
            self._tally = DayTally(step.day)
        assert self._tally
        self._tally.steps.append(step)

    def progress(self) -> tuple[int, float | None]:
        """The rows answered, and the score so far if the metric is weighted R²."""
        tally = self._tally
        error, total = self._r2_parts + (tally.r2_parts() if tally else 0)
        score = 1 - error / total if total and self._task.metric == "r2" else None
        return self._total("rows") + (tally.rows if tally else 0), score

    def finish(self, error: BaseTickgateError | None) -> BaseTickgateError | None:
        """Complete the folder. Returns `error`, or the failure to write if there was no other."""
        failed = self._open_batch() if error and not isinstance(error, OutputError) else None
        if error and failed:
            self._place(error, *failed)
        try:
            self._close_day()
            for table in self._tables.values():
                table.close()
            results = self._latency() | ({} if error else self._score())
            for name, table in self._tables.items():
                if table.path.exists():
                    with output.writing(table.path):
                        table.path.rename(self._folder / run_folder.table_name(name, whole=not error))
            if failed:
                self._save_failed_batch(*failed)
            self._write_record(error, results)
        except OutputError as failure:
            error = error or failure
            self._discard_tables()
            with contextlib.suppress(OutputError):
                self._write_record(error)
        return error

    def _close_day(self) -> None:
        tally, self._tally = self._tally, None
        if not (tally and tally.steps):
            return
        try:
            for name, table in self._tables.items():
                table.append(getattr(tally, name)())
        except OutputError:
            self._discard_tables()
            raise
        self._r2_parts += tally.r2_parts()
        self._days.append(tally.summary())

    def _discard_tables(self) -> None:
        self._days.clear()  # the record counts only what the folder holds
        for name, table in self._tables.items():
            with contextlib.suppress(OutputError):
                table.close()
            table.path.unlink(missing_ok=True)
            (self._folder / run_folder.table_name(name, whole=True)).unlink(missing_ok=True)

    def _read(self, name: str) -> pl.DataFrame:
        with self._tables[name].path.open("rb") as file:
            return pl.read_parquet(file)

    def _score(self) -> dict[str, Any]:
        task, metric = self._task, self._task.measure
        if not self._source.truth:
            why = "there are no labels: no solution.parquet beside the test files, and no next day's lags."
            return {"no_score": why}
        if not self._total("scored_rows"):
            return {"no_score": f"nothing was scored: {task.scored} is false on every labelled row."}
        try:
            if task.metric == "r2":  # from the sums, so that a run of any length scores in little memory
                return {"score": metric.from_sums(self._r2_parts)}
            rows = scored_rows(self._read("solution"), self._read("submission"), task)
            return {"score": metric(rows["target"], rows["prediction"], rows["weight"])}
        except UndefinedMetricError as undefined:
            return {"no_score": undefined.message}

    def _latency(self) -> dict[str, Any]:
        if not self._tables["batches"].path.exists():
            return {}
        batches = self._read("batches")
        timed = batches[1:] if batches.height > 1 else batches
        slowest = timed.sort("seconds").row(-1, named=True)
        latency: dict[str, Any] = {
            f"p{level}": timed["seconds"].quantile(level / 100) for level in (50, 90, 99)
        }
        latency |= {"first": batches["seconds"][0], "max": slowest["seconds"]}
        repeats = batches["constant"].drop_nulls().unique_counts().max()
        return {
            "latency": Latency(**latency, slowest_date=slowest["date"], slowest_time=slowest["time"]),
            "constant_batches": repeats or 0,
        }

    def _open_batch(self) -> tuple[Day, pl.DataFrame] | None:
        """The batch that got no good reply, unless the replay stopped outside any."""
        day, index = self._replay.day, self._replay.batch
        return (day, day.batch(index)) if day and index < day.batches else None

    def _place(self, error: BaseTickgateError, day: Day, test: pl.DataFrame) -> None:
        error.date_id, error.time_id = day.date, test[self._task.batch_keys[-1]][0]
        error.batch = f"{self._task.date} {error.date_id}, {self._task.time} {error.time_id}"

    def _save_failed_batch(self, day: Day, test: pl.DataFrame) -> None:
        output.write_frame(self._folder / run_folder.FAILED_BATCH / "test.parquet", test)
        output.write_frame(self._folder / run_folder.FAILED_BATCH / "lags.parquet", day.lags)

    def _total(self, field: str) -> int:
        return sum(getattr(day, field) for day in self._days)

    def _write_record(self, error: BaseTickgateError | None, results: dict[str, Any] | None = None) -> None:
        record = self.record
        record.status, record.error = ("failed", error.record()) if error else ("ok", None)
        record.score, record.no_score = None, "the run failed." if error else None
        record.seconds = time.monotonic() - self._started
        totals = {field: self._total(field) for field in ("rows", "batches", "scored_rows", "clipped")}
        for field, value in (totals | (results or {})).items():
            setattr(record, field, value)
        output.write_json(self._folder / run_folder.RECORD, record.to_dict())
        output.write_json(self._folder / run_folder.KAGGLE_RESULT, kaggle_result(record.error))
