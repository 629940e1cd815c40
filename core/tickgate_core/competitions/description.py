"""What tickgate needs to know of a Kaggle competition, beyond its task."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tickgate_core.task import Task


@dataclass(frozen=True)
class Files:
    """The names of a competition's files, without their suffix."""

    suffix: str = ".parquet"
    lags: tuple[str, ...] = ("lags",)  # one for each frame of lags
    train_labels: str | None = None  # if the labels are not in train
    by_day: bool = True  # test and lags have a folder for each day


@dataclass(frozen=True)
class Competition:
    name: str  # as `--task` takes it
    task: Task
    slugs: tuple[str, ...]  # its folders under /kaggle/input, the current one first
    server: tuple[str, str]  # a module of `kaggle_evaluation`, and the class in it
    gateway: tuple[str, str]
    marker: str  # a column by which its train and test files are known
    baseline: str  # the built-in predictor to compare with
    plausible: float  # a score far past this suggests weights that were trained on the replayed days
    # (date, seed, steps, symbols, steady) -> a day of train with labels, as a frame or a dict of one row
    synthetic_day: Callable[..., Any]
    synthetic_days: int  # for a run that is given no data
    steps: int = 1  # batches in a full day
    symbols: int = 1  # rows in a full batch
    files: Files = Files()
    integer_features: dict[str, str] = field(default_factory=dict)  # in train; test may have them as floats
    functions_only: bool = False  # its server refuses a bound method
