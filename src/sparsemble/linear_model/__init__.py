"""Ensembles of sparse linear models, as scikit-learn estimators."""

from sparsemble.linear_model._best_split import (
    BestSplitClassifier,
    BestSplitClassifierCV,
    BestSplitRegressor,
    BestSplitRegressorCV,
    BestSplitSurvival,
    BestSplitSurvivalCV,
)
from sparsemble.linear_model._blend import BlendedClassifier, BlendedRegressor, BlendedSurvival
from sparsemble.linear_model._panel import PanelClassifier, PanelRegressor, PanelSurvival
from sparsemble.linear_model._random_glm import RandomGLMClassifier, RandomGLMRegressor
from sparsemble.linear_model._split_net import (
    SplitElasticNet,
    SplitElasticNetCV,
    SplitLogisticRegression,
    SplitLogisticRegressionCV,
)
from sparsemble.linear_model._stepwise_split import StepwiseSplitRegressor

__all__ = [
    "BestSplitClassifier",
    "BestSplitClassifierCV",
    "BestSplitRegressor",
    "BestSplitRegressorCV",
    "BestSplitSurvival",
    "BestSplitSurvivalCV",
    "BlendedClassifier",
    "BlendedRegressor",
    "BlendedSurvival",
    "PanelClassifier",
    "PanelRegressor",
    "PanelSurvival",
    "RandomGLMClassifier",
    "RandomGLMRegressor",
    "SplitElasticNet",
    "SplitElasticNetCV",
    "SplitLogisticRegression",
    "SplitLogisticRegressionCV",
    "StepwiseSplitRegressor",
]
