import numpy as np
import pandas as pd
import pytest

import sparsemble
from sparsemble._design.scaling import is_round_off
from sparsemble.exceptions import SparsembleWarning

MODELS = [
    sparsemble.BestSplitRegressorCV(random_state=0),
    sparsemble.SplitElasticNet(alpha=1e-3),
    sparsemble.RandomGLMRegressor(n_models=10, random_state=0),
]


@pytest.fixture
def table(rng):
    X = rng.normal(size=(80, 5))
    return X, X[:, 0] + 0.5 * rng.normal(size=80)


@pytest.mark.parametrize("model", MODELS)
def test_almost_empty_columns_get_no_coefficient(table, rng, model):
    X, y = table
    sparse = np.full((80, 20), np.nan)
    for column in sparse.T:
        rows = rng.choice(80, rng.integers(2, 6), replace=False)
        column[rows] = y[rows] - X[rows, 0]
    assert not model.fit(np.hstack([X, sparse]), y).coef_[5:].any()


def test_each_fold_counts_the_values_for_itself(table):
    X, y = table
    X[10:, 1] = np.nan
    X[:10, 1] = y[:10] - X[:10, 0]
    folds = [(np.delete(np.arange(80), rows), rows) for rows in np.arange(80).reshape(16, 5).T]
    model = sparsemble.BestSplitRegressorCV(n_models=1, model_size=2, shrinkage=0, cv=folds)
    with_column = model.fit(X[:, :2], y).cv_results_["mean_error"]
    np.testing.assert_allclose(with_column, model.fit(X[:, :1], y).cv_results_["mean_error"])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("as_text", [False, True])
def test_round_off_gets_no_coefficient(table, model, as_text):
    X, y = table
    level = np.float32(0.3)
    column = np.where(y > X[:, 0], level, np.nextafter(level, np.float32(1)))
    X[:, 4] = column.astype(str).astype(float) if as_text else column
    assert model.fit(X, y).coef_[4] == 0


def test_small_real_differences_are_no_round_off(rng):
    for values in (1.7e9 + rng.uniform(0, 100, 50), 20240101.0 + np.arange(9), 1e-9 * rng.normal(size=50)):
        assert not is_round_off(values)
    assert not is_round_off(np.array([1e6, 1e6 + 1]))


@pytest.mark.parametrize("spell", [int, "P{}".format])
def test_an_identifier_is_no_predictor_unless_it_is_made_a_factor(rng, spell):
    subjects = np.repeat(np.arange(30), 3)
    X = pd.DataFrame({"x": rng.normal(size=90), "patient_id": [spell(k) for k in subjects]})
    model = sparsemble.BestSplitRegressor()
    with pytest.warns(SparsembleWarning, match="'patient_id' .* groups"):
        assert model.fit(X, subjects / 3).used_features_.tolist() == ["x"]
    assert "patient_id" in model.fit(X.astype({"patient_id": "category"}), subjects / 3).used_features_
