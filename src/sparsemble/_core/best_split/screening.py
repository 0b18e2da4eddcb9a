"""The pool of columns that the swap search chooses from."""

import numpy as np

from sparsemble._core.best_split.subsets import SubsetProblem
from sparsemble._typing import Floats, Ints

_ROUNDS = 10
_ROWS_PER_STEP = 50
_MAX_STEPS_PER_ROUND = 10
_NEGLIGIBLE = 1e-12


def screen(problem: SubsetProblem, size: int) -> Ints:
    """Return `size` promising columns, sorted.

    Half are those most correlated with the response. The rest are most correlated with what is left of it
    along a matching pursuit, since a column can matter only beside others, as in spectra.
    """
    X, residual = problem.X, problem.null_response
    n, p = X.shape
    if p <= size:
        return np.arange(p)
    steps = min(max(n // _ROWS_PER_STEP, 1), _MAX_STEPS_PER_ROUND)
    quota = size // (2 * _ROUNDS)
    weakness = _weakness(problem.slopes)
    pool = [_least(weakness, size - _ROUNDS * quota)]
    basis, barrier = np.zeros((_ROUNDS * steps, n)), np.zeros(p)
    for first in range(0, len(basis), steps):
        candidates = X.T[_least(weakness, quota)]
        for step in range(first, first + steps):
            basis[step] = _next_direction(candidates, residual, basis[:step])
            residual = residual - basis[step] * (basis[step] @ residual)
        weakness, barrier[pool[-1]] = _weakness(residual / n @ X), np.inf
        pool.append(_least(weakness + barrier, quota))
    return np.sort(np.concatenate(pool))


def _weakness(slopes: Floats) -> Floats:
    # Rounding leaves ties to the order of the columns, whatever their units.
    return np.rint(-1e10 * np.abs(slopes))


def _least(values: Floats, count: int) -> Ints:
    return values.argpartition(count - 1)[:count]


def _next_direction(candidates: Floats, residual: Floats, basis: Floats) -> Floats:
    """Return the unit vector that the best candidate adds to an orthonormal basis, or zeros."""
    direction = candidates[_weakness(candidates @ residual / len(residual)).argmin()]
    direction = direction - (basis @ direction) @ basis
    square = direction @ direction
    return direction / np.sqrt(square) if square > _NEGLIGIBLE else 0 * direction
