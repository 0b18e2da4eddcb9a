"""The blend's dense members against scikit-learn."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

from sparsemble._design.problem import TrainingData
from sparsemble._outcomes import read_response
from sparsemble._solvers import ridge

CELL = 4


def path(method, X, y, forced=(), **by_row):
    data = TrainingData(X, read_response(y, len(y), **by_row), True, np.array(forced, dtype=np.int64))
    problem = data.standardised()
    return problem.in_original_units(ridge.RIDGES[method].path(problem, problem.x_scaling.scale))


@pytest.mark.parametrize(("shape", "tolerance"), [((30, 8), 1e-9), ((30, 80), 1e-9), ((230, 210), 1e-3)])
def test_unscaled_ridge_is_the_weighted_ridge_of_the_columns_as_given(shape, tolerance, rng):
    X, weights = rng.normal(size=shape) * rng.uniform(1, 3, shape[1]), rng.integers(1, 4, shape[0])
    y = X[:, :5].sum(axis=1) + rng.normal(size=len(X))
    penalty = ridge._PENALTIES[CELL] * weights.sum() * np.repeat(X, weights, axis=0).var(axis=0).sum()
    expected = Ridge(penalty).fit(X, y, sample_weight=weights).predict(X)
    models = path("unscaled ridge", X, y, frequency_weight=weights)
    np.testing.assert_allclose(models.scores(X)[CELL, 0], expected, atol=tolerance)
    np.testing.assert_allclose(models.scores(X)[-1], np.average(y, weights=weights))


def test_two_classes_get_the_direction_of_a_discriminant_analysis(rng):
    X = rng.normal(size=(80, 5)) + rng.normal(size=(80, 1))
    y = X[:, 0] - X[:, 1] + rng.normal(size=80) > 0
    ratios = path("ridge", X, y).coefs[-2, 0] / LinearDiscriminantAnalysis().fit(X, y).coef_[0]
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-4)
    assert 0.7 < ratios[0] < 1.3


@pytest.mark.parametrize("method", ridge.RIDGES)
def test_a_forced_column_is_not_shrunk(method, rng):
    X = rng.normal(size=(60, 10))
    assert path(method, X, 3 * X[:, 4], forced=[4]).dense(10)[0, 0, 4] == pytest.approx(3)


def test_reweighting_finds_a_few_columns_among_more_than_it_takes(rng, monkeypatch):
    monkeypatch.setattr(ridge, "_MOST_SCREENED", 100)
    X = rng.normal(size=(260, 400))
    y = X[:, 300:303].sum(axis=1) + 0.3 * rng.normal(size=260)
    errors = {
        method: np.mean((path(method, X[:60], y[:60]).scores(X[60:]) - y[60:]) ** 2, axis=-1).min()
        for method in ("ridge", "adaptive ridge")
    }
    assert errors["adaptive ridge"] < 0.3 * errors["ridge"]
