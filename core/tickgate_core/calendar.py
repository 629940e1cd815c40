"""Which days there are, and which are replayed."""

import datetime
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from tickgate_core.errors import UsageError, option, require_at_least

Date = int | datetime.date
Days = str | Date | range | tuple[Date | str | None, Date | str | None] | None


@dataclass(frozen=True)
class Calendar:
    """The dates that a table has, in order. Days count positions in it, so a weekend is no gap."""

    dates: Sequence[Date]

    def position(self, date: Date) -> int:
        """How many of the dates lie before this one."""
        return bisect_left(self.dates, date)

    def between(self, first: Date | None, last: Date | None) -> list[Date]:
        """Both ends count, and `None` is an open end."""
        for end in (first, last):
            if end is not None and self.dates and isinstance(end, int) != isinstance(self.dates[0], int):
                raise UsageError(
                    f"{option('days')} names {end}, but the data's dates look like {self.dates[0]}."
                )
        start = 0 if first is None else self.position(first)
        stop = len(self.dates) if last is None else self.position(last) + (last in self.dates)
        return list(self.dates[start:stop])


@dataclass(frozen=True)
class Span:
    """Which days to replay, inclusive and in the data's own dates."""

    first: Date | None = None
    last: Date | None = None
    warmup: int = 0  # days at the start that go unscored
    gap: int = 0  # days before the start that the predictor does not see
    refit: int | None = None  # `fit` is called again after every so many days
    most: int | None = None  # keep only this many days, from the end
    part: tuple[Date, Date] | None = None  # replay only these days, just as the whole span would have them

    def __post_init__(self) -> None:
        require_at_least(0, warmup_days=self.warmup, gap_days=self.gap)
        require_at_least(1, refit_days=1 if self.refit is None else self.refit)

    @classmethod
    def of(cls, days: Days, warmup: int = 0, gap: int = 0) -> "Span":
        if days is None:
            return cls(None, None, warmup, gap)
        if isinstance(days, range):
            if days.step != 1:
                raise UsageError(f"A replay skips no days, so {option('days')} cannot be {days}.")
            return cls(days.start, days.stop - 1, warmup, gap)
        if isinstance(days, str) and days.strip():
            ends: Sequence[object] = days.split(":")
        else:
            ends = days if isinstance(days, tuple | list) else [days]
        try:
            first, last = map(_date, [*ends, *ends] if len(ends) == 1 else ends)
        except ValueError:
            raise UsageError(
                f"{days!r} is not a range of days. Write FIRST:LAST, FIRST:, :LAST or one date, "
                "as whole numbers or as in 2024-01-31."
            ) from None
        return cls(first, last, warmup, gap)


def _date(value: object) -> Date | None:
    if isinstance(value, datetime.date):
        return datetime.date(value.year, value.month, value.day)
    if not (text := "" if value is None else str(value).strip()):
        return None
    return int(text) if re.fullmatch(r"-?\d+", text) else datetime.date.fromisoformat(text)
