"""Runs one scenario in a fresh process."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tickgate.checking.sample import Sample
from tickgate.checking.scenarios import Scenario
from tickgate.results.run import Run
from tickgate.running.launch import execute
from tickgate.running.spec import RunSpec
from tickgate_core.calendar import Span
from tickgate_core.errors import BaseTickgateError, PredictorError
from tickgate_core.task import Task
from tickgate_gateway.data.opening import open_source
from tickgate_gateway.data.source import Source


@dataclass(frozen=True)
class Trials:
    spec: RunSpec  # what all the runs have in common
    sample: Sample
    folder: Path
    types: dict[str, Any] = field(default_factory=dict)  # for test's columns, in every scenario

    def run(self, scenario: Scenario, **options: Any) -> Run:
        """The run, failed or not. `options` are fields of its `RunSpec`."""
        out = self.folder / (scenario.name + ("-floats" if self.types else ""))
        try:
            return execute(replace(self.spec, data=self._opener(scenario), out=out, **options))
        except PredictorError as error:
            if error.run is None:
                raise
            failed: Run = error.run
            return failed
        except BaseTickgateError as error:
            error.run = None  # its folder is about to go
            raise

    def _opener(self, scenario: Scenario) -> Callable[[Task, Path], Source]:
        """The days are built only when it is called, while the predictor's process starts."""
        sample, types = self.sample, self.types | scenario.types

        def open_days(_: Task, scratch: Path) -> Source:
            rows = scenario.rows(sample)
            span = Span(first=sample.dates[0], warmup=scenario.warmup_days)
            source = open_source(rows, sample.task, span, scratch)
            source.sent_types = types
            # `fit` learns from all that came before, of which these rows have only the end.
            vars(source).update(history=sample.source.history, history_dates=sample.source.history_dates)
            return source

        return open_days
