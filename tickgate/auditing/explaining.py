"""Turns what differs at each cut into one finding for each column, with its likely cause."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from statistics import median_high

import polars as pl

from tickgate.auditing.differences import Difference
from tickgate.auditing.results import Finding
from tickgate_core.delays import as_duration
from tickgate_core.task import Task
from tickgate_gateway import day_of

_WHOLE_SAMPLE = (
    "It depends on the whole sample, as a mean, a rank over time or a scaler that is fitted on all rows "
    "does, or a shift that runs from one symbol into the next."
)
_GAPS = "It is wrong only at some cuts. A gap that is filled backwards or interpolated is the usual cause."
_SHIFT = "A negative shift, a centred window, or a label that is used before it arrives is the usual cause."
_PERIOD = (
    "A figure of a whole day, week, month or quarter that is joined onto its own rows is the usual cause, "
    "or else a centred window."
)
_DROPPED = (
    "Recent rows come and go. A closing drop_nulls() is the usual cause: keep the rows that have no label "
    "yet. Times that are moved back, as by a change of zone, do the same."
)
_SELECTED = (
    "Rows come and go with what happens later, as when only the symbols that lasted or did well are kept, "
    "or a symbol gets rows from before it is listed."
)


@dataclass(frozen=True)
class Sighting:
    """A difference at the cut after batch number `cut`. Its first row is in batch `first`."""

    difference: Difference
    cut: int
    first: int

    @property
    def reach(self) -> int:
        return self.cut - self.first + 1


class Explainer:
    """`batches` has the keys of each batch of `rows`."""

    def __init__(self, task: Task, rows: pl.DataFrame, batches: pl.DataFrame, cuts: int) -> None:
        self._task, self._rows, self._batches, self._cuts = task, rows, batches, cuts

    def finding(self, sightings: list[Sighting]) -> Finding:
        """The sightings are of one column, in the order of their cuts."""
        first, latest = sightings[0], sightings[-1]
        finding = replace(
            plain_finding(first.difference),
            cut=" ".join(map(str, self._batches.row(first.cut))),
            reads_ahead=median_high(one.reach for one in sightings),
        )
        # At an early cut any look-ahead reaches back to the start, so the latest says the most.
        is_unbounded = latest.reach > max(latest.cut, len(self._batches) / 2) / 2
        finding = replace(finding, reads_ahead=latest.reach) if is_unbounded else finding
        if (name := finding.column) is None:
            is_recent = not is_unbounded and first.difference.found == "absent"
            return replace(finding, kind="rows", cause=_DROPPED if is_recent else _SELECTED)
        if name in (*self._task.labels, self._task.known):
            return self._label_finding(finding, sightings, is_unbounded)
        return replace(finding, cause=_WHOLE_SAMPLE if is_unbounded else self._cause(name, sightings))

    def _cause(self, name: str, sightings: list[Sighting]) -> str:
        for label in self._task.labels:
            if self._rows[name].equals(self._rows[label]):
                return f"It is the label {label} under another name."
        if len(sightings) < self._cuts / 2:
            return _GAPS
        is_steady = 4 * max(Counter(one.reach for one in sightings).values()) > 3 * len(sightings)
        return _SHIFT if is_steady or sightings[-1].difference.found is None else _PERIOD

    def _label_finding(self, finding: Finding, sightings: list[Sighting], is_unbounded: bool) -> Finding:
        finding, stated = replace(finding, kind="label"), self._task.delays.get(finding.column or "")
        if is_unbounded:
            return replace(finding, cause=f"No delay would be right. {_WHOLE_SAMPLE}")
        if self._task.known:
            cause = f"It needs raw rows from after the time that {self._task.known} gives."
            return replace(finding, cause=cause)
        delay: int | str
        if isinstance(stated, int) or self._batches.schema.dtypes() == [pl.Date]:
            delay = max(map(self._own_days, sightings))
        else:
            delay = as_duration(self._longest(max(one.reach for one in sightings)))
        cause = f"It is not known by its delay. Use delay = {json.dumps(delay)}."
        return replace(finding, delay=delay, cause=cause)

    def _own_days(self, sighting: Sighting) -> int:
        """The most days that a symbol has, from its first row at fault up to the cut."""
        task = self._task
        day = day_of(task.date, self._rows.schema[task.date]).alias("day")
        symbol = (pl.col(task.symbol) if task.symbol else pl.lit(0)).alias("symbol")
        last = self._batches[sighting.cut].select(day).item()
        starts = sighting.difference.rows.select(symbol, start=day).group_by("symbol").min()
        days = self._rows.filter(day.is_between(starts["start"].min(), last)).select(day, symbol).unique()
        counts = days.join(starts, "symbol").filter(pl.col("day") >= pl.col("start")).group_by("symbol").len()
        return int(counts["len"].to_numpy().max())

    def _longest(self, batches: int) -> int:
        """The most nanoseconds that so many batches ever span, as they do over a night or a weekend."""
        keys, task = self._batches, self._task
        moments = keys[task.date].dt.epoch("ns")
        if task.time and keys.schema[task.date] == pl.Date:
            moments += keys[task.time].cast(pl.Int64)
        return int(moments.diff(batches).drop_nulls().to_numpy().max())


def plain_finding(difference: Difference) -> Finding:
    """Its column, first row and values, with no cause yet."""
    row = {key: str(value) for key, value in difference.rows.row(0, named=True).items()}
    return Finding("feature", "", difference.column, row, _text(difference.expected), _text(difference.found))


def _text(value: object) -> str:
    return "null" if value is None else f"{value:.9g}" if isinstance(value, float) else str(value)
