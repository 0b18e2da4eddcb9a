"""What every ensemble promises about gaps and factors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import sparsemble as sp
from sparsemble.exceptions import SparsembleWarning

ESTIMATORS = [
    sp.BestSplitRegressorCV(n_models=2, model_size=[3, 4], random_state=0),
    sp.BestSplitClassifier(n_models=2, model_size=3),
    sp.StepwiseSplitRegressor(n_models=2, random_state=0),
    sp.SplitElasticNet(n_models=2, alpha=0.2),
    sp.SplitLogisticRegression(n_models=2, alpha=0.1),
    sp.RandomGLMRegressor(n_models=3, random_state=0),
]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    common = rng.normal(size=(80, 1))
    X = pd.DataFrame(common + 0.3 * rng.normal(size=(80, 30))).add_prefix("x")
    X["site"] = rng.choice(["north", "south", "east"], 80)
    X["sex"] = rng.choice(["f", "m"], 80)
    X["smoker"] = pd.array(rng.random(80) < 0.5, dtype="boolean")
    y = X["x0"] + 3 * (X["site"] == "south") + (X["sex"] == "m") + 0.3 * rng.normal(size=80)
    return X, X.mask(rng.random(X.shape) < 0.1), y


@pytest.fixture(scope="module", params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def fit(request, data):
    y = data[2] > data[2].median() if is_classifier(request.param) else data[2]
    return lambda X: clone(request.param).fit(X, y)


@pytest.fixture(scope="module")
def model(fit, data):
    return fit(data[1])


def scores(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)


def test_a_row_s_prediction_does_not_depend_on_its_batch(model, data):
    X = data[1].iloc[:12]
    alone = [scores(model, X.iloc[[i]])[0] for i in range(len(X))]
    assert_allclose(alone, scores(model, X), atol=1e-10)


def test_unused_columns_change_nothing_when_the_used_ones_are_present(model, data):
    complete, gappy, _ = data
    used = list(model.used_features_)
    assert len(used) < complete.shape[1]
    expected = scores(model, complete)
    assert_allclose(scores(model, gappy.assign(**complete[used])), expected, atol=1e-12)
    assert_allclose(scores(model, complete[used[::-1]]), expected, atol=1e-12)


def test_correlated_columns_stand_in_for_ones_that_were_complete_in_training(fit, data):
    X = data[0]
    model = fit(X)
    lost = [name for name in model.used_features_ if name.startswith("x")][:3]
    filled, at_mean = (X.assign(**values) for values in (dict.fromkeys(lost, np.nan), X[lost].mean()))
    errors = [np.mean((scores(model, rows) - scores(model, X)) ** 2) for rows in (filled, at_mean)]
    assert errors[0] < 0.5 * errors[1]


def test_the_names_and_order_of_levels_do_not_matter(fit, model, data):
    X = data[1]
    renamed = X.assign(
        site=pd.Categorical(
            X["site"].map({"north": "z", "south": "a", "east": "k"}), ["k", "spare", "z", "a"]
        ),
        sex=pd.Categorical(X["sex"].map({"f": 2, "m": 1})),
    )
    assert_array_equal(scores(fit(renamed), renamed), scores(model, X))


def test_an_unseen_level_is_a_gap_with_a_warning(model, data):
    X = data[1]
    with pytest.warns(SparsembleWarning, match="'site'.*'west'"):
        unseen = scores(model, X.assign(site="west"))
    assert_array_equal(unseen, scores(model, X.assign(site=None)))


def test_the_summary_shows_levels_beneath_their_variable(model):
    table = model.summary()
    rows = table[table["variable"] == "site"]
    assert rows["level"].iloc[0] == ""
    assert sorted(rows["level"].iloc[1:]) == ["east", "north", "south"]
    assert_array_equal(np.diff(rows.index), 1)
