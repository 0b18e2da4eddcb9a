"""Sparse, diverse, readable ensembles and variable selection for many variables and few rows."""

from importlib import import_module
from typing import Any

from sparsemble._version import __version__

# Names load on first use, so that `sparsemble --help` imports neither Numba nor scikit-learn.
_HOMES = {
    "BestSplitClassifier": "linear_model",
    "BestSplitClassifierCV": "linear_model",
    "BestSplitRegressor": "linear_model",
    "BestSplitRegressorCV": "linear_model",
    "RandomGLMClassifier": "linear_model",
    "RandomGLMRegressor": "linear_model",
    "SplitElasticNet": "linear_model",
    "SplitElasticNetCV": "linear_model",
    "SplitLogisticRegression": "linear_model",
    "SplitLogisticRegressionCV": "linear_model",
    "StepwiseSplitRegressor": "linear_model",
    "ConditionedSubsetSelector": "selection",
    "KnockoffSelector": "selection",
    "LassoSelector": "selection",
    "RandomSubsetSelector": "selection",
    "StepwiseSelector": "selection",
    "assess": "evaluation",
    "compare": "evaluation",
    "load_model": "io",
    "read_table": "io",
    "save_model": "io",
    "stability": "evaluation",
}
__all__ = ["__version__"]
__all__ += sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
