"""The run folder's format: the names of its files, and the record in `run.json`."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from tickgate_core.calendar import Date
from tickgate_core.errors import DataError, ErrorRecord
from tickgate_core.task import Task

FORMAT_VERSION = 3
RECORD = "run.json"
BACKTEST_RECORD, BACKTEST_PLAN = "backtest.json", "backtest-plan.json"
KAGGLE_RESULT = "result.json"
FAILED_BATCH = "failed_batch"
WORKING = "working"  # what the predictor wrote
COUNTS = ("rows", "batches", "scored_rows", "unlabelled_rows", "clipped")  # of each day, and of the run
TABLES = ("submission", "solution", "batches", "last")  # not every run has the last of them


def table_name(table: str, *, whole: bool) -> str:
    return f"{table}.parquet" if whole else f"{table}.partial.parquet"


class Latency(msgspec.Struct, frozen=True):
    """Seconds a batch. All but `first` leave out the run's first batch."""

    p50: float
    p90: float
    p99: float
    first: float
    max: float
    slowest_date: Date
    slowest_time: int | str


class DayRecord(msgspec.Struct, frozen=True):
    date: Date
    rows: int
    batches: int
    scored_rows: int
    clipped: int
    seconds: float
    memory_bytes: int | None
    unlabelled_rows: int = 0
    wait: int | None = None  # the first morning that has all its labels is so many days later
    sums: list[float] | None = None  # of the metric's terms, which give an interval without the rows


class Stretch(msgspec.Struct, frozen=True):
    """The days that one worker replayed. Its predictions count from `first`."""

    start: Date
    first: Date
    last: Date


class Record(msgspec.Struct, kw_only=True):
    """What was run, and what came of it. A field that is added needs a default, so that old folders open."""

    format_version: int = FORMAT_VERSION
    status: Literal["ok", "failed"] = "failed"
    score: float | None = None
    no_score: str | None = None
    error: ErrorRecord | None = None
    metric: str
    truth: str | None
    rows: int = 0
    batches: int = 0
    scored_rows: int = 0
    unlabelled_rows: int = 0
    clipped: int = 0
    predictor: str
    settings: dict[str, Any] = {}
    data: str
    lockstep: bool
    stage: str | None = None  # how the predictor's files were laid out
    cut: list[str] = []  # the files that the predictor saw only the start of
    withheld: list[str] = []  # those that it could not read
    trusted: list[str] = []  # all that the score takes on trust
    closest_features: dict[str, float] = {}  # those that correlate most with the target
    split: list[Stretch] = []
    notes: list[str] = []
    kaggle_rejects: list[str] = []
    seconds: float = 0.0
    startup_seconds: float = 0.0
    refit_days: int | None = None
    refit_seconds: float = 0.0
    overlap: int = 0  # over how many days a label builds up. Closer days are not independent
    label_batches: int | None = None  # how many batches the median label spans, in a ranking task
    latency: Latency | None = None
    constant_batches: int = 0
    days: list[DayRecord] = []
    task: Task

    def __post_init__(self) -> None:
        # Folders of earlier releases have no such field, and their delays all count days.
        self.overlap = self.overlap or max(self.task.day_counts.get(name, 1) for name in self.task.targets)

    def add_remarks(self, other: "Record") -> None:
        """Take over what another run's record says beside its figures."""
        for name in ("notes", "kaggle_rejects", "cut", "withheld", "trusted"):
            setattr(self, name, list(dict.fromkeys([*getattr(self, name), *getattr(other, name)])))
        pairs = [*self.closest_features.items(), *other.closest_features.items()]
        # Of a feature's two values the larger comes last, and so stays.
        self.closest_features = dict(sorted(pairs, key=lambda pair: abs(pair[1])))

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = msgspec.to_builtins(
            msgspec.structs.asdict(self) | {"task": self.task.to_dict()}, enc_hook=repr
        )
        return document

    @classmethod
    def read(cls, folder: Path) -> "Record":
        try:
            document = msgspec.json.decode((folder / RECORD).read_bytes(), type=dict[str, Any])
            if document["format_version"] > FORMAT_VERSION:
                raise DataError(f"{folder} was written by a later tickgate. Upgrade tickgate to open it.")
            return msgspec.convert(document | {"task": Task.from_dict(document["task"])}, cls)
        except (OSError, KeyError, TypeError, msgspec.MsgspecError) as error:
            raise DataError(f"{folder} is not a run folder: {error!r}") from error
