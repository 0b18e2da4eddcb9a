"""Stepwise split regression: disjoint models that compete for variables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from sparsemble._design.ensemble import LinearEnsemble
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._settings import check_choice, check_integer, check_number
from sparsemble._solvers.stepwise_split import (
    DEFAULT_THRESHOLDS,
    WEIGHTINGS,
    Stop,
    fit_models,
    split_variables,
)
from sparsemble._typing import RandomState, Splitter
from sparsemble.exceptions import SettingError
from sparsemble.linear_model._tasks import EnsembleRegressor

_L1_RATIOS = {"lasso": 1.0, "elastic_net": 0.75, "least_squares": None}


@dataclass(kw_only=True, eq=False, repr=False)
class StepwiseSplitRegressor(EnsembleRegressor):
    """Forward selection of several models from one pool of variables.

    In each round the model whose best candidate has the smallest p-value takes it, and no other model
    can. When every model has stopped, each is fitted on its own variables. A model that found none
    predicts the mean, so prefer ``weights="stacking"`` when few variables matter.

    Parameters
    ----------
    n_models : int, default=5
        The number of models. One gives plain forward selection.
    stop : {"p_value", "partial_r2", "r2", "adjusted_r2", "size"}, default="p_value"
        What a candidate must do to enter: have an F test's p-value below `threshold`; have a partial
        R^2 above it; raise R^2, or adjusted R^2, by more than it; or nothing, until `model_size`.
    threshold : float, default=None
        None is 0.05 for the p-value, 0.1 for partial R^2, 0.01 for R^2 and 0 for adjusted R^2.
    model_size : int, default=None
        The most variables in a model, under any `stop`. Models always stop short of saturation.
    final_fit : {"lasso", "elastic_net", "least_squares"}, default="lasso"
        The fit of each model. Penalties are cross-validated; the elastic net has ``l1_ratio=0.75``.
    weights : {"equal", "inverse_error", "stacking"}, default="equal"
        The models' weights: equal, inverse to their cross-validated errors, or by non-negative least
        squares on their out-of-fold predictions. They sum to 1.
    cv : int, splitter or iterable of splits, default=5
        The folds for `final_fit` and `weights`, in which each model's variables stay fixed.
    fit_intercept : bool, default=True
        Whether to centre the data and fit an intercept.
    always_include : sequence of str or int, default=None
        Variables that every model holds, with no penalty.
    gaps, treatment
        As in `BestSplitRegressor`.
    n_jobs : int, default=None
        The number of models to fit at once; -1 for every core.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the folds.

    Attributes
    ----------
    coef_, intercept_
        The averaged model, in original units.
    model_coefs_, model_intercepts_, model_weights_, feature_counts_
        The single models, their weights, and how many of them use each column.
    """

    n_models: int = 5
    stop: str = "p_value"
    threshold: float | None = None
    model_size: int | None = None
    final_fit: str = "lasso"
    weights: str = "equal"
    cv: Splitter = 5
    fit_intercept: bool = True
    always_include: ArrayLike | None = None
    gaps: str | Sequence[str] = "auto"
    treatment: str | int | None = None
    n_jobs: int | None = None
    random_state: RandomState = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's yardstick has one informative variable, which only one of the models may take.
        tags.regressor_tags.poor_score = self.n_models != 1 and self.weights != "stacking"
        return tags

    def _tune(self, data: TrainingData) -> None:
        check_choice("final_fit", self.final_fit, _L1_RATIOS)
        check_choice("weights", self.weights, WEIGHTINGS)
        # The problem holds only the rows that count.
        places = np.cumsum(data.response.weights > 0) - 1
        self._splits = [(places[train], places[test]) for train, test in self._folds(data).splits]

    def _solve(self, problem: Problem) -> LinearEnsemble:
        supports = split_variables(problem, self.n_models, self._stop())
        models, held_out = fit_models(
            problem, supports, _L1_RATIOS[self.final_fit], self._splits, self.n_jobs
        )
        tested = problem.response.take(np.concatenate([test for _, test in self._splits]))
        residuals = (tested.values - held_out.T) * np.sqrt(tested.shares * len(tested))
        return LinearEnsemble(models, WEIGHTINGS[self.weights](residuals.T))

    def _stop(self) -> Stop:
        statistic = check_choice("stop", self.stop, DEFAULT_THRESHOLDS)
        if statistic == "size" and (self.model_size is None or self.threshold is not None):
            raise SettingError("stop is 'size'; give model_size, and no threshold.")
        threshold = DEFAULT_THRESHOLDS[statistic] if self.threshold is None else self.threshold
        size = math.inf if self.model_size is None else check_integer("model_size", self.model_size)
        return Stop(statistic, check_number("threshold", threshold, high=1), size)
