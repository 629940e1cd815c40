"""Fits a correction on a run's earlier days, and judges it on the later ones."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from tickgate import calibration, wording
from tickgate.results.intervals import MIN_DAYS, DaySums, columns
from tickgate.results.run import Run
from tickgate_core.errors import DataError, UsageError
from tickgate_core.paths import PathArgument

_FITS = {
    "scale": calibration.fit_scale,
    "platt": calibration.fit_platt,
    "isotonic": calibration.fit_isotonic,
    "thresholds": calibration.fit_thresholds,
}
# For each metric, the methods that suit it; the first is its default.
_METHODS = {
    **dict.fromkeys(("r2", "mse", "rmse"), ("scale",)),
    **dict.fromkeys(("logloss", "brier", "auc"), ("platt", "isotonic")),
    "qwk": ("thresholds",),
}


@dataclass(frozen=True)
class Calibration:
    metric: str
    correction: calibration.Correction
    fit_dates: tuple[int, int]
    test_dates: tuple[int, int]
    before: float  # these four are on the test dates only
    after: float
    gain: float  # above 0 is better, whichever way the metric runs
    gain_interval: tuple[float, float] | None

    def to_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in asdict(self).items() if name != "correction"}
        return fields | {"method": self.correction.method, "parameters": self.correction.parameters}

    def __str__(self) -> str:
        parameters = ", ".join(
            f"{len(value)} {name} (see --json)"
            if isinstance(value, list) and len(value) > 10
            else f"{name} {wording.number(value)}"
            for name, value in self.correction.parameters.items()
        )
        ends = self.gain_interval
        doubt = f"too few days to tell it from noise (needs {MIN_DAYS})"
        if ends:
            doubt = f"95% interval {wording.interval(ends)}" + (
                ", within noise" if ends[0] <= 0 <= ends[1] else ""
            )
        return wording.table(
            [
                ("method", f"{self.correction.method}: {parameters}"),
                ("fitted on", "dates {} to {}".format(*self.fit_dates)),
                ("tested on", "dates {} to {}".format(*self.test_dates)),
                (self.metric, f"{wording.number(self.before)} before, {wording.number(self.after)} after"),
                ("gain", f"{wording.number(self.gain, signed=True)}; {doubt}"),
            ]
        )


def calibrate(
    run: Run | PathArgument, *, method: str | None = None, fit_days: int | None = None
) -> Calibration:
    """Fit on the first `fit_days` scored days, by default half of them."""
    run = Run(run)
    run.require_score()
    metric, suitable = run.metric, _METHODS.get(run.metric.name)
    if not suitable:
        raise UsageError(f"There is no correction for {metric.name}, only for {', '.join(_METHODS)}.")
    if method and method not in suitable:
        raise UsageError(f"The method for {metric.name} is {' or '.join(suitable)}, not {method!r}.")
    dates = run.scored["date"].unique().sort()
    if len(dates) < 2:
        raise DataError(
            f"{run.folder} has one scored day. Calibration needs one to fit on and one to test on."
        )
    split = len(dates) // 2 if fit_days is None else fit_days
    if not 0 < split < len(dates):
        raise UsageError(
            f"fit-days must be from 1 to {len(dates) - 1}, since the run scored {len(dates)} days."
        )

    earlier, later = (
        run.scored.filter(side) for side in (pl.col("date") < dates[split], pl.col("date") >= dates[split])
    )
    correction = _FITS[method or suitable[0]](earlier["target"], earlier["prediction"], earlier["weight"])
    values = correction(later["prediction"])
    if run.task.clip and correction.method == "scale":
        values = values.clip(*run.task.clip)
    corrected = later.with_columns(prediction=pl.Series(values))
    before, after = (metric(*columns(rows, metric)) for rows in (later, corrected))
    higher, lower = (corrected, later) if metric.higher_is_better else (later, corrected)
    ends = DaySums(higher, metric).interval(minus=DaySums(lower, metric))
    gain = after - before if metric.higher_is_better else before - after
    spans = (dates[0], dates[split - 1]), (dates[split], dates[-1])
    return Calibration(metric.name, correction, *spans, before, after, gain, ends)
