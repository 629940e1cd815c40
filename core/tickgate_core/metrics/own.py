"""A user's own metric. Its name starts with "user:", and a name alone never loads its code."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tickgate_core.errors import UsageError
from tickgate_core.metrics.metric import Metric
from tickgate_core.users_code import function_in_file

PREFIX = "user:"


def is_own(metric: Metric) -> bool:
    return metric.name.startswith(PREFIX)


def shown_name(metric: Metric) -> str:
    """A built-in metric's name. That of the user's own may hold a path, so its title stands for it."""
    return metric.title if is_own(metric) else metric.name


def has_code(metric: Metric) -> bool:
    return bool(metric.formula or metric.function or (metric.terms and metric.combine))


def from_object(given: Metric | Callable[..., Any]) -> Metric:
    if isinstance(given, Metric):
        if is_own(given):
            return given
        if not has_code(given):
            raise UsageError(f"The metric {given.name} needs a formula or a function.")
        return replace(given, name=PREFIX + given.name)
    name = getattr(given, "__name__", type(given).__name__)
    try:
        inspect.signature(given).bind("scored")
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"The metric {name} must be a function of one argument, the frame of scored rows. "
            "For a function of labels, predictions and weights, give Metric(name, title, formula)."
        ) from error
    higher = getattr(given, "higher_is_better", None)
    return Metric(PREFIX + name, name, function=given, higher_is_better=higher)


def from_name(name: str) -> Metric:
    """The metric as a record names it, without its code."""
    file, _, function = name.removeprefix(PREFIX).rpartition(".py:")
    path = Path(f"{file}.py") if file else None
    return Metric(name, function, file=path)


def from_file(text: str) -> Metric:
    path, name, function = function_in_file(text, "the metric")
    return replace(from_object(function), name=f"{PREFIX}{path}:{name}", file=path)


def with_code(metric: Metric) -> Metric:
    """The metric, ready to score. This runs the user's file if only its name was known."""
    if has_code(metric):
        return metric
    if not metric.file:
        raise UsageError(
            f"The metric {metric.title} was a function of another process, and only its name was kept. "
            "Give it again, or name it as FILE.py:FUNCTION."
        )
    return from_file(metric.name.removeprefix(PREFIX))
