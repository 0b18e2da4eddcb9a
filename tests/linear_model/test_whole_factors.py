from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression

from sparsemble import (
    BestSplitClassifier,
    BestSplitClassifierCV,
    BestSplitRegressor,
    BestSplitRegressorCV,
    BestSplitSurvivalCV,
)
from sparsemble.exceptions import SettingError


def table(rng, n=120, n_numbers=3, n_factors=5):
    shared = rng.normal(size=(n, 1))
    X = pd.DataFrame(rng.normal(size=(n, n_numbers)) + shared).add_prefix("x")
    for j, values in enumerate((rng.normal(size=(n, n_factors)) + shared).T):
        X[f"f{j}"] = pd.qcut(values, 4, labels=list("abcd"))
    return X, X["x0"] + 2 * (X["f1"] == "b") - 2 * X["f3"].isin(["a", "c"]) + rng.normal(size=n)


def used_levels(model):
    """The models x variables share of each variable's columns that a model uses."""
    coefs = model.model_coefs_.reshape(model.n_models, -1, len(model.coef_names_))
    variables = [name.split("=")[0] for name in model.coef_names_]
    return pd.DataFrame(coefs.any(axis=1).T).groupby(variables).mean().T


def test_one_model_is_the_best_subset_of_variables(rng):
    X, y = table(rng)

    def fitted(names):
        design = pd.get_dummies(X[list(names)], drop_first=True)
        return LinearRegression().fit(design, y).predict(design)

    best = min(combinations(X, 3), key=lambda names: np.sum((y - fitted(names)) ** 2))
    model = BestSplitRegressor(n_models=1, model_size=3, whole_factors=True).fit(X, y)
    assert tuple(model.used_features_) == best
    assert_allclose(model.predict(X), fitted(best), atol=1e-6)


def test_a_classifier_reaches_the_likelihood_of_its_variables(rng):
    X, y = table(rng)
    labels = y + 2 * rng.normal(size=len(y)) > 0
    model = BestSplitClassifier(n_models=1, model_size=2, whole_factors=True).fit(X, labels)
    design = pd.get_dummies(X[model.used_features_], drop_first=True)
    peer = LogisticRegression(C=1e9, tol=1e-10, max_iter=1000).fit(design, labels)
    assert_allclose(model.predict_proba(X), peer.predict_proba(design), atol=1e-4)


@pytest.mark.parametrize("kind", [BestSplitRegressorCV, BestSplitClassifierCV, BestSplitSurvivalCV])
def test_factors_are_whole_and_count_once_in_both_limits(rng, kind):
    X, y = table(rng, n_numbers=300, n_factors=12)
    y = {
        BestSplitClassifierCV: pd.qcut(y, 3, labels=list("uvw")),
        BestSplitSurvivalCV: pd.DataFrame({"event": y.index % 4 > 0, "time": np.exp(-y)}),
    }.get(kind, y)
    settings = {"model_size": [3, 4], "max_sharing": 2, "shrinkage": [0.001, 0.3], "always_include": ["f0"]}
    model = kind(whole_factors=True, cv=2, random_state=0, **settings).fit(
        X.mask(rng.random(X.shape) < 0.03), y
    )
    use = used_levels(model)
    assert use.isin([0, 1]).all(axis=None)
    assert use.pop("f0").all()
    assert (use.sum(axis=1) == model.model_size_).all()
    assert use.sum().max() == use["f3"].sum() == 2


def test_many_levels_of_noise_do_not_displace_a_real_variable(rng):
    X = pd.DataFrame({"noise": pd.Categorical(rng.integers(60, size=200)), "real": rng.normal(size=200)})
    y = 0.4 * X["real"] + rng.normal(size=200)
    model = BestSplitRegressor(n_models=1, model_size=1, whole_factors=True).fit(X, y)
    assert list(model.used_features_) == ["real"]


def test_what_cannot_be_kept_whole_is_refused(rng):
    X, y = table(rng, n=300)
    with pytest.raises(SettingError, match="needs the search 'swap'"):
        BestSplitRegressor(whole_factors=True, search="gradient").fit(X, y)
    with pytest.raises(SettingError, match="'town' has 101 levels"):
        BestSplitRegressor(whole_factors=True).fit(X.assign(town=pd.Categorical(y.index % 101)), y)
