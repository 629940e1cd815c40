"""Ranks runs over the same rows, and says which differences are real."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from tickgate import wording
from tickgate.results.intervals import MIN_DAYS, DaySums
from tickgate.results.run import Run
from tickgate_core.errors import DataError, UsageError, printable
from tickgate_core.metrics.catalog import Metric
from tickgate_core.paths import PathArgument

_IDENTITY = ["date", "time", "symbol", "weight", "target"]
_VERDICTS = {
    "best": "best",
    "worse": "worse than the best",
    "noise": "the difference is within noise",
    "identical": "the same predictions as the best",
    "too_few_days": f"too few days to tell (needs {MIN_DAYS})",
}


@dataclass(frozen=True)
class Standing:
    name: str
    score: float
    interval: tuple[float, float] | None
    difference: float | None  # from the best, paired by day
    difference_interval: tuple[float, float] | None
    verdict: str

    def cells(self) -> list[str]:
        return [
            wording.number(self.score),
            wording.interval(self.interval),
            wording.number(self.difference, signed=True),
            wording.interval(self.difference_interval),
            _VERDICTS[self.verdict],
        ]


HEADINGS = ["score", "95% interval", "against the best", "95% interval", "verdict"]


@dataclass(frozen=True)
class Comparison:
    metric: str
    days: int
    rows: int
    ranking: list[Standing]

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame([asdict(standing) for standing in self.ranking])

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def basis(self) -> str:
        rows, days = wording.counted(self.rows, "row"), wording.counted(self.days, "day")
        return f"{self.metric} on {rows}; intervals resample the {days} whole."

    def __str__(self) -> str:
        rows = [["run", *HEADINGS], *([standing.name, *standing.cells()] for standing in self.ranking)]
        return printable(f"{wording.table(rows)}\n{self.basis()}")


def compare(*runs: Run | PathArgument) -> Comparison:
    """Rank runs that scored the same rows by the same metric."""
    opened = {str(run.folder): run for run in map(Run, runs)}
    if len(opened) < 2:
        raise UsageError("Give at least two different runs to compare.")
    for run in opened.values():
        run.require_score()
    metrics = {run.metric.name: run.metric for run in opened.values()}
    if len(metrics) > 1:
        raise DataError(f"The runs were scored by different metrics: {' and '.join(metrics)}.")
    return rank({name: run.scored for name, run in opened.items()}, *metrics.values())


def rank(scored: Mapping[str, pl.DataFrame], metric: Metric) -> Comparison:
    (first_name, first), *others = scored.items()
    for name, rows in others:
        if not _same_rows(first, rows):
            raise DataError(
                f"The runs scored different rows, so their scores cannot be compared: {first_name} has "
                f"{_extent(first)}, and {name} has {_extent(rows)}"
                + (" with other keys, weights or labels." if _extent(first) == _extent(rows) else ".")
            )
    sums = {name: DaySums(rows, metric) for name, rows in scored.items()}
    scores = {name: metric.score(rows) for name, rows in scored.items()}
    best, *rest = sorted(scores, key=scores.__getitem__, reverse=bool(metric.higher_is_better))
    ranking = [Standing(best, scores[best], sums[best].interval(), None, None, "best")]
    for name in rest:
        ends = sums[name].interval(minus=sums[best])
        verdict = "too_few_days" if ends is None else "noise" if ends[0] <= 0 <= ends[1] else "worse"
        if scored[name]["prediction"].equals(scored[best]["prediction"]):
            verdict = "identical"
        difference = scores[name] - scores[best]
        ranking.append(Standing(name, scores[name], sums[name].interval(), difference, ends, verdict))
    return Comparison(metric.name, sums[best].days, first.height, ranking)


def _same_rows(left: pl.DataFrame, right: pl.DataFrame) -> bool:
    left, right = left[_IDENTITY], right[_IDENTITY]
    return left.equals(right) or (
        left.height == right.height and left.sort(_IDENTITY).equals(right.sort(_IDENTITY))
    )


def _extent(rows: pl.DataFrame) -> str:
    return f"{rows.height:,} rows on dates {rows['date'][0]} to {rows['date'][-1]}"
