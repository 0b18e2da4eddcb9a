"""Searches, pipelines and selectors inside `assess` and `stability`."""

import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sparsemble import KnockoffSelector, LassoSelector, StepwiseSelector, assess, stability
from sparsemble.exceptions import SettingError

FOLDS = KFold(3, shuffle=True, random_state=0)
SUBJECTS = np.arange(36) // 3


class Spy(TransformerMixin, RegressorMixin, BaseEstimator):
    """The first column is the subject, and the second the weight."""

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y, groups=None, sample_weight=None):
        assert (groups == X[:, 0]).all()
        assert (X[:, 1] == (1 if sample_weight is None else sample_weight)).all()
        assert (np.unique(groups, return_counts=True)[1] == 3).all()
        self.mean_ = y.mean()
        return self

    def transform(self, X):
        return X

    def predict(self, X):
        return np.full(len(X), self.mean_)


def search(estimator, name="unused", **settings):
    return GridSearchCV(estimator, {name: [1, 2]}, error_score="raise", **settings)


@pytest.mark.parametrize(("routing", "weights"), [(False, None), (True, 1 + np.arange(36) % 2)])
@pytest.mark.parametrize(
    "estimator",
    [
        search(Spy()),
        search(Spy(), cv=GroupKFold(2)),
        make_pipeline(Spy(), StandardScaler(), Ridge()),
        search(make_pipeline(Spy(), Ridge()), "ridge__alpha", cv=3),
    ],
)
def test_groups_and_weights_reach_every_part_and_no_inner_fold_divides_a_subject(
    estimator, routing, weights, rng
):
    X = np.column_stack([SUBJECTS, np.ones(36) if weights is None else weights])
    with sklearn.config_context(enable_metadata_routing=routing):
        result = assess(estimator, X, rng.normal(size=36), groups=SUBJECTS, sample_weight=weights, cv=2)
    assert np.isfinite(result.error)


def test_weights_that_the_last_step_cannot_take_are_refused(rng):
    with pytest.raises(SettingError, match="takes no sample_weight"):
        assess(
            make_pipeline(StandardScaler(), KNeighborsRegressor()),
            rng.random((36, 2)),
            rng.random(36),
            sample_weight=1 + SUBJECTS,
        )


@pytest.fixture
def labelled(rng):
    X = rng.normal(size=(45, 4))
    return X, np.where(X[:, 0] + rng.normal(size=45) > 0, "ill", "well")


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(class_weight={"ill": 5, "well": 1}),
        GridSearchCV(LogisticRegression(), {"class_weight": [{"ill": 5, "well": 1}]}, cv=2),
        StepwiseSelector(),
    ],
)
def test_labels_keep_their_weights_and_are_scored_by_log_loss(model, labelled):
    (X, y), expected = labelled, np.empty((45, 2))
    for train, test in FOLDS.split(X):
        expected[test] = model.fit(X[train], y[train]).predict_proba(X[test])
    assert assess(model, *labelled, cv=FOLDS).error == pytest.approx(log_loss(labelled[1], expected))


@pytest.mark.parametrize("selector", [LassoSelector, StepwiseSelector, KnockoffSelector])
def test_the_stability_of_a_base_selector(selector, rng):
    X = rng.normal(size=(120, 12))
    y = X[:, :6].sum(axis=1) * 2 + rng.normal(size=120)
    shares = stability(selector(), X, y, n_subsamples=4, n_permutations=1, random_state=0).shares
    assert shares[:6].mean() > max(0.7, shares[6:].mean())
