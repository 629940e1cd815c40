"""The rule: given only what was known at a batch, `prepare` must give what it gives with all the data."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from tqdm import tqdm

from tickgate.auditing.calling import Prepare
from tickgate.auditing.cuts import Cuts, at_gaps, at_odd_rows, choose_cuts
from tickgate.auditing.differences import Expected
from tickgate.auditing.explaining import Explainer, Sighting, plain_finding
from tickgate.auditing.ordering import Numbers, Scale
from tickgate.auditing.raw_labels import RawLabels
from tickgate.auditing.results import Audit, Finding
from tickgate_core.calendar import Span
from tickgate_core.errors import DataError
from tickgate_core.task import Task
from tickgate_gateway import Table, day_of, open_frame

_KEPT_ROWS = 10_000  # of those that differ at one cut
_UNSTABLE = (
    "It differs between two identical calls. A missing seed, or state that is kept, is the usual cause."
)
_IGNORED = "its result is the same whatever values it is given. Compute everything from its argument."


class Auditor:
    """Making one calls `prepare` on all the data.

    `raw` is in order of time, and `table` is where it came from.
    """

    def __init__(self, prepare: Prepare, task: Task, raw: pl.DataFrame, table: Table, scratch: Path) -> None:
        self._prepare, self._task, self._raw = prepare, task, raw
        # Whatever the function keeps from its first call then holds nothing of the future.
        with suppress(DataError):
            prepare(raw.head(raw.height // 20))
        self.rows = rows = prepare.settle(raw)
        self._expected, self._scale = Expected(rows, task), Scale(task, raw, rows)
        self._known, self._now = _timetable(rows, task, table, scratch)
        places = self._scale.place(rows)
        self._stops = np.append(np.flatnonzero(np.diff(places)) + 1, rows.height)  # of each batch
        self._places = places[self._stops - 1]
        self._batches = rows[task.batch_keys][self._stops - 1]
        if rows.select(pl.struct(task.batch_keys).rle_id().max()).item() >= len(self._places):
            raise DataError(
                f"prepare makes several batches of one raw {task.date}, so the audit cannot cut between "
                "them. Name the raw data's column of times as the task's time."
            )
        self._raw_stops, is_restamped = self._find_raw_stops()
        self._raw_labels = RawLabels(task, raw, rows, self._scale, self._known, is_restamped)
        self._too_soon: Counter[str] = Counter()  # at how many cuts each label was right on its own batch

    def audit(self, wanted: Cuts, progress: bool) -> Audit:
        days = self._batches.select(day_of(self._task.date, self.rows.schema[self._task.date])).to_series()
        telling = [*at_gaps(self._task, self._raw, self._raw_stops), *self._at_the_quickest_labels()]
        telling += at_odd_rows(self.rows[list(self._task.features)], self._stops, self._raw_stops)
        cuts = choose_cuts(wanted, self._raw_stops / self._raw.height, days, telling)
        seen: dict[str | None, list[Sighting]] = defaultdict(list)
        errors: dict[int, DataError] = {}
        for cut in tqdm(cuts, "audit", unit="cut", leave=False, delay=0.5, disable=not progress):
            try:
                sightings = self._try(cut)
            except DataError as error:  # it may need more data, which the later cuts have
                errors[cut] = error
                continue
            for one in sightings:
                seen[one.difference.column].append(one)
        tried = [cut for cut in cuts if cut not in errors]
        findings = self._trials(tried, bool(errors)) + self._raising(cuts, errors)
        for finding in findings:  # what is unstable differs at every cut, whether or not it looks ahead
            seen.pop(finding.column if finding.row else "", None)
        explainer = Explainer(self._task, self.rows, self._batches, len(tried))
        findings += [explainer.finding(seen[name]) for name in (None, *self.rows.columns) if name in seen]
        hidden = [name for name in self._task.labels if name in self._raw_labels.labels]
        unhidden = [name for name, count in self._too_soon.items() if 2 * count > len(tried)]
        self._prepare(self._raw)  # last, so that any file that it saves is made from all the data
        cost = self._prepare.rows_given / self._raw.height
        return Audit(findings, len(self._batches), len(tried), len(errors), cost, hidden + unhidden, unhidden)

    def _find_raw_stops(self) -> tuple[Numbers, bool]:
        """How many raw rows each batch may use, those up to its own time; and whether bars are restamped.

        Where bars that are stamped at their start become bars that are stamped at their end, the raw row of
        a batch's own time already belongs to the next batch, and is left out.
        """
        places = self._scale.place(self._raw)
        until: Numbers = places.searchsorted(self._places, "right")
        before: Numbers = places.searchsorted(self._places, "left")
        if (before == until).all():
            return until, False
        batch = int(np.flatnonzero(before < until)[np.count_nonzero(before < until) // 20])
        with suppress(DataError):
            if self._reached(until[batch]) > batch and self._reached(before[batch]) == batch:
                return before, True
        return until, False

    def _at_the_quickest_labels(self) -> Iterator[int]:
        """For each label, the first batch that brings it fewer batches after its row than any other does."""
        for name in self._task.labels:
            now, known = (values[name][self._stops - 1] for values in (self._now, self._known))
            if len(arrivals := (found := now.searchsorted(known))[found < len(now) - 1]):
                yield int(arrivals[(arrivals - np.flatnonzero(found < len(now) - 1)).argmin()])

    def _try(self, cut: int) -> list[Sighting]:
        found = self._result(self._given(cut))
        # If `prepare` moves times forward, the rows that it has made of these must be right already.
        cut = min(max(cut, self._last_batch(found)), len(self._stops) - 2)
        expected = self.rows.head(self._stops[cut])
        found = found.head(int(self._scale.place(found).searchsorted(self._places[cut], "right")))
        arrived = {
            name: known[: expected.height] <= self._time(cut, name) for name, known in self._known.items()
        }
        newest = expected.height - (self._stops[cut - 1] if cut else 0)
        for name in self._task.labels:
            labels = found[name].tail(newest)
            if labels.count() and labels.equals(expected[name].tail(newest)):
                self._too_soon[name] += 1
        differences = self._expected.differences(expected, found, arrived)
        kept = (replace(one, rows=one.rows.head(_KEPT_ROWS).clone()) for one in differences)
        return [Sighting(one, cut, self._last_batch(one.rows.head(1))) for one in kept]

    def _given(self, cut: int) -> pl.DataFrame:
        """The raw rows up to a batch, with null for the labels that have not arrived."""
        return self._raw_labels.hidden(self._raw.head(self._raw_stops[cut]), partial(self._time, cut))

    def _result(self, raw: pl.DataFrame) -> pl.DataFrame:
        return self._prepare(raw).drop_nulls(self._task.keys)

    def _reached(self, raw_rows: int) -> int:
        """The last batch that `prepare` makes of so many raw rows."""
        return self._last_batch(self._result(self._raw.head(raw_rows)))

    def _last_batch(self, rows: pl.DataFrame) -> int:
        return int(self._places.searchsorted(self._scale.place(rows.tail(1))).max(initial=0))

    def _time(self, cut: int, column: str) -> int:
        """The clock's `now` at a batch, on the scale of that column's delay."""
        return int(self._now[column][self._stops[cut] - 1])

    def _trials(self, tried: list[int], has_raised: bool) -> list[Finding]:
        """Calls that show whether the cuts can be believed: the same twice, and one with other values."""
        if not tried:
            return []
        # An eighth of the rows is enough, unless the function needs more.
        eighth = int(self._raw_stops.searchsorted(self._raw.height / 8))
        raw = self._given(min(tried, key=lambda cut: abs(cut - eighth)) if has_raised else eighth)
        one, again = (self._result(raw) for _ in range(2))
        if differences := list(self._expected.differences(one, again, {})):
            return [replace(plain_finding(each), kind="unstable", cause=_UNSTABLE) for each in differences]
        values = raw.drop(self._task.keys, strict=False)
        numbers = [column.name for column in values if column.dtype.is_numeric()]
        other = raw.with_columns(pl.col(numbers) + pl.col(numbers).reverse())
        with suppress(DataError):
            has_labels = one[self._task.target].drop_nulls().n_unique() > 1
            if has_labels and not other.equals(raw) and self._result(other).equals(one):
                return [Finding("ignores_argument", _IGNORED)]
        return []

    def _raising(self, cuts: list[int], errors: dict[int, DataError]) -> list[Finding]:
        """Raising on little data is fair, but the audit must get through at least half of its later cuts."""
        later = [cut for cut in cuts if 2 * self._raw_stops[cut] >= self._raw_stops[cuts[-1]]]
        if 2 * len(failed := [cut for cut in later if cut in errors]) <= len(later):
            return []
        cause = "it works on all the data, but not on most parts of it, so it cannot be audited."
        return [Finding("raises", f"{cause} {errors[failed[-1]]}")]


def _timetable(
    rows: pl.DataFrame, task: Task, raw: Table, scratch: Path
) -> tuple[dict[str, Numbers], dict[str, Numbers]]:
    """For each label, and for the column `known`: each row's `known` and `now`, as the clock gives them."""
    # The audit itself judges the features and the delay, so the source must not refuse them first.
    bare = replace(task, features=(), delay=None if task.known else task.delay or 1)
    source = open_frame(rows, bare, Span(most=1), scratch, raw.offsets, "what prepare returned")
    table, clock = source.table, source.clock
    keys = table.read_numbered(table.dates, task.timing_columns)
    known: dict[str, Numbers] = {}
    now: dict[str, Numbers] = {}
    for delay, labels in task.label_groups.items():
        both = keys.select(known=clock.known(delay, range(len(table.dates))), now=clock.now(delay))
        for name in (*labels, *filter(None, [task.known])):
            known[name], now[name] = both["known"].to_numpy(), both["now"].to_numpy()
    return known, now
