"""Turns the cells of a CSV file into numbers, where they are numbers and can be read only one way."""

import re
from collections.abc import Collection, Iterable

import polars as pl

from tickgate_core.errors import DataError

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None", "<NA>", "\\N"]
_THOUSANDS = {".": ",", ",": "."}  # by decimal mark
_DECIMAL = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))")
_SAMPLE_ROWS = 20


def typed(
    cells: pl.DataFrame, as_written: Collection[str], marks: set[str], separator: str, path: object
) -> pl.DataFrame:
    """`marks` gathers, from chunk to chunk, the decimal marks that the file is seen to use."""
    read = [one.set(one == "", None) if one.dtype == pl.String else one for one in cells]
    if all(column.has_nulls() for column in read):
        read = pl.DataFrame(read).filter(pl.any_horizontal(pl.all().is_not_null())).get_columns()
    columns, doubtful = {}, []
    for column in read:
        if column.dtype.is_float():  # parsed already
            columns[column.name] = column
            marks.add(".")
        elif column.null_count() == len(column):
            columns[column.name] = nulls_like(column)
        elif column.name.lower() in as_written:
            columns[column.name] = _as_written(_trimmed(column))
        elif not (readings := _readings(column, marks)):
            columns[column.name] = _words(_trimmed(column))
        else:
            columns[column.name] = next(iter(readings.values()))
            doubtful += [(column, readings)] if len(readings) > 1 else []
    for column, readings in doubtful:
        if len(marks) == 1:
            columns[column.name] = readings[min(marks)]
        elif separator != "," or column.str.contains(",", literal=True).any():
            row = (readings["."] != readings[","]).arg_true()[0]
            raise DataError(
                f"{path}: {column.name} holds {column[row]!r}, which may be {readings['.'][row]:g} or "
                f"{readings[','][row]:g}. Save the file with commas between cells, decimal points, "
                "and no thousands separators."
            )
    return pl.DataFrame(list(columns.values()))


def inferred(column: pl.Series, source: str) -> pl.Series:
    """Text as numbers or truth values, if all of it is."""
    if column.dtype != pl.String:
        return column
    numbered = pl.DataFrame([pl.int_range(len(column), eager=True).cast(pl.String).alias(""), column])
    return typed(numbered, (), set(), ",", source).to_series(1)  # the numbers keep the rows with no value


def shows_point(cells: Iterable[str]) -> bool:
    """Whether one of them has a point that cannot separate thousands."""
    return any(map(_DECIMAL.fullmatch, cells))


def _readings(column: pl.Series, marks: set[str]) -> dict[str, pl.Series]:
    """The column's numbers by each decimal mark that gives different ones. A lone mark joins `marks`."""
    if shows_point(column.drop_nulls().head(_SAMPLE_ROWS)):  # most columns need none of the slow ways below
        if (numbers := _cast(column, pl.Float64)) is not None:
            marks.add(".")
            return {".": numbers}
    elif (numbers := _cast(column, pl.Int64)) is not None:
        return {".": numbers}
    column = _trimmed(column)
    column = column.set(column.is_in(MISSING), None)
    if column.null_count() == len(column):
        return {".": nulls_like(column)}
    found = {mark: numbers for mark in _THOUSANDS if (numbers := _numbers(column, mark)) is not None}
    if len(found) == 1:
        marks.update(found)
    elif found and not (found["."] != found[","]).any():
        del found[","]
    return found


def _numbers(column: pl.Series, mark: str) -> pl.Series | None:
    group = _THOUSANDS[mark]
    if len(grouped := column.filter(column.str.contains(group, literal=True))):
        pattern = rf"^[+-]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{mark}]\d*)?$"
        if not (re.match(pattern, grouped[0]) and grouped.str.contains(pattern).all()):
            return None
        column = column.str.replace_all(group, "", literal=True)
    if (whole := _cast(column, pl.Int64)) is not None:
        return whole
    return _cast(column.str.replace(",", ".", literal=True) if mark == "," else column, pl.Float64)


def _cast(column: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    numbers = column.cast(dtype, strict=False)
    return numbers if numbers.null_count() == column.null_count() else None


def nulls_like(column: pl.Series) -> pl.Series:
    """With no type, so that another chunk can give it one."""
    return pl.Series(column.name, dtype=pl.Null).extend_constant(None, len(column))


def _trimmed(column: pl.Series) -> pl.Series:
    column = column.str.strip_chars()
    return column.set(column == "", None)


def _as_written(column: pl.Series) -> pl.Series:
    whole = _cast(column, pl.Int64)
    return whole if whole is not None and whole.cast(pl.String).equals(column) else column


def _words(column: pl.Series) -> pl.Series:
    lowered = column.set(column.is_in(MISSING), None).str.to_lowercase()
    return lowered == "true" if lowered.drop_nulls().is_in(["true", "false"]).all() else column
