"""Which predictors a backtest runs, and on which days."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import cloudpickle

from tickgate.backtesting.store import OWN_NAMES
from tickgate.inputs.predictors import copied, parse_predictor
from tickgate.running.folders import numbered, short_name
from tickgate.running.options import BacktestOptions
from tickgate.running.spec import RunSpec
from tickgate_core.calendar import Span
from tickgate_core.errors import DataError, UsageError, counted, option
from tickgate_core.metrics.own import is_own
from tickgate_core.predictor import PredictorSpec
from tickgate_gateway import TableSource

# Options that a resumed backtest may change. The folds' dates stand for the first two.
_FREE = ("days", "fold_days", "out", "resume", "workers", "scheduler", "progress")
_SETTINGS_CHARACTERS = 100  # in a folder's name


@dataclass(frozen=True)
class Candidate:
    """A predictor with one choice of settings: a row of the table."""

    name: str
    folder: str
    spec: RunSpec


def candidates(options: BacktestOptions) -> list[Candidate]:
    """Each predictor with each choice of settings.

    A built-in beside the user's own runs once, as a baseline.
    """
    named = _by_name(options.predictors)
    own = [predictor for _, predictor in named if predictor.kind != "built-in"]
    base = RunSpec.of(options, own[0] if own else named[0][1], options.data)
    base = base.with_task(base.task)
    sweep, swept = _sweep(options.settings or {})
    found: list[Candidate] = []
    for name, predictor in named:
        for choice in [{}] if own and predictor.kind == "built-in" else sweep:
            words = [f"{key}={value}" for key, value in choice.items() if key in swept]
            spec = replace(base, predictor=copied(predictor, choice), settings=choice)
            found.append(Candidate(*_label_and_folder(name, words, found), spec))
    return found


def _by_name(predictors: Any) -> list[tuple[str, PredictorSpec]]:
    if isinstance(predictors, Mapping):
        named = [(str(name), parse_predictor(predictor)) for name, predictor in predictors.items()]
    else:
        parsed = map(parse_predictor, predictors if isinstance(predictors, list | tuple) else [predictors])
        distinct = {(one.name, id(one.content)): one for one in parsed}
        named = [(one.name, one) for one in distinct.values()]
    if not named:
        raise UsageError("Give at least one predictor.")
    return named


def _sweep(settings: Mapping[str, Any]) -> tuple[list[dict[str, Any]], list[str]]:
    """Every combination of the settings' values, and the settings that have several."""
    values = {key: value if isinstance(value, list | range) else [value] for key, value in settings.items()}
    if empty := [key for key in values if not values[key]]:
        raise UsageError(f"{option('settings')} has no values to try for {empty[0]}.")
    choices = [dict(zip(values, choice, strict=True)) for choice in product(*values.values())]
    return choices, [key for key in values if len(values[key]) > 1]


def _label_and_folder(name: str, settings: list[str], others: list[Candidate]) -> tuple[str, str]:
    suffix = "".join("_" + re.sub(r"[^\w.=+-]+", "-", word) for word in settings)[:_SETTINGS_CHARACTERS]
    label = _unused(" ".join([name, *settings]), " #", [other.name for other in others])
    return label, _unused(short_name(name) + suffix, "-", [*OWN_NAMES, *(other.folder for other in others)])


def open_data(spec: RunSpec, days: int, scratch: Path) -> TableSource:
    """The last so many days, and the warm-up before them."""
    return spec.data.open(spec.task, replace(spec.span, warmup=0, most=days + spec.span.warmup), scratch)


def plan_folds(
    source: TableSource, span: Span, folds: int, fold_days: int
) -> tuple[dict[str, Span], dict[str, str]]:
    """What each fold replays, by its scored dates as FIRST:LAST; and the set-up in words."""
    needed = folds * fold_days + span.warmup
    dates = source.dates
    if len(dates) < needed:
        within = "" if (span.first, span.last) == (None, None) else f" within {option('days')}"
        raise DataError(
            f"{source.name} has {len(dates)} days{within}, but these folds and their warm-up need {needed}."
        )
    spans = {}
    for start in range(span.warmup, needed, fold_days):
        last = dates[start + fold_days - 1]
        spans[f"{dates[start]}:{last}"] = replace(span, first=dates[start - span.warmup], last=last)
    later = source.calendar.between(dates[-1], None)[1:]
    warmup, gap = counted(span.warmup, "day"), counted(span.gap, "day")
    return spans, {
        "data": source.name,
        "metric": source.task.measure.title,
        "folds": f"{folds} of {counted(fold_days, 'day')}, from {dates[span.warmup]} to {dates[-1]}",
        "before each": f"a gap of {gap}, then a warm-up of {warmup}",
        "holdout": f"{counted(len(later), 'day')}, from {later[0]}" if later else "none",
    }


def identity(entries: list[Candidate], folds: Mapping[str, Span]) -> dict[str, Any]:
    """Each option as text that changes when it does. What its files hold is not in here."""
    spec = entries[0].spec
    metric = spec.task.measure
    is_function = is_own(metric) and not metric.file
    # Each option counts unless it is named here, so that a new one cannot be forgotten.
    plain = {name: value for name, value in vars(spec.options).items() if name not in _FREE}
    folders = {name: value for name, value in vars(spec.stage).items() if name in plain}
    predictors = {entry.name: entry.spec.predictor for entry in entries}
    settings = [entry.spec.settings for entry in entries]
    options = plain | {
        "predictors": [(name, _version(one.content or one.name)) for name, one in predictors.items()],
        "settings": [{name: _version(value) for name, value in one.items()} for one in settings],
        "data": spec.data.version(),
        "folds": list(folds),
        "task": (spec.task.to_dict() | {"limits": None}, _version(metric) if is_function else None),
        **spec.task.to_dict()["limits"],
        **folders,
    }
    return {name: repr(value) for name, value in options.items()}


def _unused(name: str, separator: str, taken: list[str]) -> str:
    return next(one for one in numbered(name, separator) if one.lower() not in map(str.lower, taken))


def _version(value: Any) -> Any:
    is_plain = value is None or isinstance(value, str | int | float)
    return value if is_plain else hashlib.sha256(cloudpickle.dumps(value)).hexdigest()
