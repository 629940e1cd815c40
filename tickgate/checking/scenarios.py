"""What the hidden data may do. Each scenario changes one thing about a few ordinary days."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from tickgate.checking.sample import DayFrames, Sample
from tickgate_core.competitions import Competition, competition_of
from tickgate_core.errors import listed

Change = Callable[[Sample, pl.DataFrame], pl.DataFrame]
_MORNING = 12  # steps of the last day: enough to see what the days before did to the predictor
_THINNED_STEPS = 8
_EXTREME = 1e4


@dataclass(frozen=True)
class Scenario:
    name: str
    difference: str
    build: Callable[[Sample], DayFrames]  # the days to replay, after any that only give lags
    warmup_days: int = 0
    types: dict[str, Any] = field(default_factory=dict, compare=False)  # of test, but not of the history
    has_usual_days: bool = True

    def rows(self, sample: Sample) -> pl.DataFrame:
        """Not copied into one block, since a horizon's days share their memory."""
        return pl.concat(self.build(sample), how="vertical_relaxed", rechunk=False)


def _changed(change: Change, *, on: int = 0, lasting: bool = False) -> Callable[[Sample], DayFrames]:
    """Change day number `on`, or all from it, and go on until its labels have come back as lags."""

    def build(sample: Sample) -> DayFrames:
        days = sample.days(on + 1 + sample.delay)
        days[-1] = days[-1].filter(sample.step < _MORNING)
        last = len(days) if lasting else on + 1
        return sample.before + [change(sample, d) if on <= n < last else d for n, d in enumerate(days)]

    return build


_unchanged = _changed(lambda sample, day: day)


def _a_symbol(sample: Sample) -> pl.Expr:
    """One that the first days all have, if any does. Without symbols, every row."""
    if not (symbol := sample.task.symbol):
        return pl.lit(True)
    days = pl.concat(day.select(symbol).unique() for day in sample.before + sample.days(3))
    counts = days.group_by(symbol).agg(pl.len().alias("_days"))
    symbols = counts.filter(pl.col("_days") == pl.col("_days").max())[symbol].sort()
    return pl.col(symbol).eq(pl.lit(symbols[len(symbols) // 2]))


def _during(sample: Sample, low: float, high: float) -> pl.Expr:
    """The steps between two fractions of the day, and at least one."""
    steps = sample.step.max() + 1
    first = (steps * low).floor()
    return (sample.step == first) | sample.step.is_between(first, steps * high, closed="left")


def _with_unseen_symbol(sample: Sample, day: pl.DataFrame) -> pl.DataFrame:
    name = str(sample.task.symbol)
    known = pl.concat(known.select(name) for known in sample.earlier + sample.latest).to_series()
    new = known.sort()[-1] + 1 if known.dtype.is_numeric() else f"{known.cast(pl.String).sort()[-1]}X"
    joining = day.filter(_a_symbol(sample)).with_columns(pl.lit(new).alias(name))
    return pl.concat([day, joining], how="vertical_relaxed")


def _without_lags(sample: Sample) -> DayFrames:
    before = len(sample.before)
    days = _unchanged(sample)
    return [day.filter(~_a_symbol(sample)) for day in days[:before]] + days[before:]


def _longer(sample: Sample, day: pl.DataFrame) -> pl.DataFrame:
    name = str(sample.task.time)
    time = pl.col(name).cast(pl.Int64)
    later = (time + (time.max() + 1 - time.min())).cast(day.schema[name], strict=False)
    extra = day.filter(_during(sample, 0.9, 1)).with_columns(later)
    return pl.concat([day, extra.drop_nulls(name)])  # as many as the column's type has room for


def _nulls(sample: Sample) -> DayFrames:
    def blank(day: pl.DataFrame, rows: pl.Expr) -> pl.DataFrame:
        kept = day.select(~rows).to_series()
        return day.with_columns(pl.when(kept).then(pl.col(name)).alias(name) for name in sample.floats)

    # Also with other symbols intact, because only then does a constant prediction betray a fallback.
    every, one = _during(sample, 0.3, 0.35), _during(sample, 0.6, 0.65) & _a_symbol(sample)
    if sample.steps > 1:
        return _changed(lambda _, day: blank(day, every | one))(sample)
    days = _changed(lambda _, day: blank(day, one), on=2)(sample)
    days[len(sample.before) + 1] = blank(days[len(sample.before) + 1], every)
    return days


def _extremes(sample: Sample, day: pl.DataFrame) -> pl.DataFrame:
    hit = day.select(_during(sample, 0.5, 0.55) & _a_symbol(sample)).to_series()
    sign = day.select(1 - 2 * (sample.step % 2)).to_series()
    # A price or a volume stays positive.
    lowest = pl.concat(sample.earlier + sample.latest).select(sample.floats).min().row(0)
    return day.with_columns(
        pl.when(hit)
        .then(pl.lit(_EXTREME * (sign if (low or 0) < 0 else sign.abs())).cast(day.schema[name]))
        .otherwise(pl.col(name))
        .alias(name)
        for name, low in zip(sample.floats, lowest, strict=True)
    )


def _mock(sample: Sample) -> DayFrames:
    time = pl.col(str(sample.task.time))
    return [day.filter(time == time.max()).with_columns(time * 0) for day in sample.before + sample.days(1)]


ORDINARY = Scenario("ordinary", "nothing: these are ordinary days", lambda s: s.before + s.days(s.count))
MOCK = Scenario(
    "single-batch",
    "one batch with one lag row a symbol, like Kaggle's mock test",
    _mock,
    has_usual_days=False,
)
REPEAT = Scenario("repeat", "nothing: the first ordinary days again", _unchanged)
INTEGERS, FLOATS = "integer-features", "float-features"


def scenarios_for(sample: Sample) -> list[Scenario]:
    """Those that apply to the sample's task."""
    competition = competition_of(sample.task)
    return [
        ORDINARY,
        *(_as_kaggle_sends(sample, competition) if competition else ()),
        *_of_symbols(sample),
        *_of_steps(sample),
        *_of_values(sample),
        Scenario("unscored-days", f"{sample.task.scored} is false on the first day", _unchanged, 1),
        *_of_the_horizon(sample),
    ]


def whole_horizon(sample: Sample) -> Scenario:
    length = sample.task.limits.horizon_days or 1
    unscored = min(sample.task.limits.unscored_days or 0, length - 1)
    difference = f"the ordinary days go on for {length}"
    return Scenario("horizon", difference, lambda sample: sample.before + sample.days(length), unscored)


def _of_the_horizon(sample: Sample) -> Iterator[Scenario]:
    """It meets in seconds a fault that comes with some late day. That it passes proves nothing."""
    length = sample.task.limits.horizon_days or 0
    if sample.steps <= 4 * _THINNED_STEPS or length <= sample.count:
        return
    steps = [number * (sample.steps - 1) // (_THINNED_STEPS - 1) for number in range(_THINNED_STEPS - 1)]

    def thinned(day: pl.DataFrame) -> pl.DataFrame:
        return day.filter(sample.step.is_in(steps) | (sample.step == sample.step.max()))

    def build(sample: Sample) -> DayFrames:
        return [*map(thinned, sample.before), *sample.days(length, thinned)]

    difference = f"all {length} days, with only {_THINNED_STEPS} steps of each"
    yield Scenario("thinned-horizon", difference, build, has_usual_days=False)


def _as_kaggle_sends(sample: Sample, competition: Competition) -> Iterator[Scenario]:
    if sample.task.time:
        yield MOCK
    if names := [name for name in competition.integer_features if name in sample.task.features]:
        yield Scenario(INTEGERS, f"{listed(names)} are integers, as in train", _unchanged)
        floats = dict.fromkeys(names, pl.Float64)
        yield Scenario(FLOATS, f"{listed(names)} are floats, as in Kaggle's mock test", _unchanged, 0, floats)
    if sample.task.lag_frames > 1:
        difference = "each frame of lags is empty until its first labels fall due"
        yield Scenario("empty-lags", difference, lambda sample: sample.days(sample.delay + 2))
    if competition.files.suffix == ".csv":
        blank = [name for name in sample.floats if sample.latest[0][name].null_count()]
        # Where the competition does not fix the features, any of them may stop.
        if names := blank or (sample.floats[-1:] if sample.task.calling.all_features else []):
            difference = f"text in {listed(names, 2)}, as Kaggle sends a column that starts with many nulls"
            yield Scenario("text-features", difference, _unchanged, 0, dict.fromkeys(names, pl.String))


def _of_symbols(sample: Sample) -> Iterator[Scenario]:
    if not (symbol := sample.task.symbol):
        return
    joins = _changed(_with_unseen_symbol, on=1, lasting=True)
    yield Scenario("unseen-symbol", "a symbol never seen before joins on the second day", joins)
    if min(day[symbol].n_unique() for day in sample.before + sample.days(3)) == 1:
        return
    leaves = _changed(lambda sample, day: day.filter(~_a_symbol(sample)), on=1)
    yield Scenario("symbol-leaves", "a symbol is missing on the second day, and returns on the third", leaves)
    yield Scenario("symbol-without-lags", "a symbol has no rows in the first day's lags", _without_lags)
    alone = _changed(
        lambda sample, day: day.filter(~_during(sample, 0.5, 0.5) | _a_symbol(sample)),
        on=int(sample.steps == 1),
    )
    yield Scenario("one-row-batch", "a batch has a single row", alone)


def _of_steps(sample: Sample) -> Iterator[Scenario]:
    if sample.steps == 1:
        return
    if sample.task.time and sample.latest[0].schema[sample.task.time].is_integer():
        yield Scenario("longer-day", "the second day has a tenth more steps", _changed(_longer, on=1))
    shorter = _changed(lambda sample, day: day.filter(_during(sample, 0, 0.5)), on=1)
    yield Scenario("shorter-day", "the second day has half as many steps", shorter)


def _of_values(sample: Sample) -> Iterator[Scenario]:
    if not sample.floats:
        return
    when = "for some steps" if sample.steps > 1 else "for a day"
    then, whose = (", then for one symbol", "one symbol's") if sample.task.symbol else ("", "the")
    yield Scenario("null-features", f"every float feature is null {when}{then}", _nulls)
    jump = _changed(_extremes, on=int(sample.steps == 1))
    yield Scenario("extreme-values", f"{whose} features jump to ±{_EXTREME:,.0f} {when}", jump)
