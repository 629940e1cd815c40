"""For a task that states no delay: refuses labels that look as if they were still building up next morning.

It can only refuse. A delay that passes it is still taken on trust.
"""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
import polars as pl

from tickgate_core.calendar import Date
from tickgate_core.errors import DataError
from tickgate_core.task import Task
from tickgate_gateway.data.checks import in_order
from tickgate_gateway.data.columns import is_number
from tickgate_gateway.data.leaks import matched
from tickgate_gateway.data.row_keys import row_keys
from tickgate_gateway.data.table import DAY, Table

_FEWEST_DAYS, _MOST_DAYS, _ROWS = 30, 2000, 500_000  # that are searched
_CORRELATION = 0.33
_STANDARD_ERRORS = 3.0
# There is only one pair of neighbours each night, but the day's other neighbours have to correlate too.
_STANDARD_ERRORS_OVERNIGHT = 1.5


def refuse_overlapping_labels(table: Table, task: Task, replayed: Sequence[Date]) -> None:
    count = _ROWS * len(replayed) // sum(map(table.rows, replayed))
    count = max(_FEWEST_DAYS, min(_MOST_DAYS, count))
    # Around the replay's end, and on past it where too few days come before.
    start = max(0, bisect_right(table.dates, replayed[-1]) - count)
    names = [name for name in task.labels if is_number(table.types[name])]
    rows = table.read_numbered(table.dates[start : start + count], [*task.keys, *names])
    rows = in_order(rows, [DAY, *task.keys])
    rows = _centred(rows.unique(task.keys, maintain_order=True) if task.symbol else rows, task, names)
    yesterday = matched(task, rows, rows.with_columns(pl.col(DAY) + 1), names)
    for name in names:
        if value := _overnight(rows, task, name):
            raise DataError(
                f"{table.name}: each day's first {name} correlates {value:.2f} with the last one of the day "
                "before, as labels do that run past the day's end. Sent the next morning, they would leak "
                'the future. State in the task when a label is known: delay = "4h" for a four-hour return, '
                "delay = 5 for a five-day one, or delay = 1 if all really are known the next morning."
            )
        if value := _correlation(rows[DAY], rows[name], yesterday[name], _STANDARD_ERRORS):
            raise DataError(
                f"{table.name}: {name} correlates {value:.2f} with its own value of the day before, as "
                "labels do that look several days ahead. Sent the next day, it would leak the future. State "
                "in the task how many days later a label is known: delay = 5 for a five-day forward return, "
                "or delay = 1 if it really is known the next day."
            )


def _centred(rows: pl.DataFrame, task: Task, names: list[str]) -> pl.DataFrame:
    """Less the mean for the same symbol and time of day."""
    keys = rows.select(row_keys(task, rows.schema, DAY))
    values = (pl.col(name).cast(pl.Float64) for name in names)
    return rows.with_columns(keys).with_columns(value - value.mean().over(keys.columns) for value in values)


def _overnight(rows: pl.DataFrame, task: Task, name: str) -> float | None:
    """The correlation of each symbol's first label of a day with its label before, if days have several."""
    if rows.n_unique(task.batch_keys) == rows[DAY].n_unique():
        return None
    before = pl.col(DAY, name).shift()
    before = before.over(task.symbol) if task.symbol else before
    pairs = rows[[DAY, name]].hstack(rows.select(before.name.prefix("__before")))
    is_overnight = pairs[DAY] != pairs[f"__before{DAY}"]
    by_day, overnight = (pairs.filter(which) for which in (~is_overnight, is_overnight))
    earlier = f"__before{name}"
    if not _correlation(by_day[DAY], by_day[name], by_day[earlier], _STANDARD_ERRORS):
        return None
    return _correlation(overnight[DAY], overnight[name], overnight[earlier], _STANDARD_ERRORS_OVERNIGHT)


def _correlation(
    days: pl.Series, values: pl.Series, earlier: pl.Series, standard_errors: float
) -> float | None:
    """`None` if it is small, or within chance. Each day counts once, since its rows may all move together."""
    by_day = pl.DataFrame({DAY: days, "product": values * earlier}).drop_nulls().group_by(DAY).sum()
    products, spread = by_day["product"].to_numpy(), float((values.filter(earlier.is_not_null()) ** 2).sum())
    if len(products) < 4 or products.sum() <= _CORRELATION * spread:
        return None
    is_certain = products.mean() * np.sqrt(len(products)) > standard_errors * products.std(ddof=1)
    return float(products.sum() / spread) if is_certain else None
