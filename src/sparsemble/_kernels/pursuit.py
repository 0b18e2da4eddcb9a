"""Steps of an orthogonal matching pursuit."""

import numpy as np

from sparsemble._kernels.jit import kernel
from sparsemble._typing import Bools, Floats, Ints

# Correlations are rounded to this many parts, which leaves ties to the order of the columns.
_RESOLUTION = 1e10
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
def _offer(column: int, strength: float, columns: Ints, strengths: Floats) -> None:
    """Put a column among the strongest, which are listed in falling order, in place of the last."""
    place = len(columns) - 1
    while place > 0 and strengths[place - 1] < strength:
        columns[place], strengths[place] = columns[place - 1], strengths[place - 1]
        place -= 1
    columns[place], strengths[place] = column, strength


@kernel
def strongest(slopes: Floats, pooled: Bools, best: Ints, newcomers: Ints) -> None:
    """List the columns whose K slopes are longest in `best`, and those not yet `pooled` in `newcomers`."""
    lengths = np.zeros(len(pooled))
    for row in slopes:
        for j in range(len(row)):
            lengths[j] += row[j] * row[j]
    for j in range(len(lengths)):
        lengths[j] = np.rint(_RESOLUTION * np.sqrt(lengths[j])) + 1.0
    of_best, of_newcomers = np.zeros(len(best)), np.zeros(len(newcomers))
    for j in range(len(lengths)):
        if lengths[j] > of_best[-1]:
            _offer(j, lengths[j], best, of_best)
        if lengths[j] > of_newcomers[-1] and not pooled[j]:
            _offer(j, lengths[j], newcomers, of_newcomers)
    for j in newcomers:
        pooled[j] = True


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
            strength = np.rint(_RESOLUTION * np.sqrt(squares) / n)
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
