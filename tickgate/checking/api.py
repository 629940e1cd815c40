"""`tickgate.check`."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from tickgate.checking import fallbacks, horizon
from tickgate.checking.outcomes import ScenarioRuns
from tickgate.checking.results import Check, Outcome
from tickgate.checking.sample import MIN_DAYS, take_sample
from tickgate.checking.scenarios import ORDINARY, scenarios_for
from tickgate.checking.trials import Trials
from tickgate.hosts.carryover import refuse_if_taught
from tickgate.hosts.cleanup import private_folder
from tickgate.results.run import Run
from tickgate.running.folders import new_folder
from tickgate.running.spec import RunSpec
from tickgate.running.tasks import TaskArgument
from tickgate.wording import as_flags
from tickgate_core.competitions import competition_of
from tickgate_core.errors import ErrorRecord, UsageError, require_at_least
from tickgate_core.paths import PathArgument
from tickgate_server.loading.sending import portable
from tickgate_server.loading.spec import BUILT_IN, is_judged_by_kaggle

if TYPE_CHECKING:
    from tickgate_gateway.data.opening import Data


def check(
    predictor: Any,
    data: Data | None = None,
    *,
    only: str | None = None,
    sample_days: int = 6,
    horizon_minutes: float = 5,
    task: TaskArgument = None,
    settings: Mapping[str, Any] | None = None,
    out: PathArgument | None = None,
    kaggle_input: PathArgument | None = None,
    kaggle_lib: PathArgument | None = None,
    working: PathArgument | None = None,
    mounts: bool = True,
    timeout: float | None = None,
    startup_timeout: float | None = None,
    total_timeout: float | None = None,
    memory_gb: float | None = None,
    horizon_days: int | None = None,
    unscored_days: int | None = None,
    progress: bool = True,
    on_outcome: Callable[[Outcome], object] | None = None,
) -> Check:
    """Find out whether a predictor would survive the hidden test, in a fresh process for each scenario.

    Args:
        predictor: A name as the command line takes it, such as "model.py". Or a callable, object or class,
            of which each process gets a copy.
        data: Train, as a path or a frame. Its last days are replayed, and `fit` gets the others. Left out,
            it is synthetic.
        only: Run just this scenario, after the ordinary days. Only "ordinary" comes with a budget.
        sample_days: How many ordinary days to replay.
        horizon_minutes: How long to replay the horizon at full size before estimating the rest of it.
            Infinity replays it all.
        task: A `Task`, a competition's name or a task file. Left out, it is recognised from the data.
        settings: Keywords for the predictor's class or function.
        out: A new or empty folder in which to keep each scenario's run.
        kaggle_input: The folder that stands for /kaggle/input.
        kaggle_lib: A folder of utility scripts, which a submission imports by name.
        working: A folder that a submission's /kaggle/working starts as a copy of.
        mounts: False rewrites paths in the predictor's source, in place of using a mount namespace.
        timeout: Seconds for each batch but the first. Each limit defaults to the task's; infinity lifts it.
        startup_timeout: Seconds to start serving.
        total_timeout: Seconds for the whole horizon.
        memory_gb: The most memory that the predictor and its children may hold at once.
        horizon_days: The length of the hidden test.
        unscored_days: How many of those days, from the start, go unscored.
        progress: Show the horizon's progress in a terminal or a notebook.
        on_outcome: Called with each scenario's outcome as soon as it is known.

    Raises:
        TickgateError: The arguments or the data cannot be used. A predictor that fails is no error.
    """
    arguments = dict(locals())
    own = ("only", "sample_days", "horizon_minutes", "on_outcome")
    spec = RunSpec.of(**{name: value for name, value in arguments.items() if name not in own})
    require_at_least(MIN_DAYS, sample_days=sample_days)
    if not horizon_minutes >= 0:
        raise UsageError(f"`horizon_minutes=` must be at least 0, not {horizon_minutes}.")
    if (spec.task.limits.horizon_days or 0) > horizon.MAX_DAYS:
        raise UsageError(
            f"check replays the horizon, so `horizon_days=` must be at most {horizon.MAX_DAYS:,}."
        )
    refuse_if_taught(predictor)
    reproduce = partial(_command, arguments)
    outcomes: list[Outcome] = []

    def report(outcome: Outcome) -> None:
        if outcome.error:
            outcome = replace(outcome, error=_reworded(outcome.error, kept=bool(out)))
        outcomes.append(outcome)
        if on_outcome:
            on_outcome(outcome)

    with private_folder() as scratch:
        sample = take_sample(spec, sample_days, scratch)
        scenarios = scenarios_for(sample)
        if only not in (None, *(names := [scenario.name for scenario in scenarios])):
            raise UsageError(f"{only!r} is not a scenario of this task. Choose from {', '.join(names)}.")
        folder = new_folder(out, spec.name) if out else scratch / "runs"
        shared = replace(
            spec,
            predictor=portable(spec.predictor),
            given_task=sample.task,
            stage=replace(spec.stage, private=True, cut_cache=scratch / "cut", outputs=folder.absolute()),
            separate_frames=True,
            kaggle_rules=True,
            own_process=True,
            progress=False,
            quiet=True,
        )
        runs = ScenarioRuns(Trials(shared, sample, folder), scenarios, reproduce)
        for scenario in scenarios:
            if only in (None, scenario.name) or scenario is ORDINARY:
                report(runs.outcome(scenario))
        budget = deterministic = None
        if only in (None, ORDINARY.name) and not runs.ordinary.error:
            deterministic = None if only else runs.deterministic()
            whole = horizon.Horizon(runs.trials, runs.ordinary, horizon_minutes, progress)
            budget = whole.budget()
            if whole.fault:
                difference = f"the ordinary days go on for {sample.task.limits.horizon_days}"
                report(Outcome(horizon.NAME, "failed", difference, whole.fault, reproduce(ORDINARY.name)))
        return Check(
            spec.name, outcomes, budget, deterministic, [*_notes(spec, runs.ordinary, deterministic)]
        )


def _reworded(error: ErrorRecord, kept: bool) -> ErrorRecord:
    """Some of a run's advice does not hold for a check."""
    message = re.sub(r"start (the replay )?later with `days=`", "pass more days with `data=`", error.message)
    if not kept:
        message = re.sub(r"The batch is saved in .*", "To save the batch, pass `out=DIR`.", message)
    return msgspec.structs.replace(error, message=message)


def _notes(spec: RunSpec, ordinary: Run, deterministic: bool | None) -> Iterator[str]:
    yield from (note for note in ordinary.record.notes if not note.startswith("A score"))  # none is shown
    if deterministic is not None:
        yield f"Two identical runs {'agree.' if deterministic else 'differ: is a seed missing?'}"
    if BUILT_IN.fullmatch(spec.name):
        return
    if ordinary.error and spec.data is None and spec.task.calling.all_features:
        yield "Synthetic days lack the real features' names. If the predictor uses those, pass `data=`."
    if not ordinary.error and fallbacks.always_constant(ordinary):
        yield "Predictions were constant on every batch. A fallback may be hiding an error."
    if (competition := competition_of(spec.task)) and not is_judged_by_kaggle(spec.predictor):
        yield (
            "This was judged as a predictor, not as a Kaggle submission. A submission is a script or "
            f"notebook that calls kaggle_evaluation.{'.'.join(competition.server)}(predict).serve(). "
            "It cannot import tickgate, and nothing calls its fit. Check that file too before you submit it."
        )


def _command(arguments: dict[str, Any], scenario: str) -> str:
    """What repeats one scenario: a command line, if the arguments can all be spelled on one."""
    defaults = {"data": None, **(check.__kwdefaults__ or {})}
    unspelled = ("predictor", "only", "out", "progress", "on_outcome", "settings", "mounts")
    given = {k: v for k, v in arguments.items() if k not in unspelled and v is not defaults[k]}
    if not all(
        isinstance(v, str | os.PathLike | int | float) for v in (arguments["predictor"], *given.values())
    ):
        return f"the same call of tickgate.check, with only={scenario!r}"
    flags = as_flags(**given) + ([] if arguments["mounts"] else ["--no-mounts"])
    flags += [f"--set={name}={value!r}" for name, value in (arguments["settings"] or {}).items()]
    return shlex.join(["tickgate", "check", os.fspath(arguments["predictor"]), *flags, "--only", scenario])
