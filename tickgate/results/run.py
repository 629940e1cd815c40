"""A run folder, opened."""

from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from tickgate.results import tables
from tickgate.results.budget import Budget, project
from tickgate.results.intervals import DaySums
from tickgate.results.summary import summarise
from tickgate_core import record as run_folder
from tickgate_core.errors import DataError
from tickgate_core.metrics.catalog import Metric
from tickgate_core.metrics.rows import scored_rows
from tickgate_core.paths import PathArgument
from tickgate_core.record import Record
from tickgate_gateway.data.files import reading, scan_parquet


class Run:
    """`Run(folder)` opens an earlier run. For a failed one, the frames hold what was answered before."""

    def __init__(self, folder: "PathArgument | Run", record: Record | None = None) -> None:
        self.folder: Path = folder.folder if isinstance(folder, Run) else Path(folder)
        self._home: Path = folder._home if isinstance(folder, Run) else self.folder.absolute()
        self.record: Record = record or (
            folder.record if isinstance(folder, Run) else Record.read(self.folder)
        )
        self.task, self.status, self.error = self.record.task, self.record.status, self.record.error
        self.score, self.rows, self.batches = self.record.score, self.record.rows, self.record.batches
        self.metric: Metric = self.task.measure

    @property
    def submission(self) -> pl.DataFrame:
        return self._table("submission")

    @cached_property
    def scored(self) -> pl.DataFrame:
        """The scored rows: id, date, time, symbol, weight, target and prediction."""
        return scored_rows(self._table("solution"), self.submission, self.task)

    @cached_property
    def by_batch(self) -> pl.DataFrame:
        return self._table("batches")

    @cached_property
    def day_sums(self) -> DaySums:
        return DaySums(self.scored, self.metric)

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The score's 95% interval, from resampling whole days. `None` if the days are too few."""
        return None if self.score is None else self.day_sums.interval()

    @cached_property
    def by_day(self) -> pl.DataFrame:
        scores = tables.score_by("date", self.scored, self.metric)
        return scores.with_columns(cumulative=pl.Series(self.day_sums.cumulative(), nan_to_null=True))

    @cached_property
    def by_symbol(self) -> pl.DataFrame:
        return tables.score_by("symbol", self.scored, self.metric)

    @cached_property
    def by_time(self) -> pl.DataFrame:
        return tables.score_by("time", self.scored, self.metric)

    @cached_property
    def distributions(self) -> pl.DataFrame:
        return tables.distributions(self.scored)

    @cached_property
    def baselines(self) -> pl.DataFrame:
        """The score of each constant, of the best one, and of random predictions."""
        return tables.baselines(self.scored, self.metric, self.task.clip)

    @cached_property
    def resources(self) -> pl.DataFrame:
        """Latency and memory by day."""
        return tables.resources(self.by_batch, self.record.days)

    @cached_property
    def budget(self) -> Budget:
        # A failed run's last day is cut short, and has no reading of memory.
        days = [day for day in self.record.days if day.memory_bytes or not self.error]
        resources = self.resources.head(len(days)) if days else pl.DataFrame()
        return project(resources, self.record.startup_seconds, self.task.limits)

    def require_score(self) -> float:
        if self.score is None:
            raise DataError(f"{self.folder} has no score: {self.record.no_score}")
        return self.score

    def to_dict(self) -> dict[str, Any]:
        return self.record.to_dict() | {"folder": str(self.folder), "budget": self.budget.to_dict()}

    def __str__(self) -> str:
        return summarise(self.record, self.budget, self.metric.title, self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.status}, score {self.score}>"

    def _repr_html_(self) -> str:
        from tickgate.analysis.reporting import render_card

        return render_card(self)

    def _table(self, name: str) -> pl.DataFrame:
        path = self._home / run_folder.table_name(name, whole=not self.error)
        if self.error and not path.exists():
            raise DataError(f"{self.folder} holds no predictions: the run failed before any were saved.")
        with reading(path):
            return scan_parquet(path).collect()
