"""The sweep operator, which moves a column into or out of a regression held as cross-products."""

from sparsemble._kernels.jit import kernel
from sparsemble._typing import Floats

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
