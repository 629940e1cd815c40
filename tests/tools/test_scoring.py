import math

import polars as pl
import pytest

import tickgate
from support import cli, cli_json, linear, r2_by_hand, write

SOLUTION = "row_id,weight,responder_6,other\n1,1,2,20\n2,2,-1,10\n3,1,4,40\n"


def test_a_runs_own_files_give_its_score(train_path):
    run = tickgate.run(linear, train_path, warmup_days=1)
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
        ("1,0\n2,0\n3,0\n3,0", "duplicate ids: row_id 3"),
        ("1,0\n2,\n3,0", "null or NaN in 1 row"),
        ("1,0\n2,inf\n3,0", "not finite"),
        ("1,0\n2,high\n3,0", "holds 'high'"),
    ],
)
def test_a_bad_submission_is_an_error(rows, words):
    done = cli("score", write("a.csv", f"row_id,responder_6\n{rows}\n"), write("solution.csv", SOLUTION))
    assert done.returncode == 2
    assert words in done.stderr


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
