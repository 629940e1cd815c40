"""The description of a task: columns, clip range, metric and limits. Jane Street's is the default."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Limits:
    """`None` is no limit."""

    timeout: float | None = None  # seconds for each batch but the first
    startup_timeout: float | None = None
    total_timeout: float | None = None
    memory_gb: float | None = None  # projections are judged by it; a local run does not enforce it
    horizon_days: int | None = None  # the length of the run to project to
    unscored_days: int | None = None  # how many of those, from the start, go unscored


@dataclass(frozen=True)
class Task:
    date: str
    time: str
    target: str
    features: tuple[str, ...]
    symbol: str | None = None
    weight: str | None = None
    id: str = "row_id"
    scored: str = "is_scored"
    labels: tuple[str, ...] = ()  # sent a day late as lags; always includes the target
    clip: tuple[float, float] | None = None
    metric: str = "mse"
    renumber: bool = False  # count dates and ids from 0, whatever the data calls them
    types: dict[str, str] = field(default_factory=dict)  # names of polars types
    limits: Limits = Limits()

    def __post_init__(self) -> None:
        if self.target not in self.labels:
            object.__setattr__(self, "labels", (*self.labels, self.target))

    @property
    def keys(self) -> list[str]:
        return [self.date, self.time] + ([self.symbol] if self.symbol else [])

    @property
    def weights(self) -> list[str]:
        """The weight column, as a list that is empty if there is none."""
        return [self.weight] if self.weight else []

    @property
    def train_columns(self) -> list[str]:
        return [*self.keys, *self.weights, *self.features, *self.labels]

    @property
    def test_columns(self) -> list[str]:
        """All that a predictor is sent about the present."""
        return [self.id, *self.keys, *self.weights, self.scored, *self.features]

    @property
    def solution_columns(self) -> list[str]:
        return [self.id, *self.keys, *self.weights, self.scored, self.target]

    @property
    def lag_names(self) -> dict[str, str]:
        return {label: f"{label}_lag_1" for label in self.labels}

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Task":
        frozen: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
        frozen["limits"] = Limits(**fields.get("limits", {}))
        return cls(**frozen)


_FEATURES = tuple(f"feature_{number:02}" for number in range(79))
_RESPONDERS = tuple(f"responder_{number}" for number in range(9))
# Integers in train, floats in Kaggle's mock test.
INTEGER_FEATURES = {"feature_09": "Int8", "feature_10": "Int8", "feature_11": "Int16"}
STEPS_PER_DAY = 968
SYMBOLS = 39

JANE_STREET = Task(
    date="date_id",
    time="time_id",
    symbol="symbol_id",
    weight="weight",
    features=_FEATURES,
    labels=_RESPONDERS,
    target="responder_6",
    clip=(-5.0, 5.0),
    metric="r2",
    renumber=True,
    types={
        "date_id": "Int16",
        "time_id": "Int16",
        "symbol_id": "Int8",
        **dict.fromkeys(("weight", *_FEATURES, *_RESPONDERS), "Float32"),
        **INTEGER_FEATURES,
    },
    limits=Limits(timeout=60, startup_timeout=900, total_timeout=8 * 3600, memory_gb=30, horizon_days=120),
)
