"""The default search: grow the models in turn, then exchange members while an objective falls."""

from functools import partial
from itertools import product

import numpy as np

from sparsemble._kernels.subset_search import exchange_members
from sparsemble._solvers.best_split.grid import Grid
from sparsemble._solvers.best_split.screening import screen
from sparsemble._solvers.best_split.searchers import ColumnSearcher, FactorSearcher
from sparsemble._solvers.best_split.subsets import SubsetFits, SubsetProblem
from sparsemble._typing import Floats

_LEAST_POOL, _POOL_PER_PLACE = 224, 1.5
# The compiled loops take this many columns at a time, and any others one by one.
_STRIDE = 32
# Exchanges cost as the cube of the size, and change little under strong shrinkage, so tuning skips those.
_LARGEST_TO_EXCHANGE = 10
_MOST_SHRINKAGE_TO_EXCHANGE = 0.1
# They also show little in an average of different models, which a grid larger than this leaves as they grew.
_SMALL_GRID = 60
_MAX_ROUNDS = 5
_LEAST_FALL = 1e-7
_LONGEST_FIRST_STEP = 5.0
_SHRINKAGE_FOR_ONE_STEP = 2.0


def swap_search(problem: SubsetProblem, grid: Grid) -> SubsetFits:
    """Return the cells x models stack of fits. All cells share one pool of columns and its cross products."""
    wanted = max(_LEAST_POOL, _POOL_PER_PLACE * grid.n_models * grid.sizes[-1])
    columns = screen(problem, _STRIDE * round(wanted / _STRIDE))
    if (owners := problem.owners) is not None:
        columns = np.flatnonzero(np.isin(owners, owners[columns]))
    pool = problem.restricted(columns)
    gram, sizes = _gram(pool, pool.null_terms.curvature[0]), np.array(grid.sizes)
    searcher = ColumnSearcher(pool, gram) if owners is None else FactorSearcher(pool, gram, owners[columns])
    fits = pool.empty_fits(grid.n_cells, grid.n_models, searcher.places(sizes[-1]))
    for index, (shrinkage, sharing) in enumerate(product(grid.shrinkages, grid.sharings)):
        cells = slice(index * len(sizes), (index + 1) * len(sizes))
        # Models that may share everything are all alike, and one stands for them.
        are_alike, members, coefs = sharing >= grid.n_models, fits.members[cells], fits.coefs[cells]
        if are_alike:
            members, coefs = members[:, :1].copy(), coefs[:, :1].copy()
        searcher.grow(shrinkage, sharing, sizes, members, coefs)
        for cell in _cells_to_exchange(grid, shrinkage, sharing) if pool.tuning else range(len(sizes)):
            searcher.exchange(shrinkage, sharing, members[cell], coefs[cell])
        if are_alike:
            fits.members[cells], fits.coefs[cells] = members, coefs
    if not pool.objective.is_quadratic:
        _refine(pool, grid, fits)
    fits.members[:] = np.append(columns, -1).take(fits.members)
    return fits


def _gram(pool: SubsetProblem, curvature: Floats) -> Floats:
    scaled = pool.weighted(curvature)
    return scaled.T @ scaled


def _cells_to_exchange(grid: Grid, shrinkage: float, sharing: int) -> list[int]:
    if shrinkage > _MOST_SHRINKAGE_TO_EXCHANGE or (sharing < grid.n_models and grid.n_cells > _SMALL_GRID):
        return []
    return [cell for cell, size in enumerate(grid.sizes) if 1 < size <= _LARGEST_TO_EXCHANGE]


def _refine(pool: SubsetProblem, grid: Grid, fits: SubsetFits) -> None:
    """Fit the objective itself. So far the search has seen only its least squares at the empty model."""
    fits.update_distinct(grid.cells[:, 0], partial(_refit_from_first_step, pool))
    for cell, (shrinkage, sharing, _) in enumerate(
        [] if pool.tuning or pool.owners is not None else grid.cells
    ):
        own = fits[cell, : 1 if sharing == grid.n_models else None]
        _exchange_near(pool, shrinkage, int(sharing), own)
        fits[cell] = own


def _refit_from_first_step(pool: SubsetProblem, fits: SubsetFits, shrinkages: Floats) -> None:
    # Under strong shrinkage the first step has all but arrived, and rescaling follows in any case.
    moving = np.flatnonzero((shrinkages < _SHRINKAGE_FOR_ONE_STEP) | (not pool.tuning))
    models = fits[moving]
    if not pool.objective.is_bounded:
        # After a long step the curvature may be of another order.
        reach = np.abs(pool.member_scores(models)).max(axis=(1, 2), initial=_LONGEST_FIRST_STEP)
        models.coefs[:] *= (_LONGEST_FIRST_STEP / reach)[:, np.newaxis, np.newaxis]
    pool.refit(models, shrinkages[moving])
    fits[moving] = models


def _exchange_near(pool: SubsetProblem, shrinkage: float, sharing: int, fits: SubsetFits) -> None:
    """Exchange on the least squares around the current models, for as long as their objectives fall."""

    def total(models: SubsetFits) -> float:
        return pool.terms(pool.scores(models)).value.sum() + shrinkage * np.sum(models.coefs**2) / 2

    for _ in range(_MAX_ROUNDS):
        terms = pool.terms(pool.scores(fits))
        gram = _gram(pool, terms.curvature.mean(axis=0))
        starts = fits.coefs @ gram[fits.members] - terms.gradient @ pool.X
        trial = SubsetFits(fits.members.copy(), np.zeros_like(fits.coefs), fits.offsets.copy())
        if not exchange_members(gram, starts, shrinkage, sharing, trial.members, trial.coefs):
            return
        pool.refit(trial, shrinkage)
        if not total(trial) < total(fits) - _LEAST_FALL:
            return
        fits[:] = trial
