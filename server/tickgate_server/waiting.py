"""For predictors that learn as they go: keeps something of each row until its label arrives."""

from collections import Counter, deque
from collections.abc import Iterable
from typing import Any, Generic, TypeVar

import polars as pl

from tickgate_core.errors import UsageError
from tickgate_core.task import Task

Kept = TypeVar("Kept")


class WaitingRows(Generic[Kept]):
    """For each batch, call `arrived` with any lags, and then `add`."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._rows: dict[tuple[Any, ...], Kept] = {}
        self._latest_dates: deque[Any] = deque(maxlen=task.day_counts.get(task.target, 1))

    def add(self, rows: pl.DataFrame, values: Iterable[Kept | None]) -> None:
        """A row whose value is `None` does not wait."""
        dates = rows[self._task.date].to_physical().to_list()
        if dates and dates[-1] not in self._latest_dates:
            self._latest_dates.append(dates[-1])
        pairs = zip(self._keys(rows, dates), values, strict=True)
        self._rows.update({key: value for key, value in pairs if value is not None})

    def arrived(self, lags: pl.DataFrame) -> list[tuple[Kept, Any]]:
        """What was kept of each row that now has a target, with that target, in the order of the lags."""
        task, latest = self._task, self._latest_dates
        own = lags[task.own_date_in(lags.columns)]
        if own.name == task.label_date or own.dtype == pl.Datetime:
            dates = own.to_physical().to_list()
        else:  # Kaggle's lags do not say, but are all of one day
            dates = [latest[0] if len(latest) == latest.maxlen else None] * lags.height
        labels, found = lags[task.lag_names[task.target]].to_list(), []
        for key, label in zip(self._keys(lags, dates), labels, strict=True):
            # With several delays, a null may only mean that this row brings another label.
            if key in self._rows and (label is not None or len(task.label_groups) == 1):
                found.append((self._rows.pop(key), label))
        return [(kept, label) for kept, label in found if label is not None]

    def _keys(self, rows: pl.DataFrame, dates: list[Any]) -> Iterable[tuple[Any, ...]]:
        others = (rows[name].to_physical().to_list() for name in self._task.keys[1:])
        keys = zip(dates, *others, strict=True)
        return keys if self._task.symbol else self._with_places(keys)

    def _with_places(self, keys: Iterable[tuple[Any, ...]]) -> Iterable[tuple[Any, ...]]:
        """Without a symbol, a batch's rows are told apart by their order."""
        seen: Counter[tuple[Any, ...]] = Counter()
        for key in keys:
            if seen[key] and self._task.known:
                raise UsageError(
                    "Labels cannot be matched with a batch's rows. Name a symbol column in the task."
                )
            seen[key] += 1
            yield *key, seen[key]
