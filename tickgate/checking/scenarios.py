"""What the hidden data may do. Each scenario changes one thing about a few ordinary days."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from tickgate_core.competitions import DEFAULT

TASK, INTEGER_FEATURES = DEFAULT.task, DEFAULT.integer_features
Days = list[pl.DataFrame]  # the first is history: it gives the first lags, and `fit` sees it
_DATE, _TIME, _SYMBOL = map(pl.col, TASK.keys)
_MORNING = 12  # steps of the last day: enough to see what yesterday did to the predictor
_FLOATS = [name for name in TASK.features if name not in INTEGER_FEATURES]
_EXTREME = 1e4


@dataclass(frozen=True)
class Scenario:
    name: str
    difference: str
    build: Callable[[Days], Days]
    warmup_days: int = 0


def _morning(day: pl.DataFrame) -> pl.DataFrame:
    return day.filter(_TIME.rank("dense") <= _MORNING)


def _first_day(change: Callable[[pl.DataFrame], pl.DataFrame]) -> Callable[[Days], Days]:
    return lambda days: [days[0], change(days[1]), _morning(days[2])]


def _second_day(change: Callable[[pl.DataFrame], pl.DataFrame]) -> Callable[[Days], Days]:
    """For changes that need an ordinary day to differ from."""
    return lambda days: [days[0], days[1], change(days[2]), _morning(days[3])]


def _a_symbol(day: pl.DataFrame) -> pl.Expr:
    symbols = day[TASK.keys[2]].unique().sort()
    return _SYMBOL.eq(symbols[len(symbols) // 2])


def _during(low: float, high: float) -> pl.Expr:
    """The steps between two fractions of the day, and at least one."""
    step = _TIME.rank("dense") - 1
    first = ((step.max() + 1) * low).floor()
    return (step == first) | step.is_between(first, (step.max() + 1) * high, closed="left")


def _unseen_symbol(days: Days) -> Days:
    new = pl.lit(max(day.select(_SYMBOL.max()).item() for day in days) + 1, days[0].schema[TASK.keys[2]])

    def joined(day: pl.DataFrame) -> pl.DataFrame:
        return pl.concat([day, day.filter(_a_symbol(day)).with_columns(new.alias(TASK.keys[2]))])

    return [days[0], days[1], joined(days[2]), joined(_morning(days[3]))]


def _without_lags(days: Days) -> Days:
    return [days[0].filter(~_a_symbol(days[1])), days[1], _morning(days[2])]


def _longer(day: pl.DataFrame) -> pl.DataFrame:
    extra = day.filter(_during(0.9, 1))
    shifted = (_TIME + (_TIME.max() + 1 - _TIME.min())).cast(day.schema[TASK.keys[1]])
    return pl.concat([day, extra.with_columns(shifted)])


def _nulls(day: pl.DataFrame) -> pl.DataFrame:
    # Also with other symbols intact, because only then does a constant prediction betray a fallback.
    blank = _during(0.3, 0.35) | (_during(0.6, 0.65) & _a_symbol(day))
    return day.with_columns(pl.when(~blank).then(pl.col(name)).alias(name) for name in _FLOATS)


def _extremes(day: pl.DataFrame) -> pl.DataFrame:
    hit = _during(0.5, 0.55) & _a_symbol(day)
    value = (_EXTREME * (1 - 2 * (_TIME % 2).cast(pl.Float32))).cast(pl.Float32)
    return day.with_columns(pl.when(hit).then(value).otherwise(pl.col(name)).alias(name) for name in _FLOATS)


def _mock(days: Days) -> Days:
    return [day.filter(_TIME.eq(_TIME.max())).with_columns(_TIME * 0) for day in days[:2]]


ORDINARY = Scenario("ordinary", "nothing: these are ordinary days", lambda days: days)
MOCK = Scenario("single-batch", "one batch with one lag row a symbol, like Kaggle's mock test", _mock)
INTEGERS = Scenario(
    "integer-features", "features 09-11 are integers, as in train", _first_day(lambda day: day)
)
FLOATS = Scenario("float-features", "features 09-11 are floats, as in Kaggle's mock test", INTEGERS.build)
SCENARIOS = [
    ORDINARY,
    MOCK,
    INTEGERS,
    FLOATS,
    Scenario("unseen-symbol", "a symbol never seen before joins on the second day", _unseen_symbol),
    Scenario(
        "symbol-leaves",
        "a symbol is missing on the second day, and returns on the third",
        _second_day(lambda day: day.filter(~_a_symbol(day))),
    ),
    Scenario("symbol-without-lags", "a symbol has no rows in the first day's lags", _without_lags),
    Scenario(
        "one-row-batch",
        "a batch in the middle of the day has a single row",
        _first_day(lambda day: day.filter(~_during(0.5, 0.5) | _a_symbol(day))),
    ),
    Scenario("longer-day", "the second day has a tenth more steps", _second_day(_longer)),
    Scenario(
        "shorter-day",
        "the second day has half as many steps",
        _second_day(lambda day: day.filter(_during(0, 0.5))),
    ),
    Scenario(
        "null-features", "every float feature is null for some steps, then for one symbol", _first_day(_nulls)
    ),
    Scenario(
        "extreme-values",
        f"one symbol's features jump to ±{_EXTREME:,.0f} for some steps",
        _first_day(_extremes),
    ),
    Scenario("unscored-days", "is_scored is false on the first day", INTEGERS.build, warmup_days=1),
]
