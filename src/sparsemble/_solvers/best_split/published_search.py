"""The searches of the literature: projected subset gradient descent, and the marginal rule of R's PSGD."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
from scipy.linalg import eigvalsh

from sparsemble._solvers.best_split.grid import Grid
from sparsemble._solvers.best_split.subsets import SubsetFits, SubsetProblem
from sparsemble._solvers.stepwise_split import stepwise_lasso_start
from sparsemble._typing import Bools, Floats, Ints

_MAX_CYCLES = 100
_MAX_STEPS = 10_000
# Once a support has stood for this many steps, the descent jumps to the limit of its steps on it.
_PATIENCE = 30
_NO_STEP = 1e-9

# Moves one model, a stack of length 1, within the allowed columns, and says whether its support changed.
Update = Callable[[SubsetProblem, float, int, SubsetFits, Bools], bool]


def gradient_search(problem: SubsetProblem, grid: Grid) -> SubsetFits:
    """Return the points x models stack of fixed points of projected subset gradient descent."""
    return _warm_started(
        problem,
        grid,
        partial(descend, _top_eigenvalue(problem.X * np.sqrt(problem.response.shares)[:, np.newaxis])),
        _MAX_CYCLES,
    )


def marginal_search(problem: SubsetProblem, grid: Grid) -> SubsetFits:
    """Return the stack of models that each hold the allowed columns most correlated with the response."""
    return _warm_started(problem, grid, _take_most_correlated, n_cycles=1)


def _top_eigenvalue(X: Floats) -> float:
    gram = X @ X.T if len(X) < X.shape[1] else X.T @ X
    return float(eigvalsh(gram, subset_by_index=[len(gram) - 1] * 2)[0])


def _warm_started(problem: SubsetProblem, grid: Grid, update: Update, n_cycles: int) -> SubsetFits:
    """Raise the sharing limit from 1, and start each limit from the models of the one before."""
    residuals, weights = problem.null_residuals[0] / problem.response.shares, problem.response.weights
    start = stepwise_lasso_start(problem.X, residuals, weights, grid.n_models).dense(problem.X.shape[1])[:, 0]
    fits = problem.empty_fits(grid.n_points, grid.n_models, grid.sizes[-1])
    points = {point: index for index, point in enumerate(product(grid.shrinkages, grid.sharings, grid.sizes))}
    for shrinkage, size in product(grid.shrinkages, grid.sizes):
        models = problem.empty_fits(1, grid.n_models, grid.sizes[-1])[0]
        for g, coefs in enumerate(start):
            _assign(models[g : g + 1], project(coefs, coefs != 0, size), coefs)
        for sharing in range(1, grid.sharings[-1] + 1):
            move = partial(update, problem, shrinkage, size)
            for _ in range(n_cycles):
                if not _cycle(models, sharing, move, problem.X.shape[1]):
                    break
            if sharing in grid.sharings:
                fits[points[shrinkage, sharing, size]] = models
    return fits


def _cycle(models: SubsetFits, sharing: int, move: Callable[..., bool], n_columns: int) -> bool:
    changed = False
    for g in range(len(models.members)):
        others = np.delete(models.members, g, axis=0)
        allowed = np.bincount(others[others >= 0], minlength=n_columns) < sharing
        changed |= move(models[g : g + 1], allowed)
    return changed


def project(values: Floats, allowed: Bools, size: int) -> Ints:
    """Return, sorted, the positions of the `size` largest allowed values that are not zero."""
    # Rounding leaves ties to the order of the columns, whatever their units.
    magnitudes = np.abs(values).round(11) * allowed
    largest = np.argpartition(-magnitudes, min(size, len(values)) - 1)[:size]
    return np.sort(largest[magnitudes[largest] > 0])


def _assign(model: SubsetFits, support: Ints, coefs: Floats) -> None:
    model.members[:], model.coefs[:] = -1, 0.0
    model.members[0, : len(support)], model.coefs[0, 0, : len(support)] = support, coefs[support]


def _take_most_correlated(
    problem: SubsetProblem, shrinkage: float, size: int, model: SubsetFits, allowed: Bools
) -> bool:
    _assign(model, project(problem.cross_products[0], allowed, size), np.zeros(len(allowed)))
    problem.refit(model, shrinkage)
    return True


def descend(
    top: float, problem: SubsetProblem, shrinkage: float, size: int, model: SubsetFits, allowed: Bools
) -> bool:
    """Take projected gradient steps, with `top` the largest eigenvalue of X'X/n, to a fixed point.

    The step is safe only for a bounded objective.
    """
    X, step_size = problem.X, 1 / ((top + shrinkage) or 1.0)
    first = support = model.members[model.members >= 0]
    standing, at_limit = 0, False
    for _ in range(_MAX_STEPS):
        coefs = model.coefs[0, 0, : len(support)]
        score = X[:, support] @ coefs + problem.base @ model.base_coefs[0, 0]
        residual = (
            problem.objective.evaluate(score[np.newaxis, np.newaxis]).gradient[0, 0] / -problem.objective.unit
        )
        step = step_size * (residual @ X)
        step[support] -= step_size * shrinkage * coefs
        at_limit = at_limit or np.abs(step[support]).sum() < _NO_STEP
        step[support] += coefs
        previous, support = support, project(step, allowed, size)
        standing = standing + 1 if np.array_equal(support, previous) else 0
        if standing and at_limit:
            return not np.array_equal(support, first)
        _assign(model, support, step)
        model.base_coefs[:] += residual @ problem.base
        if at_limit := standing >= _PATIENCE:
            problem.refit(model, shrinkage)
    problem.refit(model, shrinkage)
    return False
