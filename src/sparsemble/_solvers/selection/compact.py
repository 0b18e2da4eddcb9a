"""What selection needs of a matrix that stays sparse, or in a narrow type."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from sparsemble._design.compact import CompactMatrix
from sparsemble._typing import Floats, Ints

_MOST_DENSE_CELLS = 1 << 24


@dataclass(frozen=True)
class CompactColumns:
    """Stands for the columns x rows array ``matrix[:, sources].T``."""

    matrix: CompactMatrix
    sources: Ints

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, columns: Ints | slice) -> Floats:
        return self.matrix[:, self.sources[columns]].T.copy()

    def __matmul__(self, right: Floats) -> Floats:
        return (right.T @ self.matrix).T[self.sources]

    def take(self, columns: Ints, axis: int = 0) -> Self | Floats:
        """Return some columns to multiply by: dense, which is quicker, unless they are many."""
        is_small = len(columns) * len(self.matrix) <= _MOST_DENSE_CELLS
        return self[columns] if is_small else replace(self, sources=self.sources[columns])


def missing_shares(X: CompactMatrix) -> Floats:
    """Return the share of each column's stored cells that are gaps."""
    if X.fills is None:
        return np.zeros(X.shape[1])
    blocks = replace(X, fills=None).blocks(np.arange(X.shape[1]))
    return np.concatenate([np.isnan(block).mean(axis=0) for _, block in blocks])


def filled_blocks(X: CompactMatrix) -> Iterator[tuple[Ints, Floats]]:
    """Yield dense blocks, with their gaps, of the columns whose middle nine tenths may not be all zeros."""
    n_stored = np.diff(X.cells.indptr) if sparse.issparse(X.cells) else np.full(X.shape[1], len(X))
    return replace(X, fills=None).blocks(np.flatnonzero(20 * n_stored > len(X)))


def clipped(X: CompactMatrix, rows: Ints, columns: Ints, limits: Floats) -> CompactMatrix:
    """Return a whole matrix with some cells clipped. Their limits are values of its own type."""
    given = X.cells[rows, columns].astype(np.float64)
    values = np.clip(given, *limits)
    if sparse.issparse(X.cells):
        # In two steps, or a huge cell would round its replacement away.
        old, new = (sparse.csc_array((part, (rows, columns)), X.shape) for part in (given, values))
        cells = X.cells - old + new
    else:
        cells = X.cells.copy()
        cells[rows, columns] = values
    return replace(X, cells=cells).filled_from(X.rows, np.ones(len(X)))
