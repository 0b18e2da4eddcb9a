"""Stepwise regression in both directions by an information criterion, from cross-products."""

import numpy as np

from sparsemble._kernels.jit import kernel
from sparsemble._kernels.linear_algebra import COLLINEAR, sweep, sweep_leading
from sparsemble._typing import Bools, Floats, Ints


@kernel
def _toggle(matrix: Floats, first: int, active: Bools, floor: float) -> int:
    """Take a variable's columns out if any is active, or else put them in. Return the change in size."""
    change = 0
    for a in range(len(active)):
        if active[a]:
            sweep(matrix, first + a)
            active[a] = False
            change -= 1
    if change == 0:
        for a in range(len(active)):
            if matrix[first + a, first + a] > floor:
                sweep(matrix, first + a)
                active[a] = True
                change += 1
    return change


@kernel
def _try_toggle(matrix: Floats, first: int, active: Bools, floor: float) -> tuple[float, int]:
    """Return the residual sum of squares and the change in size that `_toggle` would give."""
    width, last = len(active), len(matrix) - 1
    corner, flags = np.empty((width + 1, width + 1)), np.empty(width, dtype=np.bool_)
    for a in range(width):
        flags[a] = active[a]
        corner[a, width] = corner[width, a] = matrix[last, first + a]
        for b in range(width):
            corner[a, b] = matrix[first + a, first + b]
    corner[width, width] = matrix[last, last]
    change = _toggle(corner, 0, flags, floor)
    return corner[width, width], change


@kernel
def stepwise_search(totals: Floats, n_fixed: int, bounds: Ints, costs: Floats, selected: Bools) -> None:
    """Mark the columns of a local minimum of ``n log(RSS) + cost * size``, reached from the empty model.

    Variable v of instance b owns ``selected[b, bounds[b, v]:bounds[b, v + 1]]``, which comes in as False.
    A model spends at most half of the rows, since the criterion has no minimum near saturation.
    """
    last = totals.shape[1] - 1
    for b in range(len(totals)):
        matrix = totals[b]
        n = matrix[0, 0]
        floor, room = COLLINEAR * n, (n - n_fixed + 1) // 2
        sweep_leading(matrix, n_fixed)
        while True:
            best, best_gain = -1, 1e-7
            for v in range(bounds.shape[1] - 1):
                start, stop = bounds[b, v], bounds[b, v + 1]
                rss, change = _try_toggle(matrix, n_fixed + start, selected[b, start:stop], floor)
                gain = n * np.log(max(matrix[last, last], floor) / max(rss, floor)) - costs[b] * change
                if gain > best_gain and change <= room:
                    best, best_gain = v, gain
            if best < 0:
                break
            start, stop = bounds[b, best], bounds[b, best + 1]
            room -= _toggle(matrix, n_fixed + start, selected[b, start:stop], floor)
