"""Searches, pipelines and selectors inside `assess` and `stability`."""

import numpy as np
import pytest
import sklearn
from outcomes import outcome
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, clone, is_classifier
from sklearn.ensemble import (
    AdaBoostRegressor,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, StratifiedGroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sparsemble import (
    BestSplitRegressor,
    KnockoffSelector,
    LassoSelector,
    StepwiseSelector,
    assess,
    compare,
    stability,
)
from sparsemble._outcomes import read_response
from sparsemble._outcomes.ranks import concordance
from sparsemble.exceptions import SettingError

FOLDS = KFold(3, shuffle=True, random_state=0)
SUBJECTS = np.arange(36) // 3


class Spy(TransformerMixin, RegressorMixin, BaseEstimator):
    """The first column is the subject, and the second the weight."""

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y, groups=None, sample_weight=None):
        assert (groups == X[:, 0]).all()
        np.testing.assert_allclose(X[:, 1], 1 if sample_weight is None else sample_weight)
        assert (np.unique(groups, return_counts=True)[1] == 3).all()
        self.mean_ = y.mean()
        return self

    def transform(self, X):
        return X

    def predict(self, X):
        return np.full(len(X), self.mean_)


def search(estimator, name="unused", **settings):
    return GridSearchCV(estimator, {name: [1, 2]}, error_score="raise", **settings)


@pytest.mark.parametrize(("routing", "weights"), [(False, None), (True, 0.5 + np.arange(36) % 2)])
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


@pytest.mark.parametrize(
    "selector", [LassoSelector(), StepwiseSelector(), KnockoffSelector(fdr=0.4, n_draws=2)]
)
def test_the_stability_of_a_base_selector(selector, rng):
    X = rng.normal(size=(120, 12))
    y = X[:, :6].sum(axis=1) * 2 + rng.normal(size=120)
    shares = stability(selector, X, y, n_subsamples=4, n_permutations=1, random_state=0).shares
    assert shares[:6].mean() > max(0.7, shares[6:].mean())


RIDGES = [("a", Ridge()), ("b", Ridge(alpha=30)), ("c", "drop")]
LOGISTIC = [("a", LogisticRegression()), ("b", LogisticRegression(C=0.1))]
BOOSTING = AdaBoostRegressor(Ridge(), n_estimators=3, random_state=0)
ENSEMBLES = [
    VotingRegressor(RIDGES),
    StackingRegressor(RIDGES, cv=3),
    BOOSTING,
    VotingClassifier(LOGISTIC, voting="soft"),
    StackingClassifier(LOGISTIC, cv=3),
    LogisticRegressionCV(Cs=[0.01, 1], cv=3),
    search(Ridge(), "alpha", cv=3, scoring="neg_mean_absolute_error"),
]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("is_piped", [False, True])
@pytest.mark.parametrize("model", ENSEMBLES, ids=lambda model: type(model).__name__)
def test_an_ensemble_is_fitted_with_the_weights_and_grouped_folds(model, is_piped, routing, rng):
    X, weights = rng.normal(size=(36, 3)), rng.integers(1, 5, 36)
    y, is_label = X[:, 0] + rng.normal(size=36), is_classifier(model)
    y, folds = (y > 0) * 1 if is_label else y, list(GroupKFold(2).split(X, groups=SUBJECTS))
    errors = np.empty(36)
    for train, test in folds:
        twin = clone(model)
        if "cv" in twin.get_params(deep=False):
            splitter = (StratifiedGroupKFold if is_label else GroupKFold)(3)
            twin.set_params(cv=list(splitter.split(X[train], y[train], SUBJECTS[train])))
        twin.fit(X[train], y[train], sample_weight=weights[train] / weights.mean())
        if is_label:
            errors[test] = -np.log(twin.predict_proba(X[test])[np.arange(len(test)), y[test]])
        else:
            errors[test] = (twin.predict(X[test]) - y[test]) ** 2
    model = make_pipeline("passthrough", model) if is_piped else model
    with sklearn.config_context(enable_metadata_routing=routing):
        found = assess(model, X, y, groups=SUBJECTS, sample_weight=weights, cv=folds)
    assert found.error == pytest.approx(np.average(errors, weights=weights))


@pytest.mark.parametrize("routing", [False, True])
def test_nested_ensembles_are_compared(routing, rng):
    X = rng.normal(size=(36, 3))
    members = [("own", BestSplitRegressor(model_size=1)), ("piped", make_pipeline(StandardScaler(), Ridge()))]
    methods = {
        "vote": VotingRegressor(members),
        "stack": StackingRegressor(members, cv=GroupKFold(2)),
        "searched": search(make_pipeline(StandardScaler(), BOOSTING), "adaboostregressor__n_estimators"),
        "searched stack": search(StackingRegressor(RIDGES, cv=2), "a__alpha", cv=GroupKFold(2)),
    }
    y, by_row = 3 * X[:, 0] + rng.normal(size=36), {"groups": SUBJECTS, "sample_weight": 1 + SUBJECTS % 2}
    with sklearn.config_context(enable_metadata_routing=routing):
        table = compare(X, y, methods=methods, cv=2, n_repeats=1, random_state=0, **by_row).table
    assert (table.set_index("method")["error"][list(methods)] < y.var() / 2).all()


def test_weights_that_one_voter_cannot_take_are_refused_and_may_be_left_out(rng):
    model, X = VotingRegressor([*RIDGES, ("k", KNeighborsRegressor())]), rng.normal(size=(36, 2))
    with pytest.raises(SettingError, match="takes no sample_weight"):
        assess(model, X, X[:, 0], sample_weight=1 + SUBJECTS)
    assert assess(model, X, X[:, 0], random_state=0).beats_baseline


class Unscored(BaseEstimator):
    """Predicts a risk or, with a sign of -1, a time."""

    def __init__(self, sign=1):
        self.sign = sign

    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return X[:, 0] if self.sign > 0 else np.exp(-X[:, 0])


class Scored(Unscored):
    def score(self, X, y):
        return concordance(read_response(y, len(y)), self.sign * self.predict(X))


@pytest.mark.parametrize("kind", [Scored, Unscored])
def test_a_predicted_time_is_not_taken_for_a_risk(kind, rng):
    X = rng.normal(size=(90, 3))
    y = outcome("cox", X, rng)
    with pytest.raises(SettingError, match="as times do"):
        assess(make_pipeline(StandardScaler(), kind(-1)), X, y)
    assert assess(kind(), X, y, random_state=0).metrics.set_index("metric")["value"]["concordance"] > 0.65


def test_a_models_own_score_settles_its_direction_however_bad_it_is(rng):
    X = rng.normal(size=(90, 3))
    y = outcome("cox", -X, rng)
    assert assess(Scored(), X, y, random_state=0).metrics.set_index("metric")["value"]["concordance"] < 0.35
    with pytest.raises(SettingError, match="as times do"):
        assess(Scored(-1), X, y)
