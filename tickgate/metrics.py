"""Metrics as functions: `mae(labels, predictions, weights)`, and `mae.baseline(labels, weights)`."""

from tickgate_core.metrics.catalog import METRICS
from tickgate_core.metrics.classification import cost_kappa
from tickgate_core.metrics.metric import Baseline, Metric

__all__ = ["METRICS", "Baseline", "Metric", "cost_kappa"]
__all__ += list(METRICS)


def __getattr__(name: str) -> Metric:
    if name not in METRICS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return METRICS[name]


def __dir__() -> list[str]:
    return __all__
