"""Jane Street Real-Time Market Data Forecasting (2024)."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tickgate_core.competitions.description import Competition
from tickgate_core.task import Limits, Task, names

if TYPE_CHECKING:
    import polars as pl

_FEATURES = names("feature_{:02}", range(79))
_RESPONDERS = names("responder_{}", range(9))
_INTEGER_FEATURES = {"feature_09": "Int8", "feature_10": "Int8", "feature_11": "Int16"}
_STEPS, _SYMBOLS = 968, 39

TASK = Task(
    date="date_id",
    time="time_id",
    symbol="symbol_id",
    weight="weight",
    features=_FEATURES,
    labels=_RESPONDERS,
    target="responder_6",
    delay=1,
    clip=(-5.0, 5.0),
    metric="r2",
    renumber=True,
    types={
        "date_id": "Int16",
        "time_id": "Int16",
        "symbol_id": "Int8",
        **dict.fromkeys(("weight", *_FEATURES, *_RESPONDERS), "Float32"),
        **_INTEGER_FEATURES,
    },
    limits=Limits(timeout=60, startup_timeout=900, total_timeout=8 * 3600, memory_gb=30, horizon_days=120),
    competition="jane-street",
)

# Features that are null for the first steps of each full day, by the number of steps.
_NULL_STEPS = {68: (39, 42, 50, 53), 24: (15,), 18: (41, 44, 52, 55), 9: (32, 33, 58, 73, 74), 4: (17,)}
_NULL_SYMBOL_DAYS = (21, 26, 27, 31)
_HEAVY_TAILED = (47, 48, 49, 59, 60)
_INFORMATIVE = [1, 4, 6, 7, 16, 19, 22, 36, 45, 56, 66, 70]
_EFFECT = 0.04  # each informative feature's correlation with the responders
_PERSISTENCE = 0.9  # a feature's correlation from step to step
# Responders 6, 7 and 8 average one noise over these many steps ahead; so do 0-2 and 3-5.
_WINDOWS = (20, 120, 4)
_RESPONDER_DEVIATION = 0.87


def synthetic_day(
    date: int, seed: int = 0, steps: int = _STEPS, symbols: int = _SYMBOLS, steady: bool = False
) -> "pl.DataFrame":
    """A day like train's, with a faint signal that can be learned. Symbols come and go unless `steady`."""
    import polars as pl

    random = np.random.default_rng([seed, date])
    present = (random.random(symbols) > 0.012) | steady
    present[-1] &= date > 1 or steady
    present[0] = True
    ids = np.flatnonzero(present)
    shape = steps, len(ids)

    features = _features(random, *shape)
    signs = np.resize([1, -1, -1], len(_INFORMATIVE)).astype(np.float32)
    signal = _EFFECT * np.einsum("f,fts->ts", signs, features[_INFORMATIVE])
    features[list(_HEAVY_TAILED)] = np.sinh(1.4 * features[list(_HEAVY_TAILED)]) / 5
    for null_steps, numbers in _NULL_STEPS.items():
        features[list(numbers), : max(1, null_steps * min(steps, _STEPS) // _STEPS)] = np.nan
    blank_today = random.random(len(ids)) < 0.05
    for number in _NULL_SYMBOL_DAYS:
        features[number][:, blank_today] = np.nan

    columns: dict[str, Any] = {
        "date_id": date,
        "time_id": np.arange(steps)[:, None],
        "symbol_id": ids,
        "weight": 0.39 + random.gamma(2.14, 0.75, len(ids)),
        **dict(zip(TASK.features, features, strict=True)),
        **{name: (ids * 7 + 2) % top + 1 for name, top in zip(_INTEGER_FEATURES, (82, 12, 539), strict=True)},
        **dict(zip(TASK.labels, _responders(random, signal), strict=True)),
    }
    types = TASK.types | ({"symbol_id": "Int16"} if symbols > 128 else {})
    return pl.DataFrame(
        pl.Series(name, np.broadcast_to(values, shape).flatten(), nan_to_null=True).cast(
            getattr(pl, types[name])
        )
        for name, values in columns.items()
    )


def _features(random: "np.random.Generator", steps: int, symbols: int) -> NDArray[np.float32]:
    values = random.standard_normal((steps, len(TASK.features), symbols), dtype=np.float32)
    values[1:] *= np.float32(np.sqrt(1 - _PERSISTENCE**2))
    for step in range(1, steps):
        values[step] += _PERSISTENCE * values[step - 1]
    return values.transpose(1, 0, 2)


def _responders(random: "np.random.Generator", signal: NDArray[Any]) -> list[NDArray[Any]]:
    steps, symbols = signal.shape
    volatility = random.lognormal(0, 0.35, symbols)  # unequal volatilities make the tails heavy
    volatility /= np.sqrt(np.mean(volatility**2))
    responders = []
    for _ in range(3):
        walk = random.standard_normal((steps + max(_WINDOWS), symbols)).cumsum(axis=0)
        for window in _WINDOWS:
            noise = (walk[window : window + steps] - walk[:steps]) / np.sqrt(window)
            responders.append((_RESPONDER_DEVIATION * (volatility * noise + signal)).clip(-5, 5))
    return responders


COMPETITION = Competition(
    name="jane-street",
    task=TASK,
    slugs=("jane-street-real-time-market-data-forecasting", "jane-street-realtime-marketdata-forecasting"),
    server=("jane_street_inference_server", "JSInferenceServer"),
    gateway=("jane_street_gateway", "JSGateway"),
    marker="feature_78",
    baseline="zero",
    plausible=0.05,  # the winner scored 0.0139
    synthetic_day=synthetic_day,
    synthetic_days=5,
    steps=_STEPS,
    symbols=_SYMBOLS,
    integer_features=_INTEGER_FEATURES,
)
