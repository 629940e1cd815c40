"""Tells a predictor that quietly gives up from one that means to predict a constant."""

import polars as pl

from tickgate.checking.scenarios import TASK
from tickgate.results.run import Run

_ADVICE = "A bare `except`, or a check that returns zeros when a length is wrong, is the usual cause."


def _batches(run: Run) -> pl.DataFrame:
    """The batches that can show it: scored, of several rows. `fixed` marks the commonest constant."""
    batches = run.by_batch.filter(pl.col("scored") & (pl.col("rows") > 1))
    values = batches["constant"].drop_nulls()
    usual = values.mode().min() if len(values) else None
    return batches.with_columns(fixed=(pl.col("constant") == pl.lit(usual, pl.Float64)).fill_null(False))


def always_constant(run: Run) -> bool:
    return bool(_batches(run)["fixed"].all())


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


def falls_back(run: Run, ordinary: Run, data: pl.DataFrame) -> str | None:
    """Constant predictions on batches whose rows differ, where ordinary days got varied ones."""
    usual = _batches(ordinary).group_by("date").agg(usual=pl.col("fixed").mean())
    blank = pl.all_horizontal(
        pl.col(name).is_null() for name in TASK.features if data.schema[name] == pl.Float32
    )
    informative = data.filter(~blank).select(date=pl.col(TASK.date), time=pl.col(TASK.keys[1])).cast(pl.Int64)
    batches = _batches(run).join(informative.unique(), on=["date", "time"]).join(usual, on="date")
    # A model that now and then gives every row one value must do it far more often to count.
    often = pl.col("fixed").mean().over("date") > 0.25 + 2 * pl.col("usual")
    known = _batches(ordinary).filter("fixed").select("date", "time")
    found = batches.filter(pl.col("fixed") & ((pl.col("usual") == 0) | often))
    found = found.join(known, on=["date", "time"], how="anti").sort("date", "time")
    if not found.height:
        return None
    date, time, value = found.select("date", "time", "constant").row(0)
    return (
        f"predictions fell back to the constant {value:g} on {found.height:,} batches, first at "
        f"{TASK.date} {date}, {TASK.time} {time}; on ordinary days they vary. {_ADVICE}"
    )
