"""Each family's loss against finite differences, and its fits against statsmodels and scikit-learn."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from outcomes import FAMILIES, best_split, outcome, split_net
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_gamma_deviance, mean_poisson_deviance, mean_squared_error

from sparsemble._outcomes import read_response

GLMS = {"poisson": sm.families.Poisson(), "gamma": sm.families.Gamma(sm.families.links.Log())}


@pytest.fixture
def X(rng):
    return rng.normal(size=(120, 4))


def full_model(family):
    return best_split(family, tuned=False, n_models=1, model_size=4)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("weighting", ["none", "whole", "fractions"])
def test_derivatives_agree_with_finite_differences(family, weighting, rng):
    X = rng.normal(size=(24, 3))
    weights = {"none": None, "whole": rng.integers(0, 4, 24), "fractions": rng.random(24)}[weighting]
    kind = "frequency_weight" if weighting == "whole" else "sample_weight"
    exposure = rng.uniform(1, 3, 24) if family in GLMS else None
    objective = read_response(
        outcome(family, X, rng), 24, family=family, exposure=exposure, **{kind: weights}
    ).loss
    scores = rng.normal(size=(1, objective.n_scores, 24))
    nudges = 1e-5 * np.eye(scores.size).reshape(-1, *scores.shape[1:])
    here, up, down = (objective.evaluate(scores + step) for step in (0, nudges, -nudges))
    assert_allclose(here.gradient.ravel(), (up.value - down.value) / 2e-5, atol=1e-8)
    hessian = (up.gradient - down.gradient).reshape(scores.size, -1) / 2e-5
    excess = np.diag(np.tile(here.curvature[0], objective.n_scores)) - hessian
    if objective.is_diagonal:
        assert_allclose(excess, 0, atol=1e-8)
    else:
        assert np.linalg.eigvalsh(excess).min() > -1e-8


@pytest.mark.parametrize("family", GLMS)
@pytest.mark.parametrize("make", [full_model, lambda family: split_net(family, False, n_models=1, alpha=0.0)])
def test_unpenalised_log_linear_fits_are_those_of_statsmodels(family, make, X, rng):
    y, exposure, weights = outcome(family, X, rng) * 1000, rng.uniform(1, 3, 120), rng.uniform(0.2, 2, 120)
    model = make(family).fit(X, y, sample_weight=weights, exposure=exposure)
    peer = sm.GLM(y, sm.add_constant(X), GLMS[family], exposure=exposure, var_weights=weights).fit(tol=1e-12)
    assert_allclose([model.intercept_, *model.coef_], peer.params, atol=1e-5)
    assert_allclose(model.predict(X, exposure=exposure), peer.fittedvalues, rtol=1e-4)


@pytest.mark.parametrize("make", [full_model, lambda family: split_net(family, False, n_models=1, alpha=0.0)])
def test_an_unpenalised_multinomial_fit_is_that_of_scikit_learn(make, X, rng):
    y = outcome("multinomial", X, rng)
    model, peer = make("multinomial").fit(X, y), LogisticRegression(C=1e12, tol=1e-12).fit(X, y)
    assert_allclose(model.coef_, peer.coef_, atol=1e-4)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-5)


def test_a_multinomial_lasso_meets_the_conditions_of_the_group_lasso(rng):
    X = rng.normal(size=(60, 30))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = outcome("multinomial", X, rng)
    model = split_net("multinomial", False, n_models=1, alpha=0.05, l1_ratio=1.0).fit(X, y)
    pulls = ((y[:, np.newaxis] == model.classes_) - model.predict_proba(X)).T @ X / 60
    used = model.coef_.any(axis=0)
    assert 3 <= used.sum() < 30
    assert (model.coef_[:, used] != 0).all()
    assert_allclose(
        pulls[:, used], 0.05 * model.coef_[:, used] / np.linalg.norm(model.coef_[:, used], axis=0), atol=1e-5
    )
    assert np.linalg.norm(pulls[:, ~used], axis=0).max() <= 0.05


def test_an_unpenalised_cox_fit_with_ties_is_that_of_statsmodels(X, rng):
    y = outcome("cox", X, rng)
    assert y["time"][y["event"]].duplicated().sum() > 30
    model = full_model("cox").fit(X, y)
    peer = sm.PHReg(y["time"], X, status=y["event"], ties="efron").fit()
    assert_allclose(model.coef_, peer.params, atol=1e-5)
    assert model.predict(X).mean() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("family", "metric"),
    [
        ("gaussian", mean_squared_error),
        ("poisson", mean_poisson_deviance),
        ("gamma", mean_gamma_deviance),
        ("binomial", log_loss),
        ("multinomial", log_loss),
    ],
)
def test_errors_are_scikit_learns_metrics(family, metric, X, rng):
    y = outcome(family, X, rng)
    response = read_response(y, 120, family=family)
    scores = rng.normal(size=(response.loss.n_scores, 120))
    predictions = response.outcome.predict(scores)
    assert response.loss.errors(scores).mean() == pytest.approx(metric(y, predictions))
    assert_allclose(softmax(response.outcome.link(predictions), axis=0), softmax(scores, axis=0))
    assert_allclose(response.outcome.predict(response.outcome.link(predictions)), predictions)
