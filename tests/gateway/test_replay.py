import io
import json
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tickgate
from support import (
    FEATURES,
    KEYS,
    RESPONDERS,
    Recording,
    assert_same_calls,
    cli_json,
    linear,
    linear_score,
    r2_by_hand,
    run_in_place,
    write_predictor,
)
from tickgate_server.kept_frames import KeptFrames


def test_predict_gets_what_kaggle_would_send(train, train_path):
    seen = Recording()
    run = run_in_place(seen, train_path, days="102:104")

    expected = train.filter(pl.col("date_id").is_between(102, 104))
    tests = pl.concat(test for test, _ in seen.calls)
    assert tests.columns == ["row_id", *KEYS, "weight", "is_scored", *FEATURES]
    assert tests["row_id"].to_list() == list(range(expected.height))
    assert tests.drop("row_id", "is_scored").equals(
        expected.drop(RESPONDERS).with_columns(pl.col("date_id") - 102)
    )
    assert tests.dtypes[:6] == [pl.Int64, pl.Int16, pl.Int16, pl.Int8, pl.Float32, pl.Boolean]
    for test, lags in seen.calls:
        ((date, step),) = test.select("date_id", "time_id").unique().rows()
        assert (lags is None) == (step > 0)
        if lags is not None:
            yesterday = train.filter(date_id=101 + date)
            assert lags.columns == [*KEYS, *(f"{name}_lag_1" for name in RESPONDERS)]
            assert lags.drop("date_id").rows() == yesterday.select(*KEYS[1:], *RESPONDERS).rows()
            assert set(lags["date_id"]) == {date}
    assert run.by_day["date"].to_list() == [102, 103, 104]
    assert run.score == pytest.approx(linear_score(expected), rel=1e-10)


def test_the_first_day_in_the_data_gets_empty_lags_of_the_right_schema(train_path):
    seen = Recording()
    run_in_place(seen, train_path)
    first, second, *_ = (lags for _, lags in seen.calls if lags is not None)
    assert first.is_empty()
    assert first.schema == second.schema


def test_every_mode_gives_the_same_predictions(train, train_path):
    model = write_predictor()
    runs = [
        run_in_place(predictor, train_path, lockstep=lockstep)
        for predictor in (model, linear)
        for lockstep in (False, True)
    ]
    assert all(run.submission.equals(runs[0].submission) for run in runs)
    assert runs[0].score == pytest.approx(linear_score(train), rel=1e-10)


def test_in_lock_step_no_later_row_is_in_the_predictors_process(train_path):
    model = write_predictor(
        """
        frames = [thing for thing in gc.get_objects() if isinstance(thing, pl.DataFrame)]
        assert any(frame is test for frame in frames)
        for frame in frames:
            assert "row_id" not in frame.columns or frame["row_id"].max() <= test["row_id"].max()
            assert "date_id" not in frame.columns or (frame["date_id"] <= date).all()
        """,
        top="import gc",
    )
    assert tickgate.run(model, train_path, days=":101", lockstep=True).batches == 24


def test_no_ordinary_use_of_a_batch_shows_or_alters_another(train, train_path):
    kept = []

    def predict(test, lags):
        own, file = test.rows(), io.BytesIO()
        test.write_ipc(file)
        for copy in (
            pickle.loads(pickle.dumps(test)),
            pl.read_ipc(file.getvalue()),
            pl.from_arrow(test.to_arrow()),
            pl.from_pandas(test.to_pandas()),
        ):
            assert copy.rows() == own
        assert len(pickle.dumps(test)) == len(pickle.dumps(pl.DataFrame(own, test.schema, orient="row")))
        kept.append(test.clone())
        test["feature_06"].to_numpy(writable=True)[:] = 9
        converted = test.to_pandas()
        converted.iloc[:, 7] = np.float32(9)
        test[0, "feature_06"] = 9
        test.extend(kept[0])
        return linear(kept[-1], lags)

    assert run_in_place(predict, train_path, days=100).score == pytest.approx(
        linear_score(train.filter(date_id=100))
    )
    assert pl.concat(kept)[FEATURES].equals(train.filter(date_id=100)[FEATURES])


def test_batches_yields_what_a_run_passes(train_path):
    seen = Recording()
    run_in_place(seen, train_path, days="103:", warmup_days=1)
    assert_same_calls(list(tickgate.batches(train_path, days="103:", warmup_days=1)), seen.calls)


def test_kept_batches_count_for_the_memory_that_they_would_take_on_kaggle():
    frames = KeptFrames()
    whole, message = pl.DataFrame({"a": range(100), "b": 0}), [1600, 0]
    kept = [whole[start : start + 10] for start in (0, 50)]
    for number in range(2):
        frames.watch(kept[number], 100, message)
    assert frames.extra_bytes == 2 * (2 * 1250 + 160) - 1600
    kept.clear()
    assert frames.extra_bytes == 0


def test_current_task_answers_only_with_the_task_of_its_own_run():
    seen, task = [], tickgate.Task("day", None, "y", ("x",))

    def predict(test, lags):
        with ThreadPoolExecutor(1) as pool:
            seen.extend([tickgate.current_task().target, pool.submit(tickgate.current_task).result().target])
        return test.select("row_id", y="x")

    run_in_place(predict, pl.DataFrame({"day": 1, "x": 1.0, "y": 1.0}), task=task)
    assert seen == ["y", "y"]
    with pytest.raises(RuntimeError, match="only in a predictor"):
        tickgate.current_task()


def test_warm_up_days_are_replayed_but_not_scored(train, train_path):
    seen = Recording()
    run = run_in_place(seen, train_path, warmup_days=2)
    assert [test["is_scored"].all() for test, _ in seen.calls] == [False] * 24 + [True] * 48
    assert run.rows == train.height
    assert run.score == pytest.approx(linear_score(train.filter(pl.col("date_id") >= 102)), rel=1e-10)


def test_predictions_are_clipped_and_counted(train, train_path):
    run = run_in_place(
        lambda test, lags: test.select("row_id", responder_6=pl.col("feature_06") * 4), train_path
    )
    raw = train["feature_06"] * 4
    assert run.record.clipped == (raw.abs() > 5).sum() > 0
    assert run.submission["responder_6"].to_list() == raw.clip(-5, 5).to_list()
    assert run.score == pytest.approx(r2_by_hand(train["responder_6"], raw.clip(-5, 5), train["weight"]))


def test_replies_may_change_type_from_batch_to_batch(train, train_path):
    def predict(test, lags):
        reply = test.select("row_id", responder_6=pl.col("symbol_id").cast(pl.Float64))
        return [
            reply,
            reply.cast(pl.Float32),
            reply.cast(pl.Int64),
            reply.cast(pl.UInt32)["responder_6", "row_id"],
            pl.concat([reply[:1], reply[1:]], rechunk=False),
            pd.DataFrame(reply.to_dict(as_series=False), index=range(7, 7 + len(reply))),
            reply.to_pandas().convert_dtypes(),
            reply.cast({"responder_6": pl.Decimal(10, 2)}),
            reply.to_pandas().astype(object),
        ][test["time_id"][0] % 9]

    assert (
        run_in_place(predict, train_path).submission["responder_6"].to_list() == train["symbol_id"].to_list()
    )


def test_a_closure_runs_twice_on_one_worker_thread_and_can_read_the_lags(train_path):
    for _ in range(2):
        threads, kept = set(), []

        def predict(test, lags, threads=threads, kept=kept):
            threads.add(threading.get_ident())
            if lags is not None:
                kept.append(lags.clone())
                lags.drop_in_place("symbol_id")
            assert tickgate.current_lags().equals(kept[-1])
            return linear(test, lags)

        run_in_place(predict, train_path)
        assert len(kept) == 6
        assert len(threads) == 1
        assert threading.get_ident() not in threads
    with pytest.raises(RuntimeError, match="inside predict"):
        tickgate.current_lags()


def test_truth_comes_from_the_solution_or_else_the_next_days_lags(train, exported):
    run = run_in_place(linear, exported)
    assert run.record.truth == "solution.parquet"
    assert run.score == pytest.approx(linear_score(train), rel=1e-10)

    (exported / "solution.parquet").unlink()
    run = run_in_place(linear, exported)
    labelled = train.filter(pl.col("date_id") < 105)
    assert (run.record.truth, run.record.scored_rows) == ("the next day's lags", labelled.height)
    assert run.score == pytest.approx(linear_score(labelled), rel=1e-10)
    assert tickgate.score(
        run.folder / "submission.parquet", run.folder / "solution.parquet"
    ).score == pytest.approx(run.score, rel=1e-12)


def test_the_command_with_no_arguments_scores_synthetic_data_and_says_so():
    record = cli_json("run", fresh=True)
    assert (record["status"], record["score"], record["batches"]) == ("ok", 0, 5 * 968)
    assert "synthetic" in record["notes"][0]
    folder = Path(record["folder"])
    assert json.loads((folder / "run.json").read_text())["format_version"] == 3
    assert json.loads((folder / "result.json").read_text()) == {"Succeeded": True}
    assert pl.read_parquet(folder / "submission.parquet").columns == ["row_id", "responder_6"]


def test_kaggles_mock_runs_and_says_why_it_has_no_score(real_data):
    seen = Recording()
    run = run_in_place(seen, real_data / "kaggle-mock")
    assert (run.rows, run.score) == (39, None)
    assert "no labels" in str(run)
    for frame, name in zip(seen.calls[0], ("test", "lags"), strict=True):
        original = pl.read_parquet(real_data / f"kaggle-mock/{name}.parquet/date_id=0/part-0.parquet")
        assert frame.schema == original.schema
        assert frame.equals(original)


def test_known_answers_on_real_rows(real_data):
    assert tickgate.run("zero", real_data / "train-fragments").score == 0
    run = run_in_place(linear, real_data / "train-fragments")
    assert (run.rows, run.batches, round(run.score, 8)) == (40_000, 2_259, 0.00291215)


def test_no_ordinary_use_of_lags_that_came_ahead_shows_or_alters_later_ones(train):
    def predict(test, lags):
        if lags is not None:
            own = lags.rows()
            assert own == [(test["date_id"][0], *row) for row in expected.get(test["date_id"][0], [])]
            for copy in (pickle.loads(pickle.dumps(lags)), pl.from_arrow(lags.to_arrow())):
                assert copy.rows() == own
            assert len(pickle.dumps(lags)) <= len(pickle.dumps(pl.DataFrame(own, lags.schema, orient="row")))
            lags["responder_6_lag_1"].to_numpy(writable=True)[:] = 9
            lags.extend(lags.clone())
        return linear(test, lags)

    expected = {
        day + 1: train.filter(date_id=100 + day).select(*KEYS[1:], *RESPONDERS).rows() for day in range(5)
    }
    assert run_in_place(predict, train).batches == 72


def test_a_predictor_may_reuse_the_array_of_its_reply(train):
    buffer = np.empty(5)

    def predict(test, lags):
        buffer[: len(test)] = linear(test, lags)["responder_6"]
        return pl.DataFrame({"row_id": test["row_id"], "responder_6": buffer[: len(test)]})

    assert run_in_place(predict, train).score == pytest.approx(linear_score(train), rel=1e-10)
