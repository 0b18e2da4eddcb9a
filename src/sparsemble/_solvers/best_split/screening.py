"""The pool of columns that the swap search chooses from."""

import numpy as np

from sparsemble._kernels.pursuit import RESOLUTION, pursue
from sparsemble._solvers.best_split.subsets import SubsetProblem
from sparsemble._typing import Floats, Ints

_ROUNDS = 10
_ROWS_PER_STEP = 50
_MAX_STEPS_PER_ROUND = 10


def screen(problem: SubsetProblem, size: int) -> Ints:
    """Return `size` promising columns, sorted.

    Half are those most correlated with the response. The rest are most correlated with what is left of it
    along a matching pursuit, since a column can matter only beside others, as in spectra.
    """
    X, residual = problem.X, problem.null_response.copy()
    n, p = X.shape
    if p <= size:
        return np.arange(p)
    steps = min(max(n // _ROWS_PER_STEP, 1), _MAX_STEPS_PER_ROUND)
    quota = size // (2 * _ROUNDS)
    weakness = _weakness(problem.slopes)
    pool = [_least(weakness, size - _ROUNDS * quota)]
    basis, barrier = np.zeros((_ROUNDS * steps, n)), np.zeros(p)
    for first in range(0, len(basis), steps):
        pursue(np.ascontiguousarray(X.T[_least(weakness, quota)]), residual, basis[: first + steps], first)
        weakness = _weakness(residual / n @ X)
        barrier[pool[-1]] = np.inf  # No column is pooled twice.
        pool.append(_least(weakness + barrier, quota))
    return np.sort(np.concatenate(pool))


def _weakness(slopes: Floats) -> Floats:
    return np.rint(-RESOLUTION * np.abs(slopes))


def _least(values: Floats, count: int) -> Ints:
    return values.argpartition(count - 1)[:count]
