"""Tables that stay as they are stored: sparse ones, and large ones of a type narrower than float64."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array

from sparsemble._design.file_conventions import FrameWithConventions
from sparsemble._design.matrix import (
    BLOCK_CELLS,
    MISSING_GENOTYPE,
    CompactMatrix,
    Matrix,
    blocks,
    has_missing_genotypes,
    refilled,
)
from sparsemble._typing import Bools, Floats, Ints, TableLike
from sparsemble.exceptions import SparsembleWarning

# A smaller array is quicker to copy than to convert at every product.
_LEAST_CELLS = 1 << 20
# The model that fills gaps needs a dense copy, which is made up to this size.
_MOST_CELLS_TO_IMPUTE = 1 << 24
# The share of a frame's columns from which the others are covariates beside a matrix.
_MOST = 0.9


def compact_cells(X: TableLike) -> Any:
    """Return the cells of a sparse table, or of a large one of a narrow type, uncopied; or else None."""
    if isinstance(X, pd.DataFrame):
        # A few numeric covariates take the form of the matrix beside them.
        kinds = X.dtypes.tolist()
        if kinds.count(np.dtype(np.float64)) == len(kinds):
            return None
        is_sparse = np.array([isinstance(one, pd.SparseDtype) and one.fill_value == 0 for one in kinds], bool)
        is_narrow = np.array(list(map(_is_narrow, kinds)), bool)
        if not all(kinds[j] == np.float64 for j in np.flatnonzero(~is_sparse & ~is_narrow)):
            return None
        if is_sparse.mean() > _MOST:
            plain = {name: pd.SparseDtype(np.float64, 0) for name in X.columns[~is_sparse]}
            X = (X.astype(plain) if plain else X).sparse.to_coo()
        elif len(set(kinds)) == 1 and is_narrow.all():
            X = X.to_numpy()
        elif is_narrow.mean() > _MOST and X.size > _MOST_CELLS_TO_IMPUTE:
            X = _as_float32(X, _has_gap_code(X))
    if sparse.issparse(X):
        cells = sparse.csc_array(check_array(X, accept_sparse="csc", ensure_all_finite=False))
        if not cells.has_canonical_format:
            cells = cells.copy()
            cells.sum_duplicates()
        return cells
    return np.asarray(X) if is_compact(X) else None


def _is_int8(frame: pd.DataFrame) -> Bools:
    return np.array([isinstance(kind, np.dtypes.Int8DType) for kind in frame.dtypes.tolist()], dtype=bool)


def _has_gap_code(frame: pd.DataFrame) -> Bools:
    """Return the columns in which `MISSING_GENOTYPE` is a gap: all those of int8, or none."""
    is_int8 = _is_int8(frame)
    return is_int8 & has_missing_genotypes(frame.loc[:, is_int8].to_numpy())


def _as_float32(frame: pd.DataFrame, is_coded: Bools) -> np.ndarray:
    cells = frame.to_numpy(np.float32)
    for j in np.flatnonzero(is_coded):
        cells[cells[:, j] == MISSING_GENOTYPE, j] = np.nan
    return cells


def sparse_columns(matrix: Any) -> Iterator[pd.arrays.SparseArray]:
    """Yield the columns of a sparse matrix, for a data frame. pandas' own frame would take zeros for gaps."""
    matrix = sparse.csc_matrix(matrix)
    matrix.sum_duplicates()
    # SciPy's checks of each new column would take most of the time, so one is filled again and again.
    column = sparse.csc_matrix((matrix.shape[0], 1), dtype=matrix.dtype)
    for first, end in pairwise(matrix.indptr.tolist()):
        column.data, column.indices, column.indptr[1] = (
            matrix.data[first:end],
            matrix.indices[first:end],
            end - first,
        )
        yield pd.arrays.SparseArray.from_spmatrix(column)


def is_compact(X: TableLike) -> bool:
    """Return whether X is a sparse matrix, or a large array of a narrow type."""
    is_plain = isinstance(X, np.ndarray) and not np.ma.isMaskedArray(X) and X.ndim == 2
    return sparse.issparse(X) or (is_plain and _is_narrow(X.dtype) and X.size >= _LEAST_CELLS)


def _is_narrow(kind: object) -> bool:
    return isinstance(kind, np.dtype) and kind.kind in "biuf" and kind.itemsize < 8


def compact_design(cells: Any, rows: Ints, weights: Floats) -> Matrix:
    """Return the training matrix of `compact_cells`. It is dense only if it is small and has gaps."""
    if not (matrix := CompactMatrix.of(cells)).stores_gaps:
        return matrix
    if math.prod(cells.shape) <= _MOST_CELLS_TO_IMPUTE:
        return matrix[:, :]
    warnings.warn(
        "This table is too large to copy, so a gap takes its column's mean over the training rows. To "
        "estimate gaps from the other columns, keep fewer than 16 million cells, or in Python pass a dense "
        "array of float64.",
        SparsembleWarning,
        stacklevel=4,
    )
    return refilled(CompactMatrix.of(cells, has_gaps=True), rows, weights)


def missing_shares(X: TableLike) -> Floats:
    """Return the share of each column's cells that are gaps, with no dense copy of a sparse table."""
    if (cells := compact_cells(X)) is None:
        return missing_cells(X).mean(axis=0)
    if sparse.issparse(cells):
        cells = cells.tocoo()
        return np.bincount(cells.col[np.isnan(cells.data)], minlength=X.shape[1]) / X.shape[0]
    return np.concatenate([np.isnan(block).mean(axis=0) for _, block in blocks(CompactMatrix.of(cells))])


def missing_cells(X: TableLike) -> Bools:
    """Return which cells of a dense table are gaps, as a missing genotype is."""
    gaps = np.array(pd.isna(X), dtype=bool)
    if isinstance(X, pd.DataFrame):
        is_int8 = _is_int8(X)
        gaps[:, is_int8] = missing_cells(X.loc[:, is_int8].to_numpy())
    elif (cells := np.asarray(X)).dtype == np.int8 and has_missing_genotypes(cells):
        np.equal(cells, MISSING_GENOTYPE, out=gaps)
    return gaps


def with_nan_for_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a frame with its int8 columns as float32 if they have missing genotypes, and else as it is."""
    if not (is_coded := _has_gap_code(frame)).any():
        return frame
    cells = _as_float32(frame.loc[:, is_coded], is_coded[is_coded])
    decoded = pd.DataFrame(cells, frame.index, frame.columns[is_coded], copy=False)
    if not is_coded.all():
        decoded = pd.concat([frame.loc[:, ~is_coded], decoded], axis="columns")[frame.columns]
    return _like(frame, decoded)


def _like(frame: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    return frame.conventions.attached_to(other) if isinstance(frame, FrameWithConventions) else other


@dataclass(frozen=True)
class CompactRows:
    """New rows as they are stored, and the place among their columns of each of a model's variables."""

    table: TableLike
    matrix: CompactMatrix
    places: Ints

    @property
    def is_in_order(self) -> bool:
        """Whether the columns are just the model's variables."""
        return np.array_equal(self.places, np.arange(self.matrix.shape[1]))

    def columns(self, variables: Ints) -> Floats:
        """Return some variables that the table has, with their gaps."""
        return self.matrix[:, self.places[variables]]

    def dense_batches(self, rows: Ints) -> Iterator[tuple[Ints, TableLike]]:
        """Yield some rows, a few at a time, each time with their part of the table."""
        step = max(BLOCK_CELLS // max(self.matrix.shape[1], len(self.places)), 1)
        for first in range(0, len(rows), step):
            part = self.matrix[batch := rows[first : first + step], :]
            if not self.is_in_order:
                part = _like(self.table, pd.DataFrame(part, columns=self.table.columns, copy=False))
            yield batch, part
