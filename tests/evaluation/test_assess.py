import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import KFold, RepeatedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sparsemble import BestSplitRegressor, assess
from sparsemble.exceptions import DataError

FOLDS = KFold(4, shuffle=True, random_state=0)


@pytest.fixture
def data(rng):
    X = rng.standard_normal((40, 3))
    return X, 2 * X[:, 0] + rng.standard_normal(40)


def test_regression_agrees_with_scikit_learn(data):
    X, y = data
    result = assess(LinearRegression(), X, y, cv=FOLDS)
    errors = (y - cross_val_predict(LinearRegression(), X, y, cv=FOLDS)) ** 2
    np.testing.assert_allclose(result.residuals**2, errors)
    assert result.error == pytest.approx(errors.mean())
    assert result.standard_error == pytest.approx(errors.std(ddof=1) * np.sqrt(1.5 / 40))
    mean = cross_val_predict(DummyRegressor(), X, y, cv=FOLDS)
    assert result.baseline_error == pytest.approx(np.mean((y - mean) ** 2))
    assert result.beats_baseline
    assert result.accuracy is None
    assert result.model_errors is None


def test_classification_agrees_with_scikit_learn(data):
    X, labels = data[0], np.where(data[1] > 0, "ill", "well")
    result = assess(LogisticRegression(), X, labels, cv=FOLDS)
    expected = cross_val_predict(LogisticRegression(), X, labels, cv=FOLDS, method="predict_proba")
    assert list(result.classes) == ["ill", "well"]
    assert result.error == pytest.approx(log_loss(labels, expected))
    assert result.accuracy == accuracy_score(labels, result.classes[expected.argmax(axis=1)])


def test_noise_does_not_beat_the_mean(data, rng):
    assert not assess(LinearRegression(), data[0], rng.standard_normal(40), random_state=0).beats_baseline


def test_repeating_the_folds_does_not_shrink_the_standard_error(data):
    once = assess(LinearRegression(), *data, cv=FOLDS)
    often = assess(LinearRegression(), *data, cv=RepeatedKFold(n_splits=4, n_repeats=9, random_state=0))
    assert often.standard_error == pytest.approx(once.standard_error, rel=0.2)
    assert (np.bincount(often.repeats) == 40).all()


def test_groups_keep_a_subjects_twin_out_of_training(data):
    X, y, subjects = np.repeat(data[0], 2, axis=0), np.repeat(data[1], 2), np.repeat(np.arange(40), 2)
    nearest = KNeighborsRegressor(1)
    assert (assess(nearest, X, y, random_state=0).residuals == 0).any()
    assert (assess(nearest, X, y, groups=subjects, random_state=0).residuals != 0).all()


class NeedsGroups(DummyRegressor):
    def fit(self, X, y, groups):
        assert (pd.factorize(groups)[0] == pd.factorize(X[:, 0])[0]).all()
        return super().fit(X, y)


@pytest.mark.parametrize("estimator", [NeedsGroups(), make_pipeline(FunctionTransformer(), NeedsGroups())])
def test_groups_reach_the_estimator(estimator, rng):
    subjects = rng.integers(8, size=30)
    result = assess(estimator, subjects[:, np.newaxis], rng.standard_normal(30), groups=subjects)
    assert (pd.Series(result.folds).groupby(subjects).nunique() == 1).all()


def test_a_class_of_one_gives_finite_errors(data):
    result = assess(LogisticRegression(), data[0], np.arange(40) == 7, random_state=0)
    assert np.isfinite(result.error)
    assert result.predictions[7] == pytest.approx(0.5 / 32)


def test_three_rows_are_enough_and_two_are_not(data):
    X, y = data
    assert len(assess(LinearRegression(), X[:3], y[:3]).predictions) == 3
    with pytest.raises(DataError, match="at least 3"):
        assess(LinearRegression(), X[:2], y[:2])


def test_the_seed_fixes_an_unseeded_estimator_on_any_number_of_workers(data):
    forest = ExtraTreesRegressor(3)
    first, second = (assess(forest, *data, random_state=1, n_jobs=n_jobs) for n_jobs in (1, 2))
    np.testing.assert_array_equal(first.predictions, second.predictions)


def test_each_single_model_has_its_own_error(data):
    X, y = data
    estimator = BestSplitRegressor(n_models=3, model_size=1, max_sharing=1)
    errors = [
        (estimator.fit(X[train], y[train]).predict_models(X[test]) - y[test, np.newaxis]) ** 2
        for train, test in FOLDS.split(X)
    ]
    np.testing.assert_allclose(assess(estimator, X, y, cv=FOLDS).model_errors, np.vstack(errors).mean(axis=0))
