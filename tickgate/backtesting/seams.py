"""Where a run's days are split, and whether the pieces fit together."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import polars as pl

from tickgate.results.folds import RunFolder
from tickgate_core.calendar import Date
from tickgate_core.errors import counted
from tickgate_core.record import Stretch

_ROUNDING = 1e-9  # of the day's largest prediction


def plan_stretches(dates: Sequence[Date], workers: int, remembers: int, warmup: int) -> list[Stretch]:
    """The fewest stretches that end soonest.

    Each but the first starts `remembers` days before its seam, the last day of the one before. No seam lies
    in the warm-up, where a predictor may answer without looking.
    """
    again = remembers + 1  # days that two neighbours both replay

    def split(pieces: int) -> list[tuple[int, int, int]]:
        found: list[tuple[int, int, int]] = []
        first = 0
        while first < len(dates):
            start, left = max(0, first - again), pieces - len(found)
            length = ceil((len(dates) - start + (left - 1) * again) / left)
            stop = min(len(dates), max(start + length, first + 1, warmup + 1))
            found.append((start, first, stop))
            first = stop
        return found

    splits = map(split, range(1, min(workers, len(dates)) + 1))
    best = min(splits, key=lambda found: max(stop - start for start, _, stop in found))
    return [Stretch(dates[start], dates[first], dates[stop - 1]) for start, first, stop in best]


def disagreement(earlier: RunFolder, later: RunFolder | None) -> str | None:
    """Why a stretch cannot follow the one before, whose last day is their seam."""
    seam = earlier.record.days[-1]
    same_day = [
        day for day in (later.record.days if later else []) if (day.date, day.rows) == (seam.date, seam.rows)
    ]
    if not (later and same_day):
        return f"a stretch that began late did not get through day {seam.date}"
    if not (seam.scored_rows or seam.unlabelled_rows):
        return f"day {seam.date}, where two stretches meet, is unscored and so proves nothing"
    one, other = (
        frame[:, 1:].cast(pl.Float64).to_numpy()
        for frame in (earlier.rows_of("submission", [seam]), later.rows_of("submission", same_day))
    )
    gaps = np.abs(one - other).max(axis=1)
    if differing := int((gaps > _ROUNDING * np.abs(one).max()).sum()):
        return (
            f"on day {seam.date}, {differing:,} of {counted(len(gaps), 'row')} got another prediction, "
            f"by up to {gaps.max():.3g}, from a stretch that began on day {later.record.days[0].date}"
        )
    return None
