"""Steps of an orthogonal matching pursuit."""

import numpy as np

from sparsemble._kernels.jit import kernel
from sparsemble._typing import Floats

# Correlations are rounded to this many parts, which leaves ties to the order of the columns.
RESOLUTION = 1e10
_NEGLIGIBLE = 1e-12


@kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def _project_out(vector: Floats, unit: Floats) -> None:
    length = _dot(vector, unit)
    for i in range(len(vector)):
        vector[i] -= length * unit[i]


@kernel
def pursue(candidates: Floats, residuals: Floats, basis: Floats, first: int) -> None:
    """Fill an orthonormal basis from row `first` on, and take each new row out of the K `residuals`.

    A row is what the candidate most correlated with the residuals adds to those above it, or zeros.
    """
    n = residuals.shape[1]
    for step in range(first, len(basis)):
        best, most = 0, -1.0
        for j in range(len(candidates)):
            squares = 0.0
            for k in range(len(residuals)):
                squares += _dot(candidates[j], residuals[k]) ** 2
            strength = np.rint(RESOLUTION * np.sqrt(squares) / n)
            if strength > most:
                best, most = j, strength
        direction = basis[step]
        for i in range(n):
            direction[i] = candidates[best, i]
        for earlier in range(step):
            _project_out(direction, basis[earlier])
        square = _dot(direction, direction)
        scale = 1 / np.sqrt(square) if square > _NEGLIGIBLE else 0.0
        for i in range(n):
            direction[i] *= scale
        for k in range(len(residuals)):
            _project_out(residuals[k], direction)
