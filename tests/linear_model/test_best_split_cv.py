import numpy as np
import pandas as pd
import pytest
from outcomes import smooth_spectra
from scipy.stats import false_discovery_control, norm
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sparsemble import BestSplitClassifierCV, BestSplitRegressor, BestSplitRegressorCV, load_model, save_model
from sparsemble._design.problem import TrainingData
from sparsemble._outcomes import read_response
from sparsemble._solvers.best_split.choice import count_correlated
from sparsemble.datasets import make_split_regression
from sparsemble.exceptions import SettingError, SparsembleWarning


@pytest.fixture
def data():
    return make_split_regression(30, 60, active_share=0.2, random_state=0)[:2]


@pytest.mark.parametrize("search", ["swap", "gradient", "marginal"])
def test_each_grid_point_has_the_error_that_scikit_learn_measures(data, search):
    X, y = data
    folds = KFold(3)
    grid = {"model_size": [2, 5], "max_sharing": [1, 3], "shrinkage": [0.0, 0.05]}
    model = BestSplitRegressorCV(**grid, n_models=3, search=search, rule="min", cv=folds).fit(X, y)
    results = model.cv_results_
    points = [{name: results[f"param_{name}"][point] for name in grid} for point in range(8)]
    untuned = [BestSplitRegressor(**point, n_models=3, search=search) for point in points]
    errors = [np.mean((cross_val_predict(one, X, y, cv=folds) - y) ** 2) for one in untuned]
    np.testing.assert_allclose(results["mean_error"], errors, rtol=1e-6)
    np.testing.assert_allclose(model.coef_, untuned[np.argmin(errors)].fit(X, y).coef_, atol=1e-7)


def test_the_untuned_estimator_repeats_the_chosen_grid_point(data):
    tuned = BestSplitRegressorCV(random_state=0).fit(*data)
    again = BestSplitRegressor(
        model_size=tuned.model_size_,
        max_sharing=tuned.max_sharing_,
        shrinkage=tuned.shrinkage_,
        slope=tuned.slope_,
    )
    np.testing.assert_array_equal(again.fit(*data).model_coefs_, tuned.model_coefs_)


def test_the_gradient_search_alone_is_the_published_method(data):
    model = BestSplitRegressorCV(search="gradient", cv=2, random_state=0).fit(*data)
    results = model.cv_results_
    assert set(results["param_model_size"]) == {9, 12, 15}
    assert set(results["param_max_sharing"]) == {1, 2, 3, 4, 5}
    assert not results["param_shrinkage"].any()
    assert results["mean_error"][model.best_index_] == pytest.approx(results["mean_error"].min())


@pytest.mark.parametrize("p", [8, 60, 700])
@pytest.mark.parametrize("seed", range(3))
def test_units_and_workers_change_nothing(p, seed):
    rng = np.random.default_rng(seed)
    X, y, _ = make_split_regression(30, p, n_test=10, random_state=seed)
    X[:, -2:] = X[:, :2]
    rescaled = (X + 100 * rng.normal(size=p)) * 10.0 ** rng.integers(-6, 7, p) * rng.choice([-1, 1], p)
    model = BestSplitRegressorCV(random_state=0).fit(X[:30], y[:30])
    other = BestSplitRegressorCV(random_state=0).fit(rescaled[:30], 1e4 - 1e3 * y[:30])
    np.testing.assert_allclose((1e4 - other.predict(rescaled[30:])) / 1e3, model.predict(X[30:]), atol=1e-6)
    parallel = BestSplitRegressorCV(random_state=0, n_jobs=2).fit(X[:30], y[:30])
    np.testing.assert_array_equal(parallel.model_coefs_, model.model_coefs_)


@pytest.mark.parametrize("rule", ["guarded", "min"])
def test_a_grid_point_that_one_fold_cannot_fit_is_never_chosen(data, rule):
    rows = np.arange(30)
    folds = [(rows[:25], rows[25:]), (rows[24:], rows[:24])]
    model = BestSplitRegressorCV(model_size=[1, 6], cv=folds, rule=rule).fit(*data)
    assert model.model_size_ == 1
    assert np.isinf(model.cv_results_["mean_error"][model.cv_results_["param_model_size"] == 6]).all()
    with pytest.raises(SettingError, match="too large for the training rows of a fold"):
        BestSplitRegressorCV(model_size=6, cv=folds).fit(*data)


def test_groups_reach_the_splitter(data):
    X, y = data
    groups = np.arange(30) % 6
    by_groups = BestSplitRegressorCV(cv=GroupKFold(3)).fit(X, y, groups=groups)
    by_rows = BestSplitRegressorCV(cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y)
    np.testing.assert_array_equal(by_groups.cv_results_["mean_error"], by_rows.cv_results_["mean_error"])


def test_it_works_in_a_pipeline_and_a_grid_search(data):
    pipeline = make_pipeline(StandardScaler(), BestSplitRegressorCV(random_state=0))
    search = GridSearchCV(pipeline, {"bestsplitregressorcv__n_models": [1, 3]}, cv=2).fit(*data)
    alone = BestSplitRegressorCV(n_models=search.best_estimator_[-1].n_models, random_state=0).fit(*data)
    np.testing.assert_allclose(search.predict(data[0]), alone.predict(data[0]))


def test_the_grid_grows_for_a_dense_signal_in_tall_data(rng):
    X = rng.normal(size=(1500, 120))
    y = X.sum(axis=1) / 3 + rng.normal(size=1500)
    model = BestSplitRegressorCV(random_state=0).fit(X[:1000], y[:1000])
    assert model.model_size_ == 120
    assert (
        model.score(X[1000:], y[1000:]) > RidgeCV().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) - 0.005
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("correlation", "active_share"), [(0.5, 0.2), (0.0, 0.03)])
def test_it_stays_within_five_percent_of_the_better_of_ridge_and_lasso(correlation, active_share):
    errors = []
    for seed in range(5):
        X, y, _ = make_split_regression(
            50, 100, correlation=correlation, active_share=active_share, n_test=500, random_state=seed
        )
        models = BestSplitRegressorCV(random_state=0), RidgeCV(np.logspace(-1, 4)), LassoCV(eps=0.02)
        errors.append(
            [np.mean((model.fit(X[:50], y[:50]).predict(X[50:]) - y[50:]) ** 2) for model in models]
        )
    ours, *peers = np.mean(errors, axis=0)
    assert ours < 1.05 * min(peers)


def test_the_classifier_learns_and_its_probabilities_are_calibrated():
    X, y, _ = make_split_regression(80, 100, active_share=0.2, n_test=2000, random_state=0)
    labels = np.where(y > 0.5, "ill", "well")
    model = BestSplitClassifierCV(random_state=0).fit(X[:80], labels[:80])
    accuracy = model.score(X[80:], labels[80:])
    assert accuracy > 0.78
    assert model.predict_proba(X[80:]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.07)


def test_the_count_of_correlated_columns_agrees_with_scipy(data):
    X, y = data
    z = np.arctanh(np.corrcoef(X.T, y)[-1, :-1]) * np.sqrt(27)
    expected = (false_discovery_control(2 * norm.sf(np.abs(z))) <= 0.3).sum()
    assert (
        count_correlated(TrainingData(X, read_response(y, len(y)), True, np.zeros(0, dtype=int)))
        == expected
        > 5
    )


def test_the_guarded_rule_often_predicts_the_mean_of_noise_and_never_that_of_a_signal():
    empty = {"noise": 0, "signal": 0}
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, noise = rng.normal(size=(50, 100)), rng.normal(size=50)
        for name, y in (("noise", noise), ("signal", noise + X[:, 0])):
            model = BestSplitRegressorCV(random_state=0).fit(X, y)
            if model.slope_ == 0:
                empty[name] += 1
                np.testing.assert_allclose(model.predict(X), y.mean())
    assert empty["noise"] >= 3
    assert empty["signal"] == 0


def test_classes_that_lie_far_apart_get_bold_probabilities_and_noise_gets_timid_ones(rng):
    X, labels = rng.normal(size=(240, 300)), np.arange(240) % 2
    timid = BestSplitClassifierCV(random_state=0).fit(X[:40], labels[:40])
    assert log_loss(labels[40:], timid.predict_proba(X[40:])) < 0.73
    X[:, :60] += 1.5 * labels[:, np.newaxis]
    bold = BestSplitClassifierCV(random_state=0).fit(X[:40], labels[:40])
    assert log_loss(labels[40:], bold.predict_proba(X[40:])) < 0.03
    assert timid.slope_ < 0.7 < 1.2 < bold.slope_


@pytest.mark.parametrize(("noise", "is_tried"), [(1e-3, True), (1.0, False)])
def test_slight_shrinkages_are_tried_where_collinear_columns_have_little_noise(rng, noise, is_tried):
    X = rng.normal(size=(60, 1)) + 0.03 * rng.normal(size=(60, 8))
    y = 30 * (X[:, 0] - X[:, 1]) * is_tried + X[:, 2] + noise * rng.normal(size=60)
    model = BestSplitRegressorCV(random_state=0).fit(X, y)
    slight = {value for value in model.cv_results_["param_shrinkage"] if value < 1e-3}
    assert slight == ({1e-5, 1e-7, 1e-9} if is_tried else set())
    assert (model.shrinkage_ in slight) == is_tried


def test_an_outlying_value_is_clipped_only_in_a_free_column_with_heavy_tails(rng, tmp_path):
    X = np.column_stack([rng.normal(size=100), rng.lognormal(sigma=1.5, size=(100, 2))])
    y = X.sum(axis=1) + 0.1 * rng.normal(size=100)
    save_model(BestSplitRegressorCV(always_include=[2], random_state=0).fit(X, y), tmp_path / "model.json")
    model, outlying = load_model(tmp_path / "model.json"), np.full((1, 3), 1e4)
    np.testing.assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_)
    with pytest.warns(SparsembleWarning, match="cells of 'x1' are extreme"):
        (prediction,) = model.predict(outlying)
    clipped = [1e4, X[:, 1].max() + np.ptp(X[:, 1]), 1e4]
    assert prediction == pytest.approx(clipped @ model.coef_ + model.intercept_)
    assert BestSplitRegressorCV(rule="min").fit(X, y).predict(outlying) == pytest.approx(3e4, rel=0.05)


def test_the_search_of_shrinkages_crosses_a_plateau(rng):
    X, y = smooth_spectra(200, 5, 1e-7, rng)
    model = BestSplitRegressorCV(random_state=0).fit(X[:60], y[:60])
    errors = pd.Series(model.cv_results_["mean_error"]).groupby(model.cv_results_["param_shrinkage"]).min()
    assert errors[1e-5] > 0.95 * errors[1e-3]
    assert model.score(X[60:], y[60:]) > 0.9
