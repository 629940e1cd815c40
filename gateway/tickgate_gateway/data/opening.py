"""Opens whatever `data` names as the right kind of source."""

from os import PathLike
from pathlib import Path

import polars as pl

from tickgate_core.calendar import Span
from tickgate_core.errors import DataError
from tickgate_core.paths import PathArgument
from tickgate_core.task import Task
from tickgate_gateway.data import files
from tickgate_gateway.data.columns import require_columns, text_columns
from tickgate_gateway.data.kaggle_layout import KaggleSource
from tickgate_gateway.data.layout import files_of, find_layout
from tickgate_gateway.data.source import Source
from tickgate_gateway.data.table import Table
from tickgate_gateway.data.train import TrainSource

Data = PathArgument | tuple[PathArgument, ...] | pl.DataFrame


def open_source(data: Data, task: Task, span: Span, scratch: Path) -> Source:
    """`scratch` takes sorted copies of files that cannot be read by day. It must outlive the source."""

    def open_table(rows: Path | pl.DataFrame) -> Table:
        names = list(dict.fromkeys([*task.test_columns, *task.labels]))
        every = task.calling.all_features
        return Table(rows, task.date, names, scratch, all_columns=every, text=text_columns(task))

    if not isinstance(data, str | PathLike | tuple | list):
        return TrainSource(open_table(pl.DataFrame(data)), task, span)
    layout = find_layout(data, task)
    table = open_table(
        _with_labels(layout.rows, layout.train_labels, task) if layout.train_labels else layout.rows
    )
    table.name = str(layout.rows)
    source: Source
    if layout.is_test:
        source = KaggleSource(table, layout, task, span, scratch)
    elif table.has(task.id) and table.has(task.scored) and not all(map(table.has, task.labels)):
        names = files_of(task)
        needed = f"{names.lags[0]}{names.suffix} beside " if names.lags else ""
        raise DataError(
            f"{layout.rows} holds test rows, but there are no lags for it. Kaggle's layout has "
            f"{needed}test{names.suffix}, under that name. Or give `data=` both paths: test, then lags."
        )
    else:
        source = TrainSource(table, task, span)
    source.notes[:0] = layout.notes + table.notes
    return source


def _with_labels(rows_path: Path, labels_path: Path, task: Task) -> pl.DataFrame:
    text = text_columns(task)
    rows = files.read_file(rows_path, task.present_columns, text=text, all_columns=task.calling.all_features)
    labels = files.read_file(labels_path, [*task.keys, *task.labels], text=text)
    require_columns(rows.columns, task.keys, rows_path)
    require_columns(labels.columns, [*task.keys, *task.labels], labels_path)
    return rows.drop(task.labels, strict=False).join(
        labels[[*task.keys, *task.labels]], task.keys, how="left"
    )
