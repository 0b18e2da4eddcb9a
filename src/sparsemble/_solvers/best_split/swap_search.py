"""The default search: grow the models in turn, then exchange members while an objective falls."""

from itertools import product

import numpy as np

from sparsemble._kernels.subset_search import exchange_members, grow_models
from sparsemble._solvers.best_split.grid import Grid
from sparsemble._solvers.best_split.screening import screen
from sparsemble._solvers.best_split.subsets import SubsetFits, SubsetProblem
from sparsemble._typing import Floats

_LEAST_POOL = 300
_POOL_PER_PLACE = 1.5
# Exchanges cost as the cube of the size, and change little under strong shrinkage, so tuning skips those.
_LARGEST_TO_EXCHANGE = 10
_MOST_SHRINKAGE_TO_EXCHANGE = 0.1
_MAX_SURROGATES = 10


def swap_search(problem: SubsetProblem, grid: Grid) -> SubsetFits:
    """Return the cells x models stack of fits. All cells share one pool of columns and its cross products."""
    columns = screen(problem, max(_LEAST_POOL, int(_POOL_PER_PLACE * grid.n_models * grid.sizes[-1])))
    pool = problem.restricted(columns)
    scaled = pool.X / np.sqrt(len(pool.X))
    gram = scaled.T @ scaled
    sizes, starts = np.array(grid.sizes), np.tile(pool.slopes, (grid.n_models, 1))
    fits = pool.empty_fits(grid.n_cells, grid.n_models, sizes[-1])
    for index, (shrinkage, sharing) in enumerate(product(grid.shrinkages, grid.sharings)):
        cells = slice(index * len(sizes), (index + 1) * len(sizes))
        # Models that may share everything are all alike, and one stands for them.
        path = fits[cells] if sharing < grid.n_models else pool.empty_fits(len(sizes), 1, sizes[-1])
        grow_models(gram, pool.slopes, shrinkage, sharing, sizes, path.members, path.coefs)
        for cell in _cells_to_exchange(grid, shrinkage) if pool.tuning else range(len(sizes)):
            exchange_members(gram, starts, shrinkage, sharing, path.members[cell], path.coefs[cell])
        # So far the search has seen only the least squares that bound the loss at the empty model.
        if not pool.loss.is_quadratic:
            for cell in range(len(sizes)):
                pool.refit(path[cell], shrinkage)
                if not pool.tuning:
                    _exchange_on_bounds(pool, gram, shrinkage, sharing, path[cell])
        if sharing == grid.n_models:
            fits[cells] = path
    fits.members[:] = np.append(columns, -1)[fits.members]
    return fits


def _cells_to_exchange(grid: Grid, shrinkage: float) -> list[int]:
    if shrinkage > _MOST_SHRINKAGE_TO_EXCHANGE:
        return []
    return [cell for cell, size in enumerate(grid.sizes) if 1 < size <= _LARGEST_TO_EXCHANGE]


def _exchange_on_bounds(
    pool: SubsetProblem, gram: Floats, shrinkage: float, sharing: int, fits: SubsetFits
) -> None:
    """Exchange on least squares that bound the loss at the current models, so that the loss falls too."""
    for _ in range(_MAX_SURROGATES):
        starts = pool.working_response(pool.scores(fits)) @ pool.X / len(pool.X)
        coefs = np.zeros_like(fits.coefs)
        if not exchange_members(gram, starts, shrinkage, sharing, fits.members, coefs):
            return
        fits.coefs[:] = coefs
        pool.refit(fits, shrinkage)
