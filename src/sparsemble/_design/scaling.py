"""Centring and scaling to variance 1, learnt on training rows, and the columns that cannot be scaled."""

from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np
from scipy import sparse

from sparsemble._design.matrix import CompactMatrix, Matrix, blocks, scaled
from sparsemble._kernels.columns import standardise_rows
from sparsemble._losses import Rows
from sparsemble._typing import Bools, Floats, Ints

M = TypeVar("M", bound=Matrix)

# A variance below this share of the mean square is not safe to take as a difference of moments.
_CANCELLED = 1e-4
_ROUNDING = 1e-12

# With fewer values than this, and under half of them, a column's imputations could mimic anything.
MIN_OBSERVED = 10
# A short calculation in single precision is wrong by up to a few units of its last place.
ROUND_OFF = 16 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Scaling:
    """Each column's mean and standard deviation (divisor n). A constant column has scale 0."""

    mean: Floats
    scale: Floats

    @property
    def inverse_scale(self) -> Floats:
        """One over the scale, and 0 for a constant column."""
        return np.divide(1.0, self.scale, out=np.zeros_like(self.scale), where=self.scale > 0)

    def apply(self, X: M) -> M:
        """Return standardised rows, stored as X is. Gaps stay gaps."""
        return cast(M, scaled(X, self.mean, self.inverse_scale))


def standardise(
    X: M,
    rows: Ints | None = None,
    weights: Floats | None = None,
    *,
    centre: bool = True,
    filled: Bools | None = None,
) -> tuple[M, Scaling]:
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
    cells = np.ascontiguousarray(X, dtype=np.float64).view()
    cells.flags.writeable = False
    out, (count, mean, scale, scratch) = np.empty((len(rows), X.shape[1])), np.zeros((4, X.shape[1]))
    standardise_rows(cells, rows, weights, bool(centre), out, count, mean, scale, scratch)
    if filled is not None:
        count = weights[rows] @ ~filled[rows]
    barred = is_almost_empty(count, weights[rows].sum())
    for j in np.flatnonzero((scale > 0) & (scale < ROUND_OFF * np.abs(mean)) & ~barred):
        gaps = np.isnan(X[rows, j]) if filled is None else filled[rows, j]
        barred[j] = is_round_off(X[rows[~gaps], j])
    out[:, barred], scale[barred] = 0.0, 0.0
    return cast(M, out), Scaling(mean, scale)


def centred_within_strata(X: Matrix, response: Rows, rows: Ints) -> Matrix:
    """Return X with some rows moved, stratum by stratum, to their overall mean. Gaps stay gaps.

    No stratified loss notices. But screening, scaling and penalties then see only the differences that count.
    """
    if response.strata is None:
        return X
    part, strata = X[rows], np.unique(response.strata[rows], return_inverse=True)[1]
    sums, counts = sums_by_group(part, strata, response.weights[rows])
    deviations = part - (sums / np.where(counts > 0, counts, 1))[strata]
    # A matching variable must come out constant, and not as rounding error.
    deviations[np.abs(deviations) <= _ROUNDING * np.abs(part)] = 0.0
    moved = np.array(X)
    moved[rows] = deviations + sums.sum(axis=0) / np.maximum(counts.sum(axis=0), _ROUNDING)
    return moved


def sums_by_group(X: Floats, groups: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """Return the groups x columns weighted sums of the observed cells, and the weights of those cells."""
    members = sparse.csr_array((weights, (groups, np.arange(len(X)))))
    return members @ np.nan_to_num(X), members @ ~np.isnan(X)


def _compact_scaling(X: CompactMatrix, weights: Floats, centre: bool) -> Scaling:
    means, squares = X.raw_moments(weights / weights.sum())
    means *= centre
    variances = squares - means**2
    scales = np.sqrt(np.maximum(variances, 0))
    for columns, block in blocks(X, np.flatnonzero(variances < _CANCELLED * squares)):
        exact = standardise(block, weights=weights, centre=centre)[1]
        means[columns], scales[columns] = exact.mean, exact.scale
    return Scaling(means, scales)


def is_almost_empty(n_observed: Ints | Floats, n_rows: float) -> Bools:
    """Mark the columns that have too few values to be predictors."""
    return n_observed < min(MIN_OBSERVED, n_rows / 2)


def is_round_off(values: Floats) -> bool:
    """Return whether values, without gaps, are one number but for rounding in single or double precision.

    Real differences on a high level, as of time stamps, do not fall on the steps of single precision.
    """
    distinct = np.unique(values)
    level, width = abs(distinct[0]), distinct[-1] - distinct[0]
    if width <= 16 * np.finfo(np.float64).eps * level:
        return True
    are_counts = level < 2**24 and not (distinct % 1).any()
    if are_counts or width > ROUND_OFF * level or level > np.finfo(np.float32).max / 2:
        return False
    single = distinct.astype(np.float32)
    # A text file holds the shortest decimals that give the same single-precision number, or more of them.
    as_written = single.astype(str).astype(np.float64)
    return bool((np.minimum(abs(distinct - single), abs(distinct - as_written)) <= 5e-9 * level).all()) and (
        len(np.unique(single)) == len(distinct)
    )
