"""Hull Tactical Market Prediction (2025): each day, a position in the market from 0 to 2."""

from typing import Any

import numpy as np

from tickgate_core.competitions.description import Competition, Files
from tickgate_core.task import Calling, Limits, Task, names

_FLAGS = names("D{}", range(1, 10))
_FAMILIES = {"E": 20, "I": 9, "M": 18, "P": 13, "S": 12, "V": 13}
_NUMBERS = sorted(name for kind, last in _FAMILIES.items() for name in names(kind + "{}", range(1, last + 1)))
_LABELS = ("forward_returns", "risk_free_rate", "market_forward_excess_returns")

TASK = Task(
    date="date_id",
    id="date_id",
    features=(*_FLAGS, *_NUMBERS),
    labels=_LABELS,
    target="forward_returns",
    rate="risk_free_rate",
    delay=1,
    metric="hull_sharpe",
    types=dict.fromkeys(("date_id", *_FLAGS), "Int64") | dict.fromkeys((*_NUMBERS, *_LABELS), "Float64"),
    calling=Calling(
        lags="columns",
        lag_name="lagged_{name}",
        reply="number",
        prediction="prediction",
        allowed=(0.0, 2.0),
        scored_last=True,
    ),
    limits=Limits(timeout=300, startup_timeout=900, total_timeout=8 * 3600, memory_gb=30, horizon_days=180),
    competition="hull",
)


def synthetic_day(
    date: int, seed: int = 0, steps: int = 1, symbols: int = 1, steady: bool = False
) -> dict[str, Any]:
    """A row like train's, whose return leans a little on M4. Early rows lack features unless `steady`."""
    random = np.random.default_rng([seed, date])
    numbers: dict[str, Any] = dict(zip(_NUMBERS, random.standard_normal(len(_NUMBERS)).tolist(), strict=True))
    rate = 1e-4 * (1 + np.sin(date / 300))
    market = 4e-4 - 1e-3 * numbers["M4"] + 0.01 * random.standard_normal()
    if date < 20 and not steady:
        numbers |= dict.fromkeys(_NUMBERS[: 2 * (20 - date)])
    flags = dict(zip(_FLAGS, (random.random(len(_FLAGS)) < 0.1).astype(int).tolist(), strict=True))
    labels = dict(zip(_LABELS, map(float, (market, rate, market - rate - 3e-4)), strict=True))
    return {"date_id": date, **flags, **numbers, **labels}


COMPETITION = Competition(
    name="hull",
    task=TASK,
    slugs=("hull-tactical-market-prediction",),
    server=("default_inference_server", "DefaultInferenceServer"),
    gateway=("default_gateway", "DefaultGateway"),
    marker="V13",
    baseline="constant:1",  # buy and hold
    plausible=4.0,  # buy and hold varies by about 1 between windows of 180 days
    synthetic_day=synthetic_day,
    synthetic_days=500,
    files=Files(suffix=".csv", lags=(), by_day=False),
    functions_only=True,
)
