"""Small positive definite systems, for which loops are quicker than LAPACK."""

import numpy as np

from sparsemble._kernels.jit import kernel
from sparsemble._typing import Floats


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
