"""Which predictors a backtest runs, and on which days."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count, product
from pathlib import Path
from typing import Any

import cloudpickle
import polars as pl

from tickgate import wording
from tickgate.backtesting.jobs import detached
from tickgate.backtesting.store import OWN_NAMES
from tickgate.hosts.cleanup import private_folder
from tickgate.running.folders import short_name
from tickgate.running.sources import open_data
from tickgate.running.spec import RunSpec
from tickgate_core.calendar import Span
from tickgate_core.errors import DataError, UsageError
from tickgate_core.metrics.own import is_own
from tickgate_server.loading.spec import Spec

_SETTINGS_CHARACTERS = 100  # in a folder's name


@dataclass(frozen=True)
class Candidate:
    """A predictor with one choice of settings: a row of the table."""

    name: str
    folder: str
    spec: RunSpec


def candidates(predictors: Any, settings: Mapping[str, Any], options: dict[str, Any]) -> list[Candidate]:
    """`options` are keywords of `RunSpec.of`."""
    if isinstance(predictors, Mapping):
        given = [(str(name), RunSpec.of(predictor, **options)) for name, predictor in predictors.items()]
    else:
        each = predictors if isinstance(predictors, list | tuple) else [predictors]
        specs = [RunSpec.of(predictor, **options) for predictor in each]
        once = {
            spec.predictor if isinstance(spec.predictor, str) else id(spec.predictor): spec for spec in specs
        }
        given = [(spec.name, spec) for spec in once.values()]
    if not given:
        raise UsageError("Give at least one predictor.")
    values = {key: value if isinstance(value, list | range) else [value] for key, value in settings.items()}
    if empty := [key for key in values if not values[key]]:
        raise UsageError(f"`settings=` has no values to try for {empty[0]}.")
    sweep = [dict(zip(values, choice, strict=True)) for choice in product(*values.values())]

    own = [spec for _, spec in given if not _is_built_in(spec)]
    task = (own[0] if own else given[0][1]).task
    found: list[Candidate] = []
    for name, spec in given:
        common = replace(detached(spec), given_task=task)
        for choice in [{}] if own and _is_built_in(spec) else sweep:  # a baseline beside a sweep runs once
            words = [f"{key}={value}" for key, value in choice.items() if len(values[key]) > 1]
            suffix = "".join("_" + re.sub(r"[^\w.=+-]+", "-", word) for word in words)[:_SETTINGS_CHARACTERS]
            label = _unused(" ".join([name, *words]), " #", [other.name for other in found])
            taken = [*OWN_NAMES, *(other.folder for other in found)]
            folder = _unused(short_name(name) + suffix, "-", taken)
            found.append(Candidate(label, folder, replace(common, settings=choice)))
    return found


def plan_folds(spec: RunSpec, folds: int, fold_days: int) -> tuple[dict[str, Span], dict[str, str]]:
    """What each fold replays, by its scored dates as FIRST:LAST; and the set-up in words."""
    span = spec.span
    needed = folds * fold_days + span.warmup
    with private_folder() as scratch:
        source = open_data(replace(spec, span=replace(span, warmup=0, most=needed)), scratch)
    dates = source.dates
    if len(dates) < needed:
        within = "" if (span.first, span.last) == (None, None) else " within `days=`"
        raise DataError(
            f"{source.table.name} has {len(dates)} days{within}, "
            f"but these folds and their warm-up need {needed}."
        )
    spans = {}
    for start in range(span.warmup, needed, fold_days):
        last = dates[start + fold_days - 1]
        spans[f"{dates[start]}:{last}"] = replace(span, first=dates[start - span.warmup], last=last)
    later = source.calendar.between(dates[-1], None)[1:]
    warmup, gap = wording.counted(span.warmup, "day"), wording.counted(span.gap, "day")
    return spans, {
        "data": source.table.name,
        "metric": source.task.measure.title,
        "folds": f"{folds} of {wording.counted(fold_days, 'day')}, from {dates[span.warmup]} to {dates[-1]}",
        "before each": f"a gap of {gap}, then a warm-up of {warmup}",
        "holdout": f"{wording.counted(len(later), 'day')}, from {later[0]}" if later else "none",
    }


def identity(entries: list[Candidate], folds: Mapping[str, Span]) -> dict[str, Any]:
    """Each option as text that changes when it does. What its files hold is not in here."""
    spec = entries[0].spec
    metric = spec.task.measure
    is_function = is_own(metric) and not metric.file
    folders = {
        name: getattr(spec.stage, name) for name in ("kaggle_input", "kaggle_lib", "working", "mounts")
    }
    options = {
        "predictors": [(entry.name, _version(entry.spec.predictor)) for entry in entries],
        "settings": [
            {name: _version(value) for name, value in entry.spec.settings.items()} for entry in entries
        ],
        "data": _data_version(spec.data),
        "folds": list(folds),
        "warmup_days": spec.span.warmup,
        "gap_days": spec.span.gap,
        "task": (spec.task.to_dict() | {"limits": None}, _version(metric) if is_function else None),
        **spec.task.to_dict()["limits"],
        "lockstep": spec.lockstep,
        **folders,
    }
    return {name: repr(value) for name, value in options.items()}


def _is_built_in(spec: RunSpec) -> bool:
    return isinstance(spec.predictor, str) and Spec.parse(spec.predictor).kind == "built-in"


def _unused(name: str, separator: str, taken: list[str]) -> str:
    names = (name if number == 1 else f"{name}{separator}{number}" for number in count(1))
    return next(name for name in names if name.lower() not in map(str.lower, taken))


def _version(value: Any) -> Any:
    is_plain = value is None or isinstance(value, str | int | float)
    return value if is_plain else hashlib.sha256(cloudpickle.dumps(value)).hexdigest()


def _data_version(data: Any) -> Any:
    if isinstance(data, tuple | list):
        return list(map(_data_version, data))
    if data is None or isinstance(data, str | os.PathLike):
        return data and os.path.abspath(Path(data).expanduser())
    frame = pl.DataFrame(data)
    return frame.columns, hashlib.sha256(frame.hash_rows().to_numpy().tobytes()).hexdigest()
