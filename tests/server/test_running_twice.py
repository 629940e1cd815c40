"""A predictor that stays in the caller's process must not be scored on labels that it has been sent."""

import functools
import threading
from collections import defaultdict, deque
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tickgate
from support import Recording, linear, linear_score
from tickgate.hosts.carryover import refuse_if_taught
from tickgate.hosts.fingerprints import fingerprints

KEYS = ["date_id", "time_id", "symbol_id"]


def remember(memory, test, lags):
    """Replies with the label of any row that it has been sent, which in one run is none."""
    if lags is not None:
        for date, time, symbol, label in lags.select(*KEYS, "responder_6_lag_1").iter_rows():
            memory[date - 1, time, symbol] = label
    return test.select("row_id", responder_6=pl.Series([memory.get(key, 0.0) for key in test[KEYS].rows()]))


class Learner:
    def __init__(self):
        self.memory, self.lock = {}, threading.Lock()

    def predict(self, test, lags):
        return remember(self.memory, test, lags)


def in_a_global():
    space = {"remember": remember, "__name__": "notebook"}
    exec("memory = {}\ndef predict(test, lags): return remember(memory, test, lags)", space)
    return space["predict"]


def in_a_closure():
    memory = {}
    return lambda test, lags: remember(memory, test, lags)


def in_a_class():
    class Shared:
        memory = {}  # noqa: RUF012

        def __call__(self, test, lags):
            return remember(self.memory, test, lags)

    return Shared


def in_a_librarys_model():
    from sklearn.linear_model import SGDRegressor

    models = {"mean": SGDRegressor(random_state=0).fit([[1.0]], [0.0])}

    def predict(test, lags):
        if lags is not None and lags.height:
            models["mean"].partial_fit(np.ones((lags.height, 1)), lags["responder_6_lag_1"].to_numpy())
        return test.select("row_id", responder_6=models["mean"].predict([[1.0]])[0])

    return predict


def refused():
    return pytest.raises(tickgate.UsageError, match=r"earlier run left in it .*keep_state=True")


@pytest.fixture
def days(train):
    return train.filter(pl.col("date_id") < 104, pl.col("time_id") < 2)


@pytest.mark.parametrize(
    "make",
    [
        Learner,
        lambda: Learner().predict,
        lambda: functools.partial(remember, {}),
        in_a_global,
        in_a_closure,
        in_a_class,
        in_a_librarys_model,
    ],
)
def test_a_learner_is_refused_its_second_score_and_a_new_one_is_not(make, days):
    learner = make()
    first = tickgate.run(learner, days).score
    for _ in range(2):
        with refused() as failure:
            tickgate.run(learner, days)
        assert (failure.value.kind, failure.value.run.score) == ("refused", None)
    with pytest.raises(tickgate.UsageError, match="earlier run"):
        refuse_if_taught(learner)
    assert tickgate.run(make(), days).score == first


def test_keep_state_allows_it_and_says_so(days):
    learner = Learner()
    assert tickgate.run(learner, days).score == 0
    second = tickgate.run(learner, days, keep_state=True)
    assert second.score > 0.5
    assert "kept state from an earlier run (memory)" in str(second)
    with refused():
        tickgate.run(learner, days)


def test_a_learner_may_go_on_to_later_days_but_not_back(days):
    learner = in_a_librarys_model()
    tickgate.run(learner, days, days="100:101")
    tickgate.run(learner, days, days="102:103")
    with refused():
        tickgate.run(learner, days, days="101:")


def test_a_function_that_is_defined_again_still_has_the_same_model(exported):
    learner, fresh = Learner(), Learner()
    paths = (exported / "test.parquet", exported / "lags.parquet")
    tickgate.InferenceServer(lambda test, lags: learner.predict(test, lags)).run_local_gateway(paths)
    with refused():
        tickgate.InferenceServer(lambda rows, lags: fresh and learner.predict(rows, lags)).run_local_gateway(
            paths
        )


def test_state_that_makes_no_difference_is_no_obstacle(days):
    space = {"linear": linear, "__name__": "demo"}
    exec(
        "lags_ = None\ndef predict(test, lags):\n    global lags_\n"
        "    if lags is not None: lags_ = lags\n    return linear(test, lags)",
        space,
    )
    for predictor in (linear, space["predict"], Recording(), Learner):
        assert tickgate.run(predictor, days).score == tickgate.run(predictor, days).score
    late = days.filter(pl.col("date_id") > 101)
    assert tickgate.run(space["predict"], late).score == pytest.approx(linear_score(late))


@pytest.mark.parametrize("once", [False, True])
def test_what_fit_learned_from_later_days_must_be_learned_afresh(days, once):
    class Model:
        mean = None

        def fit(self, history):
            if not (once and self.mean):
                self.mean = history.select(pl.col("responder_6").mean()).collect().item()

        def predict(self, test, lags):
            return test.select("row_id", responder_6=self.mean)

    model = Model()
    assert tickgate.run(model, days, days="103:").score == tickgate.run(model, days, days="103:").score
    if once:
        with refused():
            tickgate.run(model, days, days="101:")
    else:
        assert tickgate.run(model, days, days="101:").score == tickgate.run(Model, days, days="101:").score


class Slotted:
    __slots__ = ("inner",)

    def __init__(self, inner):
        self.inner = inner

    def method(self):
        return self.inner


HOLDERS = [
    lambda inner: [inner],
    lambda inner: {"key": (threading.Lock(), inner)},
    lambda inner: deque([inner]),
    lambda inner: defaultdict(lambda: 0, key=inner),
    lambda inner: SimpleNamespace(inner=inner),
    lambda inner: lambda: inner,
    lambda inner: lambda kept=inner: kept,
    lambda inner: functools.partial(print, inner),
    lambda inner: functools.lru_cache(lambda: inner),
    lambda inner: Slotted(inner).method,
    Slotted,
]


@given(st.lists(st.sampled_from(HOLDERS), max_size=5))
def test_a_change_is_seen_however_deep_it_is_held(holders):
    weights = np.zeros(3)
    predictor = functools.reduce(lambda inner, hold: hold(inner), holders, weights)
    before = fingerprints(predictor)
    assert fingerprints(predictor) == before
    weights[1] += 1e-9
    assert fingerprints(predictor) != before


def test_a_learner_that_was_served_from_here_is_not_served_again(days, monkeypatch):
    monkeypatch.setenv("TICKGATE_ADDRESS", "unix:socket")
    server = tickgate.InferenceServer(Learner().predict)
    server.serve()
    assert tickgate.run(data=days, connect="unix:socket").score == 0
    with refused():
        server.serve()
    server.serve(keep_state=True)
    assert tickgate.run(data=days, connect="unix:socket").score > 0.5
