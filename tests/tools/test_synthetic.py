import polars as pl

import tickgate
from support import FEATURES, KEYS, RESPONDERS, run_in_place


def test_synthetic_data_is_seeded_and_looks_like_train():
    first, again, other = (
        pl.read_parquet(tickgate.synth(name, 4, seed)) for name, seed in zip("abc", (1, 1, 2), strict=True)
    )
    assert first.equals(again)
    assert not first.equals(other)
    assert first.columns == [*KEYS, "weight", *FEATURES, *RESPONDERS]
    integers = {name: dtype for name, dtype in first.schema.items() if dtype != pl.Float32}
    assert list(integers.values()) == [pl.Int16, pl.Int16, pl.Int8, pl.Int8, pl.Int8, pl.Int16]
    assert first.filter(pl.col("feature_39").is_null())["time_id"].max() == 67
    assert first.group_by("date_id", "symbol_id").agg(pl.col("weight").n_unique())["weight"].max() == 1
    assert first.group_by("date_id").agg(pl.col("symbol_id").n_unique())["symbol_id"].n_unique() > 1
    assert 0.8 < first["responder_6"].std() < 0.95
    assert first["responder_6"].abs().max() <= 5


def test_the_built_ins_score_as_they_would_on_real_data():
    assert tickgate.run("zero", days=0).score == 0
    assert -13 < tickgate.run("noise", days=0).score < -9
    assert 0 < tickgate.run("ridge").score < 0.03


def test_built_ins_take_a_number(train_path):
    assert set(tickgate.run("constant:-0.25", train_path).submission["responder_6"]) == {-0.25}
    scores = [run_in_place(name, train_path).score for name in ("noise:1", "noise:1", "noise:2")]
    assert scores[0] == scores[1] != scores[2]
