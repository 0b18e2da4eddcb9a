"""A ridge model of whole blocks of columns, and what each further block would gain it.

The model is held as in `subset_search`. Block b has the columns from ``bounds[b]`` to ``bounds[b + 1]``.
"""

import numpy as np

from sparsemble._kernels.cholesky import factorise, substitute
from sparsemble._kernels.jit import kernel
from sparsemble._kernels.subset_search import LEAST_PIVOT, back_substitute, empty_model, enter
from sparsemble._typing import Floats, Ints


@kernel
def _gain(gram: Floats, factor: Floats, slopes: Floats, pivots: Floats, first: int, width: int) -> float:
    """Return the fall in the objective if a block enters the model whose Cholesky rows are `factor`."""
    unexplained, solution, gain = np.empty((width, width)), np.empty(width), 0.0
    for a in range(width):
        for b in range(a):
            unexplained[a, b] = gram[first + a, first + b]
        for row in factor:
            for b in range(a):
                unexplained[a, b] -= row[first + a] * row[first + b]
        unexplained[a, a], solution[a] = max(pivots[first + a], 0.0), LEAST_PIVOT
    factorise(unexplained, solution)
    for own in slopes:
        for a in range(width):
            solution[a] = own[first + a]
        substitute(unexplained, solution)
        for a in range(width):
            gain += solution[a] * own[first + a]
    return gain


@kernel
def fit_blocks(
    gram: Floats,
    start: Floats,
    shrinkage: float,
    bounds: Ints,
    blocks: Ints,
    members: Ints,
    coefs: Floats,
    gains: Floats,
) -> float:
    """Fit the `blocks` into `members` (all -1) and `coefs` (all 0), and return the fall in the objective.

    Each positive entry of `gains` is replaced by the further fall that its block would bring.
    """
    factor, scratch = np.empty((len(members), len(gram))), np.empty(len(members))
    root_gains, slopes, pivots = np.zeros(coefs.shape), np.empty(start.shape), np.empty(len(gram))
    empty_model(gram, start, shrinkage, slopes, pivots)
    size, explained = 0, 0.0
    for block in blocks:
        for column in range(bounds[block], bounds[block + 1]):
            if pivots[column] > LEAST_PIVOT:
                enter(gram, column, size, factor, slopes, pivots, root_gains, scratch)
                members[size] = column
                for k in range(len(slopes)):
                    explained += root_gains[k, size] ** 2
                size += 1
    back_substitute(factor, members, size, root_gains, coefs)
    for b in range(len(gains)):
        if gains[b] > 0:
            gains[b] = _gain(gram, factor[:size], slopes, pivots, bounds[b], bounds[b + 1] - bounds[b])
    return explained
