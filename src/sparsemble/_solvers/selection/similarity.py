"""Correlations between variables that may have gaps or several columns."""

import numpy as np

from sparsemble._kernels.linear_algebra import COLLINEAR
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._typing import Floats, Ints


class Similarity:
    """How alike variables are: the absolute correlation on the rows where both are observed.

    For factors it is the root mean square of the canonical correlations, over the wider one's columns.
    """

    def __init__(self, design: SelectionDesign, variables: Ints) -> None:
        self._design = design
        self._widths = design.widths[variables]
        self._columns = design.table.columns.take(design.columns_of(variables), axis=0)
        if design.has_gaps:
            self._observed = 1.0 - np.isnan(self._columns)
            self._squares = np.square(np.nan_to_num(self._columns, copy=False))

    def to(self, variable: int) -> Floats:
        """Return the similarity of each of the variables to this one."""
        starts = self._design.table.starts
        own = self._design.table.columns[starts[variable] : starts[variable + 1]].T
        if self._design.has_gaps:
            squared = self._pairwise_squared_correlations(np.nan_to_num(own), 1.0 - np.isnan(own))
        else:
            squared = np.square(self._columns @ own / len(own))
        sums = np.add.reduceat(squared.sum(axis=1), np.cumsum(self._widths) - self._widths)
        return np.sqrt(sums / np.maximum(self._widths, own.shape[1]))

    def _pairwise_squared_correlations(self, own: Floats, observed: Floats) -> Floats:
        counts = self._observed @ observed
        divisors = np.maximum(counts, 1.0)
        sums, own_sums = self._columns @ observed, self._observed @ own
        products = self._columns @ own - sums * own_sums / divisors
        squares = self._squares @ observed - sums**2 / divisors
        own_squares = self._observed @ own**2 - own_sums**2 / divisors
        # A handful of shared rows can correlate perfectly by chance.
        valid = (counts >= 5) & (np.minimum(squares, own_squares) > COLLINEAR * counts)
        return np.divide(products**2, squares * own_squares, out=np.zeros_like(products), where=valid)
