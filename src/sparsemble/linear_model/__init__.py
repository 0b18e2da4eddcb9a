"""Ensembles of sparse linear models, as scikit-learn estimators."""

from sparsemble.linear_model._best_split import (
    BestSplitClassifier,
    BestSplitClassifierCV,
    BestSplitRegressor,
    BestSplitRegressorCV,
)

__all__ = [
    "BestSplitClassifier",
    "BestSplitClassifierCV",
    "BestSplitRegressor",
    "BestSplitRegressorCV",
]
