"""Seeded days that look like a competition's train."""

from collections.abc import Iterable

import polars as pl

from tickgate_core.competitions import Competition, competition_of
from tickgate_core.errors import UsageError, option
from tickgate_core.task import Task


def competition_to_imitate(task: Task) -> Competition:
    if not (competition := competition_of(task)):
        raise UsageError(
            f"There is synthetic data only for the competitions. Give your task its own {option('data')}."
        )
    return competition


def synthetic_days(
    competition: Competition,
    dates: Iterable[int],
    seed: int = 0,
    steps: int | None = None,
    symbols: int | None = None,
    *,
    steady: bool = False,
) -> pl.DataFrame:
    """Those days of train with their labels. With `steady`, every day has the same symbols and columns."""
    shape = steps or competition.steps, symbols or competition.symbols
    days = [competition.synthetic_day(date, seed, *shape, steady) for date in dates]
    if isinstance(days[0], pl.DataFrame):
        frames: list[pl.DataFrame] = days
        return pl.concat(frames)
    types = {name: getattr(pl, competition.task.types.get(name, "Float64")) for name in days[0]}
    return pl.DataFrame({name: [day[name] for day in days] for name in types}, types).fill_nan(None)
