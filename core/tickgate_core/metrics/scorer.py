"""Scores a run as it goes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tickgate_core.errors import UndefinedMetricError
from tickgate_core.metrics import own
from tickgate_core.metrics.formulas import Array
from tickgate_core.metrics.kept import work_out
from tickgate_core.metrics.rows import group_numbers
from tickgate_core.task import Task


class Scorer:
    """Keeps only a few sums where the metric allows it, so that a run of any length takes little memory."""

    def __init__(self, task: Task, overlap: int) -> None:
        self._metric, self._overlap = own.with_code(task.measure), overlap
        # Which classes there are is known only at the end.
        self._runs = bool(self._metric.terms) and self._metric.predicts == "number"
        self._sums: Array | None = None

    def add(self, scored: pl.DataFrame) -> dict[Any, list[float]]:
        """Take the scored rows of some more days. Returns each day's sums, if the metric has any."""
        if not (self._runs and scored.height):
            return {}
        dates, day = group_numbers(scored["date"])
        try:
            sums = self._metric.sums(self._metric.columns(scored), day)
        except UndefinedMetricError:  # `finish` meets it again, and says why
            self._runs, self._sums = False, None
            return {}
        self._sums = sums.sum(axis=0) + (0 if self._sums is None else self._sums)
        return dict(zip(dates, sums.tolist(), strict=True)) if np.isfinite(sums).all() else {}

    def so_far(self) -> float | None:
        try:
            return None if self._sums is None else self._metric.from_sums(self._sums)
        except UndefinedMetricError:
            return None

    def finish(self, read_all_scored: Callable[[], pl.DataFrame], folder: Path) -> float:
        """The score, or `UndefinedMetricError`. For a user's metric, `folder` gains what reports need."""
        if own.is_own(self._metric):
            kept = work_out(self._metric, read_all_scored(), self._overlap)
            kept.write(folder)
            return kept.score
        if self._sums is None:
            return self._metric.score(read_all_scored())
        return self._metric.from_sums(self._sums)
