"""Where a run's days are split, and whether the pieces fit together."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

import numpy as np
import polars as pl

from tickgate import wording
from tickgate_core.calendar import Date
from tickgate_core.record import RECORD, TABLES, DayRecord, Record, Stretch, table_name
from tickgate_gateway.data.files import reading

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


class Replayed:
    """A stretch's own run folder, whole or not. It may have no record at all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record = Record.read(folder) if (folder / RECORD).exists() else None
        self.days = self.record.days if self.record else []

    def since(self, first: Date) -> tuple[list[DayRecord], dict[str, pl.DataFrame]]:
        """The days from `first` on, and their rows of each table."""
        later = [day for day in self.days if not day.date < first]  # type: ignore[operator]
        return later, {name: self._rows(name, later) for name in TABLES} if later else {}

    def disagreement(self, earlier: "Replayed") -> str | None:
        """Why this stretch cannot follow `earlier`, whose last day is their seam."""
        seam = earlier.days[-1]
        ours = [day for day in self.days if (day.date, day.rows) == (seam.date, seam.rows)]
        if not ours:
            return f"a stretch that began late did not get through day {seam.date}"
        if not (seam.scored_rows or seam.unlabelled_rows):
            return f"day {seam.date}, where two stretches meet, is unscored and so proves nothing"
        one, other = (
            frame[:, 1:].cast(pl.Float64).to_numpy()
            for frame in (earlier._rows("submission", [seam]), self._rows("submission", ours))
        )
        gaps = np.abs(one - other).max(axis=1)
        if differing := int((gaps > _ROUNDING * np.abs(one).max()).sum()):
            return (
                f"on day {seam.date}, {differing:,} of {wording.counted(len(gaps), 'row')} got another "
                f"prediction, by up to {gaps.max():.3g}, from a stretch that began on day {self.days[0].date}"
            )
        return None

    def _rows(self, table: str, days: list[DayRecord]) -> pl.DataFrame:
        assert self.record
        before = self.days[: self.days.index(days[0])]
        start, length = (
            sum(day.batches if table == "batches" else day.rows for day in part) for part in (before, days)
        )
        with reading(path := self.folder / table_name(table, whole=not self.record.error)):
            return pl.read_parquet(path.read_bytes()).slice(start, length)
