"""The data for a run: the user's, or synthetic."""

from pathlib import Path

import polars as pl

from tickgate_gateway.data.opening import Data, open_source
from tickgate_gateway.data.source import Source, Span
from tickgate_protos.task import Task

_SYNTHETIC_DAYS = 5


def open_or_synthesise(data: Data | None, task: Task, span: Span, scratch: Path) -> Source:
    if data is not None:
        return open_source(data, task, span, scratch)
    from tickgate.synthetic import synthetic_day

    source = open_source(pl.concat(map(synthetic_day, range(_SYNTHETIC_DAYS))), task, span, scratch)
    source.table.name = "synthetic data"
    source.notes.append("The data is synthetic, so the score says nothing about real markets. See --data.")
    return source
