"""Runs one scenario in a fresh process."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tickgate.checking.scenarios import INTEGER_FEATURES, TASK, Days, Scenario
from tickgate.results.run import Run
from tickgate.running.launch import execute
from tickgate.running.spec import RunSpec
from tickgate.synthetic import synthetic_days
from tickgate_core.calendar import Span
from tickgate_core.competitions import DEFAULT
from tickgate_core.errors import BaseTickgateError, DataError, PredictorError, require_at_least
from tickgate_core.paths import PathArgument
from tickgate_core.task import Task
from tickgate_gateway.data.opening import Data, open_source
from tickgate_gateway.data.source import Day, Source
from tickgate_gateway.data.table import Table
from tickgate_gateway.data.train import TrainSource

MIN_SAMPLE_DAYS = 3


def ordinary_days(data: Data | None, count: int, scratch: Path) -> Days:
    """A day of history and `count` more: synthetic, or the last of the user's."""
    require_at_least(MIN_SAMPLE_DAYS, sample_days=count)
    if data is None:
        return [synthetic_days(DEFAULT, [date], steady=True) for date in range(count + 1)]
    source = open_source(data, TASK, Span(most=count + 1), scratch)
    if not isinstance(source, TrainSource) or len(source.dates) <= MIN_SAMPLE_DAYS:
        raise DataError(
            f"{source.table.name} cannot be sampled: check needs at least {MIN_SAMPLE_DAYS + 1} days "
            "laid out as train is. Leave out --data to use synthetic days."
        )
    return [source.table.read([date], TASK.train_columns) for date in source.dates]


class _FloatFeatures(TrainSource):
    """Sends floats for the features that the history holds as integers."""

    def days(self) -> Iterator[Day]:
        for day in super().days():
            yield replace(day, test=day.test.cast(dict.fromkeys(INTEGER_FEATURES, pl.Float64)))


@dataclass
class Trials:
    predictor: str
    days: Days
    task: Task
    kaggle_input: PathArgument | None
    folder: Path

    def run(self, scenario: Scenario, *, floats: bool) -> tuple[Run, pl.DataFrame]:
        """The run, failed or not, and the data that it was given."""
        data = pl.DataFrame()

        def open_data(task: Task, scratch: Path) -> Source:
            nonlocal data  # built while the predictor's process starts
            data = pl.concat(scenario.build(self.days))
            table = Table(data, TASK.date, TASK.train_columns, scratch)
            span = Span(first=table.dates[1], warmup=scenario.warmup_days)
            return (_FloatFeatures if floats else TrainSource)(table, task, span)

        out = self.folder / (scenario.name + ("-floats" if floats else ""))
        try:
            spec = RunSpec.of(self.predictor, task=self.task, out=out, kaggle_input=self.kaggle_input)
            run = execute(replace(spec, data=open_data, quiet=True, progress=False))
        except PredictorError as error:
            run = error.run
        except BaseTickgateError as error:
            error.run = None  # its folder is about to go
            raise
        return run, data
