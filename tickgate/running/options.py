"""Every option of the commands that run a predictor.

The keywords, `help()` and the flags all come from the fields and docstrings here.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ParamSpec, TypeVar

from tickgate.inputs.data import DataArgument
from tickgate.inputs.tasks import TaskArgument
from tickgate_core.calendar import Days
from tickgate_core.paths import PathArgument
from tickgate_protos.wire import KAGGLE_PORT

Keywords = ParamSpec("Keywords")
Given = TypeVar("Given")
Result = TypeVar("Result")
WITHOUT_FLAGS = ("progress", "keep_state", "on_outcome")
_DESCRIPTION = re.compile(r"^    (\w+): (.*(?:\n        .*)*)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class PredictorOptions:
    """What is needed to load a predictor.

    Args:
        task: jane-street, hull, mitsui, a TOML file or a Task. Left out, the data suggests it.
        settings: Keywords for the predictor's class or function. In a backtest, several values are a sweep.
        kaggle_input: The folder that stands for /kaggle/input.
        kaggle_lib: A folder of utility scripts, which a submission imports by name.
        working: A folder that /kaggle/working starts as a copy of.
    """

    task: TaskArgument = None
    settings: Mapping[str, Any] | None = None
    kaggle_input: PathArgument | None = None
    kaggle_lib: PathArgument | None = None
    working: PathArgument | None = None


@dataclass(frozen=True, kw_only=True)
class ServeOptions(PredictorOptions):
    """For `tickgate serve`.

    Args:
        predictor: As for `run`.
        address: HOST:PORT or unix:PATH.
        once: Exit when tickgate's gateway has finished its run.
    """

    predictor: str = "zero"
    address: str = f"127.0.0.1:{KAGGLE_PORT}"
    once: bool = False


@dataclass(frozen=True, kw_only=True)
class Options(PredictorOptions):
    """What every command that replays data takes.

    Args:
        trust: Files or folders that the predictor may see whole. The score takes them on trust.
        cuts: How many batches the audit of prepare tries, or "all". 0 takes it on trust.
        timeout: Seconds for each batch but the first. Each limit defaults to the task's; inf lifts it.
        startup_timeout: Seconds to start serving.
        total_timeout: Seconds for the whole run.
        memory_gb: The limit on the predictor's memory. A container enforces it.
        horizon_days: The length of the hidden test, for the budget.
        unscored_days: How many of those, from the start, go unscored.
        progress: Show progress in a terminal or a notebook.
    """

    trust: Sequence[PathArgument] | PathArgument = ()
    cuts: int | str | None = None
    timeout: float | None = None
    startup_timeout: float | None = None
    total_timeout: float | None = None
    memory_gb: float | None = None
    horizon_days: int | None = None
    unscored_days: int | None = None
    progress: bool = True


@dataclass(frozen=True, kw_only=True)
class DayOptions:
    """For the commands that replay days of the user's choice.

    Args:
        days: The days to replay: inclusive, in the data's own dates. Either end may be open.
        warmup_days: How many days, from the start, go unscored.
        gap_days: How many days before them are hidden from fit and the files.
        refit_days: Call fit again every N days, with all that is known by then.
    """

    days: Days = None
    warmup_days: int = 0
    gap_days: int = 0
    refit_days: int | None = None


@dataclass(frozen=True, kw_only=True)
class LocalOptions:
    """For a predictor that runs outside a container.

    Args:
        mounts: Give the predictor a mount namespace, or else rewrite its paths.
    """

    mounts: bool = True


@dataclass(frozen=True, kw_only=True)
class PoolOptions:
    """For the commands that can use several cores.

    Args:
        workers: How many runs go at once. A backtest has one for each core.
        scheduler: The address of a Dask scheduler, to run on its cluster instead.
    """

    workers: int | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class SingleOptions(Options):
    """For the commands that take one predictor.

    Args:
        predictor: model.py, model.py:name, package.module:name, a Kaggle script or notebook, or a built-in:
            zero (the default), constant[:VALUE], noise[:SEED], last or ridge[:PENALTY]. A name may be that
            of a scikit-learn or river model. Python also takes a callable, object, class or estimator.
        data: Train as a path or a frame, or test and then its lags. Left out, it is synthetic.
        out: A new or empty folder for the results. A run's is under runs/.
    """

    predictor: Any = None
    data: DataArgument | None = None
    _: KW_ONLY
    out: PathArgument | None = None


@dataclass(frozen=True, kw_only=True)
class OneRunOptions(DayOptions, SingleOptions):
    """For the commands that make one run.

    Args:
        predictions: A new CSV or Parquet file for each prediction with its keys.
    """

    predictions: PathArgument | None = None


@dataclass(frozen=True, kw_only=True)
class RunOptions(PoolOptions, LocalOptions, OneRunOptions):
    """For `tickgate.run`.

    Args:
        remembers_days: To split a run among workers: how many earlier days can affect a prediction.
        lockstep: Keep one batch in flight, as Kaggle does.
        connect: The address of a running server, ours or Kaggle's, to drive in lock-step.
        keep_state: Run a callable itself, in this process, and not a copy. It keeps what it learns.
        pdb: Open the debugger where the predictor raises. A callable runs in place.
        profile: Find the predictor's hottest lines.
    """

    remembers_days: int | None = None
    lockstep: bool = False
    connect: str | None = None
    keep_state: bool = False
    pdb: bool = False
    profile: bool = False


@dataclass(frozen=True, kw_only=True)
class RerunOptions(OneRunOptions):
    """For `tickgate.rerun`.

    Args:
        requirements: A pip file, installed in the predictor's image.
        system_packages: Debian packages for that image. Left out: libgomp1, if there are requirements.
        base_image: Any image with Python 3.10 or later and pip.
        cpus: How many processors' time the predictor may use.
        gpus: The GPUs that it may use: all, or how many. Untested.
        pids: How many processes and threads it may have.
    """

    requirements: PathArgument | None = None
    system_packages: str | Sequence[str] | None = None
    base_image: str = "python:3.12-slim"
    cpus: float | None = None
    gpus: str | None = None
    pids: int = 1024


@dataclass(frozen=True, kw_only=True)
class CheckOptions(LocalOptions, SingleOptions):
    """For `tickgate.check`.

    Args:
        only: Run just this scenario, after the ordinary days. "ordinary" has a budget.
        sample_days: How many ordinary days to replay, from the end of the data.
        horizon_minutes: How long the horizon's replay may take. inf is no limit.
        on_outcome: Called with each scenario's outcome at once.
    """

    only: str | None = None
    sample_days: int = 6
    horizon_minutes: float = 5
    on_outcome: Callable[[Any], object] | None = None


@dataclass(frozen=True)
class BacktestOptions(PoolOptions, LocalOptions, DayOptions, Options):
    """For `tickgate.backtest`.

    Args:
        predictors: One predictor as `run` takes it, or several. In Python, a dictionary names them.
        data: Train as a path or a frame. A cluster's workers need the path.
        folds: How many folds. They lie at the end of the days; later ones are held out.
        fold_days: The scored days in each. Warm-up and gap come before each fold.
        out: The backtest's folder. Earlier results move to earlier/.
        resume: Keep the finished runs in that folder, and run the others.
    """

    predictors: Any
    data: DataArgument
    _: KW_ONLY
    folds: int
    fold_days: int
    out: PathArgument = "runs/backtest"
    resume: bool = False


def descriptions(documented: Any) -> dict[str, str]:
    """What the docstring of a function, or those of a class and its bases, say of each parameter."""
    docstrings = (inspect.getdoc(one) or "" for one in getattr(documented, "__mro__", [documented]))
    return {name: text for docstring in docstrings for name, text in _DESCRIPTION.findall(docstring)}


def takes(
    options: Callable[Keywords, Given],
) -> Callable[[Callable[[Given], Result]], Callable[Keywords, Result]]:
    """Turn a function of a class of options into one of its fields, which editors and `help()` then show."""

    def decorate(function: Callable[[Given], Result]) -> Callable[Keywords, Result]:
        def call(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Result:
            return function(options(*arguments, **keywords))

        fields, texts = inspect.signature(options).parameters, descriptions(options)
        lines = [f"    {name}: {texts.get(name)}" for name in fields]
        call.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Args:", *lines])
        call.__name__ = call.__qualname__ = function.__name__
        call.__module__ = function.__module__
        vars(call)["__signature__"] = inspect.signature(function).replace(parameters=list(fields.values()))
        return call

    return decorate
