"""Works out what full days would cost from days that had only some of their steps.

Each argument is a run's `resources` table: `full` for the first days as they are, and `thin` and `denser` for
all of the horizon's days.
"""

import numpy as np
import polars as pl

from tickgate.results.budget import NOISE_BYTES, NOISE_SECONDS, Array

_UNNOTICED_SECONDS = 10  # or a quarter of the timeout
_UNNOTICED_GROWTH_SECONDS = 5e-4  # in the usual batch
_UNNOTICED_GROWTH_BYTES = 5e6  # on each full day
# A difference between two replays is noise up to this share of the reading, and this amount.
_NOISE = {
    "usual": (0.25, 1e-4),
    "extra": (0.1, NOISE_SECONDS),
    "slowest_seconds": (0.1, NOISE_SECONDS),
    "memory_bytes": (0, NOISE_BYTES),
}


def is_level(full: pl.DataFrame, thin: pl.DataFrame, timeout: float | None) -> bool:
    """Whether nothing grows, and no batch would stand out even if all its cost were due to the rows."""
    unnoticed = min(_UNNOTICED_SECONDS, (timeout or np.inf) / 4) * _steps(thin) / _steps(full)
    for days, allowed_bytes in ((full, _UNNOTICED_GROWTH_BYTES * (full.height - 2)), (thin, 3 * NOISE_BYTES)):
        usual, slowest, memory = (
            days[name].to_numpy()[1:] for name in ("median_seconds", "slowest_seconds", "memory_bytes")
        )
        early, late = (np.median(half) for half in np.array_split(usual, 2))
        if late > 1.25 * early + _UNNOTICED_GROWTH_SECONDS or (slowest - 2 * usual).max() > unnoticed:
            return False
        # Under an early peak that is higher, growth is still growth.
        if (memory - np.minimum.accumulate(memory)).max() > allowed_bytes:
            return False
    return True


def scale_up(
    full: pl.DataFrame, thin: pl.DataFrame, denser: pl.DataFrame | None = None
) -> tuple[pl.DataFrame, bool]:
    """The horizon's days at full size, and whether the thinned days foretold those that `full` has.

    A day's cost is taken as a fixed part and a part that grows with the steps. Two sizes tell them apart.
    """
    reach = 0.0 if denser is None else (_steps(full) - _steps(denser)) / (_steps(denser) - _steps(thin))
    seen, small, large = _costs(full), _costs(thin), _costs(thin if denser is None else denser)
    costs, foretold = {}, True
    for name, (share, amount) in _NOISE.items():
        rise = large[name] - small[name]
        line = large[name] + reach * np.where(rise > share * small[name] + amount, rise, 0)
        known = line[: full.height]
        if name != "usual":
            foretold &= bool(
                seen[name][1:].max() <= 1.5 * known[1:].max() + (1 + reach) * amount + _jitter(seen, name)
            )
        shortfall = np.median((seen[name] - known)[full.height // 2 :])
        later = line[full.height :] + (shortfall if name == "usual" else max(shortfall, 0))
        costs[name] = np.concatenate([seen[name], np.maximum(later, 0)])
    days = pl.DataFrame(costs).with_columns(
        scored=thin["scored"], total_seconds=pl.col("usual") * (_steps(full) - 1) + pl.col("extra")
    )
    return days, foretold


def _jitter(seen: dict[str, Array], name: str) -> float:
    """Ordinary batches vary, and over a full day that adds up."""
    return float(np.median(seen["day"])) / 2 if name == "extra" else 0.0


def _steps(days: pl.DataFrame) -> float:
    return float(days["batches"].to_numpy().mean())


def _costs(days: pl.DataFrame) -> dict[str, Array]:
    """A day's time is its usual batch, for each step but one, and the extra that the slow batches add."""
    usual = pl.col("median_seconds")
    table = days.select(
        "slowest_seconds",
        "memory_bytes",
        usual=usual,
        day=usual * (pl.col("batches") - 1),
        extra=pl.col("total_seconds") - usual * (pl.col("batches") - 1),
    )
    return {column.name: column.to_numpy().astype(float) for column in table}
