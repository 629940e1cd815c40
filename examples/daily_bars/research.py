"""From the folder `bars`, with a file for each ticker, to an audited score and its report."""

import polars as pl
from sklearn.linear_model import Ridge

import tickgate


def prepare(raw: pl.DataFrame) -> pl.DataFrame:
    close = pl.col("close")
    moves = {f"move_{n}": close.pct_change(n).over("ticker").fill_null(0) for n in (1, 5)}
    return raw.with_columns(**moves, y=(close.shift(-5) / close - 1).over("ticker"))


columns = {"date": "date", "symbol": "ticker", "target": "y", "features": ["move_1", "move_5"]}
task = tickgate.Task(**columns, metric="rank_ic", delay=5, prepare=prepare)
run = tickgate.run(Ridge(), "bars", task=task, days="2023-04-01:", refit_days=21)
print(run, tickgate.report(run), sep="\n")
