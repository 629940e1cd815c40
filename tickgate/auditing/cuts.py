"""Chooses the batches after which the raw data is cut."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickgate.auditing.ordering import Numbers
from tickgate_core.errors import UsageError, option
from tickgate_core.task import Task
from tickgate_gateway import is_number

Cuts = int | str | None
Shares = NDArray[np.float64]

# In multiples of all the raw rows. With two calls on all of them and some short trials, it makes ten.
_BUDGET, _BUDGET_FOR_AIMED = 7.3, 3.5
_MOST_AIMED = 40
_GOLDEN = 0.6180339887  # its multiples spread evenly, however many are taken


def checked_cuts(given: Cuts) -> Cuts:
    if given is None or str(given).lower() == "all":
        return given and "all"
    if not str(given).isdecimal():
        raise UsageError(f"{option('cuts')} takes a whole number or all, not {given!r}.")
    return int(given)


def choose_cuts(wanted: Cuts, costs: Shares, days: pl.Series, telling: list[int]) -> list[int]:
    """`costs` has the share of the raw rows up to each batch, and `days` each batch's day.

    `telling` has the batches at which a fault on few rows would show, the most telling first.
    """
    last = len(costs) - 1
    if isinstance(wanted, str) or (wanted or 0) >= last or costs[:last].sum() <= _BUDGET * (not wanted):
        return list(range(last))
    # Windows that are not full yet are a kind of gap, and cuts there cost next to nothing.
    early = [batch for batch in (0, 2, 7, 20, 60) if batch < last / 10]
    aimed = list(dict.fromkeys(batch for batch in (*early, *telling) if batch < last))
    spread = list(dict.fromkeys(_spread(costs[:last], days, max(100, 3 * (wanted or 0)))))
    if wanted:
        by_priority = dict.fromkeys([*spread[: -(-wanted // 2)], *aimed, *spread, *range(last)])
        return sorted(islice(by_priority, wanted))
    chosen = _affordable(aimed, costs, _BUDGET_FOR_AIMED)[:_MOST_AIMED]
    return sorted(_affordable([*chosen, *spread[:20]], costs, _BUDGET))


def _affordable(batches: Iterable[int], costs: Shares, budget: float) -> list[int]:
    chosen = []
    for batch in dict.fromkeys(batches):
        if costs[batch] <= budget:
            chosen.append(batch)
            budget -= costs[batch]
    return chosen


def _spread(sizes: Shares, days: pl.Series, count: int) -> Iterator[int]:
    """Inside a week and a month, and so a quarter.

    Every other one is a day's first batch, which brings lags.
    """
    mornings = np.flatnonzero((days != days.shift()).fill_null(True).to_numpy())
    period = days.dt.week().cast(pl.Int64) * 100 + days.dt.month() if days.dtype == pl.Date else days * 0
    is_inside = (period == period.shift(-1)).to_numpy()[mornings[1:] - 1].astype(bool)
    for number in range(count):
        batch = min(int(sizes.searchsorted((0.97 + number * _GOLDEN) % 1 * sizes[-1])), len(sizes) - 1)
        day = int(mornings.searchsorted(batch, "right")) - 1
        steps_back = (step for step in range(min(4, day + 1)) if is_inside[day - step : day - step + 1].all())
        step = next(steps_back, 0)
        yield int(mornings[day - step]) if step or number % 2 else batch


def at_gaps(task: Task, raw: pl.DataFrame, sizes: Numbers) -> list[int]:
    """`sizes` has the number of raw rows up to each batch."""
    batches = {*_at_nulls(task, raw, sizes), *_before_a_rise(np.diff(sizes, prepend=0))}
    return sorted(batches)[: _MOST_AIMED // 2]


def at_odd_rows(features: pl.DataFrame, stops: Numbers, raw_stops: Numbers) -> list[int]:
    """Where `prepare` first drops more rows than before, and where each feature first takes a rare value."""
    batches = [batch + 1 for batch in _before_a_rise(np.diff(raw_stops - stops, prepend=0))]
    for column in (one.cast(pl.Float64) for one in features if is_number(one.dtype)):
        sample = column.gather_every(1 + len(column) // 100_000)
        distance = (column - (sample.median() or 0)).abs()
        edge = (sample - (sample.median() or 0)).abs().quantile(0.999) or 0
        first_rare = ((distance >= edge) & (distance > 0)).arg_true().head(1)
        batches += stops.searchsorted(first_rare, "right").tolist()
    return sorted(batches)


def _at_nulls(task: Task, raw: pl.DataFrame, sizes: Numbers) -> Iterator[int]:
    """For each column, its first null, and its first that follows a value.

    A backward fill shows only there.
    """
    for name in (column.name for column in raw if column.has_nulls() and column.name not in task.labels):
        before = pl.col(name).is_not_null().shift()
        before = before.over(task.symbol) if task.symbol in raw.columns else before
        for is_gap in (pl.col(name).is_null(), pl.col(name).is_null() & before):
            first_gap = raw.select(is_gap.arg_true().head(1)).to_series()
            yield from sizes.searchsorted(first_gap, "right").tolist()


def _before_a_rise(counts: Numbers) -> list[int]:
    """The first batches whose count is below that of the next."""
    return [int(batch) for batch in np.flatnonzero(np.diff(counts) > 0)[:3]]
