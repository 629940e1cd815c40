"""Decides which type each column is replayed in."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

import polars as pl

from tickgate_core.errors import DataError, listed
from tickgate_gateway.data.files import reading


class Part(Protocol):
    source: str
    frame: pl.LazyFrame
    schema: pl.Schema


def require_columns(present: Collection[str], needed: Sequence[str], source: object) -> None:
    if missing := [name for name in needed if name not in present]:
        raise DataError(f"{source} has no column {listed(missing)}. It has {listed(list(present), 8)}.")


def as_numbers(column: pl.Series, source: object) -> pl.Series:
    """The column as it is if it holds numbers or booleans, parsed if it is text."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column
    if column.dtype not in (pl.String, pl.Categorical):
        raise DataError(f"{source}: {column.name} must hold numbers, but its type is {column.dtype}.")
    numbers = column.cast(pl.String).cast(pl.Float64, strict=False)
    if len(words := column.filter(numbers.is_null() & column.is_not_null())):
        raise DataError(f"{source}: {column.name} must hold numbers, but holds {words[0][:40]!r}.")
    return numbers


def settle_type(name: str, wanted: Any, parts: Sequence[Part], *, whole: bool = False) -> Any:
    """`wanted` if every part fits it with no loss but float width; otherwise a type that does hold them.

    With no wish, it is the parts' common type. `whole` refuses anything but integers.
    """
    found = {part.schema[name] for part in parts}
    if wanted is None and (not whole or all(dtype.is_integer() for dtype in found)):
        with reading(f"The column {name}"):
            common = pl.concat([pl.DataFrame(schema={name: one}) for one in found], how="vertical_relaxed")
        dtype = common[name].dtype
        return pl.Float64 if dtype == pl.Null else pl.String if dtype in (pl.Categorical, pl.Enum) else dtype
    settled = wanted or pl.Int64
    for part in parts:
        dtype = part.schema[name]
        if dtype == settled or settled == pl.String or (settled.is_float() and dtype.is_numeric()):
            continue
        with reading(part.source):
            values = as_numbers(part.frame.select(pl.col(name).unique()).collect()[name], part.source)
        values = values.cast(pl.Float64).drop_nulls().drop_nans()
        if settled.is_float() or not len(misfits := _misfits(values, settled)):
            continue
        if settled == pl.Boolean:
            raise DataError(f"{part.source}: {name} must be true or false, but holds {misfits[0]}.")
        if whole and len(fractions := _misfits(values, pl.Int64)):
            raise DataError(f"{part.source}: {name} must hold whole numbers, but holds {fractions[0]}.")
        settled = pl.Int64 if whole else pl.Float64
    return settled


def _misfits(values: pl.Series, dtype: Any) -> pl.Series:
    return values.filter(values.cast(dtype, strict=False).cast(pl.Float64).ne_missing(values))


def converted(name: str, found: Any, settled: Any) -> pl.Expr:
    column = pl.col(name)
    if found in (pl.String, pl.Categorical) and (settled.is_numeric() or settled == pl.Boolean):
        column, found = column.cast(pl.String).cast(pl.Float64), pl.Float64
    if found.is_float() and not settled.is_float():
        column = column.fill_nan(None)
    return column.cast(settled)


def without_nans(frame: pl.DataFrame) -> pl.DataFrame:
    """Missing values are nulls, also in a file that went through NumPy."""
    # A sum is the cheapest way to find the few columns that need it.
    floats = [column for column in frame if column.dtype.is_float()]
    spoiled = [column.fill_nan(None) for column in floats if (total := column.sum()) != total]
    return frame.with_columns(spoiled) if spoiled else frame


def polars_types(names: Mapping[str, str]) -> dict[str, Any]:
    return {column: getattr(pl, name) for column, name in names.items()}
