"""Everything that decides a run. `run`, `rerun`, `check` and `backtest` each build these."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tickgate.hosts.container.options import ContainerOptions
from tickgate.hosts.options import StageOptions
from tickgate.running.tasks import TaskArgument, find_task
from tickgate_core.calendar import Days, Span
from tickgate_core.errors import UsageError
from tickgate_core.launch import Launch
from tickgate_core.paths import PathArgument, require_absent
from tickgate_core.task import Limits, Task
from tickgate_protos.wire import with_port
from tickgate_server.loading.sending import portable
from tickgate_server.loading.spec import Spec

if TYPE_CHECKING:
    from tickgate_gateway.data.opening import Data
    from tickgate_gateway.data.source import Source


@dataclass(frozen=True)
class RunSpec:
    predictor: Any = "zero"  # a name as the command line takes it, or the callable itself
    # A function opens the source itself, in a scratch folder. `None` is synthetic days.
    data: Data | Callable[[Task, Path], Source] | None = None
    span: Span = field(default_factory=Span)
    given_task: TaskArgument = None
    limits: Mapping[str, Any] = field(default_factory=dict)  # in place of the task's own
    settings: dict[str, Any] = field(default_factory=dict)
    stage: StageOptions = field(default_factory=StageOptions)
    container: ContainerOptions | None = None  # the predictor runs in one
    out: Path | None = None
    connect: str | None = None
    lockstep: bool = False
    separate_frames: bool = False  # batches that are sent ahead still get memory of their own, as on Kaggle
    kaggle_rules: bool = False  # a submission fails wherever Kaggle would reject it
    own_process: bool = False  # also for a callable
    keep_state: bool = False  # a callable may be run on days whose labels it has seen
    pdb: bool = False
    profile: bool = False
    on_memory: Callable[[int], None] | None = None  # gets each day's reading, and may raise to stop the run
    progress: bool = True
    quiet: bool = False  # drop what the predictor prints

    @classmethod
    def of(
        cls,
        predictor: Any = None,
        data: Data | None = None,
        *,
        days: Days = None,
        warmup_days: int = 0,
        gap_days: int = 0,
        task: TaskArgument = None,
        settings: Mapping[str, Any] | None = None,
        out: PathArgument | None = None,
        connect: str | None = None,
        lockstep: bool = False,
        kaggle_input: PathArgument | None = None,
        kaggle_lib: PathArgument | None = None,
        working: PathArgument | None = None,
        mounts: bool = True,
        keep_state: bool = False,
        pdb: bool = False,
        profile: bool = False,
        progress: bool = True,
        **limits: float | None,
    ) -> RunSpec:
        """From the keywords that `tickgate.run` documents, which are checked here."""
        Limits(**limits)  # type: ignore[arg-type]  # refuses a bad value before anything starts
        if connect and (predictor is not None or kaggle_input or settings or pdb or profile):
            raise UsageError("With `connect=` the server has the predictor; give it to `tickgate serve`.")
        if isinstance(predictor, str | os.PathLike):
            Spec.parse(predictor := os.fspath(predictor))
        if out is not None:
            require_absent(Path(out))
        return cls(
            predictor="zero" if predictor is None else predictor,
            data=data,
            span=Span.of(days, warmup_days, gap_days),
            given_task=task,
            limits=limits,
            settings=dict(settings or {}),
            stage=StageOptions.of(mounts, kaggle_input=kaggle_input, kaggle_lib=kaggle_lib, working=working),
            out=None if out is None else Path(out),
            connect=connect and with_port(connect),
            lockstep=lockstep or bool(connect),
            keep_state=keep_state,
            pdb=pdb,
            profile=profile,
            progress=progress,
        )

    @cached_property
    def task(self) -> Task:
        """The task that was given or else recognised, under this run's limits."""
        return find_task(self.given_task, self.data, self.predictor).limited(self.limits)

    @property
    def name(self) -> str:
        """The predictor, for people."""
        if self.connect or isinstance(self.predictor, str):
            return str(self.connect or self.predictor)
        name: str = getattr(self.predictor, "__qualname__", type(self.predictor).__name__)
        return name.rpartition("<locals>.")[2]

    def launch(self, task: Task) -> Launch:
        return Launch(
            portable(self.predictor),
            Task.from_dict(task.to_dict()),  # without the code of a user's metric
            self.settings,
            self.kaggle_rules,
            self.pdb,
            self.profile,
        )
