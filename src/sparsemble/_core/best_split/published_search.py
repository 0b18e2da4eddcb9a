"""The searches of the literature: projected subset gradient descent, and the marginal rule of R's PSGD."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.linalg import eigvalsh

from sparsemble._core.best_split.grid import Grid
from sparsemble._core.best_split.subsets import SubsetFits, SubsetProblem
from sparsemble._core.stepwise_split import stepwise_lasso_start
from sparsemble._typing import Bools, Floats, Ints

_MAX_CYCLES = 100
_MAX_STEPS = 10_000
# Once a support has stood for this many steps, the descent jumps to the limit of its steps on it.
_PATIENCE = 30

# Moves one model, a stack of length 1, within the allowed columns, and says whether its support changed.
Update = Callable[[SubsetFits, int, Bools], bool]


def gradient_search(problem: SubsetProblem, grid: Grid, tuning: bool) -> Iterator[SubsetFits]:
    """Yield the fixed points of projected subset gradient descent, as `swap_search` yields its models."""
    start, top = _start(problem, grid), _top_eigenvalue(problem.X)
    for shrinkage in grid.shrinkages:
        update = partial(descend, problem, shrinkage, top)
        yield from _warm_started(problem, grid, shrinkage, start, update, _MAX_CYCLES)


def marginal_search(problem: SubsetProblem, grid: Grid, tuning: bool) -> Iterator[SubsetFits]:
    """Yield models that each hold the allowed columns most correlated with the response."""
    start = _start(problem, grid)
    for shrinkage in grid.shrinkages:
        update = partial(_take_most_correlated, problem, shrinkage)
        yield from _warm_started(problem, grid, shrinkage, start, update, n_cycles=1)


def _start(problem: SubsetProblem, grid: Grid) -> Floats:
    models = stepwise_lasso_start(problem.X, problem.null_response, grid.n_models)
    return models.dense(problem.X.shape[1])


def _top_eigenvalue(X: Floats) -> float:
    gram = X @ X.T if len(X) < X.shape[1] else X.T @ X
    return float(eigvalsh(gram, subset_by_index=[len(gram) - 1] * 2)[0]) / len(X)


def _warm_started(
    problem: SubsetProblem, grid: Grid, shrinkage: float, start: Floats, update: Update, n_cycles: int
) -> Iterator[SubsetFits]:
    """Raise the sharing limit from 1, and start each limit from the models of the one before."""
    fits = problem.empty_fits(len(grid.sizes), grid.n_models, grid.sizes[-1])
    for cell, size in enumerate(grid.sizes):
        for g, coefs in enumerate(start):
            _assign(fits[cell][g : g + 1], project(coefs, coefs != 0, size), coefs)
    for sharing in range(1, grid.sharings[-1] + 1):
        for cell, size in enumerate(grid.sizes):
            for _ in range(n_cycles):
                if not _cycle(fits[cell], size, sharing, update, problem.X.shape[1]):
                    break
        if sharing in grid.sharings:
            yield SubsetFits(fits.members.copy(), fits.coefs.copy(), fits.offsets.copy())


def _cycle(fits: SubsetFits, size: int, sharing: int, update: Update, n_columns: int) -> bool:
    changed = False
    for g in range(len(fits.members)):
        others = np.delete(fits.members, g, axis=0)
        allowed = np.bincount(others[others >= 0], minlength=n_columns) < sharing
        changed |= update(fits[g : g + 1], size, allowed)
    return changed


def project(values: Floats, allowed: Bools, size: int) -> Ints:
    """Return, sorted, the positions of the `size` largest allowed values that are not zero."""
    # Rounding leaves ties to the order of the columns, whatever their units.
    magnitudes = np.abs(values).round(11) * allowed
    largest = np.argpartition(-magnitudes, min(size, len(values)) - 1)[:size]
    return np.sort(largest[magnitudes[largest] > 0])


def _assign(model: SubsetFits, support: Ints, coefs: Floats) -> None:
    model.members[:], model.coefs[:] = -1, 0.0
    model.members[0, : len(support)], model.coefs[0, : len(support)] = support, coefs[support]


def _take_most_correlated(
    problem: SubsetProblem, shrinkage: float, model: SubsetFits, size: int, allowed: Bools
) -> bool:
    _assign(model, project(problem.slopes, allowed, size), np.zeros(len(allowed)))
    problem.refit(model, shrinkage)
    return True


def descend(
    problem: SubsetProblem, shrinkage: float, top: float, model: SubsetFits, size: int, allowed: Bools
) -> bool:
    """Take projected gradient steps, with `top` the largest eigenvalue of X'X/n, to a fixed point."""
    X, step_size = problem.X, 1 / ((top + shrinkage) or 1.0)
    first = support = model.members[model.members >= 0]
    standing, at_limit = 0, False
    for _ in range(_MAX_STEPS):
        score = problem.scores(model)[0]
        residual = problem.working_response(score) - score
        moved = step_size / len(X) * (residual @ X)
        moved[support] += (1 - step_size * shrinkage) * model.coefs[0, : len(support)]
        previous, support = support, project(moved, allowed, size)
        standing = standing + 1 if np.array_equal(support, previous) else 0
        if standing and at_limit:
            break
        at_limit = standing >= _PATIENCE or (
            standing > 0 and np.abs(moved[support] - model.coefs[0, : len(support)]).sum() < 1e-8
        )
        _assign(model, support, moved)
        model.offsets[:] += residual @ problem.base / len(X)
        if at_limit:
            problem.refit(model, shrinkage)
    else:
        problem.refit(model, shrinkage)
    return not np.array_equal(support, first)
