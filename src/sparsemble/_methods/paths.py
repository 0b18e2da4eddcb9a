"""The usual linear methods, each as a path of models for the same folds that tune the ensembles.

scikit-learn's own `LassoCV` and its kin would scale outside their folds, and split groups.
"""

from itertools import islice

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.problem import Problem
from sparsemble._solvers.best_split.subsets import SubsetProblem
from sparsemble._solvers.elastic_net import ROUGH, SplitNet, alpha_grid
from sparsemble._solvers.forward import ForwardSearch, with_fixed_columns
from sparsemble._solvers.newton import newton_fit_all
from sparsemble._typing import Floats

_N_ALPHAS, _ALPHA_DEPTH = 30, 1e-3
# Least squares can afford this, and on spectra a rougher fit would handicap the peer.
_TOLERANCE = 1e-8
_RIDGE_PENALTIES = np.geomspace(1e3, 1e-6, 19)
_MAX_COMPONENTS = 20
_MAX_STEPS = 50


def null_path(problem: Problem) -> LinearModels:
    """Return the one model that uses no variable."""
    intercepts = problem.response.loss.null_scores()[np.newaxis]
    return LinearModels.from_dense(np.zeros((*intercepts.shape, 0)), intercepts)


def elastic_net_path(l1_ratio: float, problem: Problem) -> LinearModels:
    """Return elastic nets, down from the alpha that empties the model."""
    alphas = alpha_grid(problem, l1_ratio, _N_ALPHAS, _ALPHA_DEPTH)
    tolerance = _TOLERANCE if problem.objective.is_quadratic else ROUGH
    return SplitNet(problem, 1, l1_ratio).path([(alpha, 0.0) for alpha in alphas], tolerance)


def ridge_path(problem: Problem) -> LinearModels:
    """Return ridge fits: scikit-learn's, for least squares."""
    if problem.objective.is_quadratic:
        X, y = problem.least_squares
        ridge = Ridge(alpha=len(y) * _RIDGE_PENALTIES, solver="svd", fit_intercept=False)
        return LinearModels.from_dense(ridge.fit(X, np.tile(y[:, np.newaxis], len(ridge.alpha))).coef_, 0.0)
    # The solution lies in the span of the rows, which has few dimensions when the table is wide.
    left, lengths, axes = np.linalg.svd(problem.X, full_matrices=False)
    design = np.column_stack([np.ones(len(left)), left * lengths])
    is_penalised = (np.arange(design.shape[1]) > 0) * max(problem.objective.unit, 1)
    fits: list[Floats] = []
    for penalty in _RIDGE_PENALTIES:
        fits.append(
            newton_fit_all(design, problem.objective, penalty * is_penalised, fits[-1] if fits else None)
        )
    coefs = np.array(fits)
    return LinearModels.from_dense(coefs[..., 1:] @ axes * problem.X.any(axis=0), coefs[..., 0])


def pls_path(problem: Problem) -> LinearModels:
    """Return the fits on none, one and more of scikit-learn's partial least squares components."""
    X, rotations = problem.X, np.empty((problem.X.shape[1], 0))
    rows = problem.weighted(
        np.column_stack([X, SubsetProblem(problem).null_pulls[0] / problem.response.shares])
    )
    if problem.response.is_weighted:
        # PLSRegression takes no weights, and would centre the rows again. With their mirror image it cannot.
        rows = np.vstack([rows, -rows])
    if n_components := min(_MAX_COMPONENTS, int(np.linalg.matrix_rank(X))):
        rotations = PLSRegression(n_components, scale=False).fit(rows[:, :-1], rows[:, -1]).x_rotations_
        spreads = (rows[:, :-1] @ rotations).std(axis=0)
        rotations = rotations[:, spreads > 0] / spreads[spreads > 0] * X.any(axis=0, keepdims=True).T
    search = ForwardSearch(np.column_stack([np.ones(len(X)), X @ rotations]), problem.response, 1)
    coefs = _nested_fits(search, list(range(1, rotations.shape[1] + 1)), _MAX_COMPONENTS)
    return LinearModels.from_dense(coefs[:, 1:] @ rotations.T, coefs[:, 0])


def stepwise_path(problem: Problem) -> LinearModels:
    """Return the fits after none, one and more steps of forward selection."""
    n_rows, n_columns = problem.X.shape
    design = with_fixed_columns(problem, np.arange(n_rows), np.arange(n_columns))
    search = ForwardSearch(design, problem.response, 1)
    order = [column for column, _ in islice(search.steps(), min(_MAX_STEPS, problem.response.size // 2))]
    coefs = _nested_fits(search, order, _MAX_STEPS)
    return LinearModels.from_dense(coefs[:, 1:], coefs[:, 0])


def _nested_fits(search: ForwardSearch, order: list[int], longest: int) -> Floats:
    """Return the fits on the first 0 to `longest` columns of `order`, the last repeated if it runs out."""
    fits = [search.fit([])]
    for size in range(1, longest + 1):
        fits.append(search.fit(order[:size], fits[-1]) if size <= len(order) else fits[-1])
    return np.array(fits)
