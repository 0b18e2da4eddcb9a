"""The methods that comparisons and studies run, by name."""

from functools import partial
from importlib.util import find_spec
from typing import Any

from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from sparsemble import linear_model
from sparsemble.evaluation._baselines import (
    OnTable,
    TunedPathClassifier,
    TunedPathRegressor,
    elastic_net_path,
    pls_path,
    ridge_path,
    stepwise_path,
)

BASELINE = "mean"


def regressors() -> dict[str, Any]:
    """Return an unfitted estimator of each method for a numeric response."""
    return {
        "best-split": linear_model.BestSplitRegressorCV(),
        "best-subset": linear_model.BestSplitRegressorCV(n_models=1),
        "stepwise-split": linear_model.StepwiseSplitRegressor(),
        "split-lasso": linear_model.SplitElasticNetCV(l1_ratio=1.0),
        "split-elastic-net": linear_model.SplitElasticNetCV(),
        "random-glm": linear_model.RandomGLMRegressor(),
        "stepwise": TunedPathRegressor(stepwise_path),
        "lasso": TunedPathRegressor(partial(elastic_net_path, 1.0)),
        "elastic-net": TunedPathRegressor(partial(elastic_net_path, 0.75)),
        "ridge": TunedPathRegressor(ridge_path),
        "pls": TunedPathRegressor(pls_path),
        "random-forest": OnTable(RandomForestRegressor(500, max_features=1 / 3, min_samples_split=6)),
        **_xgboost("XGBRegressor"),
        BASELINE: OnTable(DummyRegressor()),
    }


def classifiers() -> dict[str, Any]:
    """Return an unfitted estimator of each method for a response with two labels."""
    return {
        "best-split": linear_model.BestSplitClassifierCV(),
        "best-subset": linear_model.BestSplitClassifierCV(n_models=1),
        "split-lasso": linear_model.SplitLogisticRegressionCV(l1_ratio=1.0),
        "split-elastic-net": linear_model.SplitLogisticRegressionCV(),
        "random-glm": linear_model.RandomGLMClassifier(),
        "stepwise": TunedPathClassifier(stepwise_path),
        # scikit-learn's only solver for both of these problems, SAGA, is far too slow on wide tables.
        "lasso": linear_model.SplitLogisticRegressionCV(n_models=1, l1_ratio=1.0),
        "elastic-net": linear_model.SplitLogisticRegressionCV(n_models=1),
        "ridge": TunedPathClassifier(ridge_path),
        "pls": TunedPathClassifier(pls_path),
        "random-forest": OnTable(RandomForestClassifier(500)),
        **_xgboost("XGBClassifier"),
        BASELINE: OnTable(DummyClassifier()),
    }


def _xgboost(class_name: str) -> dict[str, Any]:
    if find_spec("xgboost") is None:
        return {}
    import xgboost

    return {"xgboost": OnTable(getattr(xgboost, class_name)(n_jobs=1))}
