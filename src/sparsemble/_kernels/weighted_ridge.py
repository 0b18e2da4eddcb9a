"""Weighted ridge regressions on many small subsets of a pool of columns.

Fit f uses the columns ``members[f]``, up to the first -1. Coefficients are fits x K x places, for K
responses that share their weights.
"""

import numpy as np

from sparsemble._kernels.jit import kernel
from sparsemble._kernels.linear_algebra import factorise, lower_products, substitute
from sparsemble._typing import Floats, Ints


@kernel
def add_scores(columns: Floats, members: Ints, coefs: Floats, scores: Floats) -> None:
    """Add each fit's linear scores to `scores`, which is fits x K x rows."""
    for f in range(len(members)):
        for k in range(coefs.shape[1]):
            out = scores[f, k]
            for a in range(members.shape[1]):
                if members[f, a] >= 0:
                    column, coef = columns[members[f, a]], coefs[f, k, a]
                    for i in range(len(out)):
                        out[i] += coef * column[i]


@kernel
def add_products(columns: Floats, members: Ints, values: Floats, products: Floats) -> None:
    """Add the products of each fit's columns with its K x rows `values` to `products`."""
    for f in range(len(members)):
        for k in range(values.shape[1]):
            row = values[f, k]
            for a in range(members.shape[1]):
                if members[f, a] >= 0:
                    column, total = columns[members[f, a]], 0.0
                    for i in range(len(row)):
                        total += column[i] * row[i]
                    products[f, k, a] += total


@kernel
def solve_ridges(columns: Floats, members: Ints, weights: Floats, penalties: Floats, sides: Floats) -> None:
    """Overwrite each fit's right-hand `sides` with the solutions of ``X'WX + diag(penalties)``."""
    n_rows = columns.shape[1]
    scaled, roots = np.empty((members.shape[1], n_rows)), np.empty(n_rows)
    for f in range(len(members)):
        for i in range(n_rows):
            roots[i] = np.sqrt(max(weights[f, i], 0.0))
        size = 0
        while size < members.shape[1] and members[f, size] >= 0:
            column = columns[members[f, size]]
            for i in range(n_rows):
                scaled[size, i] = roots[i] * column[i]
            size += 1
        if size:
            factor = lower_products(scaled[:size])
            factorise(factor, penalties[f])
            for k in range(sides.shape[1]):
                substitute(factor, sides[f, k])


@kernel
def rescale_ridges(members: Ints, coefs: Floats, slopes: Floats, shrinkages: Floats) -> None:
    """Multiply each ridge fit by the least-squares slope of y on it, given the columns' `slopes` X'y/n."""
    for f in range(len(members)):
        size, covariance, squares = 0, 0.0, 0.0
        while size < members.shape[1] and members[f, size] >= 0:
            covariance += coefs[f, 0, size] * slopes[members[f, size]]
            squares += coefs[f, 0, size] * coefs[f, 0, size]
            size += 1
        # The normal equations give the fit's mean square without a pass over the rows.
        variance = covariance - shrinkages[f] * squares
        while size and variance > 0:
            size -= 1
            coefs[f, 0, size] *= covariance / variance


@kernel
def add_up_fits(members: Ints, coefs: Floats, positions: Ints, totals: Floats) -> None:
    """Add runs of equally many fits to the runs x K x columns `totals`, at their members' `positions`."""
    per_run = len(members) // len(totals)
    for f in range(len(members)):
        run = f // per_run
        for a in range(members.shape[1]):
            if members[f, a] < 0:
                break
            k = 0
            while k < coefs.shape[1]:
                totals[run, k, positions[members[f, a]]] += coefs[f, k, a]
                k += 1
