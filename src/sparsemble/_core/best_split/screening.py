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
    strengths = np.abs(problem.slopes)
    pool = [_strongest(strengths, size - _ROUNDS * quota)]
    basis = np.zeros((_ROUNDS * steps, n))
    for first in range(0, len(basis), steps):
        candidates = X.T[_strongest(strengths, quota)]
        for step in range(first, first + steps):
            basis[step] = _next_direction(candidates, residual, basis[:step])
            residual = residual - basis[step] * (basis[step] @ residual)
        strengths = np.abs(residual @ X) / n
        pool.append(_strongest(strengths, quota, taken=np.concatenate(pool)))
    return np.sort(np.concatenate(pool))


def _strongest(strengths: Floats, count: int, taken: Ints | None = None) -> Ints:
    # Rounding leaves ties to the order of the columns, whatever their units.
    weakness = -strengths.round(10)
    if taken is not None:
        weakness[taken] = np.inf
    return np.argpartition(weakness, count - 1)[:count]


def _next_direction(candidates: Floats, residual: Floats, basis: Floats) -> Floats:
    """Return the unit vector that the best candidate adds to an orthonormal basis, or zeros."""
    direction = candidates[np.abs(candidates @ residual).round(8).argmax()]
    direction = direction - (basis @ direction) @ basis
    square = direction @ direction
    return direction / np.sqrt(square) if square > _NEGLIGIBLE else 0 * direction
