"""Centring and scaling to variance 1, learnt on training rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sparsemble._design.compact import CompactMatrix
from sparsemble._design.uninformative import ROUND_OFF, is_almost_empty, is_round_off
from sparsemble._kernels.scaling import standardise_rows
from sparsemble._losses import Rows
from sparsemble._typing import Bools, Floats, Ints, Matrix

# A variance below this share of the mean square is not safe to take as a difference of moments.
_CANCELLED = 1e-4
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Scaling:
    """Each column's mean and standard deviation (divisor n). A constant column has scale 0."""

    mean: Floats
    scale: Floats

    @property
    def inverse_scale(self) -> Floats:
        """One over the scale, and 0 for a constant column."""
        return np.divide(1.0, self.scale, out=np.zeros_like(self.scale), where=self.scale > 0)

    def apply(self, X: Matrix) -> Matrix:
        """Return standardised rows. Gaps stay gaps."""
        if isinstance(X, CompactMatrix):
            return X.scaled(self.mean, self.inverse_scale)
        Z = X - self.mean
        Z *= self.inverse_scale
        return Z


def standardise(
    X: Matrix,
    rows: Ints | None = None,
    weights: Floats | None = None,
    *,
    centre: bool = True,
    filled: Bools | None = None,
) -> tuple[Matrix, Scaling]:
    """Return the chosen rows standardised on their observed cells, and the scaling that does it.

    `weights` has an entry for every row of X, and `filled` marks the cells that were gaps. Gaps stay gaps,
    except in columns that are almost empty or constant but for rounding, which become all zeros.
    """
    rows = np.arange(len(X)) if rows is None else np.array(rows, dtype=np.int64)
    weights = np.ones(len(X)) if weights is None else np.array(weights, dtype=np.float64)
    if isinstance(X, CompactMatrix):
        scaling = _compact_scaling(X[rows], weights[rows], centre)
        return scaling.apply(X[rows]), scaling
    # One array type, read-only in C order, so that the kernel is compiled once.
    X = np.ascontiguousarray(X, dtype=np.float64).view()
    X.flags.writeable = False
    out, (count, mean, scale) = np.empty((len(rows), X.shape[1])), np.zeros((3, X.shape[1]))
    standardise_rows(X, rows, weights, bool(centre), out, count, mean, scale)
    if filled is not None:
        count = weights[rows] @ ~filled[rows]
    barred = is_almost_empty(count, weights[rows].sum())
    for j in np.flatnonzero((scale > 0) & (scale < ROUND_OFF * np.abs(mean)) & ~barred):
        gaps = np.isnan(X[rows, j]) if filled is None else filled[rows, j]
        barred[j] = is_round_off(X[rows[~gaps], j])
    out[:, barred], scale[barred] = 0.0, 0.0
    return out, Scaling(mean, scale)


def centred_within_strata(X: Matrix, response: Rows, rows: Ints) -> Matrix:
    """Return X with some rows moved, stratum by stratum, to their overall mean. Gaps stay gaps.

    No stratified loss notices. But screening, scaling and penalties then see only the differences that count.
    """
    if response.strata is None:
        return X
    part, strata = X[rows], np.unique(response.strata[rows], return_inverse=True)[1]
    members = sparse.csr_array((response.weights[rows], (strata, np.arange(len(rows)))))
    sums, counts = members @ np.nan_to_num(part), members @ ~np.isnan(part)
    deviations = part - (sums / np.where(counts > 0, counts, 1))[strata]
    # A matching variable must come out constant, and not as rounding error.
    deviations[np.abs(deviations) <= _ROUNDING * np.abs(part)] = 0.0
    X = X.copy()
    X[rows] = deviations + sums.sum(axis=0) / np.maximum(counts.sum(axis=0), _ROUNDING)
    return X


def _compact_scaling(X: CompactMatrix, weights: Floats, centre: bool) -> Scaling:
    means, squares = X.raw_moments(weights / weights.sum())
    means *= centre
    variances = squares - means**2
    scales = np.sqrt(np.maximum(variances, 0))
    for columns, block in X.blocks(np.flatnonzero(variances < _CANCELLED * squares)):
        exact = standardise(block, weights=weights, centre=centre)[1]
        means[columns], scales[columns] = exact.mean, exact.scale
    return Scaling(means, scales)
