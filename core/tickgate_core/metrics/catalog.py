"""The metrics by name."""

from collections.abc import Callable
from typing import Any

from tickgate_core.errors import UsageError
from tickgate_core.metrics import classification, markets, own, regression
from tickgate_core.metrics.classification import cost_kappa
from tickgate_core.metrics.metric import Baseline, Metric

__all__ = ["METRICS", "Baseline", "Metric", "MetricArgument", "cost_kappa", "find_metric"]

MetricArgument = str | Metric | Callable[[Any], float]
METRICS = {
    value.name: value
    for module in (regression, classification, markets)
    for value in vars(module).values()
    if isinstance(value, Metric)
}


def find_metric(given: MetricArgument) -> Metric:
    """A metric from itself, its name, "FILE.py:FUNCTION", or a function of the scored frame."""
    if isinstance(given, Metric) and METRICS.get(given.name) == given:
        return given
    if not isinstance(given, str):
        return own.from_object(given)
    if given.startswith(own.PREFIX):
        return own.from_name(given)
    if ".py:" in given:
        return own.from_file(given)
    for name, metric in METRICS.items():
        if _plain(name) == _plain(given):
            return metric
    raise UsageError(f"{given!r} is not a metric. Choose from {', '.join(METRICS)}, or FILE.py:FUNCTION.")


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
