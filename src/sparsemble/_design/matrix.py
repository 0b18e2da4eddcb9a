"""The two kinds of `Matrix`, and what is done differently to each.

A dense one is a plain array, and costs nothing. A compact one stays as the user stored it: sparse, or in a
type narrower than float64.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal, Protocol, Self, cast

import numpy as np
from scipy import sparse

from sparsemble._kernels.narrow import sum_by_column, sum_by_row
from sparsemble._typing import Floats, Ints

# A tile is converted and multiplied while it is in the processor's cache. Its long side follows the memory.
_TILE = 32, 2048
# For more than this, converting a tile once is quicker than reading the cells for each.
_FEW_VECTORS = 3
BLOCK_CELLS = 1 << 22
_MOST_DENSE_CELLS = 1 << 24
# An int8 has no NaN, so readers of PLINK files put this in its place.
MISSING_GENOTYPE = -127

# A function of each cell that leaves 0 as it is, and so a sparse matrix sparse.
CellMap = Callable[[Floats], Any]


class Matrix(Protocol):
    """A design matrix, however it is stored. ``[rows]`` is another, and ``[rows, columns]`` is dense."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: Any, /) -> Any: ...
    def __matmul__(self, right: Floats, /) -> Floats: ...
    def __rmatmul__(self, left: Floats, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class CompactMatrix:
    """Stands for ``(cells[rows] - shift) * factor``, of which only chosen columns are ever made dense.

    It multiplies as an array does, from either side. It has no gaps: `fills`, if there are any, holds the
    value that stands for a gap in each column. A stored gap is NaN, or else the `gap_code`.
    """

    cells: Any
    rows: Ints
    shift: Floats
    factor: Floats
    fills: Floats | None = None
    gap_code: int | None = None

    # Makes NumPy leave `array @ self` to this class.
    __array_ufunc__ = None

    @classmethod
    def of(cls, cells: Any, has_gaps: bool = False) -> Self:
        """Return the whole of an array, or of a sparse matrix in canonical CSC form. A gap counts as 0."""
        n, p = cells.shape
        values = cells.data if sparse.issparse(cells) else cells
        code = MISSING_GENOTYPE if values.dtype == np.int8 and has_missing_genotypes(values) else None
        return cls(cells, np.arange(n), np.zeros(p), np.ones(p), np.zeros(p) if has_gaps else None, code)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return len(self.rows), self.cells.shape[1]

    @property
    def stores_gaps(self) -> bool:
        """Whether any stored cell is a gap."""
        values = self.cells.data if sparse.issparse(self.cells) else self.cells
        return self.gap_code is not None or bool(np.isnan(values.max(initial=0)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        """Return ``[rows]`` as another compact matrix, and ``[rows, columns]`` as a dense block."""
        if not isinstance(index, tuple):
            return replace(self, rows=self.rows[index])
        rows, columns = (side if isinstance(side, slice) else np.ravel(side) for side in index)
        block = self.cells[:, columns][self.rows[rows]]
        block = self._as_floats(block.toarray() if sparse.issparse(block) else block, order="C")
        if self.fills is not None:
            np.copyto(block, self.fills[columns], where=np.isnan(block))
        block -= self.shift[columns]
        block *= self.factor[columns]
        return block

    def __rmatmul__(self, left: Floats) -> Floats:
        products = self._filled_sums(left)
        products -= left.sum(axis=-1, keepdims=True) * self.shift
        products *= self.factor
        return products

    def __matmul__(self, right: Floats) -> Floats:
        right = (right.T * self.factor).T
        products = self._row_sums(right, self._observed)
        if self.fills is not None:
            products += self._row_sums((right.T * self.fills).T, np.isnan)
        return products[self.rows] - self.shift @ right

    def raw_moments(self, shares: Floats) -> tuple[Floats, Floats]:
        """Return the weighted mean and mean square of each column of the stored cells."""
        squares = self._column_sums(shares, lambda values: np.square(self._observed(values)))
        if self.fills is not None:
            squares += self._column_sums(shares, np.isnan) * self.fills**2
        return self._filled_sums(shares), squares

    def _filled_sums(self, left: Floats) -> Floats:
        """Return ``left @ cells[rows]``, with the gaps filled."""
        cells, vectors = self.cells, np.atleast_2d(left)
        if sparse.issparse(cells) or len(vectors) > _FEW_VECTORS or cells.dtype not in (np.int8, np.float32):
            sums = self._column_sums(left, self._observed)
            return sums if self.fills is None else sums + self._column_sums(left, np.isnan) * self.fills
        add, lines = (sum_by_column, cells.T) if cells.flags.f_contiguous else (sum_by_row, cells)
        sums, code = np.zeros((len(vectors), cells.shape[1])), float(self.gap_code or np.nan)
        fills = np.zeros(cells.shape[1]) if self.fills is None else self.fills
        for vector, out in zip(vectors, sums, strict=True):
            weights = np.bincount(self.rows, vector, len(cells)).astype(np.float64, copy=False)
            add(np.asarray(lines), weights, code, fills, out)
        return sums.reshape(*left.shape[:-1], -1)

    def _as_floats(self, stored: np.ndarray, order: Literal["C", "K"] = "K", copy: bool = True) -> Floats:
        values = stored.astype(np.float64, order=order, copy=copy)
        if self.gap_code is not None:
            values[stored == self.gap_code] = np.nan
        return values

    def _observed(self, values: Floats) -> Floats:
        return values if self.fills is None else np.where(np.isnan(values), 0.0, values)

    def _column_sums(self, left: Floats, mapped: CellMap) -> Floats:
        """Return ``left @ mapped(cells[rows])``, with no copy of the rows: the others get a weight of 0."""
        weights = np.zeros((self.cells.shape[0], *left.shape[:-1]))
        np.add.at(weights, self.rows, left.T)
        sums = np.zeros((*left.shape[:-1], self.cells.shape[1]))
        for rows, columns, tile in self._tiles(mapped):
            sums[..., columns] += weights[rows].T @ tile
        return sums

    def _row_sums(self, right: Floats, mapped: CellMap) -> Floats:
        sums = np.zeros((self.cells.shape[0], *right.shape[1:]))
        for rows, columns, tile in self._tiles(mapped):
            sums[rows] += tile @ right[columns]
        return sums

    def _tiles(self, mapped: CellMap) -> Iterator[tuple[slice, slice, Any]]:
        cells = self.cells
        if sparse.issparse(cells):
            values = mapped(self._as_floats(cells.data, copy=False))
            yield (
                slice(None),
                slice(None),
                sparse.csc_array((values, cells.indices, cells.indptr), cells.shape),
            )
            return
        height, width = _TILE[::-1] if cells.flags.f_contiguous else _TILE
        for i, j in product(range(0, cells.shape[0], height), range(0, cells.shape[1], width)):
            place = slice(i, i + height), slice(j, j + width)
            yield *place, np.asarray(mapped(self._as_floats(cells[place])), dtype=np.float64)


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


def as_run(places: Ints) -> Ints | slice:
    """Return consecutive places as a slice, which indexes without a copy, and others as they are."""
    is_run = len(places) and places[-1] - places[0] == len(places) - 1 and (np.diff(places) == 1).all()
    return slice(places[0], places[-1] + 1) if is_run else places


def columns_of(X: Floats, columns: Ints) -> Floats:
    """Return some columns, to be read only, with each row's cells still side by side."""
    run = as_run(columns)
    return X[:, run] if isinstance(run, slice) else X.take(columns, axis=1)


def has_gaps(X: Matrix) -> bool:
    """Return whether a matrix has gaps that are not yet filled. A compact one never has."""
    return isinstance(X, np.ndarray) and bool(np.isnan(X.sum()))


def gap_shares(X: Matrix) -> Floats:
    """Return the share of each column's stored cells that are gaps."""
    if isinstance(X, CompactMatrix) and X.fills is None:
        return np.zeros(X.shape[1])
    return np.concatenate([np.isnan(block).mean(axis=0) for _, block in blocks(as_stored(X))])


def nonzero_shares(X: Matrix) -> Floats:
    """Return the most that each column's share of cells other than 0 can be, without reading them."""
    if isinstance(X, CompactMatrix) and sparse.issparse(X.cells):
        return np.diff(X.cells.indptr) / len(X)
    return np.ones(X.shape[1])


def as_stored(X: Matrix) -> Matrix:
    """Return the matrix, only to read columns from, with the gaps that a compact one hides."""
    return replace(X, fills=None) if isinstance(X, CompactMatrix) else X


def blocks(X: Matrix, columns: Ints | None = None) -> Iterator[tuple[Ints, Floats]]:
    """Yield some columns (by default all) a few at a time, each time with their dense block."""
    columns = np.arange(X.shape[1]) if columns is None else columns
    step = max(BLOCK_CELLS // len(X), 1)
    for first in range(0, len(columns), step):
        yield columns[first : first + step], X[:, columns[first : first + step]]


def transposed(X: Matrix, columns: Ints) -> Floats:
    """Return some columns as the rows of an array or, if they are compact, what stands for one."""
    return cast(Floats, CompactColumns(X, columns)) if isinstance(X, CompactMatrix) else X[:, :].T[columns]


def scaled(X: Matrix, shift: Floats, factor: Floats) -> Matrix:
    """Return the cells as they were given, less `shift` and times `factor`."""
    if isinstance(X, CompactMatrix):
        return replace(X, shift=shift, factor=factor)
    Z = X[:, :] - shift
    Z *= factor
    return Z


def refilled(X: Matrix, rows: Ints, weights: Floats) -> Matrix:
    """Return the matrix with any gaps that it hides at their columns' weighted means over some rows."""
    if not isinstance(X, CompactMatrix) or X.fills is None:
        return X
    part, shares = X[rows], weights[rows] / weights[rows].sum()
    observed = 1 - part._column_sums(shares, np.isnan)
    sums = part._column_sums(shares, X._observed)
    return replace(X, fills=np.divide(sums, observed, out=np.zeros_like(sums), where=observed > 1e-12))


def with_cells(X: Matrix, places: tuple[Ints, Ints], values: Floats | float) -> Matrix:
    """Return a copy of a whole matrix with other values, which its type can hold, in some cells."""
    stored = X.cells if isinstance(X, CompactMatrix) else X
    if sparse.issparse(stored):
        # In two steps, or a huge cell would round its replacement away.
        old, new = (sparse.csc_array((part, places), X.shape, float) for part in (stored[places], values))
        cells = stored - old + new
    else:
        cells = np.array(stored)
        cells[places] = values
    if isinstance(X, CompactMatrix):
        return refilled(replace(X, cells=cells), X.rows, np.ones(len(X)))
    return cells


def has_missing_genotypes(values: np.ndarray) -> bool:
    """Return whether some cells that were stored as int8 are `MISSING_GENOTYPE`, and most are genotypes.

    Among measurements that use the type's whole range, it is a number like any other.
    """
    n_missing = n_genotypes = 0
    if values.size and np.fmin.reduce(values, axis=None) <= MISSING_GENOTYPE:
        for part in np.array_split(values, values.size // BLOCK_CELLS + 1):
            n_missing += int(np.count_nonzero(part == MISSING_GENOTYPE))
            # They are coded from 0 to 2, or from -1 to 1.
            n_genotypes += int(np.count_nonzero((part >= -1) & (part <= 2)))
    return n_missing > 0 and 2 * (n_missing + n_genotypes) > values.size
