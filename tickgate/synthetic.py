"""Seeded data that looks like train, with a faint signal that can be learned."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickgate.arguments import PathArgument, require_absent, require_at_least
from tickgate_gateway.data.columns import polars_types
from tickgate_gateway.output import GrowingParquet, staged
from tickgate_protos.errors import UsageError
from tickgate_protos.task import INTEGER_FEATURES, JANE_STREET, STEPS_PER_DAY, SYMBOLS

_MAX_DAYS = 30_000
_MAX_DAY_ROWS = 1_000_000
_TASK = JANE_STREET
# Features that are null for the first steps of each full day, by the number of steps.
_NULL_STEPS = {68: (39, 42, 50, 53), 24: (15,), 18: (41, 44, 52, 55), 9: (32, 33, 58, 73, 74), 4: (17,)}
_NULL_SYMBOL_DAYS = (21, 26, 27, 31)
_HEAVY_TAILED = (47, 48, 49, 59, 60)
_INFORMATIVE = [1, 4, 6, 7, 16, 19, 22, 36, 45, 56, 66, 70]
_EFFECT = 0.04  # each informative feature's correlation with the responders
_PERSISTENCE = 0.9  # a feature's correlation from step to step
_WINDOWS = (
    20,
    120,
    4,
)  # responders 6, 7 and 8 average one noise over these many steps ahead; so do 0-2 and 3-5
_RESPONDER_DEVIATION = 0.87


def synth(
    folder: PathArgument,
    days: int = 10,
    seed: int = 0,
    *,
    steps: int = STEPS_PER_DAY,
    symbols: int = SYMBOLS,
) -> Path:
    """Write `folder/train.parquet` and return its path."""
    require_at_least(1, days=days, steps=steps, symbols=symbols)
    require_at_least(0, seed=seed)
    if max(days, steps, symbols) > _MAX_DAYS or steps * symbols > _MAX_DAY_ROWS:
        raise UsageError(
            f"The limits are {_MAX_DAYS:,} days, steps or symbols, and {_MAX_DAY_ROWS:,} rows a day."
        )
    path = Path(folder) / "train.parquet"
    require_absent(path)
    with staged(path) as draft:
        file = GrowingParquet(draft)
        for date in range(days):
            file.append(synthetic_day(date, seed, steps, symbols))
        file.close()
    return path


def synthetic_day(
    date: int, seed: int = 0, steps: int = STEPS_PER_DAY, symbols: int = SYMBOLS, *, steady: bool = False
) -> pl.DataFrame:
    """One day, which depends on no other. Symbols come and go unless `steady`."""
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
        features[list(numbers), : max(1, null_steps * min(steps, STEPS_PER_DAY) // STEPS_PER_DAY)] = np.nan
    blank_today = random.random(len(ids)) < 0.05
    for number in _NULL_SYMBOL_DAYS:
        features[number][:, blank_today] = np.nan

    columns: dict[str, Any] = {
        _TASK.date: date,
        _TASK.time: np.arange(steps)[:, None],
        _TASK.keys[2]: ids,
        _TASK.weights[0]: 0.39 + random.gamma(2.14, 0.75, len(ids)),
        **dict(zip(_TASK.features, features, strict=True)),
        **{name: (ids * 7 + 2) % top + 1 for name, top in zip(INTEGER_FEATURES, (82, 12, 539), strict=True)},
        **dict(zip(_TASK.labels, _responders(random, signal), strict=True)),
    }
    types = polars_types(_TASK.types) | ({_TASK.keys[2]: pl.Int16} if symbols > 128 else {})
    return pl.DataFrame(
        pl.Series(name, np.broadcast_to(values, shape).flatten(), nan_to_null=True).cast(types[name])
        for name, values in columns.items()
    )


def _features(random: np.random.Generator, steps: int, symbols: int) -> NDArray[np.float32]:
    values = random.standard_normal((steps, len(_TASK.features), symbols), dtype=np.float32)
    values[1:] *= np.float32(np.sqrt(1 - _PERSISTENCE**2))
    for step in range(1, steps):
        values[step] += _PERSISTENCE * values[step - 1]
    return values.transpose(1, 0, 2)


def _responders(random: np.random.Generator, signal: NDArray[Any]) -> list[NDArray[Any]]:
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
