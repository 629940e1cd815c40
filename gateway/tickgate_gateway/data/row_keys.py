"""What matches a row with the same row of another day."""

import polars as pl

from tickgate_core.task import Task


def row_keys(task: Task, schema: pl.Schema, day: str) -> list[pl.Expr]:
    """Its time and symbol, and its place among the rows that share them."""
    keys, dtype = [pl.col(name) for name in task.keys[1:]], schema[task.date]
    if isinstance(dtype, pl.Datetime):
        keys.append(pl.col(task.date).dt.time().alias("__time"))
    # An hour comes twice on the day that the clocks go back.
    if task.symbol and not getattr(dtype, "time_zone", None):
        return keys
    return [*keys, pl.int_range(pl.len()).over(day, *keys).alias("__place")]
