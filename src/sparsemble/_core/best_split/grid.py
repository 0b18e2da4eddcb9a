"""The cells of shrinkage, sharing limit and model size that tuning tries."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from sparsemble._typing import Bools, Floats

# The swap search holds every model across a pool that grows with this product, so memory is its square.
MAX_PLACES = 5000

_SHRINKAGES = (1e-5, 1e-3, 0.03, 0.3, 2.0, 8.0)
_SMALL_SIZES = (1, 2, 4, 7)
_PUBLISHED_SHARES = (0.3, 0.4, 0.5)
_ROWS_FOR_LARGEST_SIZES = 60
_ROWS_TO_EXTEND = 150
_GROWTH = (1.5, 2.25, 3.375)


@dataclass(frozen=True)
class Grid:
    """Every combination of three sorted lists. Size varies fastest, and shrinkage slowest."""

    n_models: int
    shrinkages: tuple[float, ...]
    sharings: tuple[int, ...]
    sizes: tuple[int, ...]

    @property
    def cells(self) -> Floats:
        """The cells x 3 matrix of shrinkage, sharing limit and size."""
        return np.array(list(product(self.shrinkages, self.sharings, self.sizes)))

    def extension(self, shrinkage: float, n_rows: int, largest: int) -> Self | None:
        """Return larger sizes near a good shrinkage, or None if the rows or `largest` allow none."""
        edge, largest = self.sizes[-1], min(largest, n_rows // 2)
        if n_rows < _ROWS_TO_EXTEND or edge >= largest:
            return None
        at = self.shrinkages.index(shrinkage)
        sizes = _clipped([edge * growth for growth in _GROWTH], largest)
        return replace(self, shrinkages=self.shrinkages[max(at - 1, 0) : at + 2], sizes=sizes)


def automatic_grid(n_models: int, n_rows: int, largest: int) -> Grid:
    """Return small sizes for sparse signals and shares of the rows for dense ones, at each shrinkage."""
    rows = min(n_rows, _ROWS_FOR_LARGEST_SIZES)
    shares = [0.2 * rows + 1, *(share * rows for share in _PUBLISHED_SHARES)]
    sizes = _clipped([*_SMALL_SIZES, *shares], min(largest, max(rows // 2, 1)))
    doubling = [2**power for power in range(((n_models + 1) // 2).bit_length())]
    return Grid(n_models, _SHRINKAGES, tuple(sorted({*doubling, n_models})), sizes)


def published_grid(n_models: int, n_rows: int, largest: int) -> Grid:
    """Return 0.3, 0.4 and 0.5 of the rows as sizes, with every sharing limit and no shrinkage."""
    sizes = _clipped([share * n_rows for share in _PUBLISHED_SHARES], largest)
    return Grid(n_models, (0.0,), tuple(range(1, n_models + 1)), sizes)


def default_size(n_rows: int) -> int:
    """Return a model size for a fit that is not tuned."""
    return min(max(n_rows // 5, 1), 10)


def default_sharing(n_models: int, size: int, n_columns: int) -> int:
    """Return a sharing limit for a fit that is not tuned, which leaves no model short of columns."""
    return math.ceil(n_models * min(max(size / n_columns, 0.5), 1))


def cautious_cells(cells: Floats, n_models: int, n_rows: int) -> Bools:
    """Mark the cells that vary least from sample to sample: large, diverse, strongly shrunk models."""
    shrinkage, sharing, size = cells.T
    least_size = round(_PUBLISHED_SHARES[0] * min(n_rows, _ROWS_FOR_LARGEST_SIZES))
    return (shrinkage >= 1) & (sharing <= max(n_models / 2, 1)) & (size >= least_size)


def _clipped(sizes: list[float], largest: int) -> tuple[int, ...]:
    return tuple(sorted({min(max(round(size), 1), largest) for size in sizes}))
