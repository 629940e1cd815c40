"""Opens whatever `data` names as the right kind of source."""

from os import PathLike
from pathlib import Path

import polars as pl

from tickgate_core.calendar import Span
from tickgate_core.errors import DataError
from tickgate_core.paths import PathArgument
from tickgate_core.task import Task
from tickgate_gateway.data.kaggle_layout import KaggleSource
from tickgate_gateway.data.layout import find_layout
from tickgate_gateway.data.source import Source
from tickgate_gateway.data.table import Table
from tickgate_gateway.data.train import TrainSource

Data = PathArgument | tuple[PathArgument, PathArgument] | pl.DataFrame


def open_source(data: Data, task: Task, span: Span, scratch: Path) -> Source:
    """`scratch` takes sorted copies of files that cannot be read by day. It must outlive the source."""
    names = list(dict.fromkeys([*task.test_columns, *task.labels]))
    if not isinstance(data, str | PathLike | tuple | list):
        return TrainSource(Table(pl.DataFrame(data), task.date, names, scratch), task, span)
    layout = find_layout(data)
    table = Table(layout.rows, task.date, names, scratch)
    source: Source
    if layout.lags:
        source = KaggleSource(table, layout, task, span, scratch)
    elif table.has(task.id) and table.has(task.scored) and not all(map(table.has, task.labels)):
        raise DataError(
            f"{layout.rows} holds test rows, but there are no lags for it. "
            "Kaggle's layout has lags.parquet beside test.parquet, under those names."
        )
    else:
        source = TrainSource(table, task, span)
    source.notes[:0] = layout.notes
    return source
