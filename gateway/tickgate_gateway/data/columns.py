"""Decides which type each column is replayed in."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from tickgate_core.errors import DataError, listed
from tickgate_core.task import TYPES, Task
from tickgate_gateway.data.csv_cells import MISSING
from tickgate_gateway.data.date_columns import from_numbers, parse_dates, time_of_day
from tickgate_gateway.data.files import reading
from tickgate_gateway.data.parts import Part

# With a sign, a currency, brackets, spaced thousands or a unit; but no date, time or code such as 10Y.
_LIKE_A_NUMBER = r"^[^\w]{0,3}\d[\d\s',]*(\.\d{3})*([.,]\d*)?([eE][-+]?\d+)?(\s?[^\w\s]{1,2}|\s\pL{1,3})?$"
_LIKE_A_DATE = r"\w[-/. ].+[-/. ]|^\d{8}[T ]\d"


def require_columns(present: Collection[str], needed: Sequence[str], source: object) -> None:
    if missing := [name for name in needed if name not in present]:
        raise DataError(f"{source} has no column {listed(missing)}. It has {listed(list(present), 8)}.")


def text_columns(task: Task) -> list[str]:
    """The columns that a CSV file must give as they are written: `0700` is not 700, nor `NA` missing."""
    names = [name for name in (task.id, task.symbol) if name and name not in (*task.types, task.date)]
    return names + [name for name, kind in task.types.items() if kind == "String"]


def is_text(dtype: Any) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def is_number(dtype: Any) -> bool:
    return bool(dtype.is_numeric() or dtype == pl.Boolean)


def is_date(dtype: Any) -> bool:
    return bool(dtype.is_integer() or dtype in (pl.Date, pl.Datetime))


def are_days(column: pl.Series) -> bool:
    """Dates, or timestamps that are all at midnight, which is how pandas holds dates."""
    if column.dtype == pl.Datetime:
        return not column.dt.time().to_physical().max()
    return column.dtype == pl.Date


def holds_dates(column: pl.Series) -> bool:
    """Whether the column is of dates, or of text whose first cells read as dates."""
    if is_text(column.dtype):
        with suppress(DataError):
            column = as_dates(column.head(10), column.name)[0]
    return column.dtype in (pl.Date, pl.Datetime)


def as_dates(
    column: pl.Series, source: object, declared: str | None = None, *, in_utc: bool = False
) -> tuple[pl.Series, list[pl.DataFrame]]:
    """Whole numbers, dates or timestamps; and what `offset_changes` needs to know of them."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column, []
    if is_text(column.dtype) and (text := column.cast(pl.String)).str.contains(_LIKE_A_DATE).any():
        dates, clocks = parse_dates(text.set(text.is_in([*MISSING, "NaT"]), None), source, in_utc=in_utc)
        return dates, [clocks]
    if declared:
        return from_numbers(as_numbers(column, source), declared, source), []
    return column if column.dtype.is_integer() else as_type(column, pl.Int64, source, whole=True), []


def as_type(column: pl.Series, wanted: Any, source: object, *, whole: bool = False) -> pl.Series:
    """One column in the type that `settle_type` gives it."""
    frame = column.to_frame()
    settled = settle_type(column.name, wanted, [Part(str(source), frame, dict(frame.schema))], whole=whole)
    return frame.select(converted(column.name, column.dtype, settled)).to_series()


def day_of(name: str, dtype: Any) -> pl.Expr:
    """Each row's day, from a date column of this type. A timestamp's is the day in its own zone."""
    return pl.col(name).dt.date() if dtype == pl.Datetime else pl.col(name)


def as_numbers(column: pl.Series, source: object) -> pl.Series:
    """The column as it is if it holds numbers or booleans, parsed if it is text."""
    if is_number(column.dtype) or column.dtype == pl.Null:
        return column
    if not is_text(column.dtype):
        raise DataError(f"{source}: {column.name} must hold numbers, but its type is {column.dtype}.")
    text = column.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    if len(words := text.filter(numbers.is_null() & ~text.is_in(MISSING))):
        # A real word such as "oops" explains more than a "0,5" beside it.
        word = words[words.str.contains(r"^[-+\d.,eE]+$").arg_min() or 0]
        raise DataError(f"{source}: {column.name} must hold numbers, but holds {word[:40]!r}.")
    return numbers


def settle_type(name: str, wanted: Any, parts: Sequence[Part], *, whole: bool = False) -> Any:
    """`wanted` if every part fits it with no loss but float width; otherwise a type that does hold them.

    If `wanted` is None, return the files' common type. `whole` refuses all but integers and times of day.
    """
    found = {part.schema[name] for part in parts}
    if wanted is None and (not whole or all(dtype.is_integer() for dtype in found)):
        return common_type(name, found, parts[0].source)
    if whole and wanted in (None, pl.String) and _holds_times(name, parts):
        return pl.Time
    settled = wanted or pl.Int64
    for part in parts:
        settled = _wide_enough(name, settled, part, whole)
    return settled


def _wide_enough(name: str, wanted: Any, part: Part, whole: bool) -> Any:
    """`wanted`, or a wider type if this part's values need one."""
    dtype = part.schema[name]
    if dtype in (wanted, pl.Null) or wanted == pl.String or (wanted.is_float() and dtype.is_numeric()):
        return wanted
    values = as_numbers(_distinct(name, part), part.source).cast(pl.Float64).drop_nulls().drop_nans()
    if wanted.is_float() or not len(misfits := _misfits(values, wanted)):
        return wanted
    if wanted == pl.Boolean:
        raise DataError(f"{part.source}: {name} must be true or false, but holds {misfits[0]}.")
    if whole and len(fractions := _misfits(values, pl.Int64)):
        raise DataError(f"{part.source}: {name} must hold whole numbers, but holds {fractions[0]}.")
    return pl.Int64 if whole else pl.Float64


def common_type(name: str, found: Collection[Any], source: object) -> Any:
    kinds: set[Any] = {pl.String if is_text(one) else one for one in found if one != pl.Null} or {pl.Float64}
    if len(kinds) == 1:
        return kinds.pop()
    if len({(kind.is_temporal(), getattr(kind, "time_zone", None)) for kind in kinds}) == 1:
        if all(kind == pl.Datetime for kind in kinds):  # polars would take the coarsest unit
            return max(kinds, key=lambda kind: ("ms", "us", "ns").index(kind.time_unit))
        with suppress(pl.exceptions.PolarsError):
            empty = [pl.DataFrame(schema={name: kind}) for kind in kinds]
            return pl.concat(empty, how="vertical_relaxed")[name].dtype
    mixed = " and ".join(sorted(map(str, kinds)))
    raise DataError(f"{source} and the files beside it hold {name} in types that do not mix: {mixed}.")


def require_words(name: str, parts: Sequence[Part]) -> None:
    """A CSV column of numbers that is text only for some odd cells must not pass for a column of words."""
    if not parts:
        return
    heads = (part.frame.lazy().select(pl.col(name).cast(pl.String)).drop_nulls().head(1000) for part in parts)
    cells = pl.concat(heads).collect()[name]
    if 2 * (cells := cells.filter(~cells.is_in(MISSING))).str.contains(_LIKE_A_NUMBER).sum() > len(cells):
        try:
            for part in parts:
                as_numbers(_distinct(name, part), part.source)
        except DataError as error:
            fix = f'If it is text, say so in the task\'s types: {name} = "String".'
            raise DataError(f"{error.message} {fix}") from error


def lookalikes(names: pl.Series) -> list[str]:
    """A note, if two symbols or classes differ only as a slip in typing would make them."""
    seen: dict[str, str] = {}
    for name in names.unique().drop_nulls().sort() if names.dtype == pl.String else ():
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if seen.setdefault(plain, name) != name:
            return [f"{names.name} has both {seen[plain]!a} and {name!a}, which count as different."]
    return []


def _distinct(name: str, part: Part) -> pl.Series:
    column = pl.col(name)
    column = column.head(1) if part.schema[name] == pl.Null else column.unique(maintain_order=True)
    with reading(part.source):
        return part.frame.lazy().select(column).collect()[name]


def _holds_times(name: str, parts: Sequence[Part]) -> bool:
    parts = [part for part in parts if part.schema[name] != pl.Null]
    if not (parts and all(part.schema[name] == pl.Time or is_text(part.schema[name]) for part in parts)):
        return False
    for part in parts:
        if part.schema[name] != pl.Time:
            text = _distinct(name, part).cast(pl.String).drop_nulls()
            if len(text) and not text.str.contains(":").any():
                return False
            if len(odd := text.to_frame().filter(time_of_day(pl.col(name)).is_null())[name]):
                raise DataError(
                    f"{part.source}: {name} holds {odd[0][:40]!r}. "
                    "It must hold whole numbers, or times of day as in 14:30:00."
                )
    return True


def _misfits(values: pl.Series, dtype: Any) -> pl.Series:
    return values.filter(values.cast(dtype, strict=False).cast(pl.Float64).ne_missing(values))


def converted(name: str, found: Any, settled: Any) -> pl.Expr:
    column = pl.col(name)
    if is_text(found) and settled == pl.Time:
        return time_of_day(column.cast(pl.String)).alias(name)
    if is_text(found) and is_number(settled):
        text = column.cast(pl.String)  # `settle_type` saw that what is no number is missing
        number = text.cast(pl.Float64, strict=False).fill_nan(None).cast(settled)
        return pl.coalesce(text.cast(settled, strict=False), number) if settled.is_integer() else number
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
    return {column: getattr(pl, name) for column, name in names.items() if name in TYPES}
