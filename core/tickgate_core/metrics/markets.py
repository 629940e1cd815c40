"""Metrics of rankings across symbols, and of positions."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tickgate_core.errors import UndefinedMetricError, option
from tickgate_core.metrics.formulas import Array, require
from tickgate_core.metrics.metric import Columns, Metric, Reference

_TRADING_DAYS = 252


def _ranks(values: Array, batch: Array) -> Array:
    """Ranks that rise within each batch, though not from 1. Ties share the mean of theirs."""
    levels = np.unique(values, return_inverse=True)[1]
    _, tie, counts = np.unique(batch * len(values) + levels, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[tie])


@dataclass(frozen=True)
class _Correlations:
    """For each batch whose labels differ: 1, its correlation, the square, and 1 if its predictions do not."""

    ranked: bool

    def __call__(self, rows: Columns) -> list[Array]:
        terms = np.zeros((4, len(rows.y)))
        used = np.flatnonzero(rows.w)
        batches = np.zeros(len(used)) if rows.batch is None else rows.batch[used]
        _, first, batch = np.unique(batches, return_index=True, return_inverse=True)
        w = rows.w[used]

        def centred(values: Array) -> Array:
            values = _ranks(values, batch) if self.ranked else values
            values = values - values[first][batch]  # a constant batch becomes exactly 0
            return np.asarray(values - (np.bincount(batch, w * values) / np.bincount(batch, w))[batch])

        y, p = centred(rows.y[used]), centred(rows.p[used])
        yy, pp, yp = (np.bincount(batch, w * product) for product in (y * y, p * p, y * p))
        scale = np.sqrt(yy) * np.sqrt(pp)
        # Constant predictions count as 0. Left out, they would let a predictor choose its batches.
        value = yp / np.where(scale > 0, scale, np.inf) + 0 * scale  # the last term passes an overflow on
        terms[:, used[first]] = np.array([np.ones(len(first)), value, value**2, pp == 0]) * (yy > 0)
        return list(terms)


def _mean_correlation(batches: float, total: float, squares: float, constant: float) -> float:
    require(batches, "a correlation across symbols is undefined: no batch has two labels that differ.")
    return total / batches


def _variance(count: float, total: float, squares: float) -> float:
    """With no degree of freedom removed. What is only rounding counts as 0."""
    variance = squares / count - (total / count) ** 2
    return variance if variance > 1e-12 * squares / count else 0.0


def _correlation_sharpe(batches: float, total: float, squares: float, constant: float) -> float:
    mean = _mean_correlation(batches, total, squares, constant)
    why = "rank_ic_sharpe is undefined:"
    require(not constant, f"{why} on {constant:,.0f} of {batches:,.0f} batches all predictions are equal.")
    variance = _variance(batches, total, squares)
    require(variance, f"{why} it needs batches whose rank correlations differ.")
    return mean / math.sqrt(variance)


ic = Metric(
    "ic",
    "IC",
    higher_is_better=True,
    inputs=("symbol",),
    terms=_Correlations(ranked=False),
    combine=_mean_correlation,
)
rank_ic = replace(ic, name="rank_ic", title="rank IC", terms=_Correlations(ranked=True))
rank_ic_sharpe = replace(
    rank_ic,
    name="rank_ic_sharpe",
    title="Sharpe ratio of rank IC",
    combine=_correlation_sharpe,
    daily=rank_ic,
)


def _position_terms(rows: Columns) -> list[Array]:
    market, position, rate = rows.y, rows.p, rows.rate
    if rate is None:
        raise UndefinedMetricError(f"hull_sharpe needs each row's risk-free rate, as {option('rate')}.")
    why = "hull_sharpe is undefined:"
    require(((position >= 0) & (position <= 2)).all(), f"{why} some positions are outside [0, 2].")
    require(not np.ptp(rows.w), f"{why} it takes no weights.")
    own = rate * (1 - position) + position * market
    require((np.minimum(own, market) - rate > -1).all(), f"{why} a day loses 100% or more.")
    return [np.ones(len(own)), np.log1p(own - rate), np.log1p(market - rate), own, own**2, market, market**2]


def _penalised_sharpe(days: float, own_growth: float, market_growth: float, *moments: float) -> float:
    own_variance, market_variance = _variance(days, *moments[:2]), _variance(days, *moments[2:])
    require(own_variance and market_variance, "hull_sharpe is undefined: the returns do not vary.")
    own, market = math.expm1(own_growth / days), math.expm1(market_growth / days)
    sharpe = own / math.sqrt(own_variance * days / (days - 1)) * math.sqrt(_TRADING_DAYS)
    for_volatility = 1 + max(0, math.sqrt(own_variance / market_variance) - 1.2)
    for_shortfall = 1 + max(0, 100 * _TRADING_DAYS * (market - own)) ** 2 / 100
    return min(1e6, sharpe / for_volatility / for_shortfall)


hull_sharpe = Metric(
    "hull_sharpe",
    "adjusted Sharpe ratio",
    higher_is_better=True,
    inputs=("rate",),
    terms=_position_terms,
    combine=_penalised_sharpe,
    reference=Reference("buy and hold", 1.0),
    corrections=("shrink",),
)
