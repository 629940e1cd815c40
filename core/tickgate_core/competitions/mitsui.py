"""MITSUI&CO. Commodity Prediction Challenge (2025): each day, a ranking of 424 returns."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickgate_core.competitions.description import Competition, Files
from tickgate_core.task import Calling, Limits, Task, names

_GROUPS, _GROUP_SIZE = 4, 106
_TARGETS = names("target_{}", range(_GROUPS * _GROUP_SIZE))
_HORIZONS = np.arange(len(_TARGETS)) // _GROUP_SIZE + 1

TASK = Task(
    date="date_id",
    id="date_id",
    labels=_TARGETS,
    target="target",
    # A return over K days starts the day after its row, so it is known K + 1 days on.
    delay={name: int(days) + 1 for name, days in zip(_TARGETS, _HORIZONS, strict=True)},
    metric="rank_ic_sharpe",
    types={"date_id": "Int64"} | dict.fromkeys(_TARGETS, "Float64"),
    calling=Calling(
        lags="frames",
        lag_name="{name}",
        label_date="label_date_id",
        reply="columns",
        ranked=True,
        scored_last=True,
        all_features=True,
    ),
    limits=Limits(timeout=300, startup_timeout=900, total_timeout=8 * 3600, memory_gb=30, horizon_days=134),
    competition="mitsui",
)

_PRICES = ("LME_AH_Close", *names("Instrument_{:03}_Close", range(1, 557)))
_MEMORY_DAYS = 30


@lru_cache(maxsize=4 * _MEMORY_DAYS)
def _shocks(date: int, seed: int) -> NDArray[np.float64]:
    return 0.01 * np.random.default_rng([seed, date + _MEMORY_DAYS]).standard_normal(len(_PRICES))


@lru_cache(maxsize=4 * _MEMORY_DAYS)
def _log_prices(date: int, seed: int) -> NDArray[np.float64]:
    """A sum of recent shocks: it wanders like a price, and a day needs no pass over all earlier ones."""
    return np.asarray(np.sum([_shocks(date - age, seed) for age in range(_MEMORY_DAYS)], axis=0))


def synthetic_day(
    date: int, seed: int = 0, steps: int = 1, symbols: int = 1, steady: bool = False
) -> dict[str, Any]:
    """A row of prices, with the log returns that follow it as labels. A tenth of those are null."""
    ahead = np.array([_log_prices(date + days, seed)[: len(_TARGETS)] for days in range(1, _GROUPS + 2)])
    returns = ahead[_HORIZONS, np.arange(len(_TARGETS))] - ahead[0]
    blank = np.random.default_rng([seed, date, 1]).random(len(_TARGETS)) < 0.1
    prices = dict(zip(_PRICES, (100 * np.exp(_log_prices(date, seed))).tolist(), strict=True))
    labels = dict(zip(_TARGETS, np.where(blank, np.nan, returns).tolist(), strict=True))
    return {"date_id": date, **prices, **labels}


COMPETITION = Competition(
    name="mitsui",
    task=TASK,
    slugs=("mitsui-commodity-prediction-challenge",),
    server=("mitsui_inference_server", "MitsuiInferenceServer"),
    gateway=("mitsui_gateway", "MitsuiGateway"),
    marker=_PRICES[0],
    baseline="noise",  # a constant has no rank correlation
    plausible=1.5,
    synthetic_day=synthetic_day,
    synthetic_days=134,
    files=Files(
        suffix=".csv",
        lags=names("lagged_test_labels/test_labels_lag_{}", range(1, _GROUPS + 1)),
        train_labels="train_labels",
        by_day=False,
    ),
)
