"""Replay market data to a predictor over gRPC, enforce the contract, and score it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tickgate_core.errors import (
    DataError,
    ErrorKind,
    InterruptError,
    InvalidReplyError,
    LateError,
    LostError,
    OutputError,
    PredictorError,
    TickgateError,
    UndefinedMetricError,
    UsageError,
)
from tickgate_core.task import Limits, Task
from tickgate_server.state import current_lags, current_task

if TYPE_CHECKING:
    from tickgate import calibration, metrics, training
    from tickgate.analysis.calibrating import calibrate
    from tickgate.analysis.comparing import compare
    from tickgate.analysis.reporting import report
    from tickgate.analysis.scoring import score
    from tickgate.backtesting.api import backtest
    from tickgate.batching import batches
    from tickgate.checking.api import check
    from tickgate.exporting import export
    from tickgate.rerunning import rerun
    from tickgate.results.run import Run
    from tickgate.running.api import run
    from tickgate.running.inference_server import InferenceServer
    from tickgate.synthetic import synth
    from tickgate_core.competitions.jane_street import TASK as JANE_STREET

# Imported on first use, so that `tickgate --help` loads no data library.
_HOMES = {
    "InferenceServer": "running.inference_server",
    "Run": "results.run",
    "batches": "batching",
    "backtest": "backtesting.api",
    "calibrate": "analysis.calibrating",
    "check": "checking.api",
    "compare": "analysis.comparing",
    "export": "exporting",
    "report": "analysis.reporting",
    "rerun": "rerunning",
    "run": "running.api",
    "score": "analysis.scoring",
    "synth": "synthetic",
}

__all__ = [
    "JANE_STREET",
    "DataError",
    "ErrorKind",
    "InferenceServer",
    "InterruptError",
    "InvalidReplyError",
    "LateError",
    "Limits",
    "LostError",
    "OutputError",
    "PredictorError",
    "Run",
    "Task",
    "TickgateError",
    "UndefinedMetricError",
    "UsageError",
    "backtest",
    "batches",
    "calibrate",
    "calibration",
    "check",
    "compare",
    "current_lags",
    "current_task",
    "export",
    "metrics",
    "report",
    "rerun",
    "run",
    "score",
    "synth",
    "training",
]


def __getattr__(name: str) -> Any:
    if name == "JANE_STREET":
        return import_module("tickgate_core.competitions.jane_street").TASK
    if name in _HOMES:
        return getattr(import_module(f"tickgate.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"tickgate.{name}")
    raise AttributeError(f"module 'tickgate' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
