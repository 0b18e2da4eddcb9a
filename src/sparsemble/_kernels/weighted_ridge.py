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
def add_up_models(members: Ints, coefs: Floats, positions: Ints, totals: Floats) -> None:
    """Add each model's coefficients to the points x K x columns `totals`, at its members' `positions`."""
    n_points, n_models, n_scores, n_places = coefs.shape
    for point in range(n_points):
        for g in range(n_models):
            place = 0
            while place < n_places and members[point, g, place] >= 0:
                for k in range(n_scores):
                    totals[point, k, positions[members[point, g, place]]] += coefs[point, g, k, place]
                place += 1


@kernel
def rescale_ridges(members: Ints, coefs: Floats, slopes: Floats, shrinkages: Floats) -> None:
    """Multiply each ridge fit by the least-squares slope of y on it, given the columns' `slopes` X'y/n."""
    n_points, n_models, _, n_places = coefs.shape
    for point in range(n_points):
        for g in range(n_models):
            size, covariance, squares = 0, 0.0, 0.0
            while size < n_places and members[point, g, size] >= 0:
                covariance += coefs[point, g, 0, size] * slopes[members[point, g, size]]
                squares += coefs[point, g, 0, size] ** 2
                size += 1
            # The normal equations give the fit's mean square without a pass over the rows.
            variance = covariance - shrinkages[point] * squares
            for place in range(size if variance > 0 else 0):
                coefs[point, g, 0, place] *= covariance / variance
