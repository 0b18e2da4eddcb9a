"""The exact lasso path of a few columns, from their cross-products with y, which comes last.

The path is linear between its knots. Following it costs one sweep for each knot, far less than
coordinate descent over a grid, and gives the exact penalty at which each column enters.
"""

import numpy as np

from sparsemble._kernels.jit import kernel
from sparsemble._kernels.linear_algebra import COLLINEAR, sweep, sweep_leading
from sparsemble._typing import Bools, Floats

# The grid of scikit-learn's LassoCV.
_N_PENALTIES = 100
_PENALTY_RATIO = 1e-3
# Columns seldom leave the path. This bound only stops a cycle caused by rounding.
_KNOTS_PER_COLUMN = 8


@kernel
def _next_knot(
    matrix: Floats, first: int, signs: Floats, slopes: Floats, penalty: float, floor: float
) -> tuple[float, int, float]:
    """Return the next knot below `penalty`, the column that enters or leaves there, and its new sign.

    Until then ``matrix[-1, j] + penalty * slopes[j]`` is the coefficient of an active column, and the
    inner product of any other with the residual. Columns before `first` are already swept.
    """
    last = len(matrix) - 1
    knot, column, sign = 0.0, -1, 0.0
    for j in range(first, last):
        slope = 0.0
        for a in range(first, last):
            slope += matrix[j, a] * signs[a]
        slopes[j] = slope
        value = matrix[last, j]
        if signs[j] != 0.0:
            if value * signs[j] < 0.0 < slope * signs[j] and -value / slope > knot:
                knot, column, sign = -value / slope, j, 0.0
        elif matrix[j, j] > floor:
            side = 1.0 if value > 0.0 else -1.0
            if side * slope < 1.0 and value / (side - slope) > knot:
                knot, column, sign = value / (side - slope), j, side
    return min(knot, penalty), column, sign


@kernel
def entry_penalties(matrices: Floats, entries: Floats) -> None:
    """Write the largest penalty at which each column, of norm 1, is active. `entries` comes in as zeros."""
    width = matrices.shape[1]
    for b in range(len(matrices)):
        matrix, signs, slopes = matrices[b], np.zeros(width), np.zeros(width)
        penalty = np.inf
        for _ in range(_KNOTS_PER_COLUMN * width):
            penalty, column, sign = _next_knot(matrix, 0, signs, slopes, penalty, COLLINEAR)
            if column < 0:
                break
            entries[b, column] = max(entries[b, column], penalty)
            signs[column] = sign
            sweep(matrix, column)


@kernel
def _error_polynomial(
    matrix: Floats, test: Floats, n_fixed: int, signs: Floats, slopes: Floats, work: Floats
) -> tuple[float, float, float]:
    """Return the held-out sum of squares on this stretch of the path, as a quadratic in the penalty."""
    last = len(matrix) - 1
    # The residual is the instance times work[0] + penalty * work[1].
    for j in range(last):
        active = j < n_fixed or signs[j] != 0.0
        work[0, j] = -matrix[last, j] if active else 0.0
        work[1, j] = -slopes[j] if active else 0.0
    for j in range(n_fixed):
        work[1, j] = 0.0
        for a in range(n_fixed, last):
            work[1, j] -= matrix[j, a] * signs[a]
    work[0, last], work[1, last] = 1.0, 0.0
    constant = linear = quadratic = 0.0
    for i in range(last + 1):
        with_value = with_slope = 0.0
        for j in range(last + 1):
            with_value += test[i, j] * work[0, j]
            with_slope += test[i, j] * work[1, j]
        constant += work[0, i] * with_value
        linear += 2.0 * work[0, i] * with_slope
        quadratic += work[1, i] * with_slope
    return constant, linear, quadratic


@kernel
def _follow_path(
    matrix: Floats, test: Floats, n_fixed: int, grid: Floats, errors: Floats, work: Floats
) -> None:
    """Follow the path down `grid`, adding held-out mean squared errors, and leave its signs in work[2]."""
    n, signs, slopes = matrix[0, 0], work[2], work[3]
    for j in range(len(signs)):
        signs[j] = 0.0
    sweep_leading(matrix, n_fixed)
    penalty, point, weight = np.inf, 0, 1.0 / test[0, 0]
    for _ in range(_KNOTS_PER_COLUMN * len(matrix)):
        penalty, column, sign = _next_knot(matrix, n_fixed, signs, slopes, penalty, COLLINEAR * n)
        if n * grid[point] >= penalty:
            constant, linear, quadratic = _error_polynomial(matrix, test, n_fixed, signs, slopes, work)
            while n * grid[point] >= penalty:
                errors[point] += weight * (
                    constant + n * grid[point] * (linear + n * grid[point] * quadratic)
                )
                point += 1
                if point == len(grid):
                    return
        signs[column] = sign
        sweep(matrix, column)
    for rest in range(point, len(grid)):
        errors[rest] = np.inf


@kernel
def _subtract(total: Floats, part: Floats, share: float, out: Floats) -> None:
    for i in range(len(out)):
        for j in range(len(out)):
            out[i, j] = total[i, j] - share * part[i, j]


@kernel
def cross_validated_lasso(moments: Floats, totals: Floats, n_fixed: int, selected: Bools) -> None:
    """Mark the columns that the lasso keeps at the penalty with the least cross-validated error.

    `moments` holds each instance's cross-products by fold, and `totals` their sums. The first `n_fixed`
    columns are not penalised, and have no place in `selected`.
    """
    width = totals.shape[1]
    matrix, work = np.empty((width, width)), np.empty((4, width))
    grid, errors = np.empty(_N_PENALTIES), np.empty(_N_PENALTIES)
    step = _PENALTY_RATIO ** (1.0 / (_N_PENALTIES - 1))
    for b in range(len(moments)):
        total = totals[b]
        _subtract(total, total, 0.0, matrix)
        sweep_leading(matrix, n_fixed)
        penalty = 0.0
        for j in range(n_fixed, width - 1):
            penalty = max(penalty, abs(matrix[width - 1, j]) / total[0, 0])
        # The margin keeps rounding from letting a column in at the top of the grid.
        penalty *= 1.0 + 1e-12
        for point in range(_N_PENALTIES):
            grid[point], errors[point] = penalty, 0.0
            penalty *= step
        for fold in range(moments.shape[1]):
            _subtract(total, moments[b, fold], 1.0, matrix)
            _follow_path(matrix, moments[b, fold], n_fixed, grid, errors, work)
        best = 0
        for point in range(_N_PENALTIES):
            if errors[point] < errors[best]:
                best = point
        _subtract(total, total, 0.0, matrix)
        _follow_path(matrix, total, n_fixed, grid[best : best + 1], errors, work)
        for j in range(n_fixed, width - 1):
            selected[b, j - n_fixed] = work[2, j] != 0.0
