"""The pool of columns that the swap search chooses from."""

import numpy as np

from sparsemble._kernels.pursuit import RESOLUTION, pursue
from sparsemble._solvers.best_split.subsets import SubsetProblem
from sparsemble._typing import Floats, Ints

_ROUNDS = 10
_ROWS_PER_STEP = 50
_MAX_STEPS_PER_ROUND = 10
_LEAST_CURVATURE = 1e-12


def screen(problem: SubsetProblem, size: int) -> Ints:
    """Return `size` promising columns, sorted.

    Half are those most correlated with the response. The rest are most correlated with what is left of it
    along a matching pursuit, since a column can matter only beside others, as in spectra.
    """
    n, p = len(problem.base), problem.n_columns
    if p <= size:
        return np.arange(p)
    # The pursuit is least squares, weighted by the curvature of the model with no members.
    roots = np.sqrt(n * np.maximum(problem.null_terms.curvature[0], _LEAST_CURVATURE))
    residuals = problem.null_pulls * n / roots
    steps = min(max(problem.response.size // _ROWS_PER_STEP, 1), _MAX_STEPS_PER_ROUND)
    quota = size // (2 * _ROUNDS)
    weakness = _weakness(problem.slopes)
    pool = [_least(weakness, size - _ROUNDS * quota)]
    basis, barrier = np.zeros((_ROUNDS * steps, n)), np.zeros(p)
    for first in range(0, len(basis), steps):
        pursue(
            np.ascontiguousarray(problem.columns(_least(weakness, quota)).T * roots),
            residuals,
            basis[: first + steps],
            first,
        )
        weakness = _weakness(problem.products(residuals * (roots / n)))
        barrier[pool[-1]] = np.inf  # No column is pooled twice.
        pool.append(_least(weakness + barrier, quota))
    return np.sort(np.concatenate(pool))


def _weakness(slopes: Floats) -> Floats:
    return np.rint(-RESOLUTION * np.sqrt(np.einsum("kj,kj->j", slopes, slopes)))


def _least(values: Floats, count: int) -> Ints:
    return values.argpartition(count - 1)[:count]
