"""Fits a correction or a blend on earlier days, and judges it on later ones."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from tickgate import calibration, wording
from tickgate.analysis.comparing import by_name, matched_rows
from tickgate.printing import PrintableTable
from tickgate.results.run import Run
from tickgate_core.calendar import Date
from tickgate_core.errors import DataError, UsageError, option
from tickgate_core.metrics import own
from tickgate_core.metrics.blocks import days_needed
from tickgate_core.metrics.catalog import MetricArgument
from tickgate_core.metrics.formulas import Array, or_nan, require
from tickgate_core.metrics.kept import break_down, own_score, work_out
from tickgate_core.metrics.metric import Metric
from tickgate_core.paths import PathArgument

_FITS = {
    "scale": calibration.fit_scale,
    "platt": calibration.fit_platt,
    "isotonic": calibration.fit_isotonic,
    "thresholds": calibration.fit_thresholds,
}


@dataclass(frozen=True)
class Calibration(PrintableTable):
    """A fitted correction, and what it gained on days that it was not fitted on."""

    metric: str
    correction: calibration.Correction
    fit_dates: tuple[Date, Date]
    test_dates: tuple[Date, Date]
    before: float  # these four are on the test dates only
    after: float
    gain: float  # above 0 is better, whichever way the metric runs
    gain_interval: tuple[float, float] | None
    runs: tuple[str, ...] = ()  # in the order of a blend's weights
    best_single: str = ""  # the run that `before` is of: the best on the fit dates
    scaled_alone: float | None = None  # its score with only a scale fitted, where a blend scales as well
    overlap: int = 1

    def to_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "correction"}
        document: dict[str, Any] = msgspec.to_builtins(fields | self.correction.to_dict())
        return document

    def cells(self) -> list[tuple[str, str]]:
        before, after, alone = wording.column([self.before, self.after, self.scaled_alone], digits=5)
        method = [("method", str(self.correction))]
        scores = [(self.metric, f"{before} before, {after} after")]
        if len(self.runs) > 1:
            weights = wording.column(self.correction.parameters["weights"], digits=3)
            parts = [f"{weight} x {run}" for weight, run in zip(weights, self.runs, strict=True)]
            method = [("" if index else "blend", part) for index, part in enumerate(parts)]
            scores = [(self.metric, f"{after} for the blend")]
            scores.append(("", f"{before} for {self.best_single}, the best run on the earlier days"))
            scores += [] if self.scaled_alone is None else [("", f"{alone} for that run, only scaled")]
        too_few = f"too few days to tell it from noise (needs {days_needed(self.overlap)})"
        doubt = wording.doubt(self.gain_interval) if self.gain_interval else too_few
        return [
            *method,
            ("fitted on", "dates {} to {}".format(*self.fit_dates)),
            ("tested on", "dates {} to {}".format(*self.test_dates)),
            *scores,
            ("gain", f"{wording.column([self.gain], signed=True, digits=3)[0]}; {doubt}"),
        ]


def calibrate(
    run: Run | PathArgument,
    *others: Run | PathArgument,
    method: str | None = None,
    fit_days: int | None = None,
    metric: MetricArgument | None = None,
) -> Calibration:
    """Fit a correction of one run, or a blend of several, on earlier days, and test it on the later ones.

    Args:
        run: A run, its folder, or a backtest's folder for one predictor.
        others: More runs on the same rows, to blend with it.
        method: For one run: "scale", "shrink", "platt", "isotonic" or "thresholds". The metric has a default.
        fit_days: How many scored days come before the test. Left out, half do.
        metric: What to fit for, if not the runs' metric. A metric of your own must be given again.
    """
    runs = by_name((run, *others))
    if others and len(runs) < 2:
        raise UsageError("Give at least two different runs to blend.")
    measure = _metric(runs, metric)
    method = _method(measure, method, len(runs))
    rows, by_run = matched_rows(runs)
    predictions = np.column_stack([values.to_numpy() for values in by_run.values()])
    task = next(iter(runs.values())).task
    overlap = max(entry.record.overlap for entry in runs.values())
    spans = _split(rows["date"].unique().sort().to_list(), fit_days, list(runs.values()))
    early, late = (rows["date"].is_between(*span).to_numpy() for span in spans)
    earlier, later = rows.filter(early), rows.filter(late)
    if measure.higher_is_better is None:
        measure = replace(measure, higher_is_better=work_out(measure, earlier, overlap).higher_is_better)
    sign = 1 if measure.higher_is_better else -1

    def merit(values: Array) -> float:
        return sign * or_nan(own_score, measure, earlier.with_columns(prediction=values))

    def tested(values: Array) -> pl.DataFrame:
        return later.with_columns(prediction=values.clip(*task.clip) if task.clip else values)

    best = int(np.nan_to_num([merit(values) for values in predictions[early].T], nan=-np.inf).argmax())
    correction, alone = _fit(method, measure, earlier, predictions[early], merit), None
    if method == "blend" and "scale" in measure.corrections and predictions[early, best].any():
        scale = calibration.fit_scale(earlier["target"], predictions[early, best], earlier["weight"])
        alone = measure.score(tested(scale(predictions[late, best])))
    corrected = correction(predictions[late] if method == "blend" else predictions[late, 0])

    before, after = (break_down(tested(v), measure, overlap) for v in (predictions[late, best], corrected))
    require(np.isfinite(before.score + after.score), f"{measure.title} is undefined on the later days.")
    higher, lower = (after, before) if measure.higher_is_better else (before, after)
    name = own.shown_name(measure)
    gain = higher.score - lower.score, higher.interval(minus=lower)
    return Calibration(
        name, correction, *spans, before.score, after.score, *gain, (*runs,), [*runs][best], alone, overlap
    )


def _fit(
    method: str, metric: Metric, rows: pl.DataFrame, predictions: Array, merit: Callable[[Array], float]
) -> calibration.Correction:
    """`predictions` has a column for each run."""
    if method == "blend" and "scale" in metric.corrections:
        return calibration.fit_blend(rows["target"], predictions, rows["weight"])
    if method == "blend":
        return calibration.search_blend(merit, predictions, rescale=metric.across_symbols)
    if method == "shrink" and metric.reference:
        return calibration.search_shrink(merit, predictions[:, 0], metric.reference.constant)
    return _FITS[method](rows["target"], predictions[:, 0], rows["weight"])


def _metric(runs: Mapping[str, Run], given: MetricArgument | None) -> Metric:
    for run in runs.values():
        run.require_score()
    first = next(iter(runs.values()))
    if given is not None:
        return own.with_code(replace(first.task, metric=given).measure)
    if len(titles := dict.fromkeys(run.metric.title for run in runs.values())) > 1:
        raise DataError(f"The runs were scored by {' and '.join(titles)}. Choose with {option('metric')}.")
    if not own.has_code(first.metric):
        raise UsageError(
            f"A run folder runs no code, so give its metric {first.metric.title} as {option('metric')}."
        )
    return first.metric


def _method(metric: Metric, given: str | None, runs: int) -> str:
    suitable = ("blend",) if runs > 1 else metric.corrections
    if not suitable:
        raise UsageError(f"No correction of one run suits {metric.title}. Give several runs for a blend.")
    if given and given not in suitable:
        subject = "several runs" if runs > 1 else metric.title
        raise UsageError(f"{option('method')} for {subject} is {' or '.join(suitable)}, not {given!r}.")
    return given or suitable[0]


def _split(
    dates: list[Date], fit_days: int | None, runs: list[Run]
) -> tuple[tuple[Date, Date], tuple[Date, Date]]:
    """The first and last date of each side.

    The fit ends before any day whose labels come after the test's start.
    """
    waits = dict.fromkeys(dates, 1)
    for run in runs:
        for day in (day for day in run.record.days if day.date in waits):
            waits[day.date] = max(waits[day.date], day.wait or run.record.overlap)
    all_known = np.maximum.accumulate(np.arange(len(dates)) + list(waits.values()))
    if len(dates) <= (least := int(all_known[0])):
        raise DataError(f"Calibration needs {least + 1} scored days or more, and there are {len(dates)}.")
    split = max(least, len(dates) // 2) if fit_days is None else fit_days
    if not least <= split < len(dates):
        raise UsageError(
            f"{option('fit_days')} must be from {least} to {len(dates) - 1}, of {len(dates)} scored days."
        )
    return (dates[0], dates[(all_known <= split).sum() - 1]), (dates[split], dates[-1])
