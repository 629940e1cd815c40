"""The rule: given only what was known at a batch, `prepare` must give what it gives with all the data."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from tqdm import tqdm

from tickgate.auditing.calling import Prepare
from tickgate.auditing.cuts import Cuts, choose_cuts
from tickgate.auditing.differences import Expected
from tickgate.auditing.explaining import Explainer, Sighting, plain_finding
from tickgate.auditing.ordering import Numbers, Scale
from tickgate.auditing.results import Audit, Finding
from tickgate_core.calendar import Span
from tickgate_core.errors import DataError
from tickgate_core.task import Task
from tickgate_gateway import NEVER, Table, day_of, open_frame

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
        self._raw_stops = self._scale.place(raw).searchsorted(self._places, "right")
        self._raw_known = self._when_raw_labels_are_known()
        self._too_soon: set[str] = set()  # labels that were there on their own batch

    def audit(self, wanted: Cuts, progress: bool) -> Audit:
        days = self._batches.select(day_of(self._task.date, self.rows.schema[self._task.date])).to_series()
        cuts = choose_cuts(wanted, self._task, self._raw, self._raw_stops, days)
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
        findings = self._trials(tried) + self._raising(cuts, errors)
        unstable, explainer = (
            {one.column for one in findings if one.row},
            Explainer(self._task, self.rows, self._batches, len(tried)),
        )
        findings += [
            explainer.finding(seen[name])
            for name in (None, *self.rows.columns)
            if name in seen.keys() - unstable
        ]
        unproven = [name for name in self._task.labels if name in self._too_soon or name in self._raw_known]
        cost = self._prepare.rows_given / self._raw.height
        return Audit(findings, len(self._batches), len(tried), len(errors), cost, unproven)

    def _try(self, cut: int) -> list[Sighting]:
        expected, found = self.rows.head(self._stops[cut]), self._result(self._given(cut), cut)
        arrived = {
            name: known[: expected.height] <= self._time(cut, name) for name, known in self._known.items()
        }
        newest = found.tail(expected.height - (self._stops[cut - 1] if cut else 0))
        self._too_soon.update(name for name in self._task.labels if newest[name].count())
        return [
            Sighting(
                replace(one, rows=one.rows.head(_KEPT_ROWS).clone()),
                cut,
                int(self._places.searchsorted(self._scale.place(one.rows.head(1))[0])),
            )
            for one in self._expected.differences(expected, found, arrived)
        ]

    def _given(self, cut: int) -> pl.DataFrame:
        """The raw rows up to a batch, with null for the labels that have not arrived."""
        raw = self._raw.head(self._raw_stops[cut])
        arrived = {
            name: known[: raw.height] <= self._time(cut, name) for name, known in self._raw_known.items()
        }
        spellings = {name.lower(): name for name in raw.columns}
        return raw.with_columns(
            pl.when(pl.Series(mask)).then(pl.col(spellings[name.lower()])) for name, mask in arrived.items()
        )

    def _result(self, raw: pl.DataFrame, cut: int) -> pl.DataFrame:
        rows = self._prepare(raw).drop_nulls(self._task.keys)
        return rows.head(int(self._scale.place(rows).searchsorted(self._places[cut], "right")))

    def _time(self, cut: int, column: str) -> int:
        """The clock's `now` at a batch, on the scale of that column's delay."""
        return int(self._now[column][self._stops[cut] - 1])

    def _when_raw_labels_are_known(self) -> dict[str, Numbers]:
        """By the latest prepared row that has a raw row's keys.

        One that `prepare` drops waits for the next.
        """
        task, raw = self._task, self._raw
        names = [name for name in self._known if name.lower() in map(str.lower, raw.columns)]
        if not names:
            return {}
        symbol = (
            [task.symbol]
            if task.symbol in raw.columns and self.rows.schema[task.symbol] == raw.schema[task.symbol]
            else []
        )
        theirs, ours = (
            rows.select(*symbol, __place=pl.Series(self._scale.place(rows))) for rows in (self.rows, raw)
        )
        known = (
            theirs.with_columns(**{name: pl.Series(self._known[name]) for name in names})
            .group_by(theirs.columns)
            .max()
        )
        found = ours.join_asof(known.sort("__place"), on="__place", by=symbol or None, strategy="forward")
        return {name: found[name].fill_null(NEVER).to_numpy() for name in names}

    def _trials(self, tried: list[int]) -> list[Finding]:
        """Calls that show whether the cuts can be believed: the same twice, and one with other values."""
        if not tried:
            return []
        cut = min(tried, key=lambda cut: abs(self._raw_stops[cut] - self._raw.height / 6))
        raw = self._given(cut)
        one, again = (self._result(raw, cut) for _ in range(2))
        differences = self._expected.differences(one, again, {})
        if findings := [
            replace(plain_finding(each), kind="unstable", cause=_UNSTABLE) for each in differences
        ]:
            return findings
        numbers = [
            column.name for column in raw if column.dtype.is_numeric() and column.name not in self._task.keys
        ]
        other = raw.with_columns(pl.col(numbers) + pl.col(numbers).reverse())
        with suppress(DataError):
            if one.height and not other.equals(raw) and self._result(other, cut).equals(one):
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
    source = open_frame(rows, bare, Span(most=1), scratch, raw.offsets)
    table, clock = source.table, source.clock
    keys = table.read_numbered(table.dates, list(dict.fromkeys([*task.keys, *task.date_types])))
    known: dict[str, Numbers] = {}
    now: dict[str, Numbers] = {}
    for delay, labels in task.label_groups.items():
        both = keys.select(known=clock.known(delay, range(len(table.dates))), now=clock.now(delay))
        for name in (*labels, *filter(None, [task.known])):
            known[name], now[name] = both["known"].to_numpy(), both["now"].to_numpy()
    return known, now
