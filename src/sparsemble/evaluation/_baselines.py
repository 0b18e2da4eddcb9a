"""The usual methods, made to read the same tables and tune on the same folds as the ensembles.

scikit-learn's own `LassoCV` and its kin would scale outside their folds, and split groups.
"""

from collections.abc import Callable
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge, enet_path

from sparsemble._design.ensemble import LinearEnsemble, LinearModels
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._design.scaling import standardise
from sparsemble._estimator.base import TableEstimator
from sparsemble._estimator.inputs import as_frame, as_matrix
from sparsemble._solvers.forward import ForwardSearch, with_fixed_columns
from sparsemble._typing import Floats, Ints, RandomState, TableLike
from sparsemble.linear_model._base import EnsembleClassifier, EnsembleEstimator, EnsembleRegressor

_LASSO_SHARES = np.geomspace(1, 1e-3, 30)
_RIDGE_PENALTIES = np.geomspace(1e3, 1e-6, 19)
_MAX_COMPONENTS = 20
_MAX_STEPS = 50
# Beyond this many rows a forest is slow, and its trees are steadier.
_MANY_ROWS = 1000
_TREES_FOR_MANY_ROWS = 100


def elastic_net_path(l1_ratio: float, problem: Problem) -> LinearModels:
    """Return scikit-learn's elastic nets, at fixed shares of the alpha that empties the model."""
    top = max(np.abs(problem.y @ problem.X).max() / len(problem.y), 1e-8) / l1_ratio
    _, coefs, _ = enet_path(problem.X, problem.y, l1_ratio=l1_ratio, alphas=top * _LASSO_SHARES)
    return LinearModels.from_dense(coefs.T, np.zeros(len(_LASSO_SHARES)))


def ridge_path(problem: Problem) -> LinearModels:
    """Return scikit-learn's ridge or ridge logistic fits."""
    X, y, penalties = problem.X, problem.y, len(problem.y) * _RIDGE_PENALTIES
    if problem.loss.is_quadratic:
        ridge = Ridge(alpha=penalties, solver="svd").fit(X, np.tile(y[:, np.newaxis], len(penalties)))
        return LinearModels.from_dense(ridge.coef_, ridge.intercept_)
    if np.ptp(y) == 0:
        intercept = np.full(len(penalties), problem.loss.null_score(y))
        return LinearModels.from_dense(np.zeros((len(penalties), X.shape[1])), intercept)
    # The solution lies in the span of the rows, which has few dimensions when the table is wide.
    left, lengths, axes = np.linalg.svd(X, full_matrices=False)
    logistic, coefs, intercepts = LogisticRegression(warm_start=True), [], []
    for penalty in penalties:
        logistic.set_params(C=1 / penalty).fit(left * lengths, y)
        coefs.append(logistic.coef_[0] @ axes * X.any(axis=0))
        intercepts.append(logistic.intercept_[0])
    return LinearModels.from_dense(np.array(coefs), np.array(intercepts))


def pls_path(problem: Problem) -> LinearModels:
    """Return the fits on none, one and more of scikit-learn's partial least squares components."""
    X, y = problem.X, problem.y
    rotations = np.empty((X.shape[1], 0))
    if n_components := min(_MAX_COMPONENTS, int(np.linalg.matrix_rank(X))):
        rotations = PLSRegression(n_components, scale=False).fit(X, y).x_rotations_
        spreads = (X @ rotations).std(axis=0)
        rotations = rotations[:, spreads > 0] / spreads[spreads > 0] * X.any(axis=0, keepdims=True).T
    search = ForwardSearch(np.column_stack([np.ones(len(y)), X @ rotations]), y, problem.loss, 1)
    coefs = _nested_fits(search, list(range(1, rotations.shape[1] + 1)), _MAX_COMPONENTS)
    return LinearModels.from_dense(coefs[:, 1:] @ rotations.T, coefs[:, 0])


def stepwise_path(problem: Problem) -> LinearModels:
    """Return the fits after none, one and more steps of forward selection."""
    n_rows, n_columns = problem.X.shape
    design = with_fixed_columns(problem, np.arange(n_rows), np.arange(n_columns))
    search = ForwardSearch(design, problem.y, problem.loss, 1)
    order = [column for column, _ in islice(search.steps(), min(_MAX_STEPS, n_rows // 2))]
    coefs = _nested_fits(search, order, _MAX_STEPS)
    return LinearModels.from_dense(coefs[:, 1:], coefs[:, 0])


def _nested_fits(search: ForwardSearch, order: list[int], longest: int) -> Floats:
    """Return the fits on the first 0 to `longest` columns of `order`, the last repeated if it runs out."""
    fits = [search.fit([])]
    for size in range(1, longest + 1):
        fits.append(search.fit(order[:size], fits[-1]) if size <= len(order) else fits[-1])
    return np.array(fits)


class _TunedPath(EnsembleEstimator):
    n_models, fit_intercept, always_include, cv, n_jobs = 1, True, None, 5, None

    def __init__(self, path: Callable[[Problem], LinearModels], random_state: RandomState = None) -> None:
        self.path = path
        self.random_state = random_state

    def _tune(self, data: TrainingData, groups: ArrayLike | None) -> None:
        self.best_index_ = int(self._folds(data, groups).score(self.path).mean_errors.argmin())

    def _solve(self, problem: Problem) -> LinearEnsemble:
        path, best = self.path(problem), [self.best_index_]
        model = LinearModels(path.columns, path.coefs[best], path.intercepts[best])
        return LinearEnsemble.equally_weighted(model)


class TunedPathRegressor(EnsembleRegressor, _TunedPath):
    """The model of a path that has the least cross-validated squared error."""


class TunedPathClassifier(EnsembleClassifier, _TunedPath):
    """The model of a path that has the least cross-validated log loss."""


class OnTable(TableEstimator):
    """Gives a foreign estimator the design matrix of a table. It handles the gaps itself.

    Trees work in single precision, with fixed tolerances, so columns and response are brought near size 1.
    """

    def __init__(self, estimator: BaseEstimator) -> None:
        self.estimator = estimator

    def fit(self, X: TableLike, y: ArrayLike) -> Self:
        """Fit a copy of the estimator."""
        design, response = self._read_training_table(X, y)
        self.estimator_ = clone(self.estimator)
        if len(design) > _MANY_ROWS and (n_trees := getattr(self.estimator_, "n_estimators", None)):
            self.estimator_.set_params(n_estimators=min(n_trees, _TREES_FOR_MANY_ROWS))
        self._x_units = _units(design)
        self._y_unit = 1.0 if is_classifier(self.estimator) else _units(response[:, np.newaxis])[0]
        self.estimator_.fit(design / self._x_units, response / self._y_unit)
        return self

    def predict(self, X: TableLike) -> Floats:
        """Return the estimator's predictions."""
        return self.estimator_.predict(self._design(X)).astype(np.float64) * self._y_unit

    def predict_proba(self, X: TableLike) -> Floats:
        """Return the estimator's probabilities."""
        return self.estimator_.predict_proba(self._design(X))

    def predict_models(self, X: TableLike) -> Floats:
        """Return the predictions of a regression forest's trees; of anything else, no column."""
        design = self._design(X).astype(np.float32)
        if not isinstance(self.estimator_, RandomForestRegressor):
            return np.empty((len(design), 0))
        return np.column_stack([tree.predict(design) for tree in self.estimator_]) * self._y_unit

    def _design(self, X: TableLike) -> Floats:
        frame = as_frame(X)
        return (as_matrix(X) if frame is None else self._recipe.encode(frame)) / self._x_units

    def _used_variables(self) -> Ints:
        importances: Any = getattr(self.estimator_, "feature_importances_", 0)
        return np.unique(self._recipe.owners[np.flatnonzero(np.nan_to_num(importances))])


def _units(X: Floats) -> Floats:
    """Return a power of 2 near each column's spread. Dividing by it rounds nothing."""
    return np.ldexp(1.0, np.frexp(standardise(X)[1].scale)[1])
