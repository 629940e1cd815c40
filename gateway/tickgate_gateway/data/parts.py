"""The pieces that a table is read from, each in date order and indexed by day."""

import tempfile
import threading
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from tickgate_core.errors import OutputError
from tickgate_gateway.data import arrow_file

_INDEX_ROWS = 2_000_000
_MEMORY_BYTES = 64 << 20
_GROUP_ROWS = 10_000


@dataclass
class Part:
    """A user's Parquet file, or a sorted copy of a chunk of any other."""

    source: str
    frame: pl.LazyFrame | pl.DataFrame
    schema: dict[str, Any]
    days: list[Any] = field(default_factory=list)
    bounds: list[int] = field(default_factory=lambda: [0])  # day `i` is the rows from `bounds[i]` on
    copy: Path | None = None

    def rows(self, first: Any, last: Any) -> range:
        return range(self.bounds[bisect_left(self.days, first)], self.bounds[bisect_right(self.days, last)])

    def index(self, day: pl.Expr) -> bool:
        """Find each day's rows. False if they are not in date order."""
        for offset in count(0, _INDEX_ROWS):
            days = self.frame.lazy().slice(offset, _INDEX_ROWS).select(day).collect().to_series()
            if days.has_nulls() or not days.is_sorted() or (len(days) and self.days[-1:] > [days[0]]):
                return False
            lengths, values = days.rle().struct.unnest()
            if len(days) and self.days[-1:] == [days[0]]:
                del self.days[-1], self.bounds[-1]
            self.days += values.to_list()
            self.bounds += (lengths.cast(pl.Int64).cum_sum() + offset).to_list()
            if len(days) < _INDEX_ROWS:
                break
        return True


class Store:
    """Keeps a table's copies: a small table's in memory, and the rest in a scratch folder."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._room, self._lock = scratch, float(_MEMORY_BYTES), threading.Lock()

    def keep(self, rows: pl.DataFrame, source: str, day: pl.Expr) -> Part:
        part = Part(source, rows, dict(rows.schema))
        part.index(day)
        with self._lock:
            self._room -= rows.estimated_size()
            if self._room > 0:
                return part
        try:
            part.copy = Path(tempfile.mkdtemp(dir=self._scratch)) / "rows.parquet"
            with part.copy.open("wb") as file:
                rows.write_parquet(
                    file, compression="uncompressed", row_group_size=_GROUP_ROWS, statistics=False
                )
        except (OSError, pl.exceptions.ComputeError) as error:
            raise OutputError(
                f"A working copy of {source} could not be written to {self._scratch}: {error}. "
                "Set TMPDIR to a folder with more room."
            ) from error
        part.frame = arrow_file.scan(part.copy)
        return part
