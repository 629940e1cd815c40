"""A run folder, opened."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from tickgate.analysis import tables
from tickgate.analysis.budget import Budget, project
from tickgate.analysis.intervals import DaySums
from tickgate.analysis.summary import summarise
from tickgate.arguments import PathArgument
from tickgate_gateway import run_folder
from tickgate_gateway.data.files import reading, scan_parquet
from tickgate_gateway.metrics.catalog import Metric, find_metric
from tickgate_gateway.metrics.rows import scored_rows
from tickgate_protos.errors import DataError
from tickgate_protos.task import Task


class Run:
    """`Run(folder)` opens an earlier run. For a failed one, the frames hold what was answered before."""

    def __init__(self, folder: "PathArgument | Run", record: dict[str, Any] | None = None) -> None:
        self.folder: Path = folder.folder if isinstance(folder, Run) else Path(folder)
        self._home: Path = folder._home if isinstance(folder, Run) else self.folder.absolute()
        try:
            self.record: dict[str, Any] = record or json.loads((self._home / run_folder.RECORD).read_bytes())
            if self.record["format_version"] > run_folder.FORMAT_VERSION:
                raise DataError(
                    f"{self.folder} was written by a later tickgate. Upgrade tickgate to open it."
                )
            self.task = Task.from_dict(self.record["task"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DataError(f"{self.folder} is not a run folder: {error!r}") from None
        self.status: str = self.record["status"]
        self.score: float | None = self.record["score"]
        self.error: dict[str, Any] | None = self.record["error"]
        self.rows: int = self.record["rows"]
        self.batches: int = self.record["batches"]
        self.metric: Metric = find_metric(self.task.metric)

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
        return tables.resources(self.by_batch, self.record["days"])

    @cached_property
    def budget(self) -> Budget:
        # A failed run's last day is cut short, and has no reading of memory.
        days = [day for day in self.record["days"] if day["memory_bytes"] or not self.error]
        resources = self.resources.head(len(days)) if days else pl.DataFrame()
        return project(resources, self.record["startup_seconds"], self.task.limits)

    def require_score(self) -> float:
        if self.score is None:
            raise DataError(f"{self.folder} has no score: {self.record['no_score']}")
        return self.score

    def to_dict(self) -> dict[str, Any]:
        return self.record | {"folder": str(self.folder), "budget": self.budget.to_dict()}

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
