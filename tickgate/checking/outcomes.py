"""Decides what each scenario's run means."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from tickgate.checking import fallbacks
from tickgate.checking.results import Outcome
from tickgate.checking.scenarios import FLOATS, INTEGERS, MOCK, ORDINARY, REPEAT, Scenario
from tickgate.checking.trials import Trial, Trials
from tickgate_core.errors import ErrorKind, ErrorRecord, PredictorError


class ScenarioRuns:
    """Runs the ordinary days at once, and each other scenario when it is first asked about."""

    def __init__(self, trials: Trials, scenarios: list[Scenario], reproduce: Callable[[str], str]) -> None:
        self.trials, self._reproduce = trials, reproduce
        self._scenarios = {scenario.name: scenario for scenario in scenarios}
        self._runs: dict[str, Trial] = {}
        if self._needs_floats():
            # That is one fault, and the other scenarios go on with floats.
            self.trials = replace(trials, types=self._scenarios[FLOATS].types)
            del self._runs[ORDINARY.name]
        self.ordinary = self._run(ORDINARY).run

    def outcome(self, scenario: Scenario) -> Outcome:
        if self.ordinary.error and scenario is not ORDINARY:
            return Outcome(scenario.name, "skipped", scenario.difference)
        if error := self._run(scenario).error or self._fallback(scenario):
            return Outcome(
                scenario.name, "failed", scenario.difference, error, self._reproduce(scenario.name)
            )
        return Outcome(scenario.name, "ok", scenario.difference)

    def deterministic(self) -> bool | None:
        """Whether a second run of the first ordinary days gives the same predictions."""
        again, error = self._run(self._scenarios.get(FLOATS if self.trials.types else INTEGERS, REPEAT))
        if error:
            return None
        rows = min(again.rows, self.ordinary.rows)
        return again.submission.head(rows).equals(self.ordinary.submission.head(rows))

    def _run(self, scenario: Scenario) -> Trial:
        if scenario.name not in self._runs:
            self._runs[scenario.name] = self.trials.run(scenario)
        return self._runs[scenario.name]

    def _needs_floats(self) -> bool:
        """The hidden test's type for train's integer features is unknown."""
        error = self._run(ORDINARY).error
        if FLOATS not in self._scenarios or not error or error.kind != ErrorKind.EXCEPTION:
            return False
        return not self._run(self._scenarios[FLOATS]).error and bool(
            self._run(self._scenarios[INTEGERS]).error
        )

    @cached_property
    def _ordinary_fallback(self) -> str | None:
        ask_mock = MOCK.name in self._scenarios and fallbacks.always_constant(self.ordinary)
        mock = self._run(MOCK).run if ask_mock else None
        return fallbacks.mostly_constant(self.ordinary, mock if mock and not mock.error else None)

    def _fallback(self, scenario: Scenario) -> ErrorRecord | None:
        if scenario is ORDINARY:
            found = self._ordinary_fallback
        elif self._ordinary_fallback or not scenario.has_usual_days:
            found = None  # the same fault again, or days that cannot be compared with the ordinary ones
        else:
            run, sample = self._run(scenario).run, self.trials.sample
            found = fallbacks.falls_back(run, self.ordinary, lambda: scenario.rows(sample))
        return PredictorError(found, ErrorKind.CONSTANT_FALLBACK).record() if found else None
