"""`tickgate.check`."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from tickgate.checking import fallbacks, horizon
from tickgate.checking.outcomes import ScenarioRuns
from tickgate.checking.results import Check, Outcome
from tickgate.checking.sample import MIN_DAYS, Sample, take_sample
from tickgate.checking.scenarios import ORDINARY, Scenario, scenarios_for, whole_horizon
from tickgate.checking.trials import Trials
from tickgate.inputs.predictors import copied, parse_predictor
from tickgate.running.folders import new_folder
from tickgate.running.options import WITHOUT_FLAGS, CheckOptions, takes
from tickgate.running.spec import RunSpec
from tickgate.system.cleanup import private_folder
from tickgate_core.competitions import competition_of
from tickgate_core.errors import UsageError, listed, option, require_at_least
from tickgate_core.paths import require_absent


@takes(CheckOptions)
def check(options: CheckOptions) -> Check:
    """Find out whether a predictor would survive the hidden test, in a fresh process for each scenario.

    The data's last days are replayed, and `fit` gets the others. `out` keeps each scenario's run.

    Raises:
        TickgateError: The arguments or the data cannot be used. A predictor that fails is no error.
    """
    spec = _checked_spec(options)
    outcomes: list[Outcome] = []

    def report(outcome: Outcome) -> None:
        outcomes.append(outcome)
        if options.on_outcome:
            options.on_outcome(outcome)

    with private_folder() as scratch:
        sample = take_sample(spec, options.sample_days, scratch)
        scenarios = scenarios_for(sample)
        chosen = _chosen(scenarios, options.only)
        folder = new_folder(options.out, spec.predictor.name) if options.out else scratch / "runs"
        trials = Trials(_for_scenarios(spec, sample, folder), sample, folder, bool(options.out))
        runs = ScenarioRuns(trials, scenarios, partial(_command, options))
        for scenario in chosen:
            report(runs.outcome(scenario))
        budget = deterministic = None
        if options.only in (None, ORDINARY.name) and not runs.ordinary.error:
            deterministic = None if options.only else runs.deterministic()
            whole = horizon.Horizon(runs.trials, options.horizon_minutes, options.progress)
            budget = whole.budget(runs.ordinary)
            if whole.fault:
                scenario, command = whole_horizon(sample), _command(options, ORDINARY.name)
                report(Outcome(scenario.name, "failed", scenario.difference, whole.fault, command))
        return Check(
            spec.predictor.name, outcomes, budget, deterministic, [*_notes(spec, runs, deterministic)]
        )


def _checked_spec(options: CheckOptions) -> RunSpec:
    predictor = copied(parse_predictor(options.predictor), options.settings or {})
    spec = RunSpec.of(options, predictor, options.data)
    if options.out is not None:
        require_absent(Path(options.out))
    require_at_least(MIN_DAYS, sample_days=options.sample_days)
    if not options.horizon_minutes >= 0:
        raise UsageError(f"{option('horizon_minutes')} must be at least 0, not {options.horizon_minutes}.")
    if (spec.task.limits.horizon_days or 0) > horizon.MAX_DAYS:
        most = f"{horizon.MAX_DAYS:,}"
        raise UsageError(f"check replays the horizon, so {option('horizon_days')} must be at most {most}.")
    return spec


def _chosen(scenarios: list[Scenario], only: str | None) -> list[Scenario]:
    if only not in (None, *(names := [scenario.name for scenario in scenarios])):
        raise UsageError(f"{only!r} is not a scenario of this task. Choose from {', '.join(names)}.")
    return [scenario for scenario in scenarios if only in (None, scenario.name) or scenario is ORDINARY]


def _for_scenarios(spec: RunSpec, sample: Sample, folder: Path) -> RunSpec:
    return replace(
        spec.with_task(sample.task),
        stage=replace(spec.stage, shared_out=folder.absolute()),
        separate_frames=True,
        kaggle_rules=True,
        no_score="a scenario's days are not the real ones.",
        progress=False,
        output=Path(os.devnull),
    )


def _notes(spec: RunSpec, runs: ScenarioRuns, deterministic: bool | None) -> Iterator[str]:
    ordinary, record = runs.ordinary, runs.ordinary.record
    yield from record.notes
    for title, files in (("Cut", record.cut), ("Withheld", record.withheld)):
        if files:
            yield f"{title}: {listed(files, 4)}."
    if deterministic is not None:
        yield f"Two identical runs {'agree.' if deterministic else 'differ: is a seed missing?'}"
    if spec.predictor.kind == "built-in":
        return
    if ordinary.error and runs.trials.sample.source.is_synthetic and spec.task.calling.all_features:
        yield (
            f"Synthetic days lack the real features' names. If the predictor uses those, pass "
            f"{option('data')}."
        )
    if not ordinary.error and fallbacks.always_constant(ordinary):
        yield "Predictions were constant on every batch. A fallback may be hiding an error."
    if (competition := competition_of(spec.task)) and not spec.predictor.is_judged_by_kaggle:
        yield (
            "This was judged as a predictor, not as a Kaggle submission. A submission is a script or "
            f"notebook that calls kaggle_evaluation.{'.'.join(competition.server)}(predict).serve(). "
            "It cannot import tickgate, and nothing calls its fit. Check that file too before you submit it."
        )


def _command(options: CheckOptions, scenario: str) -> str:
    """What repeats one scenario: a command line, if the arguments can all be spelled on one."""
    words = []
    for field in fields(options):
        name, value = field.name, getattr(options, field.name)
        if name in (*WITHOUT_FLAGS, "only", "out") or value is field.default:
            continue
        if name == "settings":
            words += [f"--set={key}={setting!r}" for key, setting in value.items()]
            continue
        for one in value if isinstance(value, tuple | list) else [value]:
            if not isinstance(one, str | os.PathLike | int | float):
                return f"the same call of tickgate.check, with only={scenario!r}"
            flag = name.replace("_", "-")
            words.append(
                str(one) if name == "predictor" else f"--no-{flag}" if one is False else f"--{flag}={one}"
            )
    return shlex.join(["tickgate", "check", *words, "--only", scenario])
