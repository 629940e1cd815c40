"""`check` against what Kaggle's own harness made of the same submissions."""

import json

import pytest

import tickgate
from kaggle_cases import CASES
from kaggle_verdicts import TABLE, save, small_train
from support import ROOT

KAGGLE = json.loads(TABLE.read_text())


@pytest.fixture(scope="module")
def trains(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verdicts")
    return {task: small_train(folder, task) for task in {CASES[name].task for name in KAGGLE}}


@pytest.mark.parametrize("name", KAGGLE)
def test_check_passes_nothing_that_kaggle_fails_and_gives_the_cause(name, trains):
    case = CASES[name]
    options = {"only": "ordinary", "sample_days": 3, "horizon_days": 3, "task": case.task}
    result = tickgate.check(save(case, "."), trains[case.task], **options)
    assert KAGGLE[name] == "accepted" or not result.passed, "a false pass"
    assert result.passed == (case.cause is None), result
    if case.cause:
        assert case.cause in result.scenarios[0].error.message


def test_the_docs_list_each_case_that_only_we_fail():
    differences = (ROOT / "docs/kaggle.md").read_text().partition("## Every difference")[2]
    listed = {name for name in CASES if f"| `{name}` |" in differences}
    assert listed == {name for name, case in CASES.items() if case.cause and KAGGLE[name] == "accepted"}
