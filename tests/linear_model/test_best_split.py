import numpy as np
import pytest
from reference import subset_search as reference
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

from sparsemble import BestSplitClassifier, BestSplitRegressor
from sparsemble._design.problem import TrainingData
from sparsemble._outcomes import read_response
from sparsemble._solvers.best_split import published_search
from sparsemble._solvers.best_split.subsets import SubsetProblem
from sparsemble.datasets import make_split_regression
from sparsemble.exceptions import SettingError

SEARCHES = pytest.mark.parametrize("search", ["swap", "gradient", "marginal"])


def simulate(seed, n=30, p=40):
    X, y, _ = make_split_regression(n, p, scenario=1, active_share=0.3, random_state=seed)
    return reference.standardise(X, y)


def supports(model):
    return [np.flatnonzero(coefs).tolist() for coefs in model.model_coefs_]


@SEARCHES
@pytest.mark.parametrize("estimator", [BestSplitRegressor, BestSplitClassifier])
@pytest.mark.parametrize("seed", range(6))
def test_both_limits_hold_among_tied_columns(estimator, search, seed):
    rng = np.random.default_rng(seed)
    X, y = simulate(seed, p=6)
    X = np.column_stack([X, X, -X, X > 0])
    n_models, size = int(rng.integers(1, 7)), int(rng.integers(1, 9))
    sharing = int(rng.integers(1, n_models + 1))
    model = estimator(
        n_models=n_models, model_size=size, max_sharing=sharing, shrinkage=seed % 3 / 2, search=search
    ).fit(X, y > 0)
    used = model.model_coefs_ != 0
    assert used.any()
    assert used.sum(axis=1).max() <= size
    assert used.sum(axis=0).max() <= sharing
    np.testing.assert_allclose(model.coef_, model.model_coefs_.mean(axis=0), atol=1e-12)


@pytest.mark.parametrize(("n_models", "size"), [(1, 3), (2, 2)])
def test_tiny_problems_come_close_to_exhaustive_search(n_models, size):
    ratios = []
    for seed in range(30):
        X, y = simulate(seed, p=8)
        model = BestSplitRegressor(n_models=n_models, model_size=size, max_sharing=1).fit(X, y)
        found = ((y[:, np.newaxis] - model.predict_models(X)) ** 2).mean(axis=0).sum()
        ratios.append(found / reference.exhaustive_objective(X, y, size, disjoint_pair=n_models == 2))
    assert min(ratios) > 1 - 1e-9
    assert np.mean(ratios) < (1.005 if n_models == 1 else 1.03)
    assert np.mean(np.isclose(ratios, 1)) >= (0.9 if n_models == 1 else 0.3)


@pytest.mark.parametrize("shrinkage", [0.0, 0.5])
def test_models_are_rescaled_ridge_fits_that_no_exchange_improves(shrinkage):
    X, y = simulate(1, p=20)
    model = BestSplitRegressor(n_models=3, model_size=4, max_sharing=2, shrinkage=shrinkage).fit(X, y)
    models, grown = supports(model), reference.grow(X, y, 3, 4, 2, shrinkage)
    for g, members in enumerate(models):
        coefs, objective = reference.ridge(X, y, members, shrinkage)
        fit = X[:, members] @ coefs
        np.testing.assert_allclose(model.model_coefs_[g, members], coefs * (fit @ y) / (fit @ fit))
        assert objective <= reference.ridge(X, y, grown[g], shrinkage)[1] + 1e-12
        for rival in reference.neighbours(models, g, 2, 20):
            assert reference.ridge(X, y, rival, shrinkage)[1] >= objective


@pytest.mark.parametrize("sharing", [1, 3])
def test_the_gradient_search_ends_at_a_fixed_point_of_the_published_step(sharing):
    X, y = simulate(2)
    coefs = BestSplitRegressor(model_size=6, max_sharing=sharing, search="gradient").fit(X, y).model_coefs_
    assert (np.count_nonzero(coefs, axis=1) == 6).all()
    for g in range(5):
        np.testing.assert_allclose(reference.gradient_step(X, y, coefs, g, 6, sharing), coefs[g], atol=1e-7)


@pytest.mark.parametrize("binary", [False, True])
def test_no_gradient_step_raises_the_objective(binary, monkeypatch):
    X, y = simulate(3)
    y = y > 0 if binary else y
    problem = SubsetProblem(
        TrainingData(X, read_response(y, len(y)), True, np.zeros(0, dtype=int)).standardised()
    )
    model, objectives, project = problem.empty_fits(1, 1, 5)[0], [], published_search.project

    def record(*arguments):
        penalty = 0.1 * (model.coefs**2).sum() / 2
        objectives.append(problem.terms(problem.scores(model)).value[0] + penalty)
        return project(*arguments)

    monkeypatch.setattr(published_search, "project", record)
    published_search.descend(np.linalg.norm(X, 2) ** 2 / len(y), problem, 0.1, 5, model, np.ones(40, bool))
    assert len(objectives) > 30
    assert np.diff(objectives).max() <= 1e-12
    assert objectives[-1] < 0.8 * objectives[0]


def test_the_marginal_search_with_free_sharing_keeps_the_most_correlated_columns():
    X, y = simulate(4)
    model = BestSplitRegressor(model_size=4, max_sharing=5, search="marginal").fit(X, y)
    top = np.sort(np.argsort(-np.abs(X.T @ y))[:4])
    assert supports(model) == [top.tolist()] * 5
    np.testing.assert_allclose(model.coef_[top], LinearRegression().fit(X[:, top], y).coef_, atol=1e-6)


@SEARCHES
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_forced_columns_sit_in_every_model_outside_the_limits(search, fit_intercept):
    X, y = simulate(5)
    X, y = 3 * X + 1, y + 2
    model = BestSplitRegressor(
        model_size=3, max_sharing=1, always_include=[38, 39], search=search, fit_intercept=fit_intercept
    ).fit(X, y)
    for g, members in enumerate(supports(model)):
        assert members[3:] == [38, 39]
        expected = LinearRegression(fit_intercept=fit_intercept).fit(X[:, members], y)
        np.testing.assert_allclose(model.model_coefs_[g, members], expected.coef_, atol=1e-6)
        assert model.model_intercepts_[g] == pytest.approx(expected.intercept_, abs=1e-6)


def test_a_copy_of_a_forced_column_is_never_chosen():
    X, y = simulate(6, p=3)
    model = BestSplitRegressor(shrinkage=1.0, always_include=[0]).fit(np.column_stack([X, 2 * X[:, 0]]), y)
    assert model.feature_counts_.tolist() == [5, 5, 5, 0]


def test_screening_keeps_a_column_that_matters_only_beside_another(rng):
    X = rng.normal(size=(60, 3000))
    signal, nuisance = rng.normal(size=(2, 60))
    nuisance -= signal * (nuisance @ signal) / (signal @ signal)
    X[:, 10], X[:, 2000] = signal + nuisance, nuisance
    model = BestSplitRegressor(n_models=1, model_size=2).fit(X, signal)
    assert supports(model) == [[10, 2000]]


@SEARCHES
def test_an_unshrunk_classifier_is_logistic_regression_on_its_members(search, rng):
    X, y = simulate(7, n=200, p=10)
    labels = y + rng.normal(size=200) > 0.3
    model = BestSplitClassifier(n_models=2, model_size=3, always_include=[9], search=search).fit(X, labels)
    for g, members in enumerate(supports(model)):
        expected = LogisticRegression(C=1e12, tol=1e-10).fit(X[:, members], labels)
        np.testing.assert_allclose(model.model_coefs_[g, members], expected.coef_[0], atol=1e-5)
        assert model.model_intercepts_[g] == pytest.approx(expected.intercept_[0], abs=1e-5)


@pytest.mark.parametrize("shrinkage", [1e-5, 2.0])
def test_a_shrunk_classifier_keeps_moderate_odds_on_separable_data(shrinkage):
    X, _ = simulate(8)
    labels = X[:, 0] > 0
    X[:, 0] += 5 * labels
    model = BestSplitClassifier(n_models=1, model_size=1, shrinkage=shrinkage).fit(X, labels)
    assert 0.002 < log_loss(labels, model.predict_proba(X)) < 0.2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_size": 0}, "model_size is 0"),
        ({"model_size": 30}, "too large for 30 rows"),
        ({"max_sharing": 6}, "from 1 to 5"),
        ({"shrinkage": -1}, "shrinkage is -1"),
        ({"search": "best"}, "give one of 'swap'"),
        ({"n_models": 1000, "model_size": 6}, "limit is 5,000"),
    ],
)
def test_impossible_settings_name_the_remedy(settings, message):
    with pytest.raises(SettingError, match=message):
        BestSplitRegressor(**settings).fit(*simulate(0))
