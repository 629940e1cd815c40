"""Works out what full days would cost from days that had only some of their steps.

Each argument is a run's `resources` table: `full` for the first days as they are, and `thin` and `denser` for
all of the horizon's days.
"""

import numpy as np
import polars as pl

from tickgate.results.budget import NOISE_BYTES, NOISE_SECONDS, Array, memory_limit
from tickgate_core.task import Limits

_UNNOTICED_SECONDS, _UNNOTICED_USUAL_SECONDS, _UNNOTICED_BYTES = 10, 0.015, 6e8
_THIN_SHARE = 0.04  # of that growth, which thinned days may show
# A difference between two replays is noise up to this share of the reading, and this amount.
_NOISE = {
    "usual": (0.25, 1e-4),
    "extra": (0.1, NOISE_SECONDS),
    "slowest_seconds": (0.1, NOISE_SECONDS),
    "memory_bytes": (0, NOISE_BYTES),
}


def is_level(full: pl.DataFrame, thin: pl.DataFrame, limits: Limits) -> bool:
    """Whether nothing grows or stands out by enough to matter, even if all its cost were due to the rows."""
    horizon, steps = thin.height, _steps(full)
    # What may go unnoticed by the horizon's end: at most a quarter of the room left under each limit.
    spare_seconds = (limits.total_timeout or np.inf) / horizon - full["total_seconds"].to_numpy()[1:].mean()
    spare_bytes = (memory_limit(limits) or np.inf) - full["memory_bytes"].to_numpy().max()
    batch = min(_UNNOTICED_SECONDS, (limits.timeout or np.inf) / 4, spare_seconds / 4)
    usual = min(_UNNOTICED_USUAL_SECONDS, spare_seconds / 4 / steps)
    memory = min(_UNNOTICED_BYTES, spare_bytes / 4)
    # Each replay has seen only a share of the horizon's rows.
    early, thinned = (full.height - 2) / horizon, _steps(thin) / steps
    return _stays_within(full, early * batch, early * usual, early * memory) and _stays_within(
        thin, thinned * batch, _THIN_SHARE * usual, _THIN_SHARE * memory
    )


def _stays_within(days: pl.DataFrame, batch_seconds: float, usual_seconds: float, more_bytes: float) -> bool:
    usual, slowest, memory = (
        days[name].to_numpy()[1:] for name in ("median_seconds", "slowest_seconds", "memory_bytes")
    )
    early, late = (np.median(half) for half in np.array_split(usual, 2))
    grown = memory - np.minimum.accumulate(memory)  # also beneath an early peak
    # Two days may go three times as far: a busy machine stalls now and then, but a refit comes again.
    return bool(late - 1.25 * early <= usual_seconds) and all(
        highest[-1] <= 3 * allowed and (highest[:-2] <= allowed).all()
        for highest, allowed in ((np.sort(slowest - 2 * usual), batch_seconds), (np.sort(grown), more_bytes))
    )


def scale_up(
    full: pl.DataFrame, thin: pl.DataFrame, denser: pl.DataFrame | None = None, *, at_worst: bool = False
) -> tuple[pl.DataFrame, bool]:
    """The horizon's days at full size, and whether the thinned days foretold those that `full` has.

    A day's cost is taken as a fixed part and a part that grows with the steps. Two sizes tell them apart.
    `at_worst`, a slow batch that took a little longer on the denser days did so because of their rows.
    """
    reach = 0.0 if denser is None else (_steps(full) - _steps(denser)) / (_steps(denser) - _steps(thin))
    seen, small, large = _costs(full), _costs(thin), _costs(thin if denser is None else denser)
    jitter = np.median(seen["usual"]) * _steps(full) / 2  # ordinary batches vary, and over a day that adds up
    costs, foretold = {}, True
    for name, (share, amount) in _NOISE.items():
        rise = large[name] - small[name]
        noise = amount + (0 if at_worst and name != "usual" else share * small[name])
        line = large[name] + reach * np.where(rise > noise, rise, 0)
        known = line[: full.height]
        blur = (1 + reach) * amount + (jitter if name == "extra" else 0)
        foretold &= name == "usual" or bool(seen[name][1:].max() <= 1.5 * known[1:].max() + blur)
        shortfall = np.median((seen[name] - known)[full.height // 2 :])
        later = line[full.height :] + (shortfall if name == "usual" else max(shortfall, 0))
        costs[name] = np.concatenate([seen[name], np.maximum(later, 0)])
    days = pl.DataFrame(costs).with_columns(
        scored=thin["scored"], total_seconds=pl.col("usual") * (_steps(full) - 1) + pl.col("extra")
    )
    return days, foretold


def _steps(days: pl.DataFrame) -> float:
    return float(days["batches"].to_numpy().mean())


def _costs(days: pl.DataFrame) -> dict[str, Array]:
    """A day's time is its usual batch, for each step but one, and the extra that the slow batches add."""
    usual = pl.col("median_seconds")
    table = days.select(
        "slowest_seconds",
        "memory_bytes",
        usual=usual,
        extra=pl.col("total_seconds") - usual * (pl.col("batches") - 1),
    )
    return {column.name: column.to_numpy().astype(float) for column in table}
