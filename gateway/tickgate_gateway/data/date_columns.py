"""Reads dates, timestamps and times of day that are written as text."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import polars as pl

from tickgate_core.errors import DataError

_CLOCK = r"(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d{0,9}))?)?"
_STAMP = rf"^(?<day>\d{{4}}[-/.]\d\d?[-/.]\d\d?)(?:[T ]{_CLOCK} ?(?<offset>Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$"
_COMPACT = r"^(\d{4})(\d\d)(\d\d)[T ](\d\d):?(\d\d):?(\d\d)[.,]?(\d*)", "$1-$2-$3 $4:$5:$6.${7}"
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def from_numbers(numbers: pl.Series, declared: str, source: object) -> pl.Series:
    """Numbers as the one of `DATE_TYPES` that a task declares. Timestamps are in UTC."""
    numbers = numbers.fill_nan(None) if numbers.dtype.is_float() else numbers
    if declared == "Date":
        dates = numbers.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False)
    else:
        per_second = _PER_SECOND[declared.removeprefix("Datetime[").removesuffix("]")]
        unit: Literal["ns", "us"] = "ns" if per_second == _PER_SECOND["ns"] else "us"
        # A time before 1971 or after 2250 means that the unit is wrong.
        is_likely = (numbers / per_second).is_between(3e7, 8.8e9)
        scaled = numbers.set(~is_likely.fill_null(True), None)
        scaled = (scaled if scaled.dtype.is_float() else scaled.cast(pl.Int64)) * (
            _PER_SECOND[unit] // per_second
        )
        dates = scaled.cast(pl.Int64).cast(pl.Datetime(unit, "UTC"))
    if len(odd := numbers.filter(dates.is_null()).drop_nulls()):
        raise DataError(f"{source}: {numbers.name} holds {odd[0]}, which is no likely {declared}.")
    return dates


def time_of_day(text: pl.Expr) -> pl.Expr:
    """Null where the text is no time of day."""
    return _nanoseconds(text.str.strip_chars().str.extract_groups(f"^{_CLOCK}$")).cast(pl.Time)


def _nanoseconds(parts: pl.Expr) -> pl.Expr:
    hour, minute, second = (parts.struct[name].cast(pl.Int64) for name in ("hour", "minute", "second"))
    fraction = parts.struct["fraction"].str.pad_end(9, "0").cast(pl.Int64).fill_null(0)
    total = ((hour * 60 + minute) * 60 + second.fill_null(0)) * 10**9 + fraction
    return pl.when(hour < 24, minute < 60, second.fill_null(0) < 60).then(total)


def ever_comes(date: pl.Expr) -> pl.Expr:
    """Nanoseconds end in 2262, and 9999-12-31 is a common way to write "never"."""
    return date.dt.year() < 2262


def parse_dates(text: pl.Series, source: object, *, in_utc: bool = False) -> tuple[pl.Series, pl.DataFrame]:
    """ISO text as dates, or as timestamps on the clock that they were written by.

    Also gives, for `offset_changes`, the first and last timestamp of each day and offset from UTC.
    With `in_utc`, timestamps that have an offset are converted instead.
    """
    distinct = text.unique(maintain_order=True).drop_nulls().rename("text").to_frame()
    parts = pl.col("parts")
    spelled_out = pl.col("text").str.strip_chars().str.replace(*_COMPACT)
    found = distinct.with_columns(parts=spelled_out.str.extract_groups(_STAMP))
    offset = parts.struct["offset"].str.replace("Z|UTC", "+00").str.replace(":", "").str.pad_end(5, "0")
    offset = offset.cast(pl.Int64)
    found = found.select(
        "text",
        day=parts.struct["day"].str.replace_all("[/.]", "-").str.to_date("%Y-%m-%d", strict=False),
        clock=pl.when(parts.struct["hour"].is_null()).then(0).otherwise(_nanoseconds(parts)),
        has_clock=parts.struct["hour"].is_not_null(),
        offset=offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100),  # in minutes
    )
    if len(odd := found.filter(pl.col("day").is_null() | pl.col("clock").is_null())["text"]):
        raise DataError(
            f"{source}: {text.name} holds {odd[0][:40]!r}. It must hold whole numbers, "
            "or dates with the year first, as in 2024-01-31 or 2024-01-31 09:30:00."
        )
    value = pl.col("day")
    if found["has_clock"].any():
        unit: Literal["ns", "us"] = "ns" if (found["clock"] % 1000).max() else "us"
        value = value.cast(pl.Datetime(unit)) + pl.col("clock").cast(pl.Duration("ns")).cast(
            pl.Duration(unit)
        )
    if in_utc and found["offset"].count():
        # A date that never comes needs no offset, and becomes null.
        if len(bare := found.filter(pl.col("offset").is_null(), ever_comes(pl.col("day")))["text"]):
            raise DataError(f"{source}: {text.name} has offsets from UTC, but {bare[0]!r} has none.")
        value = (value - pl.duration(minutes="offset")).dt.replace_time_zone("UTC")
    found = found.with_columns(value=value)
    stamp = pl.col("value").cast(pl.Datetime("us"))
    clocks = found.drop_nulls("offset").group_by("day", "offset").agg(first=stamp.min(), last=stamp.max())
    return text.replace_strict(found["text"], found["value"], return_dtype=found["value"].dtype), clocks


def offset_changes(clocks: Sequence[pl.DataFrame], name: str, source: object) -> list[tuple[datetime, int]]:
    """Each timestamp from which a new offset holds, with that offset in minutes.

    Offsets may change, as for summer time, so long as the written times keep their true order.
    """
    first, last, offset = pl.col("first"), pl.col("last"), pl.col("offset")
    spans = pl.concat(clocks).group_by("day", "offset").agg(first.min(), last.max()).sort("first")
    ahead = pl.duration(minutes=offset)
    crossed = (first <= last.shift()) | (first - ahead <= (last - ahead).shift())
    if len(days := spans.filter(crossed)["day"]):
        raise DataError(
            f"{source}: on {days[0]}, {name} has several offsets from UTC, so its times as written are "
            "not in their true order. Save it in UTC, or as Parquet with its time zone."
        )
    return spans.filter(offset.ne_missing(offset.shift())).select(first, offset).rows()
