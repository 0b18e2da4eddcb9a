"""What every public ensemble must do: scikit-learn's checks, saving, and awkward data."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparsemble import linear_model, load_model, save_model
from sparsemble.exceptions import DataError, SettingError

QUICK = {"n_models": 3, "cv": 2, "random_state": 0}


def quick(name):
    estimator = getattr(linear_model, name)()
    return estimator.set_params(**{key: QUICK[key] for key in QUICK.keys() & estimator.get_params()})


ENSEMBLES = [quick(name) for name in linear_model.__all__ if "Survival" not in name]


def those(condition):
    chosen = [ensemble for ensemble in ENSEMBLES if condition(ensemble)]
    return pytest.mark.parametrize("model", chosen, ids=lambda model: type(model).__name__, indirect=True)


every_ensemble = those(lambda model: True)
every_linear_ensemble = those(lambda model: "n_models" in model.get_params())
every_classifier = those(is_classifier)


@pytest.fixture
def model(request):
    return clone(request.param)


@pytest.fixture
def X(rng):
    return rng.normal(size=(40, 12)) + rng.normal(size=(40, 1))


@pytest.fixture
def y(model, X, rng):
    signal = X[:, :4].sum(axis=1) + rng.normal(size=len(X))
    return (signal > 0).astype(int) if is_classifier(model) else signal


def scores(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)


def expected_failures(estimator):
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks, "sample weights are relative, and frequency weights count copies")


@parametrize_with_checks(ENSEMBLES, expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every_ensemble
def test_a_saved_model_predicts_the_same_from_gaps_and_factors(model, X, y, rng, tmp_path):
    table = pd.DataFrame(np.where(rng.random(X.shape) < 0.1, np.nan, X)).add_prefix("gene")
    table["site"] = rng.choice(["a", "b", "c"], len(X))
    save_model(model.fit(table, y), tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict_models(table), model.predict_models(table))
    assert np.corrcoef(scores(loaded, table), y)[0, 1] > 0.6


@every_linear_ensemble
def test_the_ensemble_is_the_average_of_its_models(model, X, y):
    model.fit(X, y)
    np.testing.assert_allclose(model.coef_, model.model_weights_ @ model.model_coefs_)
    np.testing.assert_allclose(scores(model, X), X @ model.coef_ + model.intercept_)
    assert model.model_coefs_.shape == (3, 12)


@every_ensemble
def test_units_change_nothing(model, X, y):
    moved = (X + 100) * np.geomspace(1e-9, 1e9, X.shape[1])
    scale = 1 if is_classifier(model) else 1e6
    expected = scores(model.fit(X, y), X)
    np.testing.assert_allclose(scores(model.fit(moved, y * scale), moved) / scale, expected, atol=1e-4)


@every_ensemble
def test_constant_and_empty_columns_are_unused_and_duplicates_harmless(model, X, y):
    X = np.column_stack([np.full(len(X), 0.1), np.full(len(X), np.nan), X, X[:, :2]])
    assert not model.fit(X, y).feature_counts_[:2].any()
    assert np.corrcoef(scores(model, X), y)[0, 1] > 0.6
    assert np.abs(model.coef_).max() < 100


@every_ensemble
def test_with_no_varying_column_it_predicts_about_the_mean(model, y):
    X = np.ones((len(y), 3))
    assert not model.fit(X, y).coef_.any()
    assert model.predict_models(X).mean() == pytest.approx(y.mean(), abs=0.4 * y.std())


@those(lambda model: not is_classifier(model))
def test_a_constant_response_is_predicted_exactly(model, X):
    np.testing.assert_allclose(model.fit(X, np.full(len(X), 0.3)).predict(X + 1), 0.3)


@every_ensemble
@pytest.mark.parametrize("shape", [(2, 1), (3, 30), (5, 2), (40, 1)])
def test_tiny_tables_give_finite_results(model, rng, shape):
    X = rng.normal(size=shape)
    assert np.isfinite(model.fit(X, np.arange(len(X)) % 2).predict_models(X)).all()


@every_linear_ensemble
def test_forced_variables_are_in_every_model(model, X, y):
    assert (model.set_params(always_include=[7, 9]).fit(X, y).feature_counts_[[7, 9]] == 3).all()


@every_ensemble
def test_a_forced_factor_or_every_column_can_be_forced(model, X, y):
    table = pd.DataFrame({"dose": X[:, 0], "site": np.resize(["a", "b", "c"], len(X))})
    for forced in (["site"], ["site", "dose"]):
        assert set(forced) <= set(
            model.set_params(always_include=forced)
            .fit(table, y)
            .shared_features(min(3, len(model.model_weights_)))
        )
        assert np.abs(model.model_coefs_).max() < 100


@every_linear_ensemble
def test_without_an_intercept_the_origin_scores_zero(model, X, y):
    assert not model.set_params(fit_intercept=False).fit(X + 1, y).model_intercepts_.any()
    assert model.coef_.any()


@those(lambda model: "n_jobs" in model.get_params())
def test_workers_change_nothing(model, X, y):
    expected = model.fit(X, y).model_coefs_
    np.testing.assert_array_equal(model.set_params(n_jobs=2).fit(X, y).model_coefs_, expected)


@those(lambda model: "cv" in model.get_params())
def test_groups_reach_the_splitter(model, X, y):
    groups = np.arange(len(y)) // 4
    expected = model.set_params(cv=list(GroupKFold(2).split(X, y, groups))).fit(X, y).coef_
    np.testing.assert_array_equal(model.set_params(cv=GroupKFold(2)).fit(X, y, groups).coef_, expected)


@every_ensemble
def test_bad_input_gets_the_packages_own_errors(model, X, y):
    with pytest.raises(DataError, match="infinite"):
        model.fit(np.where(X > 2, np.inf, X), y)
    with pytest.raises(DataError, match="39"):
        model.fit(X, y[1:])


@every_linear_ensemble
def test_no_models_are_refused(model, X, y):
    with pytest.raises(SettingError, match="n_models"):
        model.set_params(n_models=0).fit(X, y)


@every_classifier
def test_any_two_labels_give_the_same_probabilities(model, X, y):
    expected = model.fit(X, y).predict_proba(X)
    labels = np.array(["normal", "tumour"])[y]
    np.testing.assert_allclose(model.fit(X, labels).predict_proba(X), expected)
    assert (model.predict(X) == labels).mean() > 0.75


@every_classifier
@pytest.mark.parametrize("n_rare", [20, 3, 1])
def test_separable_classes_however_rare_give_finite_results(model, X, n_rare):
    y = np.arange(len(X)) < n_rare
    X = X + 20 * y[:, np.newaxis]
    probabilities = model.fit(X, y).predict_proba(X)
    assert np.isfinite(model.model_coefs_).all()
    assert (probabilities > 0).all()
    assert probabilities[y, 1].min() >= probabilities[~y, 1].max()


def test_random_glm_refuses_three_classes_and_names_what_takes_them(X):
    with pytest.raises(DataError, match=r"3 classes.*BestSplitClassifierCV"):
        linear_model.RandomGLMClassifier().fit(X, np.arange(len(X)) % 3)
