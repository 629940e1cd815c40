"""A class that keeps what it needs of the lags, which come only with a day's first batch."""

import polars as pl


class VolatilityScaled:
    """Bets more on the symbols that moved more yesterday."""

    def __init__(self) -> None:
        self.volatility: dict[int, float | None] = {}

    def __call__(self, test: pl.DataFrame, lags: pl.DataFrame | None) -> pl.DataFrame:
        if lags is not None:  # a row for every step and symbol of yesterday
            by_symbol = lags.group_by("symbol_id").agg(pl.col("responder_6_lag_1").std())
            self.volatility = dict(by_symbol.iter_rows())
        # A symbol that is new today has no lags.
        scale = pl.Series([self.volatility.get(symbol) or 1.0 for symbol in test["symbol_id"]])
        signal = -0.03 * test["feature_06"].fill_null(0)
        return pl.DataFrame({"row_id": test["row_id"], "responder_6": scale * signal})


predict = VolatilityScaled()
