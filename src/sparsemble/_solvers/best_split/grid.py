"""The grid of shrinkages, sharing limits and model sizes that tuning tries."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparsemble._typing import Floats

# The swap search holds every model across a pool that grows with this product, so memory is its square.
MAX_MEMBERS = 5000

# Only columns as collinear as those of a spectrum tell these from the least of the usual ones.
SLIGHT_SHRINKAGES = (1e-5, 1e-7, 1e-9)

_SHRINKAGES = (1e-3, 0.03, 0.3, 2.0, 8.0)
_SHARING_SHARES = (0.2, 0.4, 1.0)
_SMALL_SIZES = (1, 2, 4, 7)
_PUBLISHED_SHARES = (0.3, 0.4, 0.5)
_ROWS_FOR_LARGEST_SIZES = 60
_ROWS_TO_EXTEND = 150
_GROWTH = (1.5, 2.25, 3.375)


@dataclass(frozen=True)
class Grid:
    """Every combination of three sorted lists. Size varies fastest, and shrinkage slowest.

    Without `exchanges`, tuning leaves the models as they grew.
    """

    n_models: int
    shrinkages: tuple[float, ...]
    sharings: tuple[int, ...]
    sizes: tuple[int, ...]
    exchanges: bool = True

    @property
    def n_points(self) -> int:
        """The number of combinations."""
        return len(self.shrinkages) * len(self.sharings) * len(self.sizes)

    @property
    def points(self) -> Floats:
        """The points x 3 matrix of shrinkage, sharing limit and size."""
        axes = np.meshgrid(self.shrinkages, self.sharings, self.sizes, indexing="ij")
        return np.stack(axes, axis=-1).reshape(-1, 3)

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
    sharings = _clipped([1, *(share * n_models for share in _SHARING_SHARES)], n_models)
    return Grid(n_models, _SHRINKAGES, sharings, sizes)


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


def least_large_size(n_rows: int) -> int:
    """Return the first of the automatic sizes that are meant for dense signals."""
    return round(_PUBLISHED_SHARES[0] * min(n_rows, _ROWS_FOR_LARGEST_SIZES))


def _clipped(sizes: list[float], largest: int) -> tuple[int, ...]:
    return tuple(sorted({min(max(round(size), 1), largest) for size in sizes}))
