"""The ordinary days that every scenario is made from."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from tickgate.inputs.data import Files, Synthetic
from tickgate.inputs.made_up import competition_to_imitate, synthetic_days
from tickgate.running.spec import RunSpec
from tickgate_core.calendar import Date, Span
from tickgate_core.errors import DataError, option
from tickgate_core.task import Task
from tickgate_gateway import TrainSource, day_of, in_order

DayFrames = list[pl.DataFrame]

MIN_DAYS = 3
_HISTORY_DAYS = 10  # left for `fit`, which may hold some out
_SPARE_ROWS = 50_000  # of earlier days, so that a horizon of small days does not repeat itself


@dataclass(frozen=True)
class Sample:
    task: Task
    count: int  # of ordinary days
    dates: list[Date]  # of `latest`
    latest: DayFrames  # the data's last days
    earlier: DayFrames  # the days just before them
    source: TrainSource  # the data itself, as a replay of `latest`

    @property
    def delay(self) -> int:
        """The days that a label usually takes."""
        return _delay(self.source)

    @property
    def before(self) -> DayFrames:
        """The days whose labels arrive with the first replayed ones."""
        return self.earlier[-self.delay :]

    @cached_property
    def step(self) -> pl.Expr:
        """A row's batch, counted from 0 within its day."""
        return pl.col(self.task.batch_keys[-1]).rank("dense").cast(pl.Int64) - 1

    @cached_property
    def steps(self) -> int:
        return max(day[self.task.batch_keys[-1]].n_unique() for day in self.latest)

    @cached_property
    def floats(self) -> list[str]:
        return [name for name in self.task.features if self.latest[0].schema[name].is_float()]

    def days(self, count: int, change: Callable[[pl.DataFrame], pl.DataFrame] = lambda day: day) -> DayFrames:
        """Any number of days: when the latest run out, the others come round under later dates."""
        pool = [change(day) for day in (self.latest + self.earlier)[:count]]
        days, date = pool[: len(self.latest)], self.dates[-1]
        weekends = any(isinstance(seen, datetime.date) and seen.weekday() > 4 for seen in self.dates)
        for number in range(len(days), count):
            date = _following(date, weekends)
            days.append(_moved(pool[number % len(pool)], self.task, date))
        return days


def take_sample(spec: RunSpec, count: int, scratch: Path) -> Sample:
    """The last days of the user's data, or of synthetic data."""
    is_synthetic = isinstance(spec.data, Synthetic)
    data = Files((_write_synthetic(spec.task, count, scratch),)) if is_synthetic else spec.data
    source = data.open(spec.task, Span(most=1), scratch)
    if isinstance(source, TrainSource):
        source = source.over(Span(most=count + _delay(source)))
    dates = _labelled_dates(source) if isinstance(source, TrainSource) else []
    if len(dates) <= MIN_DAYS:
        raise DataError(
            f"{source.name} cannot be sampled: check needs at least {MIN_DAYS + 1} days laid out as "
            f"train is, with labels. For a competition, leave out {option('data')} to use synthetic days."
        )
    taken = min(count, max(MIN_DAYS, len(dates) - _HISTORY_DAYS))
    assert isinstance(source, TrainSource)
    source = source.over(Span(last=dates[-1], most=taken))
    source.is_synthetic = is_synthetic
    task = source.task
    latest = _by_day(source.read_train(source.dates), task)
    spare = min(max(count, task.limits.horizon_days or 0), _SPARE_ROWS // latest[0].height)
    earlier = dates[:-taken][-max(spare, count - taken, _delay(source)) :]
    # The delay has been judged on the real data, and must not be guessed again from altered days.
    task = task if task.known else replace(task, delay=task.delay or 1)
    before = _by_day(source.read_train(earlier), task)
    return Sample(task, count, dates[-taken:], latest, before, source)


def _delay(source: TrainSource) -> int:
    return max(waits.usual for waits in source.clock.waits.values())


def _labelled_dates(source: TrainSource) -> list[Date]:
    """The data's last days may not have their labels yet, whereas lags always would."""
    task, dates = source.task, list(source.calendar.dates)
    for day in reversed(_by_day(source.table.read(source.dates, [*task.keys, *task.targets]), task)):
        if day[task.targets].null_count().to_numpy().min() < day.height:
            break
        dates.pop()
    return dates


def _write_synthetic(task: Task, count: int, scratch: Path) -> Path:
    """As a file, so that each scenario's `fit` is sent a plan and not the rows."""
    competition = competition_to_imitate(task)
    days = count + max(_HISTORY_DAYS, competition.synthetic_days)
    rows = synthetic_days(competition, range(days), steady=True)
    rows.write_parquet(path := scratch / "synthetic.parquet", compression="uncompressed", statistics=False)
    return path


def _by_day(rows: pl.DataFrame, task: Task) -> DayFrames:
    rows = in_order(rows, task.batch_keys)
    lengths = rows.select(day_of(task.date, rows.schema[task.date]).rle()).to_series().struct.field("len")
    return [rows[stop - length : stop] for stop, length in zip(lengths.cum_sum(), lengths, strict=True)]


def _following(date: Date, weekends: bool) -> Date:
    if isinstance(date, datetime.date):
        return date + datetime.timedelta(3 if date.weekday() == 4 and not weekends else 1)
    try:  # a number such as 20240131 must stay a date
        spelled = datetime.date(date // 10_000, date // 100 % 100, date % 100) + datetime.timedelta(1)
    except (ValueError, OverflowError):
        return date + 1
    return spelled.year * 10_000 + spelled.month * 100 + spelled.day


def _moved(day: pl.DataFrame, task: Task, date: Date) -> pl.DataFrame:
    dates = day[task.date]
    known = [pl.col(name) for name in [task.known] if name and day[name].null_count() < day.height]
    if isinstance(date, int):
        fits = pl.Series([date]).cast(dates.dtype, strict=False)[0] is not None
        moved = [column.cast(pl.Int64) + (date - dates[0]) for column in known]
        return day.with_columns(pl.lit(date, dates.dtype if fits else pl.Int64).alias(task.date), *moved)
    # On the clock's face, since a day on which the clocks change is shorter or longer than the others.
    later = date - dates.dt.date()[0]
    moved_dates = _later(dates, later)
    # A label waits as long as it did, which only a column with a zone can tell from the clock's face.
    waits = [day[name] for name in [task.known] if name and day.schema[name] in (pl.Date, pl.Datetime)]
    is_zoned = all(getattr(column.dtype, "time_zone", None) for column in (dates, *waits))
    moved_known = (column + (moved_dates - dates) if is_zoned else _later(column, later) for column in waits)
    moved_day = day.with_columns(moved_dates, *moved_known).drop_nulls(task.date)
    return moved_day.unique(task.keys, maintain_order=True) if task.symbol else moved_day


def _later(stamps: pl.Series, days: datetime.timedelta) -> pl.Series:
    if not (zone := getattr(stamps.dtype, "time_zone", None)):
        return stamps + days
    return (stamps.dt.replace_time_zone(None) + days).dt.replace_time_zone(
        zone, ambiguous="earliest", non_existent="null"
    )
