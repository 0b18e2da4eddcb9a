"""Tables that are too large to copy as float64: sparse matrices, and arrays of a narrow type."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_array

from sparsemble._design.compact import CompactMatrix
from sparsemble._typing import Floats, Ints, TableLike
from sparsemble.exceptions import SparsembleWarning

# A smaller array is quicker to copy than to convert at every product.
_LEAST_CELLS = 1 << 20
# The model that fills gaps needs a dense copy, which is made up to this size.
_MOST_CELLS_TO_IMPUTE = 1 << 24
_BATCH_CELLS = 1 << 22
# The share of a frame's columns from which the others are covariates beside a matrix.
_MOST = 0.9


def compact_cells(X: TableLike) -> Any:
    """Return the cells of a sparse table, or of a large one of a narrow type, uncopied; or else None."""
    if isinstance(X, pd.DataFrame):
        # A few numeric covariates take the form of the matrix beside them.
        kinds = X.dtypes.tolist()
        is_sparse = np.array([isinstance(kind, pd.SparseDtype) and kind.fill_value == 0 for kind in kinds])
        is_narrow = np.array(list(map(_is_narrow, kinds)))
        if not kinds or not (is_sparse | is_narrow | [kind == np.float64 for kind in kinds]).all():
            return None
        if is_sparse.mean() > _MOST:
            plain = {name: pd.SparseDtype(np.float64, 0) for name in X.columns[~is_sparse]}
            X = (X.astype(plain) if plain else X).sparse.to_coo()
        elif len(set(kinds)) == 1 and is_narrow.all():
            X = X.to_numpy()
        elif is_narrow.mean() > _MOST and X.size > _MOST_CELLS_TO_IMPUTE:
            X = X.to_numpy(np.float32)
    if sparse.issparse(X):
        cells = sparse.csc_array(check_array(X, accept_sparse="csc", ensure_all_finite=False))
        if not cells.has_canonical_format:
            cells = cells.copy()
            cells.sum_duplicates()
        return cells
    return np.asarray(X) if is_compact(X) else None


def is_compact(X: TableLike) -> bool:
    """Return whether X is a sparse matrix, or a large array of a narrow type."""
    is_plain = isinstance(X, np.ndarray) and not np.ma.isMaskedArray(X) and X.ndim == 2
    return sparse.issparse(X) or (is_plain and _is_narrow(X.dtype) and X.size >= _LEAST_CELLS)


def _is_narrow(kind: Any) -> bool:
    return isinstance(kind, np.dtype) and kind.kind in "biuf" and kind.itemsize < 8


def compact_design(cells: Any, rows: Ints, weights: Floats) -> CompactMatrix | Floats:
    """Return the training matrix of `compact_cells`. It is dense only if it is small and has gaps."""
    matrix, values = CompactMatrix.of(cells), cells.data if sparse.issparse(cells) else cells
    if matrix.gap_code is None and not np.isnan(values.max(initial=0)):
        return matrix
    if math.prod(cells.shape) <= _MOST_CELLS_TO_IMPUTE:
        return matrix[:, :]
    warnings.warn(
        "This table is too large to copy, so a gap takes its column's mean over the training rows. To "
        "estimate gaps from the other columns, pass a dense array of float64.",
        SparsembleWarning,
        stacklevel=4,
    )
    return CompactMatrix.of(cells, has_gaps=True).filled_from(rows, weights)


def compact_columns(cells: Any, columns: Ints, of_dense_rows: Callable[[Floats], Floats]) -> Floats:
    """Return some columns of new rows. Only rows that lack one of them are made dense, a few at a time."""
    matrix = CompactMatrix.of(cells)
    used = matrix[:, columns]
    lacking = np.flatnonzero(np.isnan(used).any(axis=1) & ~np.isinf(used).any(axis=1))
    for rows in gen_batches(len(lacking), max(_BATCH_CELLS // cells.shape[1], 1)) if len(lacking) else ():
        used[lacking[rows]] = of_dense_rows(matrix[lacking[rows], :])
    return used
