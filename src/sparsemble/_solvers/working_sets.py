"""Which columns of a wide table coordinate descent has to visit under an L1 penalty."""

from collections.abc import Iterator

import numpy as np

from sparsemble._typing import Bools, Floats, Ints

# Fewer columns than this, in all or for each row, are quicker to visit than to screen.
_LEAST_SCREENED, _LEAST_PER_ROW = 2000, 20
# Gathering this share of the columns costs as much as one product with them all.
_MOST_DOUBTFUL = 0.1
# Columns this near their threshold start in the set, since each late entry costs another descent.
_NEAR = 0.9


class WorkingSets:
    """A column stays at 0 while its product with every model's residuals is below its threshold.

    Those products are known for some earlier residuals, and Cauchy-Schwarz bounds them for later ones.
    """

    def __init__(self, columns: Floats) -> None:
        self._columns, self._norms = columns, np.sqrt(np.einsum("ji,ji->j", columns, columns))
        self._earlier: Floats | None = None
        self._products = np.zeros(len(columns))

    def grow(self, coefs: Floats, residuals: Floats, thresholds: Floats) -> Iterator[Ints | slice]:
        """Yield growing sets of columns, until no other could enter. The caller solves on each, in place.

        `coefs` is columns x models x K, and `residuals` is models x K x rows.
        """
        if len(coefs) < max(_LEAST_SCREENED, _LEAST_PER_ROW * residuals.shape[-1]) or not thresholds.any():
            yield slice(None)
            return
        is_chosen = self._entering(residuals, _NEAR * thresholds)
        is_chosen[np.flatnonzero(coefs.ravel() != 0) // coefs[0].size] = True
        while True:
            yield np.flatnonzero(is_chosen)
            if not (is_new := self._entering(residuals, np.where(is_chosen, np.inf, thresholds))).any():
                return
            is_chosen |= is_new

    def _entering(self, residuals: Floats, thresholds: Floats) -> Bools:
        rows = residuals.reshape(len(residuals), -1)
        if (earlier := self._earlier) is not None:
            # Along a path the residuals mostly shrink, so the nearest multiple of the earlier ones is taken.
            multiples = np.vecdot(rows, earlier) / np.maximum(np.vecdot(earlier, earlier), 1e-300)
            rest = rows - multiples[:, np.newaxis] * earlier
            distance = np.sqrt(np.vecdot(rest, rest).max())
            enters = np.abs(multiples).max() * self._products + distance * self._norms >= thresholds
            if len(doubtful := np.flatnonzero(enters)) < _MOST_DOUBTFUL * len(enters):
                enters[doubtful] = _products(self._columns[doubtful], residuals) >= thresholds[doubtful]
                return enters
        self._earlier, self._products = rows.copy(), _products(self._columns, residuals)
        return self._products >= thresholds


def _products(columns: Floats, residuals: Floats) -> Floats:
    """Return the length of each column's K products with the residuals, in the model where it is longest."""
    squares = (residuals.reshape(-1, columns.shape[1]) @ columns.T) ** 2
    return np.sqrt(squares.reshape(*residuals.shape[:2], len(columns)).sum(axis=1).max(axis=0))
