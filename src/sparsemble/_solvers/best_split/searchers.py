"""The two ways to grow and exchange members: as single columns, or as variables with all their levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsemble._kernels.block_search import fit_blocks
from sparsemble._kernels.subset_search import LEAST_GAIN, exchange_members, grow_models
from sparsemble._solvers.best_split.subsets import SubsetProblem
from sparsemble._typing import Floats, Ints

# A factor's indicators sum to 1, and this much shrinkage shares its effect out among all of them.
_LEAST_SHRINKAGE = 1e-8
_ROUNDING = 1e-9


@dataclass(frozen=True)
class ColumnSearcher:
    """Searches a pool, whose weighted cross products are `gram`, for the least squares of the null model."""

    pool: SubsetProblem
    gram: Floats

    def places(self, size: int) -> int:
        """Return the most columns that a model of this size can have."""
        return size

    def grow(self, shrinkage: float, sharing: int, sizes: Ints, members: Ints, coefs: Floats) -> None:
        """Let the models take turns at adding a member, and record them at each of `sizes`."""
        grow_models(self.gram, self.pool.slopes, shrinkage, sharing, sizes, members, coefs)

    def exchange(self, shrinkage: float, sharing: int, members: Ints, coefs: Floats) -> None:
        """Exchange the members of one cell's models, in place, until none can gain."""
        starts = self.pool.slopes[np.newaxis].repeat(len(members), axis=0)
        exchange_members(self.gram, starts, shrinkage, sharing, members, coefs)


@dataclass(frozen=True)
class FactorSearcher(ColumnSearcher):
    """The same, where a member is all the columns that have one owner.

    Many levels explain much by chance alone, so candidates are ranked by Akaike's criterion.
    """

    owners: Ints

    @cached_property
    def _bounds(self) -> Ints:
        return np.append(np.unique(self.owners, return_index=True)[1], len(self.owners))

    @cached_property
    def _variance(self) -> float:
        """The variance of the null model's residuals, in the units of a gain."""
        squares = np.sum(self.pool.null_pulls**2 / self.pool.response.shares)
        return float(squares / self.pool.null_terms.curvature.sum()) or 1.0

    def places(self, size: int) -> int:
        """Return the most columns that a model of this size can have."""
        return int(np.sort(np.diff(self._bounds))[-size:].sum())

    def grow(self, shrinkage: float, sharing: int, sizes: Ints, members: Ints, coefs: Floats) -> None:
        """Let the models take turns at adding a member, and record them at each of `sizes`."""
        models: list[list[int]] = [[] for _ in members[0]]
        for size in range(1, sizes[-1] + 1):
            for own in models if size % 2 else reversed(models):
                if (merits := self._merits(shrinkage, sharing, models, own)).max() > -np.inf:
                    own.append(_first_maximum(merits))
            for cell in np.flatnonzero(sizes == size):
                self._record(shrinkage, models, members[cell], coefs[cell])

    def exchange(self, shrinkage: float, sharing: int, members: Ints, coefs: Floats) -> None:
        """Exchange the members of one cell's models, in place, until none can gain."""
        found = (np.searchsorted(self._bounds, own[own >= 0], side="right") - 1 for own in members)
        models, is_settled = [list(dict.fromkeys(blocks.tolist())) for blocks in found], False
        while not is_settled:
            is_settled = True
            for own in models:
                for _ in range(len(own)):
                    leaver = own.pop(0)
                    merits = self._merits(shrinkage, sharing, models, own)
                    own.append(
                        _first_maximum(merits) if merits.max() > merits[leaver] + 2 * _ROUNDING else leaver
                    )
                    is_settled &= own[-1] == leaver
        self._record(shrinkage, models, members, coefs)

    def _merits(self, shrinkage: float, sharing: int, models: list[list[int]], own: list[int]) -> Floats:
        """Return how good each block would make a model: larger is better, and -inf cannot help."""
        widths = np.diff(self._bounds)
        uses = np.bincount([block for model in models for block in model], minlength=len(widths))
        gains, places = (uses < sharing).astype(np.float64), int(widths[own].sum())
        gains[own] = 0.0
        coefs = np.zeros((len(self.pool.slopes), places))
        falls = (self._fit(shrinkage, own, np.full(places, -1), coefs, gains) + gains) / self._variance
        if self.pool.objective.is_quadratic:
            # Here the variance of the noise is not known, and is estimated from what the model leaves.
            falls = -np.log(np.maximum(1 - falls, 1e-7))
        prices = 2 * np.maximum(widths - 2, 0) / ((1 + shrinkage) * self.pool.response.size)
        return np.where(gains > LEAST_GAIN, falls - prices, -np.inf)

    def _record(self, shrinkage: float, models: list[list[int]], members: Ints, coefs: Floats) -> None:
        members[:], coefs[:] = -1, 0.0
        for g, own in enumerate(models):
            self._fit(shrinkage, own, members[g], coefs[g], np.zeros(0))

    def _fit(self, shrinkage: float, own: list[int], members: Ints, coefs: Floats, gains: Floats) -> float:
        shrinkage, blocks = max(shrinkage, _LEAST_SHRINKAGE), np.array(own, dtype=np.int64)
        return fit_blocks(self.gram, self.pool.slopes, shrinkage, self._bounds, blocks, members, coefs, gains)


def _first_maximum(values: Floats) -> int:
    """Return the first position whose value is the greatest, to within rounding."""
    return int(np.argmax(values + _ROUNDING >= values.max()))
