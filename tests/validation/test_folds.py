from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.problem import TrainingData
from sparsemble._outcomes import read_response
from sparsemble._validation.folds import Folds

ALPHAS = (0.1, 10.0)
SPLITS = list(KFold(4).split(range(30)))


def ridge_path(problem):
    coefs = np.array([Ridge(alpha).fit(*problem.least_squares).coef_ for alpha in ALPHAS])
    return LinearModels.from_dense(coefs, np.zeros(len(ALPHAS)))


@pytest.fixture
def data(rng):
    X = (rng.normal(size=(30, 4)) + rng.normal(size=(30, 1))) * [1, 10, 100, 0.1] + 7
    y = 50 + 5 * X[:, 0] + rng.normal(size=30)
    return TrainingData(X, read_response(y, 30), True, np.empty(0, dtype=np.int64))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_scores_match_a_scikit_learn_pipeline(data, n_jobs):
    held_out = Folds(data, SPLITS, n_jobs).score(ridge_path)
    for cell, alpha in enumerate(ALPHAS):
        peer = cross_val_predict(
            make_pipeline(StandardScaler(), Ridge(alpha)), data.X, data.response.values, cv=SPLITS
        )
        errors = (peer - data.response.values) ** 2
        assert held_out.scores[cell, 0] == pytest.approx(peer)
        assert held_out.mean_errors[cell] == pytest.approx(errors.mean())
        assert held_out.standard_errors[cell] == pytest.approx(errors.std(ddof=1) / np.sqrt(30))


def test_a_held_out_row_never_reaches_its_folds_imputer_scaling_or_fit(data, rng):
    data.X[1:][rng.random((29, 4)) < 0.2] = np.nan
    changed = replace(data, X=data.X.copy(), response=read_response(data.response.values, 30))
    changed.X[0], changed.response.values[0] = 1000, -1000
    before, after = (Folds(version, SPLITS).score(ridge_path).scores.T for version in (data, changed))
    assert after[1:8] == pytest.approx(before[1:8])
    assert after[8:] != pytest.approx(before[8:])
    assert np.isnan(data.X).any()


def test_a_cell_that_one_fold_cannot_fit_has_infinite_error(data):
    def needs_23_rows(problem):
        return replace(
            ridge_path(problem), intercepts=np.array([[0], [0 if len(problem.X) >= 23 else np.nan]])
        )

    assert list(np.isinf(Folds(data, SPLITS).score(needs_23_rows).mean_errors)) == [False, True]
