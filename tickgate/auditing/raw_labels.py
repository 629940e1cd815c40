"""Hides the labels that the raw data already holds, until they arrive."""

import warnings
from collections.abc import Callable

import polars as pl

from tickgate.auditing.ordering import Numbers, Scale
from tickgate_core.task import Task
from tickgate_gateway import NEVER

_COMPARED_ROWS = 20_000


class RawLabels:
    """A raw column is a label if it has a label's name, or its values row for row.

    `known` has, for each label, when it is known for each of the prepared `rows`. With `is_restamped`, a raw
    row belongs to the first of those that is stamped after it.
    """

    def __init__(
        self,
        task: Task,
        raw: pl.DataFrame,
        rows: pl.DataFrame,
        scale: Scale,
        known: dict[str, Numbers],
        is_restamped: bool,
    ) -> None:
        self._scale, self._is_restamped = scale, is_restamped
        has_symbol = task.symbol in raw.columns and rows.schema[task.symbol] == raw.schema[task.symbol]
        self._symbol = [str(task.symbol)] if has_symbol else []
        spellings = {name.lower(): name for name in known}
        self._label_of = self._equal_columns(task, raw.head(_COMPARED_ROWS), rows.head(2 * _COMPARED_ROWS))
        self._label_of |= {name: spellings[name.lower()] for name in raw.columns if name.lower() in spellings}
        self.labels = set(self._label_of.values())
        times = pl.DataFrame({name: known[name] for name in self.labels})
        self._known = self._for_raw_rows(times, rows, raw).fill_null(NEVER) if self.labels else times

    def hidden(self, raw: pl.DataFrame, now: Callable[[str], int]) -> pl.DataFrame:
        """The first raw rows as they were at a time, which `now` gives on each label's scale."""
        return raw.with_columns(
            pl.when(self._known[label].head(raw.height) <= now(label)).then(pl.col(column))
            for column, label in self._label_of.items()
        )

    def _equal_columns(self, task: Task, raw: pl.DataFrame, rows: pl.DataFrame) -> dict[str, str]:
        found: dict[str, str] = {}
        for label in self._for_raw_rows(rows[list(task.labels)], rows, raw, exact=True):
            if label.dtype.is_numeric() and (values := label.drop_nulls()).n_unique() > 1:
                for column in raw.filter(label.is_not_null()):
                    if column.dtype.is_numeric() and column.cast(values.dtype, strict=False).equals(values):
                        found[column.name] = label.name
        return found

    def _for_raw_rows(
        self, values: pl.DataFrame, rows: pl.DataFrame, raw: pl.DataFrame, *, exact: bool = False
    ) -> pl.DataFrame:
        """The largest of `values` among the rows with a raw row's keys.

        If there are none, the next rows count.
        """
        theirs, ours = (
            one.select(*self._symbol, __place=pl.Series(self._scale.place(one))) for one in (rows, raw)
        )
        largest = theirs.hstack(values).group_by(theirs.columns).max().sort("__place")
        if self._is_restamped:
            ours, exact = ours.with_columns(pl.col("__place") + 1), False
        by, tolerance = self._symbol or None, 0 if exact else None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that polars does not check the order within each symbol
            found = ours.join_asof(largest, on="__place", by=by, strategy="forward", tolerance=tolerance)
        return found[values.columns]
