"""Rows like those of training, on which one model can be asked to imitate another.

A wide model nearly interpolates its own rows, so they alone show little of what it has learnt. Synthetic rows
carry no new information, and no interval or test may count them as data.
"""

import numpy as np

from sparsemble._design.low_rank import leading_axes
from sparsemble._design.scaling import standardise
from sparsemble._typing import Bools, Floats, Ints

# The share of the cells that are exchanged. It falls once the rows are enough to speak for themselves.
_SHARE, _ENOUGH_ROWS = 0.3, 200
_MOST_COMPONENTS = 30


def synthetic_rows(
    X: Floats, owners: Ints, is_numeric: Bools, sources: Ints, rng: np.random.Generator
) -> Floats:
    """Return the complete rows at `sources`, with some variables' cells taken from other rows.

    A number keeps the part that the leading principal components explain, and only its residual is exchanged.
    The columns of a factor, which have one owner, move together.
    """
    Z, scaling = standardise(X[:, is_numeric])
    axes = leading_axes(Z, min(len(X) // 8, Z.shape[1] // 3, _MOST_COMPONENTS))
    residuals = X.copy()
    residuals[:, is_numeric] = (Z - Z @ axes @ axes.T) * scaling.scale
    variables = np.unique(owners, return_inverse=True)[1]
    # One draw says both whether a cell is exchanged and with which row.
    n_draws = round(len(X) / (_SHARE * min(1, _ENOUGH_ROWS / len(X))))
    donors = rng.integers(n_draws, size=(len(sources), variables.max() + 1), dtype=np.int32)
    donors = np.where(donors < len(X), donors, sources[:, np.newaxis].astype(np.int32)).take(
        variables, axis=1
    )
    rows = (X - residuals)[sources] + np.take_along_axis(residuals, donors, axis=0)
    return np.maximum(rows, np.where(X.min(axis=0) >= 0, 0.0, -np.inf), out=rows)
