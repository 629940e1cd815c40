"""`tickgate.run`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tickgate.running.launch import execute
from tickgate.running.spec import RunSpec
from tickgate.running.tasks import TaskArgument
from tickgate_core.calendar import Days
from tickgate_core.paths import PathArgument

if TYPE_CHECKING:
    from tickgate.results.run import Run
    from tickgate_gateway.data.opening import Data


def run(
    predictor: Any = None,
    data: Data | None = None,
    *,
    days: Days = None,
    warmup_days: int = 0,
    gap_days: int = 0,
    task: TaskArgument = None,
    settings: Mapping[str, Any] | None = None,
    out: PathArgument | None = None,
    lockstep: bool = False,
    connect: str | None = None,
    kaggle_input: PathArgument | None = None,
    kaggle_lib: PathArgument | None = None,
    working: PathArgument | None = None,
    mounts: bool = True,
    workers: int | None = None,
    remembers_days: int | None = None,
    scheduler: str | None = None,
    keep_state: bool = False,
    pdb: bool = False,
    profile: bool = False,
    timeout: float | None = None,
    startup_timeout: float | None = None,
    total_timeout: float | None = None,
    memory_gb: float | None = None,
    horizon_days: int | None = None,
    unscored_days: int | None = None,
    progress: bool = True,
) -> Run:
    """Replay data to a predictor, write a run folder, and return the run.

    Args:
        predictor: A callable, object or class, which runs on a thread of this process. Or a name as the
            command line takes it, such as "model.py", which gets a process of its own.
        data: A path, a frame, or a `(test, lags)` pair of paths. Left out, it is synthetic.
        days: "FIRST:LAST", a pair or one date: inclusive, and in the data's own dates.
        warmup_days: How many of those days, from the start, go unscored.
        gap_days: How many days before them are hidden from `fit` and from the predictor's input.
        task: A `Task`, a competition's name or a task file. Left out, it is recognised from the data.
        settings: Keywords for the predictor's class or function.
        out: The run folder, which must be new or empty. Left out, it is a new one under `runs/`.
        lockstep: Keep one batch in flight, as Kaggle does.
        connect: The address of a running server, to drive in place of a predictor.
        kaggle_input: The folder that stands for /kaggle/input.
        kaggle_lib: A folder of utility scripts, which a submission imports by name.
        working: A folder that a submission's /kaggle/working starts as a copy of.
        mounts: False rewrites paths in the predictor's source, in place of using a mount namespace.
        workers: Split the days into this many stretches, which run side by side.
        remembers_days: How many earlier days can affect a prediction. `workers` needs it.
        scheduler: The address of a Dask scheduler, to run those stretches on.
        keep_state: Allow a callable that has learned from these days in an earlier run.
        pdb: Open the debugger where the predictor raises.
        profile: Find the predictor's hottest lines.
        timeout: Seconds for each batch but the first. Each limit defaults to the task's; infinity lifts it.
        startup_timeout: Seconds to start serving.
        total_timeout: Seconds for the whole run.
        memory_gb: The memory that projections are judged by.
        horizon_days: The length of the run that time and memory are projected to.
        unscored_days: How many of those days go unscored.
        progress: Show a progress line in a terminal or a notebook.

    Raises:
        TickgateError: The run failed. Once it has started, the error's `run` is the failed run.
    """
    options = dict(locals())
    split = [options.pop(name) for name in ("workers", "remembers_days", "scheduler")]
    spec = RunSpec.of(**options)
    if split == [None] * len(split):
        return execute(spec)
    from tickgate.splitting.api import execute_split

    return execute_split(spec, *split)
