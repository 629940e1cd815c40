"""Says where the rows that differ gather, which often names the bug."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tickgate_core.errors import counted, listed
from tickgate_core.metrics.formulas import Array

_MOST = 0.95  # of the differing rows must lie in a place
_CHANCE = 0.01  # and rows drawn at random would lie there no more often than this


@dataclass(frozen=True)
class Pattern:
    kind: str
    text: str


def find_patterns(rows: pl.DataFrame) -> list[Pattern]:
    """`rows` is in the run's order, with date, time, symbol, fold, prediction, other and differs."""
    differs = rows["differs"].to_numpy()
    if not differs.any():
        return []
    places = [place for place in _places(rows, differs) if place]
    # The smallest place explains the others: a run's first batches are also the start of a day.
    found = [min(places, key=lambda place: place[0])[1]] if places else []
    found += [*_symbols(rows, differs), *_relations(rows.filter(pl.col("other").is_not_null()))]
    days = f"{rows.filter('differs')['date'].n_unique():,} of {counted(rows['date'].n_unique(), 'day')}"
    if not found and differs.mean() > 0.5:
        return [Pattern("everywhere", f"all over, on {days}: another model, feature or window?")]
    return found or [Pattern("scattered", f"in no one place, on {days}: nulls, ties or rare values?")]


def _edge(position: Array, differs: Array) -> tuple[int, float] | None:
    """The last position that holds differing rows, and the share of all rows up to it, if that is telling."""
    for edge in (position[differs].max(), np.quantile(position[differs], _MOST, method="higher")):
        share = float((position <= edge).mean())
        if share <= 0.5 and share ** differs.sum() < _CHANCE:
            return int(edge), share
    return None


def _places(rows: pl.DataFrame, differs: Array) -> Iterator[tuple[float, Pattern] | None]:
    def numbered(key: pl.Expr, *over: str) -> Array:
        return rows.select(key.over(*over) if over else key).to_series().to_numpy().astype(np.int64)

    def place(position: Array, kind: str, text: str, unit: str) -> tuple[float, Pattern] | None:
        if not (edge := _edge(position, differs)):
            return None
        mostly = "all" if edge[0] == position[differs].max() else "nearly all"
        return edge[1], Pattern(kind, f"{mostly} in {text.format(counted(edge[0] + 1, unit))}")

    batch = pl.struct("date", "time").rle_id()
    whole = "each fold" if rows["fold"].n_unique() > 1 else "the run"
    day = numbered(pl.col("date").rle_id(), "fold")
    cold = f"the first {{}} of {whole}: buffers that start empty, where the other side had history?"
    if day[differs].max() > 0 or rows["time"].n_unique() == 1:
        yield place(day, "first_days", cold, "day")
    else:
        yield place(numbered(batch, "fold"), "first_days", cold, "batch")
    if rows["time"].n_unique() > 1 and rows.filter("differs")["date"].n_unique() > 1:
        step = pl.col("time").rle_id()
        text = "the first {} of each day: state that one side resets overnight, or the use of lags?"
        yield place(numbered(step, "date"), "start_of_day", text, "batch")
        text = "the last {} of each day: a window that looks ahead?"
        yield place(numbered(step.max() - step, "date"), "end_of_day", text, "batch")
    age = numbered(pl.int_range(pl.len()), "fold", "symbol")
    if rows["symbol"].n_unique() > 1 and (age != numbered(batch, "fold"))[differs].any():
        text = "the first {} of each symbol: buffers that start empty when a symbol appears?"
        yield place(age, "first_rows_of_symbols", text, "row")
    start = int(differs.argmax())
    if start > len(differs) / 10 and differs[start:].mean() > _MOST and len(differs) - start > 1:
        text = "nearly every row from the first on, and none before: a refit, or a buffer that overflowed?"
        yield 1 - start / len(differs), Pattern("from_then_on", text)


def _symbols(rows: pl.DataFrame, differs: Array) -> Iterator[Pattern]:
    counts = rows.group_by("symbol", maintain_order=True).agg(pl.col("differs").sum())
    order = counts.sort("differs", descending=True, maintain_order=True)["symbol"]
    if len(order) < 2:
        return
    position = rows["symbol"].replace_strict(order, range(len(order)), return_dtype=pl.Int64).to_numpy()
    # A few rows always fall on few symbols, so each must have several.
    if (edge := _edge(position, differs)) and differs.sum() >= 4 * (edge[0] + 1):
        names = listed(order.head(edge[0] + 1).to_list(), 8)
        text = f"on {edge[0] + 1:,} of {len(order):,} symbols ({names}): their nulls, gaps or encoding?"
        yield Pattern("symbols", text)


def _relations(rows: pl.DataFrame) -> Iterator[Pattern]:
    """Simple ways in which one side is the other."""
    if rows.height < 10 or rows["differs"].sum() < rows.height / 2:
        return
    ours, theirs = rows["prediction"].to_numpy(), rows["other"].to_numpy()

    def agree(left: Array, right: Array) -> bool:
        return bool(np.isclose(left, right, rtol=1e-4, atol=0).mean() > 0.8)

    if not (np.ptp(ours) and np.ptp(theirs)):
        side = "the other's" if np.ptp(ours) else "the run's"
        yield Pattern("constant", f"{side} predictions are all the same: a fallback?")
        return
    factor = float(np.median(ours[theirs != 0] / theirs[theirs != 0]))
    if agree(ours, factor * theirs):
        yield Pattern("factor", f"the run's predictions are {factor:.5g} times the other's")
    for step, when in ((1, "previous"), (-1, "next")):
        if agree(ours, rows.select(pl.col("other").shift(step).over("symbol")).to_series().to_numpy()):
            yield Pattern("shift", f"the run's predictions are the other's for the symbol's {when} row")
