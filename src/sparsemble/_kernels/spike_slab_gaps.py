"""The spike-and-slab sampler on a table with gaps, which it imputes subset by subset.

The response informs only the gaps of the active columns. Were it linked to every column, imputation
would manufacture evidence for variables that do not matter.
"""

import numpy as np
from numpy.random import Generator

from sparsemble._kernels.instances import ColumnTable, count_gaps, fit_precision, gather_instance, redraw_gaps
from sparsemble._kernels.jit import kernel
from sparsemble._kernels.ridge_model import RidgeModel, draw_coefficients, refit
from sparsemble._kernels.spike_slab import MIN_CLOSENESS, Walk, visit
from sparsemble._typing import Floats, Ints

# The active columns' gaps are redrawn about this often in a pass, and whenever a subset has news of them.
_REDRAWS_PER_PASS = 10


@kernel
def _link_response(model: RidgeModel, precision: Floats, rng: Generator) -> None:
    """Add y to the precision matrix of an instance, through a posterior draw of the active regression."""
    state, size = model.scalars[0], model.scalars[0].size
    chi_square = 0.0
    for _ in range(state.freedom):
        chi_square += rng.standard_normal() ** 2
    variance = state.rss / chi_square
    normals = np.empty((len(model.coefs), size + 1))
    for k in range(len(normals)):
        for a in range(size + 1):
            normals[k, a] = rng.standard_normal()
    drawn, weights = draw_coefficients(model, variance, normals), np.zeros(len(precision))
    for k in range(len(drawn)):
        for a in range(size + 1):
            weights[a] = drawn[k, a]
        response = len(weights) - len(drawn) + k
        weights[response] = -1.0
        for a in range(len(weights)):
            for b in range(len(weights)):
                precision[a, b] += weights[a] * weights[b] / variance
        weights[response] = 0.0


@kernel
def _has_close_pair(precision: Floats, n_active: int, n_columns: int) -> bool:
    """Return whether an active column of an instance has a high partial correlation with an inactive one."""
    for a in range(1, n_active + 1):
        for b in range(n_active + 1, n_columns + 1):
            if precision[a, b] * precision[a, b] > MIN_CLOSENESS * precision[a, a] * precision[b, b]:
                return True
    return False


@kernel
def _store_draws(model: RidgeModel, table: ColumnTable, instance: Floats, chosen: Ints, first: int) -> None:
    """Copy the redrawn cells to the table, centre their columns, and retire their inner products."""
    state, columns, y = model.scalars[0], table.columns, table.y
    state.clock += 1
    for a in range(first, len(chosen)):
        j, shift = chosen[a], 0.0
        if table.gap_starts[j] == table.gap_starts[j + 1]:
            continue
        for gap in range(table.gap_starts[j], table.gap_starts[j + 1]):
            i = table.gap_rows[gap]
            shift += (instance[i, a + 1] - columns[j, i]) / len(instance)
            columns[j, i] = instance[i, a + 1]
        squares = 0.0
        for i in range(len(instance)):
            columns[j, i] -= shift
            squares += columns[j, i] * columns[j, i]
        model.squares[j], model.checked[j] = squares, -1
        for k in range(len(y)):
            with_y = 0.0
            for i in range(len(instance)):
                with_y += columns[j, i] * y[k, i]
            model.with_y[j, k] = with_y
        if a < state.size:
            model.changed[a] = state.clock


@kernel
def visit_with_gaps(
    model: RidgeModel, table: ColumnTable, walk: Walk, subset_size: int, rng: Generator
) -> None:
    """Visit every place, subset by subset, after redrawing the gaps of the subset and the members."""
    chosen = np.empty(len(table.columns), dtype=np.int64)
    stride = subset_size * max(len(walk.order) // (subset_size * _REDRAWS_PER_PASS), 1)
    for start in range(0, max(len(walk.order), 1), subset_size):
        stop, size = min(start + subset_size, len(walk.order)), model.scalars[0].size
        count = size
        for a in range(count):
            chosen[a] = model.active[a]
        for variable in walk.order[start:stop]:
            if not walk.is_member[variable]:
                for j in range(table.starts[variable], table.starts[variable + 1]):
                    chosen[count] = j
                    count += 1
        first, columns = 0 if start % stride == 0 else size, chosen[:count]
        if count_gaps(table, columns[first:]):
            instance = gather_instance(table, columns)
            precision = fit_precision(instance, count + 1)
            if first == 0 or _has_close_pair(precision, size, count):
                first = 0
                _link_response(model, precision, rng)
            redraw_gaps(instance, table, columns, first, precision, rng)
            _store_draws(model, table, instance, columns, first)
            if first == 0:
                refit(model, table.columns)
        visit(model, table, walk, start, stop, rng)
