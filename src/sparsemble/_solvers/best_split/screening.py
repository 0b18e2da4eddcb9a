"""The pool of promising columns that a search runs on."""

import numpy as np

from sparsemble._kernels.pursuit import list_strongest, pursue
from sparsemble._solvers.best_split.subsets import SubsetProblem
from sparsemble._typing import Ints

# The matching pursuit screens this many times, and with many rows takes more steps between.
_SCREENINGS = 10
_ROWS_PER_STEP = 50
_MAX_STEPS_BETWEEN = 10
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
    steps = min(max(problem.response.size // _ROWS_PER_STEP, 1), _MAX_STEPS_BETWEEN)
    quota = size // (2 * _SCREENINGS)
    pooled, scratch = np.zeros(p, dtype=bool), (np.empty(p), np.empty(size))
    lists = np.empty((2, size - _SCREENINGS * quota), dtype=np.int64)
    list_strongest(problem.cross_products, pooled, lists, *scratch)
    n_scores, lists, to_residuals = len(problem.null_residuals), lists[:, :quota].copy(), roots / n
    rows = np.empty((n_scores + _SCREENINGS * steps, n))
    rows[:n_scores] = problem.null_residuals * n / roots
    for first in range(n_scores, len(rows), steps):
        pursue(
            np.multiply(problem.columns(lists[0]).T, roots, order="C"), rows[: first + steps], n_scores, first
        )
        list_strongest(problem.products(rows[:n_scores] * to_residuals), pooled, lists, *scratch)
    return np.flatnonzero(pooled)
