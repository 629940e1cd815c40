import itertools
import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

from support import r2_by_hand
from tickgate import UndefinedMetricError, metrics

SEEDS = st.integers(0, 1 << 30)


def mean_of(loss):
    return lambda y, p, w: math.fsum(c * loss(a, b) for a, b, c in zip(y, p, w, strict=True)) / math.fsum(w)


def kappa_with(cost):
    def by_hand(y, p, w):
        chance = sum(w[i] * w[j] * cost(y[i], p[j]) for i, j in itertools.product(range(len(y)), repeat=2))
        return 1 - mean_of(cost)(y, p, w) / (chance / sum(w) ** 2)

    return by_hand


def auc_by_hand(y, p, w):
    pairs = [(i, j) for i, j in itertools.product(range(len(y)), repeat=2) if y[i] > y[j]]
    return sum(w[i] * w[j] * (1 + np.sign(p[i] - p[j])) / 2 for i, j in pairs) / sum(
        w[i] * w[j] for i, j in pairs
    )


squared, log_squared = (
    mean_of(lambda y, p: (y - p) ** 2),
    mean_of(lambda y, p: math.log((1 + y) / (1 + p)) ** 2),
)
BY_HAND = {
    "r2": r2_by_hand,
    "mse": squared,
    "rmse": lambda *rows: squared(*rows) ** 0.5,
    "mae": mean_of(lambda y, p: abs(y - p)),
    "mspe": mean_of(lambda y, p: ((y - p) / y) ** 2),
    "mape": mean_of(lambda y, p: abs((y - p) / y)),
    "msle": log_squared,
    "rmsle": lambda *rows: log_squared(*rows) ** 0.5,
    "accuracy": mean_of(lambda y, p: y == p),
    "logloss": mean_of(lambda y, p: -math.log(p if y else 1 - p)),
    "brier": squared,
    "auc": auc_by_hand,
    "kappa": kappa_with(lambda y, p: y != p),
    "lwk": kappa_with(lambda y, p: abs(y - p)),
    "qwk": kappa_with(lambda y, p: (y - p) ** 2),
}


def sample(metric, seed):
    random = np.random.default_rng(seed)
    rows = random.integers(3, 25)
    weights = random.gamma(1, 1, rows) + 0.01
    if metric.predicts == "number":
        return *(random.lognormal(0, 1, (2, rows)) - 0.9), weights
    if metric.predicts == "class":
        return np.r_[1, 5, random.choice([1, 2, 5], rows - 2)], random.choice([1, 2, 5, 6], rows), weights
    return np.r_[0, 1, random.integers(2, size=rows - 2)], random.integers(1, 20, rows) / 20, weights


@pytest.mark.parametrize("name", BY_HAND)
@given(SEEDS)
def test_each_metric_agrees_with_its_formula(name, seed):
    rows = sample(metrics.METRICS[name], seed)
    assert metrics.METRICS[name](*rows) == pytest.approx(BY_HAND[name](*rows), rel=1e-12, abs=1e-12)


@pytest.mark.parametrize("name", BY_HAND)
@given(SEEDS)
def test_no_constant_beats_the_best_constant(name, seed):
    metric = metrics.METRICS[name]
    y, _, w = sample(metric, seed)
    best = metric.baseline(y, w)
    assert best.score == pytest.approx(BY_HAND[name](y, [best.constant] * len(y), w), rel=1e-12, abs=1e-12)
    near = best.constant + np.array([-1e-4, 1e-4])
    candidates = {"number": np.r_[y, near, np.linspace(-0.8, 9, 30)], "class": range(7)}.get(
        metric.predicts, np.r_[near, np.linspace(0.02, 0.98, 15)]
    )
    sign = 1 if metric.higher_is_better else -1
    assert (
        max(sign * BY_HAND[name](y, [value] * len(y), w) for value in candidates) <= sign * best.score + 1e-10
    )


@given(SEEDS)
def test_multiclass_probabilities(seed):
    random = np.random.default_rng(seed)
    y, w = np.r_[0, 1, 2, random.integers(3, size=9)], random.random(12) + 0.1
    p = random.dirichlet([1, 1, 1], 12)
    assert metrics.logloss(y, p, w) == pytest.approx(mean_of(lambda a, b: -math.log(b[a]))(y, p, w))
    assert metrics.brier(y, p, w) == pytest.approx(mean_of(lambda a, b: sum(b**2) - 2 * b[a] + 1)(y, p, w))
    for metric in (metrics.logloss, metrics.brier):
        best = metric.baseline(y, w)
        assert best.constant == pytest.approx([w[y == label].sum() / w.sum() for label in range(3)])
        assert all(metric(y, [row] * 12, w) >= best.score for row in p[:3])


@given(SEEDS)
def test_kappa_with_a_cost_matrix_in_the_users_own_order(seed):
    random = np.random.default_rng(seed)
    classes, costs = ["low", "high", "mid"], (random.random((3, 3)) + 0.1) * (1 - np.eye(3))
    y, p, w = [*classes, *random.choice(classes, 7)], random.choice(classes, 10), random.random(10) + 0.1
    expected = kappa_with(lambda a, b: costs[classes.index(a), classes.index(b)])(y, p, w)
    assert metrics.cost_kappa(costs, classes)(y, p, w) == pytest.approx(expected, abs=1e-12)


def test_known_values():
    assert metrics.auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]) == 0.75
    assert metrics.r2([1, 2, 3], [0, 0, 0]) == 0
    assert metrics.accuracy([0, 1, 1], [0.2, 0.7, 0.4]) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("name", "labels", "predictions", "why"),
    [
        ("r2", [0, 0], [1, 1], "every label"),
        ("mape", [0, 1], [1, 1], "1 labels are 0"),
        ("rmsle", [1, 1], [1, -2], "predictions are -1 or less"),
        ("auc", [1, 1], [0.1, 0.2], "one class"),
        ("auc", [0, 1, 2], [0.1, 0.2, 0.3], "two classes"),
        ("logloss", [0, 1], [0.5, 1.5], "outside"),
        ("logloss", [0, 1], [[0.5, 0.9], [0.5, 0.5]], "add up to 1"),
        ("kappa", [1, 1], [1, 1], "one class"),
        ("qwk", ["a", "b"], ["a", "b"], "numbers"),
        ("accuracy", [0.5, 1], [1, 1], "fractions"),
        ("mse", [], [], "no rows"),
        ("mse", [1], [float("nan")], "not finite"),
    ],
)
def test_an_undefined_metric_says_why(name, labels, predictions, why):
    with pytest.raises(UndefinedMetricError, match=why):
        metrics.METRICS[name](labels, predictions)


def test_columns_of_objects_are_read_as_what_they_hold():
    assert metrics.auc(np.array([5, 10], object), [0.1, 0.9]) == 1
    assert metrics.accuracy(np.array([1, 0], object), np.array([1.0, 0.0], object)) == 1
    with pytest.raises(UndefinedMetricError, match="labels are missing"):
        metrics.accuracy(["up", None], ["up", "down"])
    with pytest.raises(UndefinedMetricError, match="batch needs one value for each label"):
        metrics.rank_ic([1, 2], [1, 2], batch=[0, 0, 1])
