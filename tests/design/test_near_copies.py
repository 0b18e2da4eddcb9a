import numpy as np
import pytest

import sparsemble
from sparsemble._design.imputation import LowRankImputer


def imputer_of(X, columns):
    return LowRankImputer.fit(X).with_near_copies(X, np.ones(len(X)), np.array(columns))


@pytest.mark.parametrize("width", [3, 22, 200, 5000])
@pytest.mark.parametrize("shared", [0, 1])
def test_a_twin_stands_in_at_any_width(rng, width, shared):
    X = rng.normal(size=(260, width)) + shared * rng.normal(size=(260, 1))
    X[:, 1] = 5 - 2 * X[:, 0] + 0.1 * rng.normal(size=260)
    new = X[60:].copy()
    new[:, 0] = np.nan
    errors = imputer_of(X[:60], [0]).fill(new)[:, 0] - X[60:, 0]
    assert np.mean(errors**2) < 0.01 * X[:, 0].var()


def test_the_best_twin_that_a_row_has_is_used(rng):
    X = rng.normal(size=(80, 2000))
    X[:, 1], X[:, 2] = X[:, 0] + 0.3 * rng.normal(size=80), X[:, 0]
    rows = np.zeros((3, 2000))
    rows[:, :3] = [[np.nan, 1, 2], [np.nan, 1, np.nan], [np.nan] * 3]
    np.testing.assert_allclose(imputer_of(X, [0]).fill(rows)[:, 0], [2, 0.92, 0], atol=0.2)


def test_chance_and_one_extreme_row_make_no_twins(rng):
    X = rng.normal(size=(40, 3000))
    X[0, :2] = 60
    assert len(imputer_of(X, range(20)).near_copies.columns) == 0


def test_a_saved_model_keeps_its_stand_ins(rng, tmp_path):
    X = rng.normal(size=(160, 200))
    X[:, 1] = 2 * X[:, 0] + 0.1 * rng.normal(size=160)
    y = X[:, 0] + 0.02 * rng.normal(size=160)
    model = sparsemble.BestSplitRegressor(n_models=1, model_size=1).fit(X[:60], y[:60])
    sparsemble.save_model(model, tmp_path / "model.json")
    X[:, 0] = np.nan
    assert model.used_features_.tolist() == ["x0"]
    assert sparsemble.load_model(tmp_path / "model.json").score(X[60:], y[60:]) > 0.98
