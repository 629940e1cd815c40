"""The data for a run: the user's, or synthetic."""

from pathlib import Path

from tickgate.running.spec import RunSpec
from tickgate.synthetic import synthetic_days
from tickgate_core.competitions import competition_of
from tickgate_core.errors import UsageError
from tickgate_gateway.data.opening import open_source
from tickgate_gateway.data.source import Source


def open_data(spec: RunSpec, scratch: Path) -> Source:
    if callable(spec.data):
        return spec.data(spec.task, scratch)
    if spec.data is not None:
        return open_source(spec.data, spec.task, spec.span, scratch)
    if not (competition := competition_of(spec.task)):
        raise UsageError("There is synthetic data only for the competitions. Pass `data=` with `task=`.")
    rows = synthetic_days(competition, range(competition.synthetic_days))
    source = open_source(rows, spec.task, spec.span, scratch)
    source.table.name = "synthetic data"
    source.notes.append("The data is synthetic, so the score says nothing about real markets. See `data=`.")
    return source
