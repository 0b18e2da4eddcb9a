"""The pool of columns that the swap search chooses from."""

import numpy as np

from sparsemble._kernels.pursuit import pursue, strongest
from sparsemble._solvers.best_split.subsets import SubsetProblem
from sparsemble._typing import Ints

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
    pooled, best, newcomers = np.zeros(p, dtype=bool), *np.zeros((2, quota), dtype=np.int64)
    strongest(problem.slopes, pooled, best, np.zeros(size - _ROUNDS * quota, dtype=np.int64))
    basis, to_pulls = np.zeros((_ROUNDS * steps, n)), roots / n
    for first in range(0, len(basis), steps):
        pursue(
            np.multiply(problem.columns(best).T, roots, order="C"), residuals, basis[: first + steps], first
        )
        strongest(problem.products(residuals * to_pulls), pooled, best, newcomers)
    return np.flatnonzero(pooled)
