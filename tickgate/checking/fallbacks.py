"""Tells a predictor that quietly gives up from one that means to predict a constant."""

from collections.abc import Callable

import polars as pl

from tickgate.results.run import Run
from tickgate_core.errors import counted

_ADVICE = "A bare `except`, or a check that returns zeros when a length is wrong, is the usual cause."


def _batches(run: Run) -> pl.DataFrame:
    """The batches that can show it: scored, of several numbers. `fixed` marks the commonest constant."""
    several = pl.col("rows") * len(run.task.targets) > 1
    numbers = run.metric.predicts != "class"  # one class for a whole batch is nothing odd
    batches = run.by_batch.with_row_index("batch").filter(pl.col("scored") & several & numbers)
    values = batches["constant"].drop_nulls()
    usual = values.mode().min() if len(values) else None
    return batches.with_columns(fixed=(pl.col("constant") == pl.lit(usual, pl.Float64)).fill_null(False))


def always_constant(run: Run) -> bool:
    fixed = _batches(run)["fixed"]
    return bool(len(fixed) and fixed.all())


def mostly_constant(ordinary: Run, single_batch: Run | None) -> str | None:
    """On ordinary days. A model may need some days before it predicts, so the last day must show it too."""
    batches = _batches(ordinary)
    last_day = batches.filter(pl.col("date") == pl.col("date").max())
    fixed = int(batches["fixed"].sum())
    if 2 * fixed <= batches.height or 2 * last_day["fixed"].sum() <= last_day.height:
        return None
    if fixed < batches.height:
        elsewhere = "and varied on the others"
    elif single_batch and not always_constant(single_batch):
        elsewhere = "though they vary on a single batch like Kaggle's mock test"
    else:
        return None
    return (
        f"predictions were constant on most batches ({fixed:,} of {batches.height:,}), {elsewhere}. {_ADVICE}"
    )


def falls_back(run: Run, ordinary: Run, read_days: Callable[[], pl.DataFrame]) -> str | None:
    """Constant predictions on batches whose rows differ, where ordinary days got varied ones."""
    usual = _batches(ordinary).group_by("date").agg(usual=pl.col("fixed").mean())
    batches = _batches(run).join(usual, on="date").filter(pl.col("usual") < 1)
    if not batches["fixed"].any():
        return None
    batches = batches.filter(pl.col("batch").is_in(_informative(run, read_days())))
    # A model that now and then gives every row one value must do it far more often to count.
    often = pl.col("fixed").mean().over("date") > 0.25 + 2 * pl.col("usual")
    known = _batches(ordinary).filter("fixed").select("date", "time")
    found = batches.filter(pl.col("fixed") & ((pl.col("usual") == 0) | often))
    found = found.join(known, on=["date", "time"], how="anti").sort("batch")
    if not found.height:
        return None
    *place, value = found.select("date", "time", "constant").row(0)
    first = ", ".join(f"{name} {key}" for name, key in zip(run.task.batch_keys, place, strict=False))
    return (
        f"predictions fell back to the constant {value:g} on {counted(found.height, 'batch')}, first at "
        f"{first}; on ordinary days they vary. {_ADVICE}"
    )


def _informative(run: Run, days: pl.DataFrame) -> list[int]:
    """The numbers of the batches in which some float feature is not null."""
    task = run.task
    floats = [name for name in task.features if days.schema[name].is_float()] or task.batch_keys
    batches = days.group_by(task.batch_keys).agg(
        _filled=pl.any_horizontal(pl.col(floats).is_not_null()).any()
    )
    return batches.sort(task.batch_keys).tail(run.batches)["_filled"].arg_true().to_list()
