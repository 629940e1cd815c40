"""Replay market data to a predictor over gRPC, enforce the contract, and score it."""

from typing import TYPE_CHECKING

from tickgate_core.lazy import lazy_imports

if TYPE_CHECKING:
    from tickgate import calibration as calibration, metrics as metrics, training as training
    from tickgate.analysis.calibrating import Calibration as Calibration, calibrate as calibrate
    from tickgate.analysis.comparing import compare as compare
    from tickgate.analysis.diffing import Diff as Diff, diff as diff
    from tickgate.analysis.patterns import Pattern as Pattern
    from tickgate.analysis.reporting import report as report
    from tickgate.analysis.scoring import Score as Score, score as score
    from tickgate.api.batching import batches as batches
    from tickgate.api.exporting import export as export
    from tickgate.api.inference_server import InferenceServer as InferenceServer
    from tickgate.api.running import rerun as rerun, run as run
    from tickgate.api.synthesizing import synth as synth
    from tickgate.auditing.api import audit as audit
    from tickgate.auditing.results import Audit as Audit, Finding as Finding
    from tickgate.backtesting.api import backtest as backtest
    from tickgate.backtesting.results import Backtest as Backtest, FoldRun as FoldRun
    from tickgate.checking.api import check as check
    from tickgate.checking.results import Check as Check, Outcome as Outcome
    from tickgate.results.baselines import Lead as Lead
    from tickgate.results.budget import Budget as Budget, Projection as Projection
    from tickgate.results.comparison import Comparison as Comparison, Ranked as Ranked
    from tickgate.results.profile import HotLine as HotLine, Profile as Profile
    from tickgate.results.run import Run as Run
    from tickgate_core.competitions import HULL as HULL, JANE_STREET as JANE_STREET, MITSUI as MITSUI
    from tickgate_core.errors import (
        DataError as DataError,
        ErrorKind as ErrorKind,
        ErrorRecord as ErrorRecord,
        InterruptError as InterruptError,
        InvalidReplyError as InvalidReplyError,
        LateError as LateError,
        LostError as LostError,
        OutputError as OutputError,
        PredictorError as PredictorError,
        TickgateError as TickgateError,
        UndefinedMetricError as UndefinedMetricError,
        UsageError as UsageError,
    )
    from tickgate_core.metrics.metric import Metric as Metric
    from tickgate_core.record import Record as Record
    from tickgate_core.task import Limits as Limits, Task as Task
    from tickgate_server import current_lags as current_lags, current_task as current_task
else:
    __getattr__, __all__ = lazy_imports(__name__, __file__)

    def __dir__():
        return __all__
