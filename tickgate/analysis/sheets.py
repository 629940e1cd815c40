"""The files that `score` reads: their ids, their classes, and a matrix of costs."""

import re
from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tickgate_core.errors import DataError, counted, listed
from tickgate_core.metrics.catalog import Metric, cost_kappa
from tickgate_core.metrics.formulas import Array
from tickgate_core.paths import PathArgument
from tickgate_gateway import (
    UNNAMED,
    as_numbers,
    as_polars,
    column_names,
    find_rows,
    inferred,
    is_text,
    read_file,
    require_columns,
    require_distinct,
    with_names,
)

Rows = PathArgument | pl.DataFrame


class Sheet:
    """A file or a frame. `columns` is its header, and `rows` is empty until `load`."""

    def __init__(self, source: Rows, role: str, names: Collection[str]) -> None:
        self._source = (
            Path(source).expanduser() if isinstance(source, str | PathLike) else as_polars(source, role)
        )
        self.path = self._source if isinstance(self._source, Path) else None
        self.name = str(self.path or role)
        rows = self._source
        self.columns = column_names(rows, names) if isinstance(rows, Path) else rows.columns
        self.rows = pl.DataFrame()

    def spell_as(self, names: Collection[str]) -> None:
        """Take on the letter case of `names`."""
        if len(set(self.columns)) < len(self.columns):
            raise DataError(
                f"{self.name} has two columns called {max(self.columns, key=self.columns.count)!r}."
            )
        header = pl.DataFrame(schema=dict.fromkeys(self.columns, pl.Null))
        self.columns = with_names(header, names, self.name).columns

    def load(self, names: Sequence[str], text: Collection[str]) -> None:
        require_columns(self.columns, names, self.name)
        if isinstance(self._source, Path):
            rows = read_file(self._source, names, text=text, all_columns=False)
        else:
            rows = with_names(self._source, self.columns, self.name)
        self.rows = rows.select(*dict.fromkeys(names))
        self.rows = self.rows.with_columns(
            column.cast(pl.String) for column in self.rows if is_text(column.dtype)
        )

    def column(self, name: str, *, text: bool = False) -> pl.Series:
        """It must have a value in every row, and a finite number unless `text` is allowed."""
        return self.check(self.rows[name] if text else as_numbers(self.rows[name], self.name))

    def check(self, column: pl.Series) -> pl.Series:
        name = column.name
        if column.dtype.is_float():
            column = column.fill_nan(None)
        if column.has_nulls():
            count = counted(column.null_count(), "row")
            raise DataError(f"{self.name}: {name} is null or NaN in {count}.")
        if column.dtype.is_float() and column.is_infinite().any():
            raise DataError(f"{self.name}: some values of {name} are not finite.")
        return column

    def put(self, *columns: pl.Series) -> None:
        self.rows = self.rows.with_columns(columns)


def in_order_of(truth: Sheet, other: Sheet, id: str, *, extra: bool = False) -> pl.DataFrame:
    """The other's rows, matched to those of `truth`. It may have `extra` ones."""
    wanted, given = (sheet.column(id, text=True).to_frame() for sheet in (truth, other))
    require_distinct(wanted, truth.name)
    numbers = find_rows(wanted, given, other.name)
    unmatched = {"missing id": wanted[id].filter(numbers.is_null())}
    if not extra:
        is_used = np.zeros(len(given), bool)
        is_used[numbers.drop_nulls().to_numpy()] = True
        unmatched["extra id"] = given[id].filter(pl.Series(~is_used))
    faults = [
        f"{counted(len(ids), noun)} ({id} {listed(ids.sort().to_list())})"
        for noun, ids in unmatched.items()
        if len(ids)
    ]
    if faults:
        raise DataError(f"{other.name} does not match {truth.name}: {' and '.join(faults)}.")
    return other.rows[numbers]


def read_classes(labels: pl.Series, predicted: Collection[Any], source: str) -> pl.Series:
    """Classes stay as written, unless they are whole numbers or truth values and that merges none of them.

    Among numbers, a word such as `NA` or `None` is a missing label, unless it is also `predicted`.
    """
    if labels.dtype != pl.String:
        return labels
    read = inferred(labels, source)
    if read.dtype == pl.String or (read.dtype.is_float() and (read != read.round()).any()):
        return labels
    spellings = labels.filter(read.is_not_null()).unique().str.to_lowercase().str.replace(r"[.,]0+$", "")
    is_merged = spellings.n_unique() > read.drop_nulls().n_unique()
    is_lost = not set(labels.filter(read.is_null()).drop_nulls().unique()).isdisjoint(predicted)
    return labels if is_merged or is_lost else read


def class_columns(labels: pl.Series, guess: Sheet, offered: list[str]) -> tuple[Array, Array]:
    """Labels as positions among the columns, each of which is named after a class, or ends in `_CLASS`."""
    positions: dict[Any, int] = {}
    for label in sorted(labels.unique(), key=lambda label: -len(str(label))):  # strong_buy before buy
        free = [name for number, name in enumerate(offered) if number not in positions.values()]
        spelling = re.escape(f"{label:g}" if isinstance(label, float) else str(label))
        spelling = spelling if isinstance(label, str) else rf"0*{spelling}(\.0+)?"
        for pattern in (spelling, f"(?i){spelling}", f"(?i).*_{spelling}"):
            if found := [name for name in free if re.fullmatch(pattern, name)]:
                break
        if len(found) != 1:
            raise DataError(
                f"{guess.name} needs one column named after the class {label!r}. It has {listed(offered)}."
            )
        positions[label] = offered.index(found[0])
    codes = np.array([positions[label] for label in labels])
    return codes, np.column_stack([guess.column(name) for name in offered])


def read_costs(path: Path) -> Metric:
    """Kappa with the file's costs. Its header names the predicted classes, and a first column the true."""
    sheet = Sheet(path, "", [UNNAMED])
    sheet.load(sheet.columns, text=())
    has_row_names = sheet.rows.width == sheet.rows.height + 1
    names = list(sheet.columns)
    if has_row_names:  # Parquet from pandas has its index last
        worded = [column.name for column in sheet.rows if column.dtype == pl.String]
        key = [*(name for name in names if name.startswith("__")), *worded[: len(worded) == 1], *names][0]
        names.remove(key)
        sheet.load(sheet.columns, text=[key])
    if len(names) != sheet.rows.height or UNNAMED in names:
        raise DataError(f"{path} must name the classes in its header, and have a row of costs for each.")
    classes = read_classes(pl.Series(names), names, sheet.name)
    matrix = np.column_stack([sheet.column(name) for name in names])
    if has_row_names:
        rows = sheet.column(key, text=True)
        true = (rows.cast(pl.String) if classes.dtype == pl.String else inferred(rows, sheet.name)).to_list()
        if set(true) != set(classes):
            raise DataError(
                f"{path} has rows for the classes {listed(true)}, but columns for {listed(names)}."
            )
        matrix = matrix[[true.index(name) for name in classes]]
    return cost_kappa(matrix, classes.to_numpy())
