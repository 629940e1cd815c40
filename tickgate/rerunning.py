"""`tickgate.rerun`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tickgate.hosts.container.options import BASE_IMAGE, PIDS, ContainerOptions
from tickgate.running.launch import execute
from tickgate.running.spec import RunSpec
from tickgate.running.tasks import TaskArgument
from tickgate_core.calendar import Days
from tickgate_core.paths import PathArgument

if TYPE_CHECKING:
    from tickgate.results.run import Run
    from tickgate_gateway.data.opening import Data


def rerun(
    predictor: PathArgument | None = None,
    data: Data | None = None,
    *,
    requirements: PathArgument | None = None,
    system_packages: str | Sequence[str] | None = None,
    base_image: str = BASE_IMAGE,
    cpus: float | None = None,
    pids: int = PIDS,
    days: Days = None,
    warmup_days: int = 0,
    gap_days: int = 0,
    task: TaskArgument = None,
    settings: Mapping[str, Any] | None = None,
    out: PathArgument | None = None,
    kaggle_input: PathArgument | None = None,
    kaggle_lib: PathArgument | None = None,
    working: PathArgument | None = None,
    timeout: float | None = None,
    startup_timeout: float | None = None,
    total_timeout: float | None = None,
    memory_gb: float | None = None,
    horizon_days: int | None = None,
    unscored_days: int | None = None,
    progress: bool = True,
) -> Run:
    """As `tickgate.run`, but in lock-step, by Kaggle's rules, and with the predictor in a sealed container.

    Args:
        predictor: A name as the command line takes it, such as "submission.ipynb". It sees its own folder.
        data: A path, a frame, or a `(test, lags)` pair of paths. Left out, it is synthetic.
        requirements: A pip file, which is installed in the predictor's image.
        system_packages: Debian packages for that image. Left out: libgomp1, if there are requirements.
        base_image: Any image with Python 3.10 or later and pip.
        cpus: How many processors' time the predictor may use. Left out, all.
        pids: How many processes and threads it may have.
        days: "FIRST:LAST", a pair or one date: inclusive, and in the data's own dates.
        warmup_days: How many of those days, from the start, go unscored.
        gap_days: How many days before them are hidden from `fit` and from the predictor's files.
        task: A `Task`, a competition's name or a task file. Left out, it is recognised from the data.
        settings: Keywords for the predictor's class or function.
        out: The run folder, which must be new or empty. Left out, it is a new one under `runs/`.
        kaggle_input: The folder that stands for /kaggle/input.
        kaggle_lib: A folder of utility scripts, which a submission imports by name.
        working: A folder that /kaggle/working starts as a copy of.
        timeout: Seconds for each batch but the first. Each limit defaults to the task's; infinity lifts it.
        startup_timeout: Seconds to start serving.
        total_timeout: Seconds for the whole run.
        memory_gb: The container's memory. If the task has no limit either, it is 30.
        horizon_days: The length of the run that time and memory are projected to.
        unscored_days: How many of those days go unscored.
        progress: Show a progress line in a terminal or a notebook.

    Raises:
        TickgateError: The run failed. Once it has started, the error's `run` is the failed run.
    """
    arguments = dict(locals())
    container = {name: arguments.pop(name) for name in ContainerOptions.__annotations__}
    spec = RunSpec.of(**arguments, lockstep=True)
    return execute(replace(spec, kaggle_rules=True, container=ContainerOptions.of(**container)))
