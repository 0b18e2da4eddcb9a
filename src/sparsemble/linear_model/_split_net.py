"""Split elastic nets: models that pay a penalty for sharing a variable."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparsemble._design.ensemble import LinearEnsemble
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._settings import as_values, check_number
from sparsemble._solvers.elastic_net import ADEQUATE, PRECISE
from sparsemble._solvers.split_net_tuning import tune_in_turn, warmed_up
from sparsemble._typing import Floats, RandomState, Splitter
from sparsemble.exceptions import SparsembleWarning
from sparsemble.linear_model._base import EnsembleEstimator
from sparsemble.linear_model._tasks import EnsembleClassifier, EnsembleRegressor


@dataclass(kw_only=True, eq=False, repr=False)
class _SplitNet(EnsembleEstimator):
    n_models: int = 5
    alpha: float = 0.05
    l1_ratio: float = 0.75
    diversity: float = 0.1
    fit_intercept: bool = True
    always_include: Any = None
    transforms: str | Sequence[str] | None = None

    def _solve(self, problem: Problem) -> LinearEnsemble:
        alpha, diversity = check_number("alpha", self.alpha), check_number("diversity", self.diversity)
        return _fit(problem, self.n_models, check_number("l1_ratio", self.l1_ratio, high=1), alpha, diversity)


@dataclass(kw_only=True, eq=False, repr=False)
class _SplitNetCV(EnsembleEstimator):
    n_models: int = 5
    alpha: ArrayLike | None = None
    l1_ratio: float = 0.75
    diversity: ArrayLike | None = None
    cv: Splitter = 5
    fit_intercept: bool = True
    always_include: Any = None
    transforms: str | Sequence[str] | None = None
    n_jobs: int | None = None
    random_state: RandomState = None

    def _tune(self, data: TrainingData) -> None:
        l1_ratio = check_number("l1_ratio", self.l1_ratio, high=1)
        grids = _grid("alpha", self.alpha), _grid("diversity", self.diversity)
        cells = tune_in_turn(self._folds(data), self.n_models, l1_ratio, *grids)
        self.cv_results_ = {
            "param_alpha": np.array([cell.alpha for cell in cells]),
            "param_diversity": np.array([cell.diversity for cell in cells]),
            "mean_error": np.array([cell.mean_error for cell in cells]),
            "standard_error": np.array([cell.standard_error for cell in cells]),
        }
        self.best_index_ = int(self.cv_results_["mean_error"].argmin())
        best = cells[self.best_index_]
        self.alpha_, self.diversity_ = float(best.alpha), float(best.diversity)

    def _solve(self, problem: Problem) -> LinearEnsemble:
        return _fit(problem, self.n_models, float(self.l1_ratio), self.alpha_, self.diversity_)


def _grid(name: str, values: ArrayLike | None) -> Floats | None:
    if values is None:
        return None
    return np.array([check_number(name, value) for value in as_values(name, values)])


def _fit(problem: Problem, n_models: int, l1_ratio: float, alpha: float, diversity: float) -> LinearEnsemble:
    net = warmed_up(problem, n_models, l1_ratio, alpha, diversity)
    if not any(net.solve(alpha, diversity, tolerance) for tolerance in (PRECISE, ADEQUATE)):
        warnings.warn(
            f"Coordinate descent stopped short of the minimum at alpha={alpha:.3g}, as it can with very "
            "collinear or separable data. Raise alpha, or lower l1_ratio.",
            SparsembleWarning,
            stacklevel=2,
        )
    return LinearEnsemble.equally_weighted(net.models)


@dataclass(kw_only=True, eq=False, repr=False)
class SplitElasticNet(EnsembleRegressor, _SplitNet):
    """Elastic nets that are fitted together, and pay for sharing a variable (SplitReg).

    With X and y standardised, the models minimise::

        sum_g [ |y - X b_g|^2 / 2n + alpha (l1_ratio |b_g|_1 + (1 - l1_ratio) |b_g|^2 / 2) ]
            + diversity sum_{g<h} sum_j |b_gj b_hj|

    The objective is not convex, and the fit is a minimum in each model given the others.

    Parameters
    ----------
    n_models : int, default=5
        The number of models.
    alpha : float, default=0.05
        The strength of the elastic-net penalty.
    l1_ratio : float, default=0.75
        1 for lasso models, 0 for ridge.
    diversity : float, default=0.1
        The price of sharing. At 0 every model is the same elastic net.
    family : {"gaussian", "poisson", "gamma", "lognormal"}, default="gaussian"
        Least squares; or a model of the log of the mean, for counts or for positive amounts.
    fit_intercept : bool, default=True
        Whether to centre the data and fit an intercept.
    always_include : sequence of str or int, default=None
        Variables that every model holds, with no penalty.

    Attributes
    ----------
    coef_, intercept_
        The averaged model, in original units.
    model_coefs_, model_intercepts_, feature_counts_
        The single models, and how many of them use each column.
    """

    family: str = "gaussian"


@dataclass(kw_only=True, eq=False, repr=False)
class SplitLogisticRegression(EnsembleClassifier, _SplitNet):
    """`SplitElasticNet` for labels: the mean log loss takes the place of the squared error.

    With three or more labels the models are multinomial, and |b_gj| is the length of a variable's
    coefficients over the classes, so that it enters for all of them at once.

    Parameters
    ----------
    n_models, alpha, l1_ratio, diversity, fit_intercept, always_include
        As in `SplitElasticNet`.
    family : {"auto", "ordinal"}, default="auto"
        "ordinal" fits proportional odds to classes whose labels are numbers. An ordered pandas categorical
        gets them in any case. `strata`, in `fit`, gives two classes a conditional logistic regression.
    positive : label, default=None
        Which of two classes the coefficients, the summary and the reports describe. None is ``classes_[1]``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. With more than two, `coef_` has a row for each.
    coef_, intercept_, model_coefs_, model_intercepts_, feature_counts_
        As in `SplitElasticNet`.
    """

    family: str = "auto"
    positive: Any = None


@dataclass(kw_only=True, eq=False, repr=False)
class SplitElasticNetCV(EnsembleRegressor, _SplitNetCV):
    """`SplitElasticNet` with its two penalties cross-validated in turn, until the error stops falling.

    Parameters
    ----------
    n_models : int, default=5
        The number of models.
    alpha : float, sequence of float or None, default=None
        The penalties to try. None is a log-spaced grid down from the one that empties the models.
    l1_ratio : float, default=0.75
        1 for lasso models, 0 for ridge.
    diversity : float, sequence of float or None, default=None
        The prices of sharing to try. None is a log-spaced grid down from the one that makes the models
        disjoint, and 0.
    cv : int, splitter or iterable of splits, default=5
        The folds. A number gives shuffled folds that keep `groups` whole.
    family : {"gaussian", "poisson", "gamma", "lognormal"}, default="gaussian"
        Least squares; or a model of the log of the mean, for counts or for positive amounts.
    fit_intercept : bool, default=True
        Whether to centre the data and fit an intercept.
    always_include : sequence of str or int, default=None
        Variables that every model holds, with no penalty.
    n_jobs : int, default=None
        The number of folds to fit at once; -1 for every core.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the folds.

    Attributes
    ----------
    alpha_, diversity_ : float
        The chosen penalties.
    cv_results_ : dict of ndarray
        `param_alpha`, `param_diversity`, `mean_error` and `standard_error` of each pair tried, in order.
    best_index_ : int
        The chosen pair's place in `cv_results_`.
    coef_, intercept_, model_coefs_, model_intercepts_, feature_counts_
        As in `SplitElasticNet`.
    """

    family: str = "gaussian"


@dataclass(kw_only=True, eq=False, repr=False)
class SplitLogisticRegressionCV(EnsembleClassifier, _SplitNetCV):
    """`SplitLogisticRegression` with its penalties chosen by the log loss of stratified folds.

    Parameters
    ----------
    n_models, alpha, l1_ratio, diversity, cv, fit_intercept, always_include, n_jobs, random_state
        As in `SplitElasticNetCV`.
    family : {"auto", "ordinal"}, default="auto"
        "ordinal" fits proportional odds to classes whose labels are numbers. An ordered pandas categorical
        gets them in any case. `strata`, in `fit`, gives two classes a conditional logistic regression.
    positive : label, default=None
        Which of two classes the coefficients, the summary and the reports describe. None is ``classes_[1]``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. With more than two, `coef_` has a row for each.
    alpha_, diversity_, cv_results_, best_index_
        As in `SplitElasticNetCV`.
    coef_, intercept_, model_coefs_, model_intercepts_, feature_counts_
        As in `SplitElasticNet`.
    """

    family: str = "auto"
    positive: Any = None
