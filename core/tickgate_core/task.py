"""The description of a task: its columns, when labels arrive, how `predict` is called, and its limits."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import MISSING, asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from tickgate_core.delays import BY_COLUMN, Delay, checked_delay
from tickgate_core.errors import UsageError, option

if TYPE_CHECKING:
    from tickgate_core.metrics.catalog import Metric

TYPES = ("Int8", "Int16", "Int32", "Int64", "Float32", "Float64", "Boolean", "String")
# For numbers that stand for dates, such as 20240131, or for the time since 1970.
DATE_TYPES = ("Date", "Datetime[s]", "Datetime[ms]", "Datetime[us]", "Datetime[ns]")


@dataclass(frozen=True)
class Limits:
    """What a run may take. `None` is no limit.

    Args:
        timeout: Seconds for each batch but the first.
        startup_timeout: Seconds to start serving.
        total_timeout: Seconds for the whole run.
        memory_gb: Containers enforce it; elsewhere, projections are judged by it.
        horizon_days: The length of the run that time and memory are projected to.
        unscored_days: How many of those days, from the start, go unscored.
    """

    timeout: float | None = None
    startup_timeout: float | None = None
    total_timeout: float | None = None
    memory_gb: float | None = None
    horizon_days: int | None = None
    unscored_days: int | None = None

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value == math.inf:
                object.__setattr__(self, name, None)
            elif value is not None and not (value > 0 or (value == 0 and name == "unscored_days")):
                raise UsageError(f"{option(name)} must be above 0, not {value}.")


@dataclass(frozen=True)
class Calling:
    """How `predict` is called and how it answers. The defaults are `predict(test, lags) -> frame`."""

    # Labels come in one frame, in a frame for each delay, or as more columns of test.
    lags: Literal["frame", "frames", "columns"] = "frame"
    lag_name: str = "{name}_lag_{delay}"
    label_date: str | None = None  # a column of the lags that holds their own day
    # A frame with the id and the prediction, one number, or one row with a column for each label.
    reply: Literal["rows", "number", "columns"] = "rows"
    prediction: str | None = None  # its column, if not named after the target
    allowed: tuple[float, float] | None = None  # a prediction outside it is refused
    ranked: bool = False  # a scored row whose predictions are all equal is refused
    scored_last: bool = False  # the scored flag follows the features
    all_features: bool = False  # every column of the data that has no other role is a feature

    @property
    def reply_in_words(self) -> str:
        return "a number" if self.reply == "number" else "a polars or pandas DataFrame"


@dataclass(frozen=True)
class Task:
    """A forecasting task. It checks itself, however it is made.

    Args:
        date: The column of days: whole numbers, dates, or timestamps, which give the batch as well.
        time: The column that orders a day's batches. Without it, each value of `date` is one batch.
        target: The label that is predicted.
        features: The columns that a predictor is sent.
        symbol: The column that tells a batch's rows apart.
        weight: The column of each row's weight in the score.
        id: The column of row ids. They are counted from 0 if the data lacks it.
        scored: The column that says whether a row counts. All do if the data lacks it.
        labels: The columns that are sent late, as lags. The target always is.
        clip: The range that predictions are clipped to.
        metric: A metric or its name, "FILE.py:FUNCTION", or a function of the frame that `Run.scored` gives.
        renumber: Count dates and ids from 0, whatever the data calls them.
        types: The polars type of some columns, by name.
        limits: Time and memory limits.
        delay: When labels arrive, for all or by label: after so many of the symbol's own days, or after a
            duration such as "15m". Left out, it is 1.
        rate: The label that holds the risk-free rate, for a metric that needs one.
        calling: How `predict` is called, for a competition that does it another way.
        competition: The name of the competition that this task is, or is made from.
        known: In place of `delay`, the column of the time at which each row's labels are known.
        prepare: A function from raw rows to keys, features and labels, or its "FILE.py:FUNCTION".
    """

    date: str
    time: str | None = None
    target: str = ""
    features: tuple[str, ...] = ()
    symbol: str | None = None
    weight: str | None = None
    id: str = "row_id"
    scored: str = "is_scored"
    labels: tuple[str, ...] = ()
    clip: tuple[float, float] | None = None
    metric: Any = "mse"
    renumber: bool = False
    types: dict[str, str] = field(default_factory=dict)
    limits: Limits = Limits()
    delay: Any = None
    rate: str | None = None
    calling: Calling = Calling()
    competition: str | None = None
    known: str | None = None
    prepare: Any = None

    def __post_init__(self) -> None:
        for name in ("features", "labels"):
            if isinstance(getattr(self, name), str):
                raise UsageError(f"A task's {name} must be a list of names, not one name.")
        own = [] if self.calling.reply == "columns" else [self.target, *filter(None, [self.rate])]
        labels = (*self.labels, *(name for name in own if name not in self.labels))
        vars(self).update(features=tuple(self.features), labels=labels, clip=self.clip and tuple(self.clip))
        self._check_delay()
        self._check()
        if missing := [role for role in self.measure.inputs if not self._supplies(role)]:
            raise UsageError(f"The metric {self.measure.name} needs a task with a {missing[0]} column.")

    def _check_delay(self) -> None:
        if isinstance(self.delay, Mapping):
            vars(self)["delay"] = {label: checked_delay(delay) for label, delay in self.delay.items()}
        elif self.delay is not None:
            vars(self)["delay"] = checked_delay(self.delay)
        if self.known and self.delay is not None:
            raise UsageError("A task takes either delay or known, not both.")
        if self.calling.lags != "frame" and not self.counts_days:
            raise UsageError("This way of calling predict has lags once a day, so delay must count days.")

    def _check(self) -> None:
        if not self.target:
            raise UsageError("A task needs a target.")
        lags = set(self.lag_names.values()) - set(self.labels)
        columns = [*self.present_columns, *self.labels, *lags, *_named(self.known)]
        name, roles = Counter(name.lower() for name in columns).most_common(1)[0]
        if roles > 1:
            raise UsageError(
                f"The column {name!r} has two roles. A label as a feature would leak. "
                "To use a key as one, copy it."
            )
        if self.clip is not None and not (len(self.clip) == 2 and self.clip[0] < self.clip[1]):
            raise UsageError(f"clip must be [low, high], not {list(self.clip)}.")
        for column, name in self.types.items():
            if name not in (allowed := TYPES + DATE_TYPES * (column in (self.date, self.known))):
                raise UsageError(f"{name!r} is not a type for {column}. Choose from {', '.join(allowed)}.")

    def _supplies(self, role: str) -> bool:
        return bool(getattr(self, role)) or (role == "symbol" and self.calling.reply == "columns")

    @cached_property
    def measure(self) -> Metric:
        """The metric itself."""
        from tickgate_core.metrics.catalog import find_metric

        return find_metric(self.metric)

    @cached_property
    def predicts(self) -> str:
        """What its metric takes a prediction to be.

        `to_dict` keeps it, as a user's metric loses its code there.
        """
        return self.measure.predicts

    @property
    def wants_scores(self) -> bool:
        """Whether a classifier should give how likely its classes are, and not just the likeliest."""
        return self.predicts in ("probability", "rank") or self.measure.across_symbols

    @cached_property
    def delays(self) -> dict[str, Delay]:
        """Each label's delay."""
        if not isinstance(self.delay, Mapping):
            return dict.fromkeys(self.labels, BY_COLUMN if self.known else self.delay or 1)
        if odd := sorted(set(self.labels) ^ set(self.delay)):
            raise UsageError(f"delay must name each label and nothing else, which is not so for {odd[0]!r}.")
        return {label: self.delay[label] for label in self.labels}

    @cached_property
    def label_groups(self) -> dict[Delay, list[str]]:
        """The labels that have each delay. Counts of days come first, in rising order."""
        delays = sorted(set(self.delays.values()), key=lambda delay: (isinstance(delay, str), delay))
        return {delay: [name for name in self.labels if self.delays[name] == delay] for delay in delays}

    @cached_property
    def day_counts(self) -> dict[str, int]:
        """The delays that are counts of days, by label."""
        return {label: delay for label, delay in self.delays.items() if isinstance(delay, int)}

    @property
    def counts_days(self) -> bool:
        """Whether every label arrives with a day's first batch."""
        return len(self.day_counts) == len(self.labels)

    @cached_property
    def lag_names(self) -> dict[str, str]:
        pattern = self.calling.lag_name
        by_days = {name: pattern.format(name=name, delay=days) for name, days in self.day_counts.items()}
        return {name: by_days.get(name, f"{name}_lag") for name in self.labels}

    @property
    def label_date(self) -> str | None:
        """The column of lags that holds their own day. Lags with timestamps keep those instead."""
        is_own = not self.competition and self.calling.lags == "frame"
        return self.calling.label_date or ("label_date" if is_own else None)

    def own_date_in(self, lags: Container[str]) -> str:
        """Of those columns of lags, the one that best says when their rows were."""
        return self.label_date if self.label_date and self.label_date in lags else self.date

    @property
    def date_types(self) -> dict[str, str | None]:
        """The columns that hold dates, each with the one of `DATE_TYPES` that the task declares, if any."""
        declared = {column: name for column, name in self.types.items() if name in DATE_TYPES}
        return {column: declared.get(column) for column in _named(self.date, self.known)}

    def require_rows(self, predictor: str) -> None:
        """For predictors that give each row's label, which is not what every competition asks for."""
        if (self.calling.lags, self.calling.reply) != ("frame", "rows"):
            raise UsageError(f"{predictor} predicts a label row by row, which this task does not. Try noise.")

    @property
    def lag_frames(self) -> int:
        """How many arguments `predict` takes after `test`."""
        return {"frame": 1, "frames": len(self.label_groups), "columns": 0}[self.calling.lags]

    @property
    def batch_keys(self) -> list[str]:
        return _named(self.date, self.time)

    @property
    def keys(self) -> list[str]:
        return _named(self.date, self.time, self.symbol)

    @property
    def timing_columns(self) -> list[str]:
        """All that the clock needs of a row."""
        return [*self.keys, *_named(self.known)]

    @property
    def weights(self) -> list[str]:
        """The weight column, as a list that is empty if there is none."""
        return _named(self.weight)

    @property
    def targets(self) -> list[str]:
        """The labels that are scored."""
        return list(self.labels) if self.calling.reply == "columns" else [self.target]

    @property
    def scored_labels(self) -> list[str]:
        """The labels that the metric needs."""
        return [*self.targets, *_named(self.rate)]

    @property
    def predictions(self) -> list[str]:
        """The submission's columns after the id, one for each target."""
        return _named(self.calling.prediction) or self.targets

    @cached_property
    def reply_columns(self) -> list[str]:
        return [self.id, *self.predictions] if self.calling.reply == "rows" else self.predictions

    @property
    def train_columns(self) -> list[str]:
        return [*self.keys, *self.weights, *self.features, *self.labels]

    @property
    def needed_columns(self) -> list[str]:
        """Those that train must have."""
        return [*self.train_columns, *_named(self.known)]

    @property
    def present_columns(self) -> list[str]:
        """All that a predictor is sent about the present."""
        flag, features = [self.scored], list(self.features)
        return self._identity + (features + flag if self.calling.scored_last else flag + features)

    @property
    def test_columns(self) -> list[str]:
        return self.present_columns + (list(self.lag_names.values()) if not self.lag_frames else [])

    @property
    def solution_columns(self) -> list[str]:
        return [*self._identity, self.scored, *self.scored_labels]

    @property
    def named_columns(self) -> list[str]:
        """Every column that the task has a name for, in any table."""
        lags = [*self.lag_names.values(), *_named(self.label_date, self.known)]
        return list(dict.fromkeys([*self.present_columns, *self.labels, *lags]))

    @property
    def _identity(self) -> list[str]:
        # Where a day has one row, its date may serve as the id.
        return [*([] if self.id == self.date else [self.id]), *self.keys, *self.weights]

    def limited(self, limits: Mapping[str, Any]) -> Task:
        """With these limits in place of its own. `None` keeps a limit, and infinity lifts it."""
        given = {name: value for name, value in limits.items() if value is not None}
        return replace(self, limits=replace(self.limits, **given)) if given else self

    def to_dict(self) -> dict[str, Any]:
        values = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        parts = {"limits": asdict(self.limits), "calling": asdict(self.calling)}
        prepare = getattr(self.prepare, "__name__", "a function") if callable(self.prepare) else self.prepare
        return values | parts | {"metric": self.measure.name, "predicts": self.predicts, "prepare": prepare}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Task:
        """What `to_dict` wrote. It is not checked again, so that an old run opens under newer rules."""
        task = object.__new__(cls)
        defaults = {entry.name: entry.default for entry in fields(cls) if entry.default is not MISSING}
        parts = {
            "limits": Limits(**values["limits"]),
            "calling": Calling(**_frozen(values.get("calling", {}))),
        }
        vars(task).update(defaults | _frozen(values) | parts)
        return task


def _named(*names: str | None) -> list[str]:
    return [name for name in names if name]


def _frozen(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}


def names(pattern: str, numbers: Sequence[int]) -> tuple[str, ...]:
    return tuple(pattern.format(number) for number in numbers)
