"""The arguments are always polars frames, but the reply may be a pandas one."""

import pandas as pd
import polars as pl


def predict(test: pl.DataFrame, lags: pl.DataFrame | None) -> pd.DataFrame:
    rows = test["row_id", "feature_01", "feature_06"].to_pandas().fillna(0)
    return pd.DataFrame({"row_id": rows.row_id, "responder_6": 0.03 * (rows.feature_01 - rows.feature_06)})
