"""Fits of every estimator and family, against the results that are stored beside this file.

A refactoring must leave them as they are. After a change that is meant to alter results, store them again:
`PYTHONPATH=tests python tests/golden/test_stored_fits.py`, and check that only the expected lines differ.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from outcomes import FAMILIES, outcome

import sparsemble as sp

STORED = Path(__file__).with_name("stored_fits.json")
EVERY_FAMILY = [*FAMILIES, "lognormal"]
NUMBERS, LABELS = ["gaussian", "poisson", "gamma", "lognormal"], ["binomial", "multinomial"]
ESTIMATORS = {
    "BestSplitRegressorCV": (NUMBERS, {}),
    "BestSplitClassifierCV": (LABELS, {}),
    "BestSplitSurvivalCV": (["cox"], {}),
    "BlendedRegressor": (["gaussian", "poisson"], {}),
    "BlendedClassifier": (LABELS, {}),
    "BlendedSurvival": (["cox"], {}),
    "SplitElasticNetCV": (["gaussian", "poisson"], {"n_models": 2}),
    "SplitLogisticRegressionCV": (["binomial"], {"n_models": 2}),
    "StepwiseSplitRegressor": (["gaussian"], {}),
    "RandomGLMRegressor": (["gaussian"], {"n_models": 5}),
    "RandomGLMClassifier": (["binomial"], {"n_models": 5}),
    "ConditionedSubsetSelector": (EVERY_FAMILY, {"n_passes": 30}),
    "RandomSubsetSelector": (["gaussian", "binomial", "cox"], {"n_subsets": 40, "threshold": 0.5}),
    "KnockoffSelector": (["gaussian", "binomial"], {"offset": 1, "fdr": 0.4, "n_draws": 2}),
    "LassoSelector": (["gaussian", "cox"], {}),
    "StepwiseSelector": (["gaussian", "multinomial"], {}),
}
VARIANTS = ["plain", "gaps and groups", "weights", "transformed", "robust", "assessed"]
CASES = [
    (name, family, variant)
    for name, (families, _) in ESTIMATORS.items()
    for family in families
    for variant in VARIANTS
    if {
        "weights": "Selector" not in name,
        "transformed": family == "gaussian",
        "robust": name.startswith("BestSplit") and family in ("gaussian", "binomial"),
        "assessed": name.startswith("BestSplit"),
    }.get(variant, True)
]


def results(name, family, variant):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 12))
    y = outcome("gamma" if family == "lognormal" else family, values, rng)
    X, by_row = pd.DataFrame(values).add_prefix("v"), {}
    model = getattr(sp, name)(**ESTIMATORS[name][1])
    settings = {"family": family, "random_state": 0}
    if variant == "gaps and groups":
        X = X.mask(rng.random(X.shape) < 0.05).assign(site=rng.choice(list("pqr"), 60))
        settings["always_include"] = ["v5"]
        by_row = {} if name in ("LassoSelector", "StepwiseSelector") else {"groups": np.arange(60) // 2}
    elif variant == "weights":
        by_row = {"sample_weight": rng.uniform(0.3, 2, 60)}
    settings |= {"transformed": {"transforms": "v1*=quantile"}, "robust": {"robust": True}}.get(variant, {})
    model.set_params(**{key: value for key, value in settings.items() if key in model.get_params()})
    with warnings.catch_warnings(action="ignore"):
        if variant == "assessed":
            metrics = sp.assess(model, X, y, groups=np.arange(60) // 2, cv=3, random_state=0).metrics
            return metrics.drop(columns="metric").fillna(-1).to_numpy().ravel()
        model.fit(X, y, **by_row)
        predictions = getattr(model, "predict_proba", model.predict)(X[:3])
    return np.r_[np.ravel(predictions), np.abs(model.coef_).sum(), len(model.used_features_)]


@pytest.fixture(scope="module")
def stored():
    return json.loads(STORED.read_text())


@pytest.mark.parametrize("case", CASES, ids=", ".join)
def test_a_fit_is_as_stored(case, stored):
    assert_allclose(results(*case), stored[", ".join(case)], rtol=1e-5, atol=1e-7)


if __name__ == "__main__":
    lines = (f'"{", ".join(case)}": {[float(f"{v:.8g}") for v in results(*case)]}' for case in CASES)
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
