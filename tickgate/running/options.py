"""Every option of the commands that run a predictor.

The keywords, `help()` and the flags all come from here.
"""

import dataclasses
import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ParamSpec, TypeVar, get_args

from tickgate.inputs.data import DataArgument
from tickgate.inputs.tasks import TaskArgument
from tickgate_core.calendar import Days
from tickgate_core.paths import PathArgument

Keywords = ParamSpec("Keywords")
Given = TypeVar("Given")
Result = TypeVar("Result")
OptionalData = DataArgument | None
OptionalPath = PathArgument | None


@dataclass(frozen=True)
class Help:
    text: str
    metavar: str | None = None
    has_flag: bool = True


@dataclass(frozen=True, kw_only=True)
class PredictorOptions:
    """What is needed to load a predictor."""

    task: Annotated[
        TaskArgument,
        Help(
            "jane-street, hull, mitsui, a TOML file or a Task. Left out, the data suggests it.", "NAME|FILE"
        ),
    ] = None
    settings: Annotated[
        Mapping[str, Any] | None, Help("Keywords for the predictor's class or function.", "NAME=VALUE")
    ] = None
    kaggle_input: Annotated[OptionalPath, Help("The folder that stands for /kaggle/input.", "DIR")] = None
    kaggle_lib: Annotated[
        OptionalPath, Help("Utility scripts, which a submission imports by name.", "DIR")
    ] = None
    working: Annotated[OptionalPath, Help("A folder that /kaggle/working starts as a copy of.", "DIR")] = None


@dataclass(frozen=True, kw_only=True)
class Options(PredictorOptions):
    """What every command that replays data takes."""

    trust: Annotated[
        Sequence[PathArgument] | PathArgument,
        Help("Files or folders that the predictor may see whole. The score takes them on trust.", "PATH"),
    ] = ()
    cuts: Annotated[
        int | str | None, Help("How many batches the audit of prepare tries. 0 takes it on trust.", "N|all")
    ] = None
    timeout: Annotated[
        float | None,
        Help(
            "Seconds for each batch but the first. Each limit defaults to the task's; inf lifts it.",
            "SECONDS",
        ),
    ] = None
    startup_timeout: Annotated[float | None, Help("Seconds to start serving.", "SECONDS")] = None
    total_timeout: Annotated[float | None, Help("Seconds for the whole run.", "SECONDS")] = None
    memory_gb: Annotated[
        float | None, Help("The limit on the predictor's memory. A container enforces it.", "GB")
    ] = None
    horizon_days: Annotated[int | None, Help("The length of the hidden test, for the budget.", "N")] = None
    unscored_days: Annotated[int | None, Help("How many of those, from the start, go unscored.", "N")] = None
    progress: Annotated[bool, Help("Show progress in a terminal or a notebook.", has_flag=False)] = True


@dataclass(frozen=True, kw_only=True)
class DayOptions:
    days: Annotated[
        Days,
        Help("The days to replay: inclusive, in the data's own dates. Either end may be open.", "FIRST:LAST"),
    ] = None
    warmup_days: Annotated[int, Help("How many days, from the start, go unscored.", "N")] = 0
    gap_days: Annotated[int, Help("How many days before them are hidden from fit and the files.", "N")] = 0
    refit_days: Annotated[
        int | None, Help("Call fit again every N days, with all that is known by then.", "N")
    ] = None


@dataclass(frozen=True, kw_only=True)
class LocalOptions:
    """For a predictor that runs outside a container."""

    mounts: Annotated[bool, Help("Give the predictor a mount namespace, or else rewrite its paths.")] = True


@dataclass(frozen=True, kw_only=True)
class PoolOptions:
    workers: Annotated[
        int | None, Help("How many runs go at once. A backtest has one for each core.", "N")
    ] = None
    scheduler: Annotated[str | None, Help("A Dask scheduler, to run on its cluster instead.", "ADDRESS")] = (
        None
    )


@dataclass(frozen=True)
class SingleOptions(Options):
    """For the commands that take one predictor."""

    predictor: Annotated[
        Any, Help('A name such as "model.py"; or a callable, object, class or estimator.')
    ] = None
    data: Annotated[
        OptionalData,
        Help("Train as a path or a frame, or test and then its lags. Left out, it is synthetic.", "PATH"),
    ] = None
    _: KW_ONLY
    out: Annotated[
        OptionalPath, Help("A new or empty folder for the results. A run's is under runs/.", "DIR")
    ] = None


@dataclass(frozen=True, kw_only=True)
class OneRunOptions(DayOptions, SingleOptions):
    """For the commands that make one run."""

    predictions: Annotated[
        OptionalPath, Help("A new CSV or Parquet file for each prediction with its keys.", "FILE")
    ] = None


@dataclass(frozen=True, kw_only=True)
class RunOptions(PoolOptions, LocalOptions, OneRunOptions):
    remembers_days: Annotated[
        int | None, Help("To split a run among workers: how many earlier days can affect a prediction.", "K")
    ] = None
    lockstep: Annotated[bool, Help("Keep one batch in flight, as Kaggle does.")] = False
    connect: Annotated[
        str | None, Help("Drive a running server, ours or Kaggle's, in lock-step.", "ADDRESS")
    ] = None
    keep_state: Annotated[
        bool,
        Help(
            "Run a callable itself, in this process, and not a copy. It keeps what it learns.", has_flag=False
        ),
    ] = False
    pdb: Annotated[bool, Help("Open the debugger where the predictor raises. A callable runs in place.")] = (
        False
    )
    profile: Annotated[bool, Help("Find the predictor's hottest lines.")] = False


@dataclass(frozen=True, kw_only=True)
class RerunOptions(OneRunOptions):
    requirements: Annotated[OptionalPath, Help("A pip file, installed in the predictor's image.", "FILE")] = (
        None
    )
    system_packages: Annotated[
        str | Sequence[str] | None,
        Help("Debian packages for that image. Left out: libgomp1, if there are requirements.", "NAMES"),
    ] = None
    base_image: Annotated[str, Help("Any image with Python 3.10 or later and pip.", "IMAGE")] = (
        "python:3.12-slim"
    )
    cpus: Annotated[float | None, Help("How many processors' time the predictor may use.", "N")] = None
    gpus: Annotated[str | None, Help("The GPUs that it may use: all, or how many. Untested.", "all|N")] = None
    pids: Annotated[int, Help("How many processes and threads it may have.", "N")] = 1024


@dataclass(frozen=True, kw_only=True)
class CheckOptions(LocalOptions, SingleOptions):
    only: Annotated[
        str | None,
        Help('Run just this scenario, after the ordinary days. "ordinary" has a budget.', "SCENARIO"),
    ] = None
    sample_days: Annotated[int, Help("How many ordinary days to replay, from the end of the data.", "N")] = 6
    horizon_minutes: Annotated[
        float, Help("How long the horizon's replay may take. inf is no limit.", "N")
    ] = 5
    on_outcome: Annotated[
        Callable[[Any], object] | None, Help("Called with each scenario's outcome at once.", has_flag=False)
    ] = None


@dataclass(frozen=True)
class BacktestOptions(PoolOptions, LocalOptions, DayOptions, Options):
    predictors: Annotated[
        Any, Help("One predictor as `run` takes it, a list, or a dictionary of them by name.")
    ]
    data: Annotated[
        DataArgument, Help("Train as a path or a frame. A cluster's workers need the path.", "PATH")
    ]
    _: KW_ONLY
    folds: Annotated[
        int, Help("How many folds. They lie at the end of the days; later ones are held out.", "N")
    ]
    fold_days: Annotated[int, Help("The scored days in each. Warm-up and gap come before each fold.", "N")]
    out: Annotated[PathArgument, Help("The backtest's folder. Earlier results move to earlier/.", "DIR")] = (
        "runs/backtest"
    )
    resume: Annotated[bool, Help("Keep the finished runs in that folder, and run the others.")] = False


def declared(options: Any) -> list[tuple[inspect.Parameter, Help]]:
    """Each field of a class of options, as a parameter with its plain type."""
    annotations = {field.name: get_args(field.type) for field in dataclasses.fields(options)}
    parameters = inspect.signature(options).parameters.values()
    return [
        (one.replace(annotation=annotations[one.name][0]), annotations[one.name][1]) for one in parameters
    ]


def takes(
    options: Callable[Keywords, Given],
) -> Callable[[Callable[[Given], Result]], Callable[Keywords, Result]]:
    """Turn a function of a class of options into one of its fields, which editors and `help()` then show."""

    def decorate(function: Callable[[Given], Result]) -> Callable[Keywords, Result]:
        def call(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Result:
            return function(options(*arguments, **keywords))

        fields, signature = declared(options), inspect.signature(function)
        lines = [textwrap.indent(f"{one.name}: {help.text}", "    ") for one, help in fields]
        call.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Args:", *lines])
        call.__name__ = call.__qualname__ = function.__name__
        call.__module__ = function.__module__
        vars(call)["__signature__"] = signature.replace(parameters=[one for one, _ in fields])
        return call

    return decorate
