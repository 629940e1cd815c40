"""Replay market data to a predictor over gRPC, enforce the contract, and score it."""

from typing import TYPE_CHECKING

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
from tickgate_core.lazy import lazy_imports
from tickgate_core.task import Limits, Task

if TYPE_CHECKING:
    from tickgate import calibration, metrics, training
    from tickgate.analysis.calibrating import Calibration, calibrate
    from tickgate.analysis.comparing import compare
    from tickgate.analysis.diffing import Diff, diff
    from tickgate.analysis.patterns import Pattern
    from tickgate.analysis.reporting import report
    from tickgate.analysis.scoring import Score, score
    from tickgate.api.batching import batches
    from tickgate.api.exporting import export
    from tickgate.api.inference_server import InferenceServer
    from tickgate.api.running import rerun, run
    from tickgate.api.synthesizing import synth
    from tickgate.auditing.api import audit
    from tickgate.auditing.results import Audit, Finding
    from tickgate.backtesting.api import backtest
    from tickgate.backtesting.results import Backtest, FoldRun
    from tickgate.checking.api import check
    from tickgate.checking.results import Check, Outcome
    from tickgate.results.baselines import Lead
    from tickgate.results.budget import Budget, Projection
    from tickgate.results.comparison import Comparison, Ranked
    from tickgate.results.profile import HotLine, Profile
    from tickgate.results.run import Run
    from tickgate_core.competitions import HULL, JANE_STREET, MITSUI
    from tickgate_core.metrics.metric import Metric
    from tickgate_core.record import Record
    from tickgate_server import current_lags, current_task
else:
    __getattr__ = lazy_imports(__name__, __file__)

__all__ = [
    "HULL",
    "JANE_STREET",
    "MITSUI",
    "Audit",
    "Backtest",
    "Budget",
    "Calibration",
    "Check",
    "Comparison",
    "DataError",
    "Diff",
    "ErrorKind",
    "ErrorRecord",
    "Finding",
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
    "audit",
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


def __dir__() -> list[str]:
    return __all__
