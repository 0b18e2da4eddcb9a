"""Cholesky factors and the sweep operator, on systems so small that loops are quicker than LAPACK."""

import numpy as np

from sparsemble._kernels.jit import kernel
from sparsemble._typing import Floats

# From here on BLAS is quicker, although it computes both triangles.
_LARGE = 48


@kernel
def lower_products(rows: Floats) -> Floats:
    """Return a matrix whose lower triangle is that of ``rows @ rows.T``."""
    size, length = rows.shape
    if size >= _LARGE:
        return np.dot(rows, rows.T)
    products = np.empty((size, size))
    # Two rows meet four at a time. At the edge, the last stands in for those beyond it.
    for a in range(0, size, 2):
        a1 = min(a + 1, size - 1)
        for b in range(0, a1 + 1, 4):
            b1, b2, b3 = min(b + 1, a1), min(b + 2, a1), min(b + 3, a1)
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = 0.0
            for i in range(length):
                x, y = rows[a, i], rows[a1, i]
                s0, s1, s2, s3 = (
                    s0 + x * rows[b, i],
                    s1 + x * rows[b1, i],
                    s2 + x * rows[b2, i],
                    s3 + x * rows[b3, i],
                )
                t0, t1, t2, t3 = (
                    t0 + y * rows[b, i],
                    t1 + y * rows[b1, i],
                    t2 + y * rows[b2, i],
                    t3 + y * rows[b3, i],
                )
            products[a, b], products[a, b1], products[a, b2], products[a, b3] = s0, s1, s2, s3
            products[a1, b], products[a1, b1], products[a1, b2], products[a1, b3] = t0, t1, t2, t3
    return products


@kernel
def factorise(matrix: Floats, penalties: Floats) -> None:
    """Put the Cholesky factor of the penalised matrix in its lower triangle, with the diagonal inverted."""
    for a in range(len(matrix)):
        row = matrix[a]
        for b in range(a + 1):
            other, total = matrix[b], row[b]
            for c in range(b):
                total -= row[c] * other[c]
            # What rounding leaves of a collinear column may be negative.
            row[b] = total * other[b] if b < a else 1 / np.sqrt(max(total, 1e-14 * row[a]) + penalties[a])


@kernel
def substitute(factor: Floats, vector: Floats) -> None:
    """Overwrite a vector with the solution of the system that `factorise` prepared."""
    for a in range(len(factor)):
        total = vector[a]
        for b in range(a):
            total -= factor[a, b] * vector[b]
        vector[a] = total * factor[a, a]
    for a in range(len(factor) - 1, -1, -1):
        vector[a] *= factor[a, a]
        for b in range(a):
            vector[b] -= factor[a, b] * vector[a]


# A column is a combination of others when they leave less than this share of its sum of squares.
COLLINEAR = 1e-10


@kernel
def sweep(matrix: Floats, k: int) -> None:
    """Sweep a symmetric matrix on column k, or undo that sweep if its diagonal entry is negative.

    With the columns A swept, block (A, A) holds minus the inverse, block (A, rest) the coefficients of
    the rest on A, and block (rest, rest) the cross-products of their residuals.
    """
    size = len(matrix)
    inverse = 1.0 / matrix[k, k]
    for i in range(size):
        if i != k:
            factor = matrix[i, k] * inverse
            for j in range(size):
                matrix[i, j] -= factor * matrix[k, j]
    for i in range(size):
        matrix[k, i] *= abs(inverse)
        matrix[i, k] = matrix[k, i]
    matrix[k, k] = -inverse


@kernel
def sweep_leading(matrix: Floats, count: int) -> None:
    """Sweep the first `count` columns. One that adds nothing to those before it is set to zero."""
    n_rows = matrix[0, 0]
    for k in range(count):
        # Column 0 is the constant and the others have variance 1, so each sum of squares is about n.
        if matrix[k, k] > COLLINEAR * n_rows:
            sweep(matrix, k)
        else:
            for i in range(len(matrix)):
                matrix[i, k] = matrix[k, i] = 0.0
