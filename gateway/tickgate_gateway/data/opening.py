"""Opens whatever `data` names as the right kind of source."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import polars as pl

from tickgate_core.calendar import Span
from tickgate_core.errors import DataError, option
from tickgate_core.task import Task
from tickgate_gateway.data import files
from tickgate_gateway.data.columns import require_columns, text_columns
from tickgate_gateway.data.indexing import WantedColumns
from tickgate_gateway.data.kaggle_layout import KaggleSource
from tickgate_gateway.data.layout import Layout, files_of
from tickgate_gateway.data.table import Table
from tickgate_gateway.data.table_source import TableSource
from tickgate_gateway.data.train import TrainSource


def open_frame(
    rows: pl.DataFrame,
    task: Task,
    span: Span,
    scratch: Path,
    offsets: Sequence[tuple[datetime, int]] = (),
    name: str | None = None,
) -> TrainSource:
    """`offsets` are those of the table that the rows were made from."""
    table = _open_table(rows, task, scratch)
    table.name = name or table.name
    if not getattr(rows.schema.get(task.date), "time_zone", None):
        table.offsets = table.offsets or list(offsets)
    return TrainSource(table, task, span)


def open_raw(rows: Path | pl.DataFrame, task: Task, scratch: Path) -> Table:
    """Every column of the data that a task's `prepare` starts from."""
    text = [task.symbol] if task.symbol else []
    wanted = WantedColumns(
        task.date, task.keys, text, task.date_types, all_columns=True, named_by_file=task.symbol
    )
    table = Table(rows, wanted, scratch)
    if not table.dates:
        raise DataError(f"{table.name} has no rows.")
    table.settle(table.columns, {}, whole=task.batch_keys)
    return table


def open_files(layout: Layout, task: Task, span: Span, scratch: Path) -> TableSource:
    """`scratch` takes sorted copies of files that cannot be read by day. It must outlive the source."""
    rows = _with_labels(layout.rows, layout.train_labels, task) if layout.train_labels else layout.rows
    table = _open_table(rows, task, scratch)
    table.name = str(layout.rows)
    source: TableSource
    if layout.is_test:
        source = KaggleSource(table, layout, task, span, scratch)
    elif table.has(task.id) and table.has(task.scored) and not all(map(table.has, task.labels)):
        names = files_of(task)
        needed = f"{names.lags[0]}{names.suffix} beside " if names.lags else ""
        raise DataError(
            f"{layout.rows} holds test rows, but there are no lags for it. Kaggle's layout has "
            f"{needed}test{names.suffix}, under that name. Or give {option('data')} both paths: "
            "test, then lags."
        )
    else:
        source = TrainSource(table, task, span)
    source.files = [file for path in layout.with_neighbours(task) for file in files.list_files(path)]
    source.notes[:0] = layout.notes + table.notes
    return source


def _open_table(rows: Path | pl.DataFrame, task: Task, scratch: Path) -> Table:
    names = list(dict.fromkeys([*task.test_columns, *task.labels, *task.date_types]))
    wanted = WantedColumns(task.date, names, text_columns(task), task.date_types, task.calling.all_features)
    return Table(rows, wanted if task.competition else replace(wanted, named_by_file=task.symbol), scratch)


def _with_labels(rows_path: Path, labels_path: Path, task: Task) -> pl.DataFrame:
    text = text_columns(task)
    rows = files.read_file(rows_path, task.present_columns, text=text, all_columns=task.calling.all_features)
    labels = files.read_file(labels_path, [*task.keys, *task.labels], text=text)
    require_columns(rows.columns, task.keys, rows_path)
    require_columns(labels.columns, [*task.keys, *task.labels], labels_path)
    return rows.drop(task.labels, strict=False).join(
        labels[[*task.keys, *task.labels]], task.keys, how="left"
    )
