"""Finds lags that would give away the labels being predicted."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickgate_core.task import Task
from tickgate_gateway.data.row_keys import row_keys
from tickgate_gateway.data.table import DAY

# Lags that equal the day's labels are a leak if chance would explain it less often than this.
_COINCIDENCE = 1e-4
_SAMPLE_ROWS = 2000  # of each day
_MOST_DECIMALS = 8

Floats = NDArray[np.float64]


def matched(task: Task, rows: pl.DataFrame, others: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """For each of `rows`, those columns of the one row of `others` that has its `DAY` and keys, or nulls."""
    left, right = (frame.select(DAY, *row_keys(task, frame.schema, DAY)) for frame in (rows, others))
    if left.equals(right):
        return others[columns]
    found = left.with_row_index("__left").join(right.with_row_index("__right"), left.columns, how="left")
    return others.select(pl.col(columns).gather(pl.lit(found.sort("__left")["__right"])))


def leaking_day(task: Task, rows: pl.DataFrame, lags: pl.DataFrame) -> int | None:
    """The first `DAY` whose lags repeat its own labels, even rounded."""
    names = [name for name in task.targets if task.lag_names[name] in lags.columns]
    if not names:
        return None
    rows, lags = _mornings(rows, _SAMPLE_ROWS), _mornings(lags, 2 * _SAMPLE_ROWS)
    lagged = matched(task, rows, lags, [task.lag_names[name] for name in names])
    label, lag = (frame.cast(pl.Float64).to_numpy().ravel() for frame in (rows[names], lagged))
    both = np.isfinite(label + lag)
    label, lag, day = label[both], lag[both], np.repeat(rows[DAY].to_numpy(), len(names))[both]
    if not len(day):
        return None
    tolerance = np.maximum(_rounding(label), _rounding(lag))
    close = np.abs(label - lag) <= tolerance
    starts = np.flatnonzero(np.diff(day, prepend=-1))
    stops = np.r_[starts[1:], len(day)]
    whole = np.logical_and.reduceat(close, starts)
    # Days of a single row prove nothing alone, so all days are also tried together.
    for start, stop in [*zip(starts[whole], stops[whole], strict=True), *[(0, len(day))] * int(close.all())]:
        part, count = slice(start, stop), stop - start
        shuffled = np.random.default_rng(0).permutation(lag[part])
        chance = min(1, ((np.abs(label[part] - shuffled) <= tolerance[part]).sum() + 1) / count)
        if chance**count < _COINCIDENCE:
            return int(day[start])
    return None


def _mornings(rows: pl.DataFrame, count: int) -> pl.DataFrame:
    days = rows[DAY].to_numpy()
    return rows.filter(pl.Series(np.r_[np.ones(count, bool), days[count:] != days[:-count]][: len(days)]))


def _rounding(values: Floats) -> Floats:
    """How far each value may have moved: half its last decimal place, and the error of a narrower float."""
    with np.errstate(over="ignore"):
        relative = 1e-3 if (values.astype(np.float16) == values).all() else 1e-6
    slack = 1e-6 * np.abs(values)
    exact = (n for n in range(_MOST_DECIMALS) if (np.abs(values.round(n) - values) <= slack).all())
    return np.asarray(0.5 * 10.0 ** -next(exact, 99) + relative * np.abs(values))
