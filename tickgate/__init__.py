"""Replay market data to a predictor over gRPC, enforce the contract, and score it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tickgate_core.errors import (
    DataError,
    ErrorKind,
    ErrorRecord,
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
    from tickgate.analysis.calibrating import Calibration, calibrate
    from tickgate.analysis.comparing import compare
    from tickgate.analysis.diffing import Diff, diff
    from tickgate.analysis.patterns import Pattern
    from tickgate.analysis.reporting import report
    from tickgate.analysis.scoring import Score, score
    from tickgate.backtesting.api import backtest
    from tickgate.backtesting.results import Backtest, FoldRun
    from tickgate.batching import batches
    from tickgate.checking.api import check
    from tickgate.checking.results import Check, Outcome
    from tickgate.exporting import export
    from tickgate.rerunning import rerun
    from tickgate.results.baselines import Lead
    from tickgate.results.budget import Budget, Projection
    from tickgate.results.comparison import Comparison, Ranked
    from tickgate.results.profile import HotLine, Profile
    from tickgate.results.run import Run
    from tickgate.running.api import run
    from tickgate.running.inference_server import InferenceServer
    from tickgate.synthetic import synth
    from tickgate_core.competitions import HULL, JANE_STREET, MITSUI
    from tickgate_core.metrics.metric import Metric
    from tickgate_core.record import Record

# Imported on first use, so that `tickgate --help` loads no data library.
_HOMES = {
    "Backtest": "tickgate.backtesting.results",
    "Budget": "tickgate.results.budget",
    "Calibration": "tickgate.analysis.calibrating",
    "Check": "tickgate.checking.results",
    "Comparison": "tickgate.results.comparison",
    "Diff": "tickgate.analysis.diffing",
    "FoldRun": "tickgate.backtesting.results",
    "HULL": "tickgate_core.competitions",
    "HotLine": "tickgate.results.profile",
    "InferenceServer": "tickgate.running.inference_server",
    "JANE_STREET": "tickgate_core.competitions",
    "Lead": "tickgate.results.baselines",
    "MITSUI": "tickgate_core.competitions",
    "Metric": "tickgate_core.metrics.metric",
    "Outcome": "tickgate.checking.results",
    "Pattern": "tickgate.analysis.patterns",
    "Profile": "tickgate.results.profile",
    "Projection": "tickgate.results.budget",
    "Ranked": "tickgate.results.comparison",
    "Record": "tickgate_core.record",
    "Run": "tickgate.results.run",
    "Score": "tickgate.analysis.scoring",
    "backtest": "tickgate.backtesting.api",
    "batches": "tickgate.batching",
    "calibrate": "tickgate.analysis.calibrating",
    "check": "tickgate.checking.api",
    "compare": "tickgate.analysis.comparing",
    "diff": "tickgate.analysis.diffing",
    "export": "tickgate.exporting",
    "report": "tickgate.analysis.reporting",
    "rerun": "tickgate.rerunning",
    "run": "tickgate.running.api",
    "score": "tickgate.analysis.scoring",
    "synth": "tickgate.synthetic",
}
__all__ = [
    "HULL",
    "JANE_STREET",
    "MITSUI",
    "Backtest",
    "Budget",
    "Calibration",
    "Check",
    "Comparison",
    "DataError",
    "Diff",
    "ErrorKind",
    "ErrorRecord",
    "FoldRun",
    "HotLine",
    "InferenceServer",
    "InterruptError",
    "InvalidReplyError",
    "LateError",
    "Lead",
    "Limits",
    "LostError",
    "Metric",
    "Outcome",
    "OutputError",
    "Pattern",
    "PredictorError",
    "Profile",
    "Projection",
    "Ranked",
    "Record",
    "Run",
    "Score",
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
    "diff",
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
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in __all__:
        return import_module(f"tickgate.{name}")
    raise AttributeError(f"module 'tickgate' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
