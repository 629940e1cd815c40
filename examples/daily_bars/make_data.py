"""Writes made-up daily bars: to FILE.csv for task.toml, or to a FOLDER for research.py."""

import sys
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

random = np.random.default_rng(0)
days = pl.date_range(date(2023, 1, 2), date(2023, 12, 29), eager=True)
days = days.filter(days.dt.weekday() <= 5)
tickers = ["0700", "NA", *(f"T{number:02}" for number in range(28))]
shocks = 0.02 * random.standard_normal((len(days) + 1, len(tickers)))
close = 100 * np.exp((shocks[1:] - 0.15 * shocks[:-1]).cumsum(axis=0))  # a move partly reverses the next day
bars = pl.DataFrame({"date": days}).join(pl.DataFrame({"ticker": tickers}), how="cross")
bars = bars.with_columns(close=close.ravel().round(4), volume=random.integers(1000, 9000, close.size))
path, price = Path(sys.argv[1]), pl.col("close")
if path.suffix:
    bars.with_columns(
        return_1d=(price / price.shift(1) - 1).over("ticker"),
        forward_5d=(price.shift(-5) / price - 1).over("ticker"),  # empty for the last five days
    ).write_csv(path)
else:
    path.mkdir()
    for (ticker,), rows in bars.group_by("ticker"):
        rows.drop("ticker").write_csv(path / f"{ticker}.csv")
