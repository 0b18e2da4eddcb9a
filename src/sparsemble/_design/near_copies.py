"""Near-copies of a column, which stand in for it where it is missing.

One pair among many columns is too faint for the factor model. So what that model leaves unexplained in a
column is regressed on what it leaves unexplained in each of the column's nearest neighbours.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from sparsemble._design.low_rank import LowRankModel
from sparsemble._typing import Bools, Floats, Ints, Matrix

_NEIGHBOURS = 3
_LEAST_CORRELATION = 0.5
# The chance that a column gets a neighbour to which it is unrelated.
_CHANCE = 0.01
# A likeness must rest on about this many rows, and not on one that is extreme in both columns.
_LEAST_ROWS = 5
_BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class NearCopies:
    """Pairs in which `stand_ins` may speak for `columns`, with a slope. A column's best pair comes last."""

    columns: Ints
    stand_ins: Ints
    slopes: Floats

    @classmethod
    def none(cls) -> Self:
        """Return no pairs."""
        return cls(np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64), np.empty(0))

    @classmethod
    def find(cls, Z: Matrix, weights: Floats, model: LowRankModel, columns: Ints) -> Self:
        """Return the pairs of some columns of standardised rows, whose gaps hold the model's fills."""
        n, p = weights.sum(), Z.shape[1]
        if p < 2 or n <= _LEAST_ROWS or not len(columns):
            return cls.none()
        shares, most = weights / n, min(_NEIGHBOURS, p - 1)
        blocks = np.array_split(columns, 1 + len(columns) * p // _BLOCK_CELLS)
        others = np.concatenate([_nearest(Z, shares, block, most) for block in blocks]).ravel()
        own, factors = np.repeat(columns, most), model.factors(Z)
        first, second = (Z[:, side] - factors @ model.loadings[side].T for side in (own, others))
        products = first * second
        covariances, spreads = shares @ products, np.maximum(shares @ second**2, 1e-12)
        correlations = covariances / np.sqrt(np.maximum(shares @ first**2, 1e-12) * spreads)
        by_chance = np.tanh(-ndtri(_CHANCE / (2 * p)) / np.sqrt(max(n - 3 - model.loadings.shape[1], 1)))
        # Where the factors have seen the pair already, its residuals are opposed.
        likeness = correlations * np.sign(shares @ (Z[:, own] * Z[:, others]))
        is_broad = n * covariances**2 > _LEAST_ROWS * (shares @ products**2)
        pairs = np.flatnonzero((likeness > max(by_chance, _LEAST_CORRELATION)) & is_broad)
        pairs = pairs[np.argsort(likeness[pairs], kind="stable")]
        return cls(own[pairs], others[pairs], covariances[pairs] / spreads[pairs])

    def correct(self, Z: Floats, gaps: Bools, model: LowRankModel) -> None:
        """Improve the model's fills in Z, in place, by each column's best stand-in that the row has."""
        usable = gaps[:, self.columns] & ~gaps[:, self.stand_ins]
        if not usable.any():
            return
        residuals = Z[:, self.stand_ins] - model.factors(Z) @ model.loadings[self.stand_ins].T
        estimates = Z[:, self.columns] + self.slopes * residuals
        for pair in np.flatnonzero(usable.any(axis=0)):
            Z[usable[:, pair], self.columns[pair]] = estimates[usable[:, pair], pair]


def _nearest(Z: Matrix, shares: Floats, columns: Ints, count: int) -> Ints:
    """Return the columns x `count` other columns that are most correlated with each."""
    likeness, nearest = (Z[:, columns].T * shares) @ Z, [columns]
    np.abs(likeness, out=likeness)
    for _ in range(count):
        likeness[np.arange(len(columns)), nearest[-1]] = -1.0
        nearest.append(likeness.argmax(axis=1))
    return np.column_stack(nearest[1:])
