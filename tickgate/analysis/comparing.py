"""Ranks runs over the same rows, and says which differences are real."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import polars as pl

from tickgate.results.comparison import Comparison, Ranked, Verdict
from tickgate.results.run import Run
from tickgate_core.errors import DataError, UsageError
from tickgate_core.metrics.days import Breakdown, DaySums
from tickgate_core.metrics.kept import Kept, KeptDays
from tickgate_core.metrics.own import is_own, shown_name
from tickgate_core.paths import PathArgument


def compare(*runs: Run | PathArgument) -> Comparison:
    """Rank runs that scored the same rows by the same metric.

    Args:
        runs: Two or more: each a run, its folder, or a backtest's folder for one predictor.
    """
    opened = by_name(runs)
    if len(opened) < 2:
        raise UsageError("Give at least two different runs to compare.")
    return rank(opened)


def by_name(runs: tuple[Run | PathArgument, ...]) -> dict[str, Run]:
    return {str(run.folder): run for run in map(Run, runs)}


def rank(runs: Mapping[str, Run]) -> Comparison:
    """One run or more, under the names to show."""
    scores = {name: run.require_score() for name, run in runs.items()}
    predictions = matched_rows(runs)[1]
    days = _paired_days(runs)
    metric = next(iter(runs.values())).metric
    sign = 1 if metric.higher_is_better else -1
    best, *rest = sorted(runs, key=lambda name: -sign * scores[name])
    rivals = [name for name in rest if not predictions[name].equals(predictions[best])]

    def verdict(name: str, ends: tuple[float, float] | None) -> Verdict:
        if name not in rivals:
            return "identical"
        if not ends:
            return "too_few_days"
        if ends[0] <= 0 <= ends[1]:
            return "noise"
        # Any two of the runs might have come first and last by chance, so all pairs share the 5%.
        pairs = math.comb(len(rivals) + 1, 2)
        return "worse" if days[name].differs_from(days[best], 0.05 / pairs) else "luck"

    ranking = [Ranked(best, scores[best], days[best].interval(), None, None, "best")]
    for name in rest:
        ends, gap = days[name].interval(minus=days[best]), scores[name] - scores[best]
        ranking.append(Ranked(name, scores[name], days[name].interval(), gap, ends, verdict(name, ends)))
    can_tell = len(rivals) > 1 and ranking[0].interval
    luck = _gain_from_picking([days[name] for name in (best, *rivals)], sign) if can_tell else None
    sizes = days[best].days, len(predictions[best])
    return Comparison(shown_name(metric), *sizes, ranking, days[best].overlap, luck, sign > 0)


def matched_rows(runs: Mapping[str, Run]) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    """The rows that the runs scored, and each one's predictions for them. Other rows are refused."""
    (first_name, first), *others = ((name, run.scored) for name, run in runs.items())
    identity = [name for name in first.columns if name not in ("id", "utc_offset", "prediction")]
    predictions = {first_name: first["prediction"]}
    for name, rows in others:
        fits = rows.height == first.height and set(identity) <= set(rows.columns)
        same = fits and rows[identity].equals(first[identity])
        if fits and not same:  # perhaps only their order differs
            places = first.select(pl.arg_sort_by(identity)).to_series().arg_sort()
            rows = rows.sort(identity)[places]
            same = rows[identity].equals(first[identity])
        if not same:
            raise DataError(
                f"The runs scored different rows, so their scores cannot be compared: {first_name} has "
                f"{_extent(first)}, and {name} has {_extent(rows)}"
                + (" with other keys, weights or labels." if _extent(first) == _extent(rows) else ".")
            )
        predictions[name] = rows["prediction"]
    return first, predictions


def _paired_days(runs: Mapping[str, Run]) -> dict[str, Breakdown]:
    """Each run's days, resampled in the same way."""
    metrics = dict.fromkeys((shown_name(run.metric), is_own(run.metric)) for run in runs.values())
    if len(metrics) > 1:
        raise DataError(
            f"The runs were scored by different metrics: {' and '.join(name for name, _ in metrics)}."
        )
    days = {name: run.breakdown for name, run in runs.items()}
    _require_same_code([entry.kept for entry in days.values() if isinstance(entry, KeptDays)])
    overlap = max(entry.overlap for entry in days.values())
    return {
        name: days[name] if days[name].overlap == overlap else DaySums(run.scored, run.metric, overlap)
        for name, run in runs.items()
    }


def _require_same_code(kept: list[Kept]) -> None:
    """A metric of the user's may have been edited between two runs."""
    for one, other in pairwise(kept):
        is_same = math.isclose(one.probe or 0, other.probe or 0, rel_tol=1e-9)
        if not is_same or one.overlap != other.overlap or one.higher_is_better != other.higher_is_better:
            raise DataError(f"The metric {other.title}, or the labels' delay, changed between the runs.")


def _gain_from_picking(runs: list[Breakdown], sign: int) -> float | None:
    """Over resampled days, by how much the run that comes first tops its own usual score."""
    scores = sign * np.array([run.replicates for run in runs])
    scores = scores[:, ~np.isnan(scores).any(axis=0)]
    if not scores.size:
        return None
    return float((scores.max(axis=0) - scores.mean(axis=1)[scores.argmax(axis=0)]).mean())


def _extent(rows: pl.DataFrame) -> str:
    return f"{rows.height:,} rows on dates {rows['date'][0]} to {rows['date'][-1]}"
