"""A run's time and memory over the length of the hidden test: seen where it got that far, else projected."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickgate.printing import Printable
from tickgate.wording import duration, size
from tickgate_core.errors import counted, option
from tickgate_core.task import Limits

Array = NDArray[np.float64]

MIN_DAYS = 4  # scored ones, after the first day
MONTH = 31  # the longest window, and the longest wait between refits, that a verdict allows for
_NEAR = 0.5  # of a limit
_NOISE = 0.02  # of a reading, and at least:
NOISE_SECONDS, NOISE_BYTES = 0.02, 8e6


@dataclass(frozen=True)
class Projection:
    projected: float
    limit: float | None
    growth_per_day: float

    @property
    def fits(self) -> bool:
        return self.limit is None or self.projected <= self.limit

    @property
    def near(self) -> bool:
        return self.limit is not None and self.projected > _NEAR * self.limit

    def describe(self, unit: Callable[[float], str]) -> str:
        text = unit(self.projected)
        if self.limit and self.fits:
            margin = math.floor(1000 * (1 - self.projected / self.limit)) / 10
            return f"{text} of {unit(self.limit)}, a margin of {margin:g}%"
        return f"{text}, OVER the limit of {unit(self.limit)}" if self.limit else text


@dataclass(frozen=True)
class Budget(Printable):
    """Total time, the slowest batch and peak memory over the horizon, each against its limit.

    Attributes:
        basis: What the figures rest on, or why there are none.
        clear: Whether that is enough for a verdict.
        has_horizon: Whether the task sets one. Without it there is nothing to judge.
    """

    basis: str
    total_seconds: Projection | None = None
    slowest_seconds: Projection | None = None
    peak_memory_bytes: Projection | None = None
    clear: bool = False
    has_horizon: bool = True

    @property
    def fits(self) -> bool | None:
        """`None` if it is unclear."""
        return all(part.fits for _, part, _ in self._parts()) if self.clear else None

    def lines(self, *, brief: bool = True) -> list[str]:
        """If `brief`, one line, and one more for each limit that is near."""
        parts = list(self._parts())
        shown = [(name, part, unit) for name, part, unit in parts if part.near or not brief]
        if parts and not shown and not self.clear:
            return [f"{self.basis}, no limit is near"]
        if parts and not shown:
            return [f"{self.basis}: " + ", ".join(f"{n} {unit(part.projected)}" for n, part, unit in parts)]
        lines = [f"{self.basis}:" if parts else self.basis]
        for name, part, unit in shown:
            what = "the daily cost growing" if part is self.total_seconds else "growing"
            trend = f"; {what} by {unit(part.growth_per_day)} a day" if part.growth_per_day else ""
            lines.append(f"  {name} {part.describe(unit)}{trend}")
        return lines

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"fits": self.fits}

    def _text(self) -> str:
        return "\n".join(self.lines(brief=False))

    def _parts(self) -> Iterator[tuple[str, Projection, Callable[[float], str]]]:
        for name, part, unit in (
            ("total time", self.total_seconds, duration),
            ("slowest batch", self.slowest_seconds, duration),
            ("peak memory", self.peak_memory_bytes, size),
        ):
            if part:
                yield name, part, unit


def project(days: pl.DataFrame, startup_seconds: float, limits: Limits) -> Budget:
    """`days` is a run's `resources` table."""
    horizon = limits.horizon_days
    if not horizon:
        return Budget(
            f"no projection: the task sets no horizon ({option('horizon_days')})", has_horizon=False
        )
    if not days.height:
        return Budget("unclear: no day was finished")
    days = days.with_row_index("day")
    # Days that go unscored here but not in the hidden test may be cheap, so they stand for no others.
    wanted = np.arange(horizon) >= (limits.unscored_days or 0)
    whole = days.height >= horizon and bool((days["scored"].to_numpy()[:horizon] >= wanted).all())
    days = days.head(horizon) if whole else days
    # The first day loads models and has no history to learn from, so it says little about the others.
    scored = days[1:].filter("scored")
    if scored.height < MIN_DAYS and not whole:
        return Budget(f"unclear: too short to tell, which needs {MIN_DAYS} scored days after the first")

    total, least_total = _total(days, wanted, startup_seconds, limits.total_timeout)
    peaks = [_peak(days[1:], "slowest_seconds", horizon, limits.timeout, NOISE_SECONDS)]
    if not days["memory_bytes"].has_nulls():
        peaks.append(_peak(days, "memory_bytes", horizon, memory_limit(limits), NOISE_BYTES))
    clear = whole or scored.height >= 3 * MONTH or least_total > (total.limit or math.inf)
    clear = clear or any(surely_over for _, surely_over in peaks)
    if whole:
        basis = f"seen over all {counted(horizon, 'day')}"
    else:
        seen = counted(days.height, "day")
        basis = f"projected from {seen} to {horizon}"
        basis = basis if clear else f"unclear from {seen} of {horizon}; if they are a guide"
    return Budget(basis, total, peaks[0][0], peaks[1][0] if len(peaks) > 1 else None, clear)


def memory_limit(limits: Limits) -> float | None:
    return limits.memory_gb * 1e9 if limits.memory_gb else None


def _total(
    days: pl.DataFrame, wanted: NDArray[np.bool_], startup: float, limit: float | None
) -> tuple[Projection, float]:
    """The total, and what it would be if no cost grew. `wanted` says which of the horizon's days count."""
    costs, least, growth = np.zeros(len(wanted)), np.zeros(len(wanted)), 0.0
    for scored in (False, True):
        alike = days[1:].filter(pl.col("scored") == scored)
        alike = alike if alike.height else days[1:]
        if alike.height:
            x, y = _series(alike, "total_seconds")
            growth = _growth([(x[part].mean(), y[part].mean()) for part in _thirds(len(x))], NOISE_SECONDS)[0]
            settled, future = slice(len(x) // 3, None), np.flatnonzero(wanted == scored)
            least[future] = y[settled].mean()
            costs[future] = np.maximum(least[future] + growth * (future - x[settled].mean()), 0)
    seen = days.head(len(wanted))
    alike_seen = seen["scored"].to_numpy() == wanted[: seen.height]
    known = np.flatnonzero(alike_seen | (np.arange(seen.height) == 0))
    costs[known] = least[known] = seen["total_seconds"].to_numpy()[known]
    return Projection(startup + float(costs.sum()), limit, growth), startup + float(least.sum())


def _peak(
    days: pl.DataFrame, column: str, horizon: int, limit: float | None, noise: float
) -> tuple[Projection, bool]:
    """The highest reading of the horizon, and whether it is surely past the limit."""
    highest = float(days[column].to_numpy().max(initial=0))
    x, y = _series(days.filter(pl.col("scored") & (pl.col("day") > 0)), column)
    # Peaks, not every day: a refit that comes now and then shows only in them.
    tops = [part[y[part].argmax()] for part in _thirds(len(x))]
    growth, throughout = _growth([(x[top], y[top]) for top in tops], noise, len(x) / 3)
    projected = highest
    if growth:
        top, rise = tops[-1], y - y.min()
        like_it = x[:top][rise[:top] > rise[top] / 4]
        period = x[top] - like_it[-1] if len(like_it) else 1  # a monthly refit may not fall on the last day
        last = x[top] + (horizon - 1 - x[top]) // period * period
        projected = max(highest, y[top] + growth * (last - x[top])) if x[-1] < horizon - 1 else highest
    if growth and x[-1] >= horizon - 1 and not throughout:  # seen to the end, it was one odd day
        growth = 0.0
    lasting = throughout and 2 * len(x) // 3 >= MONTH  # a window would have been full before the last third
    over = (projected if lasting else highest) > (limit or math.inf)
    return Projection(float(projected), limit, growth), bool(over)


def _series(days: pl.DataFrame, column: str) -> tuple[Array, Array]:
    return days["day"].to_numpy().astype(float), days[column].to_numpy().astype(float)


def _thirds(count: int) -> list[NDArray[np.int_]]:
    """The later ones are the longer. There are none unless each has a day."""
    return np.split(np.arange(count), [count // 3, 2 * count // 3]) if count >= 3 else []


def _growth(points: list[tuple[float, float]], noise: float, least_days: float = 0) -> tuple[float, bool]:
    """The rise a day from the second point to the third, and whether the first lies on much the same line."""
    if not points or points[2][1] - points[1][1] <= max(noise, _NOISE * points[1][1]):
        return 0.0, False
    x, y = np.array(points).T
    early, late = np.diff(y) / np.maximum(np.diff(x), least_days)
    return float((early + late) / 2 if abs(early - late) < 0.3 * late else late), bool(early > late / 4)
