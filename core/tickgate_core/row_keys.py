"""What matches a row with the same row of another day."""

import polars as pl

from tickgate_core.task import Task


def row_keys(task: Task, schema: pl.Schema, *day: str) -> list[pl.Expr]:
    """Its time and symbol; with no symbol, its place in its batch. `day` is needed if there are several."""
    keys = [pl.col(name) for name in task.keys[1:]]
    if isinstance(schema[task.date], pl.Datetime):
        keys.append(pl.col(task.date).dt.time().alias("__time"))
    place = pl.int_range(pl.len()).over(*day, *task.batch_keys).alias("__place")
    return keys if task.symbol else [*keys, place]
