"""Passes over a cells x models stack of small models, most of whose places are empty."""

from sparsemble._kernels.jit import kernel
from sparsemble._typing import Floats, Ints


@kernel
def add_up_models(members: Ints, coefs: Floats, positions: Ints, totals: Floats) -> None:
    """Add each model's coefficients to the cells x K x columns `totals`, at its members' `positions`."""
    n_cells, n_models, n_scores, n_places = coefs.shape
    for cell in range(n_cells):
        for g in range(n_models):
            place = 0
            while place < n_places and members[cell, g, place] >= 0:
                for k in range(n_scores):
                    totals[cell, k, positions[members[cell, g, place]]] += coefs[cell, g, k, place]
                place += 1


@kernel
def rescale_ridges(members: Ints, coefs: Floats, slopes: Floats, shrinkages: Floats) -> None:
    """Multiply each ridge fit by the least-squares slope of y on it, given the columns' `slopes` X'y/n."""
    n_cells, n_models, _, n_places = coefs.shape
    for cell in range(n_cells):
        for g in range(n_models):
            size, covariance, squares = 0, 0.0, 0.0
            while size < n_places and members[cell, g, size] >= 0:
                covariance += coefs[cell, g, 0, size] * slopes[members[cell, g, size]]
                squares += coefs[cell, g, 0, size] ** 2
                size += 1
            # The normal equations give the fit's mean square without a pass over the rows.
            variance = covariance - shrinkages[cell] * squares
            for place in range(size if variance > 0 else 0):
                coefs[cell, g, 0, place] *= covariance / variance
