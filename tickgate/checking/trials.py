"""Runs one scenario in a fresh process."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tickgate.checking.sample import Sample
from tickgate.checking.scenarios import Scenario
from tickgate.inputs.data import Assembled
from tickgate.results.run import Run
from tickgate.running.executing import execute
from tickgate.running.spec import RunSpec
from tickgate_core.calendar import Span
from tickgate_core.errors import BaseTickgateError, ErrorRecord, PredictorError, option
from tickgate_gateway import TableSource, open_frame


class Trial(NamedTuple):
    run: Run
    error: ErrorRecord | None  # the run's, with advice that suits a check


@dataclass(frozen=True)
class Trials:
    spec: RunSpec  # what all the runs have in common
    sample: Sample
    folder: Path
    is_kept: bool = False  # whether the folder outlasts the check
    types: dict[str, Any] = field(default_factory=dict)  # for test's columns, in every scenario

    def run(self, scenario: Scenario, **options: Any) -> Trial:
        """`options` are fields of the run's `RunSpec`."""
        out = self.folder / (scenario.name + ("-floats" if self.types else ""))
        # The days are built only when they are opened, while the predictor's process starts.
        data = Assembled(partial(self._open, scenario))
        try:
            return Trial(execute(replace(self.spec, data=data, out=out, **options)), None)
        except PredictorError as error:
            if error.run is None:
                raise
            return Trial(error.run, self._with_own_advice(error))
        except BaseTickgateError as error:
            error.run = None  # its folder is about to go
            raise

    def _open(self, scenario: Scenario, scratch: Path) -> TableSource:
        span = Span(first=self.sample.dates[0], warmup=scenario.warmup_days)
        source = open_frame(scenario.rows(self.sample), self.sample.task, span, scratch)
        source.sent_types = self.types | scenario.types
        # Every scenario has the same history and the same files, although its rows are only the data's last.
        source.basis = self.sample.source
        return source

    def _with_own_advice(self, error: PredictorError) -> ErrorRecord:
        advice = {"start later": f"To give it more days to learn from, pass more with {option('data')}."}
        advice |= {} if self.is_kept else {"batch": f"To save the batch, pass {option('out', 'DIR')}."}
        advice |= {"copy": ""}
        error.hints |= {kind: text for kind, text in advice.items() if kind in error.hints}
        return error.record()
