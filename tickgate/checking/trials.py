"""Runs one scenario in a fresh process."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tickgate.analysis.runs import Run
from tickgate.arguments import PathArgument, require_at_least
from tickgate.checking.scenarios import TASK, Days, Scenario
from tickgate.running.api import launch
from tickgate.synthetic import synthetic_day
from tickgate_gateway.data.opening import Data, open_source
from tickgate_gateway.data.source import Day, Source, Span
from tickgate_gateway.data.table import Table
from tickgate_gateway.data.train import TrainSource
from tickgate_protos.errors import DataError, PredictorError, TickgateError
from tickgate_protos.task import INTEGER_FEATURES, Task

MIN_SAMPLE_DAYS = 3


def ordinary_days(data: Data | None, count: int, scratch: Path) -> Days:
    """A day of history and `count` more: synthetic, or the last of the user's."""
    require_at_least(MIN_SAMPLE_DAYS, sample_days=count)
    if data is None:
        return [synthetic_day(date, steady=True) for date in range(count + 1)]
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

        def open_data(scratch: Path) -> Source:
            nonlocal data  # built while the predictor's process starts
            data = pl.concat(scenario.build(self.days))
            table = Table(data, TASK.date, TASK.train_columns, scratch)
            span = Span(first=table.dates[1], warmup=scenario.warmup_days)
            return (_FloatFeatures if floats else TrainSource)(table, self.task, span)

        out = self.folder / (scenario.name + ("-floats" if floats else ""))
        try:
            run = launch(self.predictor, open_data, out, fit=True, kaggle_input=self.kaggle_input, quiet=True)
        except PredictorError as error:
            run = error.run
        except TickgateError as error:
            error.run = None  # its folder is about to go
            raise
        return run, data
