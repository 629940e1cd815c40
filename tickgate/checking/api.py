"""`tickgate.check`: runs the scenarios, and decides what each result means."""

import os
import shlex
from collections.abc import Callable, Iterator
from functools import cache, cached_property

from tickgate.checking import fallbacks
from tickgate.checking.results import Check, Outcome
from tickgate.checking.scenarios import FLOATS, INTEGERS, MOCK, ORDINARY, SCENARIOS, Scenario
from tickgate.checking.trials import Trials, ordinary_days
from tickgate.hosts.cleanup import private_folder
from tickgate.results.run import Run
from tickgate.running.folders import new_folder
from tickgate.wording import as_flags
from tickgate_core.competitions import DEFAULT
from tickgate_core.errors import ErrorKind, ErrorRecord, PredictorError, UsageError
from tickgate_core.paths import PathArgument
from tickgate_server.loading.spec import BUILT_IN, Spec

SAMPLE_DAYS = 6
_LIMITS = ("timeout", "total_timeout", "startup_timeout", "startup")


def check(
    predictor: PathArgument,
    data: PathArgument | None = None,
    *,
    only: str | None = None,
    sample_days: int = SAMPLE_DAYS,
    kaggle_input: PathArgument | None = None,
    out: PathArgument | None = None,
    on_outcome: Callable[[Outcome], object] = lambda outcome: None,
    **limits: float | None,
) -> Check:
    """Run `predictor` through each scenario in a fresh process. `limits` are those that `run` takes."""
    if not isinstance(predictor, str | os.PathLike):
        raise UsageError(
            "check needs a fresh process for each scenario. Name the predictor, as in 'model.py:predict'."
        )
    Spec.parse(name := os.fspath(predictor))
    chosen = [scenario for scenario in SCENARIOS if only in (None, scenario.name) or scenario is ORDINARY]
    if only not in (None, chosen[-1].name):
        raise UsageError(f"{only!r} is not a scenario. Choose from {', '.join(s.name for s in SCENARIOS)}.")
    task = DEFAULT.task.limited(limits)
    days_flag = None if sample_days == SAMPLE_DAYS else sample_days
    flags = as_flags(data=data, kaggle_input=kaggle_input, sample_days=days_flag, **limits)
    command = ["tickgate", "check", name, *flags]

    with private_folder() as scratch:
        days = ordinary_days(data, sample_days, scratch)
        judge = _Judge(
            Trials(name, days, task, kaggle_input, new_folder(out, name) if out else scratch), command
        )
        outcomes = []
        for outcome in judge.outcomes(chosen):
            on_outcome(outcome)
            outcomes.append(outcome)
        return judge.conclude(outcomes, compare_runs=only is None)


class _Judge:
    def __init__(self, trials: Trials, command: list[str]) -> None:
        self._name, self._command = trials.predictor, command
        self._trial = cache(lambda scenario, floats: trials.run(scenario, floats=floats))
        # The hidden test's type for features 09-11 is unknown. If only floats work, that is one fault,
        # and the other scenarios go on with floats.
        self._floats = False
        error = self._run(ORDINARY).error
        if error and error.kind not in _LIMITS and not self._run(FLOATS).error and self._run(INTEGERS).error:
            self._floats = True
        self._ordinary = self._run(ORDINARY)

    def outcomes(self, scenarios: list[Scenario]) -> Iterator[Outcome]:
        for scenario in scenarios:
            if self._ordinary.error and scenario is not ORDINARY:
                yield Outcome(scenario.name, "skipped", scenario.difference)
            elif error := self._run(scenario).error or self._fallback(scenario):
                reproduce = shlex.join([*self._command, "--only", scenario.name])
                yield Outcome(scenario.name, "failed", scenario.difference, error, reproduce)
            else:
                yield Outcome(scenario.name, "ok", scenario.difference)

    def conclude(self, outcomes: list[Outcome], compare_runs: bool) -> Check:
        ordinary, notes, deterministic = self._ordinary, [], None
        if compare_runs and not ordinary.error:
            # This scenario replays the start of the ordinary days unchanged.
            again = self._run(FLOATS if self._floats else INTEGERS)
            if not again.error:
                deterministic = again.submission.equals(ordinary.submission.head(again.rows))
                notes.append(
                    f"Two identical runs {'agree.' if deterministic else 'differ: is a seed missing?'}"
                )
        if not ordinary.error and fallbacks.always_constant(ordinary) and not BUILT_IN.fullmatch(self._name):
            notes.append("Predictions were constant on every batch. A fallback may be hiding an error.")
        return Check(
            self._name, outcomes, ordinary.budget if ordinary.batches else None, deterministic, notes
        )

    def _uses_floats(self, scenario: Scenario) -> bool:
        return scenario is FLOATS or (self._floats and scenario is not INTEGERS)

    def _run(self, scenario: Scenario) -> Run:
        return self._trial(scenario, self._uses_floats(scenario))[0]

    @cached_property
    def _ordinary_fallback(self) -> str | None:
        mock = self._run(MOCK) if fallbacks.always_constant(self._ordinary) else None
        return fallbacks.mostly_constant(self._ordinary, mock if mock and not mock.error else None)

    def _fallback(self, scenario: Scenario) -> ErrorRecord | None:
        if scenario is ORDINARY:
            found = self._ordinary_fallback
        elif self._ordinary_fallback or scenario is MOCK:
            found = None  # the same fault again, or a batch with nothing to go on
        else:
            run, data = self._trial(scenario, self._uses_floats(scenario))
            found = fallbacks.falls_back(run, self._ordinary, data)
        return PredictorError(found, ErrorKind.CONSTANT_FALLBACK).record() if found else None
