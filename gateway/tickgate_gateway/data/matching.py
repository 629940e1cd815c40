"""Matches rows that were made elsewhere to ours: a submission's, a solution's, or offline predictions."""

import polars as pl

from tickgate_core.errors import DataError
from tickgate_gateway.data.columns import as_dates, common_type, converted, is_text


def find_rows(ours: pl.DataFrame, theirs: pl.DataFrame, source: object) -> pl.Series:
    """For each of our rows, the number of their row with the same keys, or null.

    Both frames hold only keys.
    """
    pairs = [comparable(ours[name], theirs[name], source) for name in ours.columns]
    left, right = (pl.DataFrame(side) for side in zip(*pairs, strict=True))
    require_distinct(right, source)
    if left.equals(right):
        return pl.int_range(left.height, dtype=pl.UInt32, eager=True)
    found = left.with_row_index("__ours").join(right.with_row_index("__theirs"), left.columns, how="left")
    return found.sort("__ours")["__theirs"]


def require_distinct(keys: pl.DataFrame, source: object) -> None:
    if keys.n_unique() < keys.height:
        twice = keys.filter(keys.is_duplicated()).row(0, named=True)
        place = ", ".join(f"{name} {value}" for name, value in twice.items())
        raise DataError(f"{source} has more than one row for {place}.")


def comparable(ours: pl.Series, theirs: pl.Series, source: object) -> tuple[pl.Series, pl.Series]:
    """Both in one type. Timestamps are compared as our own clock shows them."""
    name, found = theirs.name, theirs.dtype
    ours, theirs = _read_like(ours, theirs.dtype, source), _read_like(theirs, ours.dtype, source)
    if ours.dtype.is_temporal() != theirs.dtype.is_temporal():
        raise DataError(f"{source}: {name} is {found}, and cannot be matched with {ours.dtype}.")
    if isinstance(ours.dtype, pl.Datetime) and isinstance(theirs.dtype, pl.Datetime):
        if ours.dtype.time_zone and theirs.dtype.time_zone:
            theirs = theirs.dt.convert_time_zone(ours.dtype.time_zone)
        else:
            ours, theirs = ours.dt.replace_time_zone(None), theirs.dt.replace_time_zone(None)
    dtype = common_type(name, {ours.dtype, theirs.dtype}, source)
    return ours.cast(dtype), theirs.cast(dtype)


def _read_like(column: pl.Series, model: pl.DataType, source: object) -> pl.Series:
    """Text beside numbers, dates or times is read as they are, if all of it can be."""
    if not is_text(column.dtype) or is_text(model):
        return column
    text = column.cast(pl.String)
    if model == pl.Time:
        return text.to_frame().select(converted(text.name, text.dtype, model)).to_series()
    if model.is_temporal():
        return as_dates(text, source, in_utc=bool(getattr(model, "time_zone", None)))[0].alias(text.name)
    for dtype in (model, pl.Float64) if model.is_numeric() else ():
        if (numbers := text.cast(dtype, strict=False)).null_count() == text.null_count():
            return numbers
    return text
