"""A run folder, opened."""

import math
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from statistics import median_high
from typing import Any

import numpy as np
import polars as pl

from tickgate import wording
from tickgate.printing import Printable, render
from tickgate.results import summary, tables
from tickgate.results.baselines import Baselines, Lead
from tickgate.results.budget import Budget, project
from tickgate.results.folds import Folds, RunFolder, open_folder
from tickgate.results.profile import Profile
from tickgate.results.trading import Trading
from tickgate_core.errors import DataError, UndefinedMetricError
from tickgate_core.metrics.days import Breakdown, DaySums
from tickgate_core.metrics.kept import Kept, KeptDays
from tickgate_core.metrics.metric import Metric, batch_columns
from tickgate_core.metrics.own import is_own
from tickgate_core.metrics.rows import long_rows, scored_rows
from tickgate_core.paths import PathArgument
from tickgate_core.record import Record


class Run(Printable):
    """A run's score and tables. For a failed one, the frames hold what was answered before.

    Args:
        folder: A run folder, or a backtest's folder for one predictor, whose folds then count as one run.
        record: The folder's record, if it is already at hand.
    """

    def __init__(self, folder: "PathArgument | Run", record: Record | None = None) -> None:
        self.folder: Path = folder.folder if isinstance(folder, Run) else Path(folder)
        if isinstance(folder, Run):
            self._files: RunFolder = folder._files
        else:
            self._files = RunFolder(self.folder, record) if record else open_folder(self.folder)
        self.record: Record = record or self._files.record
        self.task, self.status, self.error = self.record.task, self.record.status, self.record.error
        self.score, self.rows, self.batches = self.record.score, self.record.rows, self.record.batches

    @property
    def folds(self) -> list["Run"]:
        """The folds in order, if this run is made of a backtest's."""
        if not isinstance(self._files, Folds):
            return []
        self._files.require_unchanged()
        return [Run(part.path, part.record) for part in self._files.parts]

    @cached_property
    def metric(self) -> Metric:
        metric = self.task.measure
        if is_own(metric) and self.score is not None:
            return replace(metric, title=self._kept.title, higher_is_better=self._kept.higher_is_better)
        return metric

    @property
    def submission(self) -> pl.DataFrame:
        return self._files.table("submission")

    @property
    def solution(self) -> pl.DataFrame:
        """The keys, weights and labels, row for row with `submission`."""
        return self._files.table("solution")

    @cached_property
    def scored(self) -> pl.DataFrame:
        """The scored rows: id, date, time, symbol, weight, target, prediction, and rate if there is one."""
        return self._files.scored()

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """Every prediction, labelled or not, with its date, time and symbol."""
        rows = long_rows(self.solution, self.submission, self.task)
        return rows[[*batch_columns(rows), "symbol", "prediction"]]

    @cached_property
    def by_batch(self) -> pl.DataFrame:
        return self._files.table("batches")

    @cached_property
    def breakdown(self) -> Breakdown:
        if not is_own(self.metric):
            return DaySums(self.scored, self.metric, self.record.overlap)
        if self.score is None:
            raise UndefinedMetricError(f"{self.folder} has no score: {self.record.no_score}")
        return KeptDays(self._kept)

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The score's 95% interval, from resampling whole days. `None` if the days are too few."""
        if self.score is None:
            return None
        sums = [day.sums for day in self.record.days if day.scored_rows]
        if is_own(self.metric) or not all(sums):
            return self.breakdown.interval()
        # Every summary shows it, and a long run's rows would take gigabytes.
        return DaySums.without_rows(np.array(sums), self.metric, self.record.overlap).interval()

    @cached_property
    def reference(self) -> Breakdown | None:
        """How the metric's reference fares on these rows, unless it only predicts 0."""
        reference = self.metric.reference
        if not (reference and reference.constant) or is_own(self.metric):
            return None
        rows = self.scored.with_columns(prediction=reference.constant)
        return DaySums(rows, self.metric, self.record.overlap)

    @cached_property
    def lead(self) -> Lead | None:
        """The paired difference from the metric's reference, such as buy and hold, if it has one."""
        if self.score is None or not (self.metric.reference and self.reference):
            return None
        return self._lead_over(self.metric.reference.title, self.reference)

    @cached_property
    def against_last(self) -> Lead | None:
        """The paired difference from the built-in `last`, for a task of one's own that is not a ranking."""
        if self.score is None or is_own(self.metric) or not self._files.has("last"):
            return None
        last = self._files.table("last")
        last = last.select(pl.all().clip(*self.task.clip)) if self.task.clip else last
        other = DaySums(scored_rows(self.solution, last, self.task), self.metric, self.record.overlap)
        return None if math.isnan(other.score) else self._lead_over("last, the newest known label,", other)

    @cached_property
    def by_day(self) -> pl.DataFrame:
        cumulative = pl.Series(self.breakdown.cumulative(), nan_to_null=True)
        return self._by("date").with_columns(cumulative=cumulative)

    @cached_property
    def by_symbol(self) -> pl.DataFrame:
        return self._by("symbol")

    @cached_property
    def by_time(self) -> pl.DataFrame:
        return self._by("time")

    @cached_property
    def deciles(self) -> pl.DataFrame:
        """The mean label in each tenth of the predictions: of a batch's, for a metric across symbols."""
        return tables.deciles(self.scored, within_batches=self.metric.across_symbols)

    @cached_property
    def ic(self) -> pl.DataFrame:
        """For a ranking task: each batch's IC, and their cumulative sum."""
        return self._trading.ic()

    @cached_property
    def quantiles(self) -> pl.DataFrame:
        """For a ranking task: each fifth's label less its batch's mean, with an interval."""
        return self._trading.quantiles()

    @property
    def spread(self) -> pl.DataFrame:
        """For a ranking task: each batch's top fifth less its bottom fifth, and the turnover of both."""
        return self._trading.spread

    @cached_property
    def break_even(self) -> pl.DataFrame:
        """For a ranking task: the mean spread and turnover, and the trading cost that uses the spread up."""
        return self._trading.break_even()

    @cached_property
    def late(self) -> pl.DataFrame:
        """For a ranking task: the score when each prediction is used some batches late."""
        return self._trading.late()

    @cached_property
    def distributions(self) -> pl.DataFrame:
        return tables.distributions(self.scored)

    @cached_property
    def baselines(self) -> pl.DataFrame:
        """The score of each constant, of the best one, and of random predictions, as the metric allows."""
        return self._baselines.table()

    @cached_property
    def close_up(self) -> pl.DataFrame | None:
        """The scores of constants near the best one, where `baselines` is too coarse to show the gap."""
        return None if self.score is None else self._baselines.close_up(self.score)

    @cached_property
    def resources(self) -> pl.DataFrame:
        """Latency and memory by day."""
        return tables.resources(self.by_batch, self.record.days)

    @cached_property
    def budget(self) -> Budget:
        if isinstance(self._files, Folds):
            return Budget("each fold has its own projection")
        # A failed run's last day is cut short, and has no reading of memory.
        days = [day for day in self.record.days if day.memory_bytes or not self.error]
        resources = self.resources.head(len(days)) if days else pl.DataFrame()
        return project(resources, self.record.startup_seconds + self.record.refit_seconds, self.task.limits)

    @cached_property
    def profile(self) -> Profile | None:
        """The predictor's hottest lines, if it was run with `profile=True`."""
        return Profile.read(self._files.path)

    def require_score(self) -> float:
        if self.score is None:
            raise DataError(f"{self.folder} has no score: {self.record.no_score}")
        return self.score

    def facts(self) -> list[tuple[str, str]]:
        """What was run and what it took, as named lines."""
        folds = self._files.spans() if isinstance(self._files, Folds) else []
        return summary.facts(self.record, self.budget, folds)

    def to_dict(self) -> dict[str, Any]:
        more: dict[str, Any] = {"folder": str(self.folder), "budget": self.budget.to_dict()}
        more |= {"interval": self.interval} | ({"lead": asdict(self.lead)} if self.lead else {})
        return self.record.to_dict() | more | ({"profile": self.profile.to_dict()} if self.profile else {})

    def _text(self) -> str:
        lines = [("score", summary.score_line(self.record, self.metric, self.interval))]
        lines += [("to beat", str(self.lead))] if self.lead else []
        parts = [wording.table([*lines, *self.facts(), ("saved", str(self.folder))])]
        if self.record.unlabelled_rows and not (self.record.scored_rows or self.error):
            parts.append(summary.newest_predictions(self.predictions, self.task))
        return "\n\n".join([*parts, *([str(self.profile)] if self.profile else [])])

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.status}, score {self.score}>"

    def _repr_html_(self) -> str:
        to_beat = [("to beat", str(self.lead))] if self.lead else []
        return render("card.html", run=self, facts=to_beat + self.facts())

    @cached_property
    def _kept(self) -> Kept:
        self._files.require_unchanged()
        return Kept.read(self._files.path)

    @cached_property
    def _baselines(self) -> Baselines:
        if is_own(self.metric):
            raise UndefinedMetricError(f"Baselines would need the code of {self.metric.title}. Use compare.")
        return Baselines(self.scored, self.metric, self.task)

    def _by(self, key: str) -> pl.DataFrame:
        return tables.score_by(key, self.scored, self.breakdown.by(key))

    def _lead_over(self, title: str, other: Breakdown) -> Lead:
        difference = self.require_score() - other.score
        return Lead(title, other.score, difference, self.breakdown.interval(minus=other))

    @cached_property
    def _trading(self) -> Trading:
        if not self.metric.across_symbols or is_own(self.metric):
            raise UndefinedMetricError(
                f"That table is for ic, rank_ic and rank_ic_sharpe, not {self.metric.title}."
            )
        record = self.record
        holding = record.label_batches or record.overlap * median_high(day.batches for day in record.days)
        rows = long_rows(self.solution, self.submission, self.task)
        return Trading(rows, self.metric, record.overlap, holding)
