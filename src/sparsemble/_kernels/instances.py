"""Regression instances: a few columns of a table, with their gaps drawn from a Gaussian model.

An instance is a matrix with a row for each sample: the constant 1, the chosen columns, then y.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sparsemble._kernels.jit import kernel
from sparsemble._kernels.linear_algebra import COLLINEAR, sweep
from sparsemble._typing import Floats, Ints, Matrix

# Each round shrinks the error of the start by about the share of missing information.
_IMPUTATION_ROUNDS = 6


class ColumnTable(NamedTuple):
    """Standardised data, with column j in ``columns[j]``, and a row of `y` for each response.

    The gaps of column j are in the rows ``gap_rows[gap_starts[j]:gap_starts[j + 1]]``, and variable v
    owns the columns from ``starts[v]`` up to ``starts[v + 1]``.
    """

    columns: Matrix
    y: Floats
    starts: Ints
    gap_starts: Ints
    gap_rows: Ints


@kernel
def count_gaps(table: ColumnTable, chosen: Ints) -> int:
    """Return the number of missing cells in the chosen columns."""
    count = 0
    for j in chosen:
        count += table.gap_starts[j + 1] - table.gap_starts[j]
    return count


@kernel
def gather_instance(table: ColumnTable, chosen: Ints) -> Floats:
    """Return the instance of the chosen columns."""
    columns, y = table.columns, table.y
    instance = np.empty((y.shape[1], 1 + len(chosen) + len(y)))
    for i in range(len(instance)):
        instance[i, 0] = 1.0
        for a in range(len(chosen)):
            instance[i, a + 1] = columns[chosen[a], i]
        for k in range(len(y)):
            instance[i, len(chosen) + 1 + k] = y[k, i]
    return instance


@kernel
def cross_products(rows: Floats) -> Floats:
    """Return the matrix of inner products of the columns."""
    return np.dot(rows.T, rows)


@kernel
def fit_precision(instance: Floats, size: int) -> Floats:
    """Return the precision matrix of a Gaussian fitted to an instance's first `size` columns.

    A ridge, negligible unless the columns are nearly as many as the rows, keeps the fit from
    interpolating. Residual variances allow for the degrees of freedom spent.
    """
    n, width = instance.shape
    ridge = max(size**3 / n**2, 10 * COLLINEAR * n)
    matrix = cross_products(instance)
    for a in range(1, size):
        matrix[a, a] += ridge
    for a in range(size):
        sweep(matrix, a)
    freedom = n + ridge - size + 1.0
    for a in range(1, size):
        freedom -= ridge * matrix[a, a]
    for a in range(width):
        for b in range(width):
            matrix[a, b] *= -freedom if a < size and b < size else 0.0
    return matrix


@kernel
def redraw_gaps(
    instance: Floats, table: ColumnTable, chosen: Ints, first: int, precision: Floats, rng: Generator
) -> None:
    """Draw each missing cell of the columns ``chosen[first:]`` in turn, given the rest of its row."""
    gap_starts, gap_rows = table.gap_starts, table.gap_rows
    for a in range(first + 1, len(chosen) + 1):
        variance = 1.0 / precision[a, a]
        spread = np.sqrt(variance)
        for gap in range(gap_starts[chosen[a - 1]], gap_starts[chosen[a - 1] + 1]):
            i = gap_rows[gap]
            pull = 0.0
            for b in range(len(precision)):
                pull += precision[a, b] * instance[i, b]
            instance[i, a] += spread * rng.standard_normal() - variance * pull


@kernel
def imputed_instance(table: ColumnTable, chosen: Ints, rng: Generator) -> Floats:
    """Return an instance completed by stochastic EM, under a Gaussian model of its columns and y."""
    instance = gather_instance(table, chosen)
    for a in range(len(chosen)):
        for gap in range(table.gap_starts[chosen[a]], table.gap_starts[chosen[a] + 1]):
            instance[table.gap_rows[gap], a + 1] = 0.0
    if count_gaps(table, chosen):
        for _ in range(_IMPUTATION_ROUNDS):
            redraw_gaps(instance, table, chosen, 0, fit_precision(instance, instance.shape[1]), rng)
    return instance


@kernel
def fold_moments(table: ColumnTable, subsets: Ints, impute: bool, rng: Generator, moments: Floats) -> None:
    """Write to ``moments[b, f]`` the cross-products of fold f of the instance with columns ``subsets[b]``.

    Each instance has its own random folds. Rows with a gap are completed, or else left out.
    """
    n_folds, width = moments.shape[1], moments.shape[2]
    shuffled = np.empty((table.y.shape[1], width))
    for b in range(len(subsets)):
        chosen = subsets[b]
        instance = imputed_instance(table, chosen, rng) if impute else gather_instance(table, chosen)
        n = 0
        for i in range(len(instance)):
            total = 0.0
            for a in range(width):
                total += instance[i, a]
            if total == total:
                place = int(rng.random() * (n + 1))
                for a in range(width):
                    shuffled[n, a] = shuffled[place, a]
                    shuffled[place, a] = instance[i, a]
                n += 1
        for f in range(n_folds):
            products = cross_products(shuffled[f * n // n_folds : (f + 1) * n // n_folds])
            for a in range(width):
                for c in range(width):
                    moments[b, f, a, c] = products[a, c]
