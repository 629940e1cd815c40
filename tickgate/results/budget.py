"""Projects a run's time and memory to the length of the hidden test."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from tickgate.wording import counted, duration, size
from tickgate_core.metrics.formulas import Array
from tickgate_core.task import Limits

MIN_DAYS = 4  # scored ones, after the first day
_SIGNIFICANT = 1.9  # Kendall's z for a rise that counts; four days that all rise just reach it


@dataclass(frozen=True)
class Projection:
    projected: float
    limit: float | None
    growth_per_day: float

    @property
    def fits(self) -> bool:
        return self.limit is None or self.projected <= self.limit

    def describe(self, unit: Callable[[float], str], growing: str = "growing by") -> str:
        text = unit(self.projected)
        if self.limit and self.fits:
            margin = math.floor(1000 * (1 - self.projected / self.limit)) / 10
            text += f" of {unit(self.limit)}, a margin of {margin:g}%"
        elif self.limit:
            text += f", OVER the limit of {unit(self.limit)}"
        return text + (
            f"; {growing} {unit(self.growth_per_day)} a day" if self.growth_per_day else "; steady"
        )


@dataclass(frozen=True)
class Budget:
    basis: str  # what the projection rests on, or why there is none
    total_seconds: Projection | None = None
    slowest_seconds: Projection | None = None
    peak_memory_bytes: Projection | None = None

    @property
    def fits(self) -> bool | None:
        """`None` if the run was too short to tell."""
        parts = [part for part in (self.total_seconds, self.slowest_seconds, self.peak_memory_bytes) if part]
        return all(part.fits for part in parts) if parts else None

    def lines(self) -> list[str]:
        lines = [self.basis]
        if self.total_seconds and self.slowest_seconds:
            lines.append(f"  total time {self.total_seconds.describe(duration, 'the daily cost growing by')}")
            lines.append(f"  slowest batch {self.slowest_seconds.describe(duration)}")
            memory = self.peak_memory_bytes
            lines.append(f"  peak memory {memory.describe(size) if memory else 'not reported by the server'}")
        return lines

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"fits": self.fits}


def project(days: pl.DataFrame, startup_seconds: float, limits: Limits) -> Budget:
    """`days` is a run's `resources` table."""
    horizon = limits.horizon_days
    if not horizon:
        return Budget("no projection: the task sets no horizon (--horizon-days)")
    # The first day loads models and has no history to learn from, so it says little about the others.
    later = days.with_row_index("day")[1:] if days.height else days
    scored = later.filter("scored") if days.height else days
    if scored.height < MIN_DAYS:
        return Budget(f"too short to tell: a projection needs {MIN_DAYS} scored days after the first day")

    unscored = later.filter(~pl.col("scored"))
    unscored_days = min(limits.unscored_days or 0, horizon)
    batches = float(scored["batches"].to_numpy().mean())
    future = np.arange(1, horizon)
    costs = [
        _day_seconds(part, future, batches) for part in (scored, unscored if unscored.height else scored)
    ]
    total = np.where(future < unscored_days, costs[1][0], costs[0][0]).sum()
    total += startup_seconds + days["total_seconds"][0]

    basis = f"projected to {horizon} days of {batches:,.0f} batches from {counted(days.height, 'day')}"
    if unscored_days:
        basis += f", {unscored_days} unscored" + ("" if unscored.height else " (none seen, so at full cost)")
    cap = limits.memory_gb * 1e9 if limits.memory_gb else None
    slowest = [
        _peak(part, column, horizon, limits.timeout)
        for part in (scored, unscored)
        for column in ("first_seconds", "slowest_seconds")
        if part.height
    ]
    has_memory = not days["memory_bytes"].has_nulls()
    return Budget(
        basis + ", by straight-line trends:",
        Projection(float(total), limits.total_timeout, costs[0][1]),
        max(slowest, key=lambda projection: projection.projected),
        _peak(later, "memory_bytes", horizon, cap, days["memory_bytes"][0]) if has_memory else None,
    )


def _day_seconds(days: pl.DataFrame, future: Array, batches: float) -> tuple[Array, float]:
    """Each future day's cost, and its growth. First batches, where models retrain, have their own trend."""
    x, first = days["day"].to_numpy().astype(float), days["first_seconds"].to_numpy()
    others = (days["total_seconds"].to_numpy() - first) / np.maximum(days["batches"].to_numpy() - 1, 1)
    parts = [first, others * (batches - 1)]
    slope = sum(_growth(x, part) for part in parts)
    return np.maximum(np.mean(sum(parts) - slope * x) + slope * future, 0), slope


def _peak(days: pl.DataFrame, column: str, horizon: int, limit: float | None, seen: float = 0) -> Projection:
    x, y = days["day"].to_numpy().astype(float), days[column].to_numpy().astype(float)
    slope = _growth(x, y)
    return Projection(float(max(seen, (y + slope * (horizon - 1 - x)).max())), limit, slope)


def _growth(x: Array, y: Array) -> float:
    """The median slope between pairs of days (Theil-Sen), or 0 unless the rise is more than noise."""
    count = len(x)
    earlier, later = np.triu_indices(count, 1)
    slopes = (y[later] - y[earlier]) / (x[later] - x[earlier])
    deviation = np.sqrt(count * (count - 1) * (2 * count + 5) / 18)
    return max(0.0, float(np.median(slopes))) if np.sign(slopes).sum() > _SIGNIFICANT * deviation else 0.0
