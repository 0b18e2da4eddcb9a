import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import zscore
from sklearn.linear_model import ElasticNet
from sklearn.model_selection import KFold, cross_val_score

from sparsemble import SplitElasticNet, SplitElasticNetCV, SplitLogisticRegression, SplitLogisticRegressionCV
from sparsemble.datasets import make_split_regression
from sparsemble.exceptions import SettingError

SHAPES = [(30, 60), (90, 12)]


def standard_data(shape):
    X, y, _ = make_split_regression(*shape, active_share=0.4, random_state=2)
    return zscore(X), zscore(y)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_zero_diversity_is_scikit_learns_elastic_net(shape, l1_ratio):
    X, y = standard_data(shape)
    expected = ElasticNet(alpha=0.05, l1_ratio=l1_ratio, tol=1e-12, max_iter=100_000).fit(X, y).coef_
    model = SplitElasticNet(n_models=3, alpha=0.05, l1_ratio=l1_ratio, diversity=0).fit(X, y)
    np.testing.assert_allclose(model.model_coefs_, np.tile(expected, (3, 1)), atol=1e-5)


# The widest is solved on working sets.
@pytest.mark.parametrize("shape", [*SHAPES, (25, 2000)])
@pytest.mark.parametrize("estimator", [SplitElasticNet, SplitLogisticRegression])
@pytest.mark.parametrize(("l1_ratio", "diversity"), [(1.0, 0.0), (0.0, 0.02), (0.75, 0.1), (1.0, 5.0)])
def test_optimality_conditions_hold(shape, estimator, l1_ratio, diversity):
    X, y = standard_data(shape)
    y, mean = (y, lambda scores: scores) if estimator is SplitElasticNet else (y > 0.3, expit)
    model = estimator(n_models=3, alpha=0.03, l1_ratio=l1_ratio, diversity=diversity, always_include=[0])
    coefs = model.fit(X, y).model_coefs_
    residuals = y - mean(coefs @ X.T + model.model_intercepts_[:, np.newaxis])
    pulls = residuals @ X / len(y)
    np.testing.assert_allclose(residuals.mean(axis=1), 0, atol=1e-6)
    np.testing.assert_allclose(pulls[:, 0], 0, atol=1e-6)

    coefs, pulls = coefs[:, 1:], pulls[:, 1:] - 0.03 * (1 - l1_ratio) * coefs[:, 1:]
    thresholds = 0.03 * l1_ratio + diversity * (np.abs(coefs).sum(axis=0) - np.abs(coefs))
    used = coefs != 0
    assert used.any()
    np.testing.assert_allclose(pulls[used], (thresholds * np.sign(coefs))[used], atol=1e-6)
    assert (np.abs(pulls) <= thresholds + 1e-6).all()


def test_high_diversity_makes_the_models_disjoint():
    model = SplitElasticNet(diversity=100).fit(*standard_data(SHAPES[0]))
    assert model.feature_counts_.max() == 1
    assert model.model_coefs_.any(axis=1).all()


def test_tuning_errors_are_those_of_refitting_in_each_fold():
    X, y = standard_data(SHAPES[1])
    tuned = SplitElasticNetCV(alpha=[0.01, 0.3, 0.1], diversity=[0, 0.05], cv=KFold(3)).fit(X * 7, y * 3 + 1)
    results = tuned.cv_results_
    for alpha, diversity, error in zip(*list(results.values())[:3], strict=True):
        fixed = SplitElasticNet(alpha=alpha, diversity=diversity)
        scores = cross_val_score(fixed, X * 7, y * 3 + 1, cv=3, scoring="neg_mean_squared_error")
        assert error == pytest.approx(-scores.mean(), rel=5e-3)
    assert results["mean_error"][tuned.best_index_] == results["mean_error"].min()


@pytest.mark.parametrize(
    ("tuned", "fixed"),
    [(SplitElasticNetCV, SplitElasticNet), (SplitLogisticRegressionCV, SplitLogisticRegression)],
)
def test_the_tuned_fit_is_the_fixed_fit_at_its_choice(tuned, fixed):
    X, y = standard_data(SHAPES[0])
    y = y if fixed is SplitElasticNet else y > 0
    model = tuned(n_models=3, cv=3, random_state=0).fit(X, y)
    twin = fixed(n_models=3, alpha=model.alpha_, diversity=model.diversity_).fit(X, y)
    np.testing.assert_array_equal(model.model_coefs_, twin.model_coefs_)
    assert 0 in model.cv_results_["param_diversity"]
    assert not fixed(alpha=model.cv_results_["param_alpha"][0]).fit(X, y).coef_.any()


@pytest.mark.parametrize("estimator", [SplitElasticNet, SplitElasticNetCV])
@pytest.mark.parametrize("settings", [{"alpha": -1}, {"l1_ratio": 2}, {"diversity": np.nan}, {"alpha": []}])
def test_impossible_settings_are_named(estimator, settings):
    with pytest.raises(SettingError, match=next(iter(settings))):
        estimator(**settings).fit(*standard_data(SHAPES[1]))
