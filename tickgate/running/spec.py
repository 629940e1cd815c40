"""Everything that decides one run, with each argument parsed and checked."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tickgate.hosts.container.options import ContainerOptions
from tickgate.inputs.data import Data, parse_data
from tickgate.inputs.tasks import find_task
from tickgate.running.options import DayOptions, LocalOptions, Options, PredictorOptions
from tickgate.stage.request import StageRequest
from tickgate_core.calendar import Span
from tickgate_core.errors import UsageError, option
from tickgate_core.launch import Launch
from tickgate_core.paths import full_path
from tickgate_core.predictor import PredictorSpec
from tickgate_core.task import Limits, Task


@dataclass(frozen=True)
class RunSpec:
    options: Options
    predictor: PredictorSpec
    data: Data
    span: Span
    stage: StageRequest
    settings: dict[str, Any] = field(default_factory=dict)
    out: Path | None = None
    container: ContainerOptions | None = None  # the predictor runs in one
    lockstep: bool = False
    separate_frames: bool = False  # batches that are sent ahead still get memory of their own, as on Kaggle
    kaggle_rules: bool = False  # a submission fails wherever Kaggle would reject it
    pdb: bool = False
    profile: bool = False
    no_score: str | None = None  # why the run is not to be scored
    # It gets each day's peak of memory, and may raise to stop the run.
    on_day: Callable[[int], None] | None = None
    progress: bool = False
    output: Path | None = None  # a file for what the predictor prints
    variables: dict[str, str] = field(default_factory=dict)  # defaults for the predictor's environment
    stop: threading.Event | None = None  # interrupts the run, from another thread

    @classmethod
    def of(cls, options: Options, predictor: PredictorSpec, data: Any, **more: Any) -> "RunSpec":
        """`data` is the user's argument, and `more` holds other fields."""
        Limits(**_limits(options))  # refuses a bad value before anything starts
        days = options if isinstance(options, DayOptions) else DayOptions()
        span = replace(Span.of(days.days, days.warmup_days, days.gap_days), refit=days.refit_days)
        settings, stage = dict(options.settings or {}), stage_request(options)
        spec = cls(
            options, predictor, parse_data(data), span, stage, settings, progress=options.progress, **more
        )
        # Only a given task can have a `prepare`. To recognise another would load the libraries too soon.
        if options.task is None or not spec.task.prepare:
            if options.cuts is not None:
                raise UsageError(f"{option('cuts')} is for a task with prepare.")
            return spec if options.task is None else spec.with_task(spec.task)
        from tickgate.auditing.api import prepared

        return replace(
            spec.with_task(spec.task), data=prepared(spec.data, spec.task, options.cuts, options.progress)
        )

    @cached_property
    def task(self) -> Task:
        """The task that was given or else recognised, under this run's limits."""
        return find_task(self.options.task, self.data, self.predictor).limited(_limits(self.options))

    def with_task(self, task: Task) -> "RunSpec":
        """For the runs of one command, which must all have the same task and need not look for it again."""
        return replace(self, options=replace(self.options, task=task))

    def launch(self, task: Task) -> Launch:
        return Launch(
            self.predictor,
            Task.from_dict(task.to_dict()),  # without the code of a user's metric
            {} if self.predictor.kind == "copy" else self.settings,  # a copy holds its own
            self.kaggle_rules,
            self.pdb,
            self.profile,
        )


def stage_request(options: PredictorOptions) -> StageRequest:
    folders: dict[str, Any] = {}
    for name in ("kaggle_input", "kaggle_lib", "working"):
        if folder := getattr(options, name):
            if not Path(folder).is_dir():
                raise UsageError(f"{option(name)} must be a folder, and {folder} is not.")
            folders[name] = Path(folder).resolve()
    given = options.trust if isinstance(options, Options) else ()
    named = [Path(path).expanduser() for path in ([given] if isinstance(given, str | os.PathLike) else given)]
    if absent := [path for path in named if not path.exists()]:
        raise UsageError(
            f"{option('trust')} takes a file or folder of yours, and {absent[0]} does not exist."
        )
    trust = tuple(spelling for path in named for spelling in (full_path(path), path.resolve()))
    return StageRequest(**folders, trust=trust, mounts=isinstance(options, LocalOptions) and options.mounts)


def _limits(options: Options) -> dict[str, Any]:
    return {limit.name: getattr(options, limit.name) for limit in fields(Limits)}
