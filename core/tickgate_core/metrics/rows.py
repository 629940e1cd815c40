"""A run's scored rows under names that are the same for every task."""

import polars as pl

from tickgate_core.task import Task


def scored_rows(solution: pl.DataFrame, submission: pl.DataFrame, task: Task) -> pl.DataFrame:
    """The two frames are a run's own, and so match row for row."""
    return solution.select(
        id=pl.col(task.id),
        date=pl.col(task.date),
        time=pl.col(task.batch_keys[-1]),
        symbol=pl.col(task.symbol) if task.symbol else pl.lit(None, pl.Int8),
        weight=pl.col(task.weight).cast(pl.Float64) if task.weight else pl.lit(1.0, pl.Float64),
        target=pl.col(task.target).cast(pl.Float64),
        prediction=submission[task.target],
    ).filter(solution[task.scored])
