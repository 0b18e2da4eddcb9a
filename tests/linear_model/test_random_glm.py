from itertools import islice

import numpy as np
import pytest
from reference.stepwise_split import residual_squares
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from sparsemble import RandomGLMClassifier, RandomGLMRegressor
from sparsemble._outcomes import read_response
from sparsemble._solvers.forward import ForwardSearch, default_subset_size
from sparsemble.exceptions import SettingError


@pytest.mark.parametrize(("n_columns", "size"), [(1, 1), (10, 10), (100, 75), (300, 60), (1000, 200)])
def test_default_subset_size(n_columns, size):
    assert default_subset_size(n_columns) == size


def test_least_squares_steps_report_the_fall_in_deviance(rng):
    X, y = rng.normal(size=(30, 6)), rng.normal(size=30)
    chosen = []
    for column, fall in ForwardSearch(np.column_stack([np.ones(30), X]), read_response(y, 30), 1).steps():
        after, best = min((residual_squares(X, y, [*chosen, j]), j) for j in range(6))
        assert column - 1 == best
        assert fall == pytest.approx(30 * np.log(residual_squares(X, y, chosen) / after))
        chosen.append(best)
    assert len(chosen) == 6


def test_logistic_steps_find_the_signal_and_fit_as_scikit_learn_does(rng):
    X = np.column_stack([np.ones(400), rng.normal(size=(400, 8))])
    y = (rng.random(400) < expit(2 * X[:, 5] - X[:, 2])).astype(float)
    search = ForwardSearch(X, read_response(y, 400), 1)
    columns, falls = zip(*islice(search.steps(), 2), strict=True)
    assert columns == (5, 2)
    peer = LogisticRegression(tol=1e-10).fit(X[:, columns], y)
    np.testing.assert_allclose(search.fit(columns)[list(columns)], peer.coef_[0], atol=1e-4)
    gained = log_loss(y, np.full(400, y.mean())) - log_loss(y, peer.predict_proba(X[:, columns]))
    assert sum(falls) == pytest.approx(800 * gained, rel=1e-4)


def test_importance_counts_the_bags_that_use_a_variable(rng):
    X = rng.normal(size=(80, 8))
    model = RandomGLMRegressor(n_models=30, random_state=0).fit(X, 2 * X[:, 3] + rng.normal(size=80))
    assert model.feature_counts_[3] == 30
    assert np.delete(model.feature_counts_, 3).mean() < 15
    assert model.coef_[3] == pytest.approx(2, abs=0.3)


def test_out_of_bag_predictions_never_see_their_row_or_its_group(rng):
    X, y = np.repeat(rng.normal(size=(30, 60)), 3, axis=0), np.repeat(rng.normal(size=30), 3)
    model = RandomGLMRegressor(n_models=30, random_state=0)
    assert np.corrcoef(model.fit(X, y).oob_prediction_, y)[0, 1] > 0.8
    assert np.corrcoef(model.fit(X, y, groups=np.arange(90) // 3).oob_prediction_, y)[0, 1] < 0.4


def test_out_of_bag_predictions_of_one_bag_are_its_own_or_missing(rng):
    X = rng.normal(size=(40, 5))
    model = RandomGLMClassifier(n_models=1, random_state=0).fit(X, X[:, 0] > 0)
    left_out = ~np.isnan(model.oob_prediction_)
    assert 5 < left_out.sum() < 25
    np.testing.assert_allclose(model.oob_prediction_[left_out], model.predict_proba(X)[left_out, 1])


@pytest.mark.parametrize("setting", ["subset_size", "n_candidates"])
def test_limits_on_a_bag_hold_and_are_checked(rng, setting):
    X = rng.normal(size=(50, 9))
    model = RandomGLMRegressor(n_models=10, random_state=0, **{setting: 2}).fit(X, X.sum(axis=1))
    assert np.count_nonzero(model.model_coefs_, axis=1).max() == 2
    with pytest.raises(SettingError, match=setting):
        model.set_params(**{setting: 0}).fit(X, X[:, 0])
