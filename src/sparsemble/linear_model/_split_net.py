"""Split elastic nets: models that pay a penalty for sharing a variable."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sparsemble._design.ensemble import LinearEnsemble
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._settings import as_values, check_number
from sparsemble._solvers.elastic_net import ADEQUATE, PRECISE, tune_in_turn, warmed_up
from sparsemble._typing import RandomState, Splitter
from sparsemble.exceptions import SparsembleWarning
from sparsemble.linear_model._base import EnsembleEstimator
from sparsemble.linear_model._tasks import EnsembleClassifier, EnsembleRegressor


@dataclass(kw_only=True, eq=False, repr=False)
class _SplitNetBase(EnsembleEstimator):
    n_models: int = 5
    l1_ratio: float = 0.75
    fit_intercept: bool = True
    always_include: ArrayLike | None = None
    transforms: str | Sequence[str] | None = None
    gaps: str | Sequence[str] = "auto"
    treatment: str | int | None = None

    def _solve_at(self, problem: Problem, alpha: float, diversity: float) -> LinearEnsemble:
        l1_ratio = check_number("l1_ratio", self.l1_ratio, high=1)
        net = warmed_up(problem, self.n_models, l1_ratio, alpha, diversity)
        if not any(net.solve(alpha, diversity, tolerance) for tolerance in (PRECISE, ADEQUATE)):
            warnings.warn(
                f"Coordinate descent stopped short of the minimum at alpha={alpha:.3g}, as it can with very "
                "collinear or separable data. Raise alpha, or lower l1_ratio.",
                SparsembleWarning,
                stacklevel=2,
            )
        return LinearEnsemble.equally_weighted(net.models)


@dataclass(kw_only=True, eq=False, repr=False)
class _SplitNet(_SplitNetBase):
    alpha: float = 0.05
    diversity: float = 0.1

    def _solve(self, problem: Problem) -> LinearEnsemble:
        alpha, diversity = check_number("alpha", self.alpha), check_number("diversity", self.diversity)
        return self._solve_at(problem, alpha, diversity)


@dataclass(kw_only=True, eq=False, repr=False)
class _SplitNetCV(_SplitNetBase):
    alpha: ArrayLike | None = None
    diversity: ArrayLike | None = None
    cv: Splitter = 5
    n_jobs: int | None = None
    random_state: RandomState = None

    def _tune(self, data: TrainingData) -> None:
        l1_ratio = check_number("l1_ratio", self.l1_ratio, high=1)
        grids = _grid("alpha", self.alpha), _grid("diversity", self.diversity)
        points = np.array(tune_in_turn(self._folds(data), self.n_models, l1_ratio, *grids))
        names = "param_alpha", "param_diversity", "mean_error", "standard_error"
        self.cv_results_ = dict(zip(names, points.T.copy(), strict=True))
        self.best_index_ = int(self.cv_results_["mean_error"].argmin())
        self.alpha_, self.diversity_ = points[self.best_index_, :2].tolist()

    def _solve(self, problem: Problem) -> LinearEnsemble:
        return self._solve_at(problem, self.alpha_, self.diversity_)


def _grid(name: str, values: ArrayLike | None) -> list[float]:
    return [] if values is None else [check_number(name, value) for value in as_values(name, values)]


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
    family, positive
        As in `BestSplitClassifier`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. With more than two, `coef_` has a row for each.
    coef_, intercept_, model_coefs_, model_intercepts_, feature_counts_
        As in `SplitElasticNet`.
    """

    family: str = "auto"
    positive: Hashable = None


@dataclass(kw_only=True, eq=False, repr=False)
class SplitElasticNetCV(EnsembleRegressor, _SplitNetCV):
    """`SplitElasticNet` with its two penalties cross-validated in turn, until the error stops falling.

    Parameters
    ----------
    n_models, l1_ratio, family, fit_intercept, always_include
        As in `SplitElasticNet`.
    alpha : float, sequence of float or None, default=None
        The penalties to try. None is a log-spaced grid down from the one that empties the models.
    diversity : float, sequence of float or None, default=None
        The penalties of sharing to try. None is a log-spaced grid down from the one that makes the models
        disjoint, and 0.
    cv : int, splitter or iterable of splits, default=5
        The folds. A number gives shuffled folds that keep `groups` whole.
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
    family, positive
        As in `BestSplitClassifier`.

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
    positive: Hashable = None
