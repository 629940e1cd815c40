import math
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tickgate
from support import cli_json, linear, r2_by_hand, run_in_place, write
from tickgate_core.competitions import hull, jane_street, mitsui
from tickgate_core.metrics.catalog import find_metric

SOLUTION = "row_id,weight,responder_6,other\n1,1,2,20\n2,2,-1,10\n3,1,4,40\n"


def test_a_runs_own_files_give_its_score(train_path):
    run = run_in_place(linear, train_path, warmup_days=1)
    result = cli_json("score", run.folder / "submission.parquet", run.folder / "solution.parquet")
    assert result["score"] == pytest.approx(run.score, rel=1e-10)
    assert result["zero"] == 0 <= result["baseline"]["score"]


def test_rows_are_matched_by_id_and_only_the_tasks_target_is_clipped():
    solution = write("solution.csv", SOLUTION)
    result = tickgate.score(write("a.csv", "responder_6,row_id\n50,3\n1,1\n0,2\n"), solution)
    assert (result.score, result.clipped) == (pytest.approx(r2_by_hand([2, -1, 4], [1, 0, 5], [1, 2, 1])), 1)
    assert result.baseline.constant == 1
    result = tickgate.score(write("b.csv", "row_id,other\n3,50\n1,20\n2,10\n"), solution, metric="mae")
    assert (result.score, result.clipped, result.baseline.constant) == (2.5, 0, 10)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("1,0\n2,0", "1 missing id (row_id 3)"),
        ("1,0\n2,0\n3,0\n4,0", "1 extra id (row_id 4)"),
        ("1,0\n2,0\n3,0\n3,0", "more than one row for row_id 3"),
        ("1,0\n2,\n3,0", "null or NaN in 1 row"),
        ("1,0\n2,inf\n3,0", "not finite"),
        ("1,0\n2,high\n3,0", "holds 'high'"),
    ],
)
def test_a_bad_submission_is_an_error(rows, words):
    with pytest.raises(tickgate.DataError) as caught:
        tickgate.score(write("a.csv", f"row_id,responder_6\n{rows}\n"), write("solution.csv", SOLUTION))
    assert words in str(caught.value)


def test_other_names_and_text_ids():
    solution = write("truth.csv", "Name;Sick;Cost\na;0;1\nb;0;1\nc;1;1\nd;1;1\n")
    submission = write("guess.csv", "name,risk\nd,0.8\nc,0.35\nb,0.4\na,0.1\n")
    result = cli_json("score", submission, solution, "--metric", "auc", "--weight", "cost")
    assert (result["score"], result["baseline"]["score"]) == (0.75, 0.5)


def test_a_column_for_each_class():
    solution = pl.DataFrame({"id": [1, 2, 3], "pet": ["cat", "dog", "cat"]})
    submission = pl.DataFrame(
        {"id": [1, 2, 3], "dog": [0.1, 0.5, 0.2], "fish": [0.1, 0.3, 0.2], "cat": [0.8, 0.2, 0.6]}
    )
    result = tickgate.score(submission, solution, metric="logloss")
    assert result.score == pytest.approx(-math.log(0.8 * 0.5 * 0.6) / 3)
    assert result.baseline.constant == pytest.approx([1 / 3, 0, 2 / 3])


def test_a_cost_matrix_of_squared_distances_gives_quadratic_kappa():
    solution, submission = (
        pl.DataFrame({"id": range(6), "grade": grades}) for grades in ([1, 2, 3, 3, 1, 2], [1, 3, 3, 1, 1, 2])
    )
    costs = write("costs.csv", "3,1,2\n0,4,1\n4,0,1\n1,1,0\n")
    assert tickgate.score(submission, solution, costs=costs).score == pytest.approx(
        tickgate.score(submission, solution, metric="qwk").score
    )


def test_another_column_never_stands_in_for_a_missing_target():
    submission = write("a.csv", "row_id,responder_6\n1,0\n")
    with pytest.raises(tickgate.DataError, match="no column responder_6"):
        tickgate.score(submission, write("solution.csv", "row_id,time_id\n1,5\n"))


def accuracy(labels, predictions, ids="abcdefgh"):
    solution, submission = (
        write(
            name,
            "id,y\n"
            + "".join(f"{id},{value}\n" for id, value in list(zip(ids, values, strict=False))[::step]),
        )
        for name, values, step in (("truth.csv", labels.split(), 1), ("guess.csv", predictions.split(), -1))
    )
    result = tickgate.score(submission, solution, metric="accuracy")
    return result.score, result.rows


@pytest.mark.parametrize(
    "ids",
    [
        ["1.1", "1.10", "1.100", "2"],
        ["0700", "700", "NA", "None"],
        [f"1234567890123456789{last}" for last in range(4)],
    ],
)
def test_ids_stay_as_written(ids):
    assert accuracy("1 2 3 4", "1 2 3 1", ids) == (0.75, 4)


@pytest.mark.parametrize(
    ("labels", "predictions", "expected"),
    [
        ("None Mild Severe None", "None Mild None Mild", (0.5, 4)),
        ("None 1 2 None", "None 1 1 None", (0.75, 4)),
        ("NA 1 2 2", "1 1 2 2", (1, 3)),
        ("1.1 1.10 1.1 2", "1.1 1.1 1.1 2", (0.75, 4)),
        ("01 1 2 2", "1 1 2 2", (0.75, 4)),
        ("1.0 2.0 3.0 1", "1 2.2 1 1.00", (0.75, 4)),
        ("True False True True", "true false false 1", None),
        ("True False True True", "1 0 0 1", (0.75, 4)),
        ("TRUE FALSE TRUE TRUE", "true false false true", (0.75, 4)),
    ],
)
def test_classes_stay_as_written_unless_they_are_plainly_numbers(labels, predictions, expected):
    if expected:
        assert accuracy(labels, predictions) == expected
    else:
        with pytest.raises(tickgate.DataError, match="must hold numbers"):
            accuracy(labels, predictions)


def test_classes_that_look_alike_are_pointed_out():
    frames = (pl.DataFrame({"id": [1, 2], "y": ["cat", last]}) for last in ("Dog", "dog"))
    result = tickgate.score(*frames, metric="accuracy")
    assert (result.score, result.notes) == (0.5, ["y has both 'Dog' and 'dog', which count as different."])


def test_ids_match_across_formats():
    frame = pl.DataFrame({"id": [7, 8], "y": [1.0, 3.0]})
    assert tickgate.score(write("a.csv", "id,y\n008,1\n7.0,1\n"), frame, metric="mae").score == 1
    frame = frame.with_columns(id=pl.Series([datetime(2024, 1, 31), datetime(2024, 2, 1)]))
    assert (
        tickgate.score(write("b.csv", "id,y\n2024-02-01,1\n2024-01-31,1\n"), frame, metric="mae").score == 1
    )


@pytest.mark.parametrize("corner", ["true", ""])
@pytest.mark.parametrize("classes", [["low", "None", "high"], [1, 2, 3]])
def test_a_cost_matrixs_rows_are_found_by_name(classes, corner):
    true, predicted = [0, 1, 2, 2, 0, 1, 2], [0, 2, 2, 0, 0, 1, 1]
    costs = np.array([[0, 1, 5], [2, 0, 1], [7, 3, 0]])
    expected = 1 - costs[true, predicted].mean() / costs[np.ix_(true, predicted)].mean()
    lines = [[corner, *classes], *([classes[row], *costs[row]] for row in (2, 0, 1))]
    path = write("costs.csv", "\n".join(",".join(map(str, line)) for line in lines))
    frames = [pl.DataFrame({"id": range(7), "y": [classes[i] for i in codes]}) for codes in (predicted, true)]
    assert tickgate.score(*frames, costs=path).score == pytest.approx(expected)
    with pytest.raises(tickgate.DataError, match="has rows for the classes"):
        tickgate.score(*frames, costs=write("odd.csv", "true,1,2\n1,0,1\n5,1,0\n"))


def test_rows_with_no_label_are_left_out_and_counted():
    solution = write("truth.csv", "row_id,weight,responder_6\n1,1,2\n2,,\n3,2,NaN\n4,3,-1\n")
    result = tickgate.score(write("a.csv", "row_id,responder_6\n1,1\n2,\n3,9\n4,0\n"), solution)
    assert (result.score, result.rows, result.unlabelled) == (pytest.approx(1 - 4 / 7), 2, 2)
    assert "2 more have no label" in str(result)


def test_a_solution_with_only_labels_takes_the_rest_from_the_test_beside_it(train_path):
    folder = tickgate.export("out", train_path, warmup_days=2)
    path = folder / "solution.parquet"
    pl.read_parquet(path)["row_id", "responder_6"].write_parquet(path)
    run = run_in_place(linear, folder)
    result = tickgate.score(run.submission, path)
    assert (result.score, result.rows) == (pytest.approx(run.score, rel=1e-12), run.scored.height)
    assert result.weight == "weight"
    assert "not the task's weighted score" in str(tickgate.score(run.submission, pl.read_parquet(path)))


def test_every_metric_of_numbers_agrees_with_the_run_through_shuffled_csv(train_path):
    run = run_in_place(linear, train_path, warmup_days=1)
    for name in ("submission", "solution"):
        rows = pl.read_parquet(run.folder / f"{name}.parquet")
        rows.sample(fraction=1, shuffle=True, seed=len(name)).write_csv(f"{name}.csv")

    def last_day(scored):
        return scored.filter(pl.col("date") == pl.col("date").max())["prediction"].sum()

    for metric in ("r2", "mae", "ic", "rank_ic", "rank_ic_sharpe", tickgate.metrics.rmse, last_day):
        result = tickgate.score("submission.csv", "solution.csv", metric=metric)
        assert result.score == pytest.approx(find_metric(metric).score(run.scored), rel=1e-10)


def test_a_metric_across_symbols_needs_the_batches():
    solution = write("solution.csv", SOLUTION)
    with pytest.raises(tickgate.DataError, match="no column symbol_id, which ic needs"):
        tickgate.score(write("a.csv", "row_id,responder_6\n1,1\n2,0\n3,0\n"), solution, metric="ic")


def test_a_run_folders_own_metric_runs_only_if_it_is_named(train_path):
    write("mine.py", "open('loaded', 'w')\ndef worst(scored):\n    return scored['prediction'].max()\n")
    run = run_in_place(linear, train_path, task=replace(jane_street.TASK, metric="mine.py:worst"))
    Path("loaded").unlink()
    paths = run.folder / "submission.parquet", run.folder / "solution.parquet"
    with pytest.raises(tickgate.UsageError, match="run only if you name it"):
        tickgate.score(*paths)
    assert not Path("loaded").exists()
    assert tickgate.score(*paths, metric="mine.py:worst").score == run.submission["responder_6"].max()


def test_hulls_files():
    random = np.random.default_rng(0)
    r, f, p = random.normal(1e-3, 0.01, 60), random.uniform(0, 2e-4, 60), random.uniform(0, 2, 60)
    pl.DataFrame({"date_id": range(60), "forward_returns": r, "risk_free_rate": f}).write_csv("truth.csv")
    pl.DataFrame({"date_id": range(60), "prediction": p}).reverse().write_csv("guess.csv")

    def by_hand(p):
        s = f * (1 - p) + p * r
        own, market = (np.prod(1 + x - f) ** (1 / 60) - 1 for x in (s, r))
        penalty = (1 + max(0, s.std() / r.std() - 1.2)) * (1 + max(0, 25200 * (market - own)) ** 2 / 100)
        return own / s.std(ddof=1) * 252**0.5 / penalty

    result = tickgate.score("guess.csv", "truth.csv", task=hull.TASK)
    assert (result.score, result.baseline) == (pytest.approx(by_hand(p), rel=1e-9), None)
    assert result.references == {"buy and hold": pytest.approx(by_hand(1), rel=1e-9)}


def test_mitsuis_files():
    random = np.random.default_rng(0)
    y, p = (pd.DataFrame(random.normal(size=(6, 424)), columns=mitsui.TASK.targets) for _ in range(2))
    y = y.mask(random.random(y.shape) < 0.1)
    y.rename_axis("date_id").to_csv("truth.csv")
    p.rename_axis("date_id").iloc[::-1, ::-1].to_csv("guess.csv")
    days = y.corrwith(p, axis=1, method="spearman")
    result = tickgate.score("guess.csv", "truth.csv", task=mitsui.TASK)
    assert result.score == pytest.approx(days.mean() / days.std(ddof=0), rel=1e-9)
    assert (result.rows, result.unlabelled) == (y.count().sum(), y.isna().sum().sum())
    one = tickgate.score("guess.csv", "truth.csv", task=mitsui.TASK, target="target_7", metric="mae")
    assert one.score == pytest.approx((y - p)["target_7"].abs().mean())


@pytest.mark.parametrize("competition", ["hull", "mitsui"])
def test_a_daily_competitions_run_is_scored_alike_from_its_files_anywhere(competition):
    tickgate.synth("data", days=30, task=competition)
    run = tickgate.run("noise" if competition == "mitsui" else "constant:1.5", "data", warmup_days=3)
    for name in ("submission", "solution"):
        pl.read_parquet(run.folder / f"{name}.parquet").write_csv(f"{name}.csv")
    for folder, suffix in ((run.folder, "parquet"), (Path(), "csv")):
        result = tickgate.score(folder / f"submission.{suffix}", folder / f"solution.{suffix}")
        assert (result.score, result.rows) == (pytest.approx(run.score, rel=1e-12), run.scored.height)


@pytest.mark.parametrize("copied", ["y", "w"])
def test_a_column_of_the_solution_in_a_submission_is_not_scored_against_itself(copied):
    truth = pl.DataFrame({"id": [1, 2, 3], "w": [0.1, 0.2, 0.3], "y": [1.1, 2.0, 3.0]})
    guess = truth.select("id", pl.col(copied) + 1e-5, guess=2.0)
    with pytest.raises(tickgate.DataError, match=f"has the same {copied} as"):
        tickgate.score(guess, truth, metric="mae")
    with pytest.raises(tickgate.DataError, match="has both y and prediction"):
        tickgate.score(guess.with_columns(y=0.0, prediction=2.0), truth, metric="mae", target="y")
    guess = guess.drop("y", strict=False).rename({"guess": "prediction"})
    assert tickgate.score(guess, truth, metric="mae", target="y").score == pytest.approx(1.9 / 3)


def test_classes_are_matched_by_their_whole_names():
    truth = pl.DataFrame({"id": [1, 2], "y": ["buy", "strong_buy"]})
    chances = pl.DataFrame({"id": [1, 2], "p_strong_buy": [0.2, 0.8], "p_buy": [0.8, 0.2]})
    assert tickgate.score(chances, truth, metric="logloss").score == pytest.approx(-math.log(0.8))
    with pytest.raises(tickgate.DataError, match="but the classes are such as 'buy'"):
        tickgate.score(truth.with_columns(y=pl.Series([1, 0])), truth, metric="accuracy")
