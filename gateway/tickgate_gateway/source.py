"""What the replay needs of the data."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import polars as pl

from tickgate_core.calendar import Date
from tickgate_core.task import Task
from tickgate_gateway.data.block import Block


class History(NamedTuple):
    rows: pl.LazyFrame
    days: int


class Source(Protocol):
    task: Task

    def blocks(self) -> Iterator[Block]:
        """The days that are replayed, in order."""

    def history(self, today: Date | None = None) -> History:
        """What `fit` may learn from: before the replay, or on the morning of one of its days."""
