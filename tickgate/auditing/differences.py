"""Finds where two results of `prepare` differ by more than rounding."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tickgate.auditing.ordering import Numbers
from tickgate_core.task import Task

_SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class Difference:
    """`column` is `None` for rows that only one side has."""

    column: str | None
    rows: pl.DataFrame  # the keys of those that differ, in order
    expected: Any  # in the first of them
    found: Any


class Expected:
    """Compares results, within tolerances taken from `rows`, the result for all the data."""

    def __init__(self, rows: pl.DataFrame, task: Task) -> None:
        self._task = task
        self._tolerances = {column.name: _tolerances(column) for column in rows if column.dtype.is_float()}

    def differences(
        self, expected: pl.DataFrame, found: pl.DataFrame, counts: dict[str, Any]
    ) -> Iterator[Difference]:
        """`counts` has, for some columns, a mask of the rows of `expected` that are to be compared."""
        keys, kept = self._task.keys, None
        if not expected[keys].equals(found[keys]):
            kept, theirs, odd = self._aligned(expected, found)
            yield odd
            expected, found = expected[kept], found[theirs]
        for name in (name for name in expected.columns if name not in keys):
            if expected[name].equals(found[name]):
                continue
            differs = self._differs(expected[name], found[name])
            if name in counts:
                differs = differs & (counts[name] if kept is None else counts[name][kept])
            if len(rows := np.flatnonzero(differs)):
                first = int(rows[0])
                yield Difference(name, expected[keys][rows], expected[name][first], found[name][first])

    def _aligned(self, expected: pl.DataFrame, found: pl.DataFrame) -> tuple[Numbers, Numbers, Difference]:
        """The numbers of the rows that both have, on each side, and the other rows."""
        keys = self._task.keys
        place = pl.int_range(pl.len()).over(keys)
        left, right = (
            rows.select(*keys, __place=place).with_row_index(name)
            for rows, name in ((expected, "__expected"), (found, "__found"))
        )
        both = left.join(right, [*keys, "__place"], how="full", coalesce=True)
        shared = both.drop_nulls(["__expected", "__found"]).sort("__expected")
        odd = both.filter(pl.col("__expected").is_null() | pl.col("__found").is_null()).sort(keys)
        states = ("absent" if odd[name][0] is None else "there" for name in ("__expected", "__found"))
        ours, theirs = (shared[name].to_numpy() for name in ("__expected", "__found"))
        return ours, theirs, Difference(None, odd[keys], *states)

    def _differs(self, expected: pl.Series, found: pl.Series) -> Any:
        if expected.name not in self._tolerances:
            return expected.ne_missing(found).to_numpy()
        relative, absolute = self._tolerances[expected.name]
        return ~np.isclose(found.to_numpy(), expected.to_numpy(), relative, absolute, equal_nan=True)


def _tolerances(column: pl.Series) -> tuple[float, float]:
    """Relative to a value, and absolute.

    The latter goes by the column's spread, which outliers do not move.
    """
    values = column.gather_every(1 + len(column) // _SAMPLE_ROWS).to_numpy().astype(np.float64)
    values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    deviations = np.abs(values - np.median(values))
    spread = float(np.median(deviations[deviations > 0])) if deviations.any() else 0.0
    is_narrow = bool((values.astype(np.float32) == values).all())
    return (1e-6, 1e-4 * spread) if is_narrow else (1e-11, 1e-6 * spread)
