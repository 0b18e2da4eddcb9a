"""From a search to a tuned ensemble."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from sparsemble._design.ensemble import LinearEnsemble, LinearModels
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._design.scaling import standardise
from sparsemble._kernels.linear_algebra import COLLINEAR
from sparsemble._solvers.best_split.grid import MAX_MEMBERS, SLIGHT_SHRINKAGES, Grid
from sparsemble._solvers.best_split.published_search import gradient_search, marginal_search
from sparsemble._solvers.best_split.subsets import SubsetFits, SubsetProblem, recalibrate
from sparsemble._solvers.best_split.swap_search import swap_search
from sparsemble._typing import Floats
from sparsemble._validation.folds import Folds
from sparsemble._validation.held_out import HeldOutScores

_CLEAR_GAIN = 0.95
# Columns are collinear if, among this many, some direction has a variance that a usual shrinkage would damp.
_SAMPLED_COLUMNS, _SLIGHT_VARIANCE = 20, 0.01

SEARCHES = {"swap": swap_search, "gradient": gradient_search, "marginal": marginal_search}


def free_columns(data: Problem | TrainingData) -> int:
    """Return the number of columns, or whole variables, that the models compete for; at least 1."""
    if data.owners is not None:
        return max(len(np.setdiff1d(data.owners, data.owners[data.forced])), 1)
    return max(data.X.shape[1] - len(data.forced), 1)


def free_rows(data: Problem | TrainingData) -> int:
    """Return the largest model that the rows determine beside the intercept and the forced columns."""
    return max(data.response.size - data.fit_intercept - len(data.forced), 1)


def largest_size(data: TrainingData, n_models: int) -> int:
    """Return the largest model size worth trying."""
    return min(free_columns(data), free_rows(data), MAX_MEMBERS // n_models)


def _search(problem: SubsetProblem, search: str, grid: Grid) -> SubsetFits:
    fits = SEARCHES[search](problem, grid)
    recalibrate(problem, fits, np.repeat(grid.shrinkages, grid.n_points // len(grid.shrinkages)))
    return fits


def solve(
    problem: Problem, search: str, n_models: int, shrinkage: float, sharing: int, size: int, slope: float
) -> LinearEnsemble:
    """Return the ensemble of one grid point, with what it adds to the null model multiplied by `slope`."""
    subsets = SubsetProblem(problem)
    grid = Grid(n_models, (shrinkage,), (sharing,), (min(size, free_columns(problem)),))
    fits = _search(subsets, search, grid)
    if slope != 1:
        fits.coefs[:] *= slope
        fits.base_coefs[:] = subsets.null_base_coefs + slope * (fits.base_coefs - subsets.null_base_coefs)
    # Each model becomes a point of its own, whose average is that model.
    singly = SubsetFits(
        fits.members.swapaxes(0, 1), fits.coefs.swapaxes(0, 1), fits.base_coefs.swapaxes(0, 1)
    )
    return LinearEnsemble.equally_weighted(subsets.averages(singly))


def path(problem: Problem, search: str, grid: Grid) -> LinearModels:
    """Return each grid point's averaged model (a NaN intercept if rows are too few), then the null model."""
    subsets = SubsetProblem(problem, tuning=True)
    n_columns, n_rows = free_columns(problem), free_rows(problem)
    possible = [min(size, n_columns, n_rows) for size in grid.sizes]
    sizes = sorted(set(possible))
    fits = _search(subsets, search, replace(grid, sizes=tuple(sizes)))
    points = np.arange(len(fits.members)).reshape(-1, len(sizes))[:, list(map(sizes.index, possible))]
    fits = fits[np.append(points, 0)]
    fits[-1:] = subsets.empty_fits(1, grid.n_models, fits.members.shape[-1])
    models = subsets.averages(fits)
    models.intercepts[:-1][[min(size, n_columns) > n_rows for size in grid.sizes] * len(points)] = np.nan
    return models


def _looks_collinear(data: TrainingData) -> bool:
    """Judge by evenly spaced columns, too few for the rows to make them so."""
    rows, n_columns = data.response.counted, data.X.shape[1]
    count = min(_SAMPLED_COLUMNS, len(rows) // 3, n_columns)
    sample = data.X[:, np.linspace(0, n_columns - 1, count, dtype=np.int64)]
    Z, scaling = standardise(sample, rows, data.response.weights)
    Z = np.nan_to_num(Z[:, scaling.scale > 0])
    variances = np.linalg.eigvalsh(Z.T * data.response.shares[rows] @ Z)
    # An exact dependence, as among a factor's levels, hides nothing that less shrinkage could bring out.
    return bool(((variances > COLLINEAR) & (variances < _SLIGHT_VARIANCE)).any())


def score_grid(
    folds: Folds, search: str, grid: Grid, extend: bool, descend: bool = False
) -> tuple[Floats, HeldOutScores, Floats]:
    """Return the grid points, their held-out scores and the null model's.

    `extend` adds sizes while the largest is the best. `descend` adds slighter shrinkages while the error
    clearly falls, and across a plateau if it falls beyond.
    """
    scores = folds.score(partial(path, search=search, grid=grid)).scores
    points, scored, null = grid.points, HeldOutScores(folds.held_out, scores[:-1]), scores[-1]

    def joined(more: Grid) -> tuple[Floats, HeldOutScores]:
        added = folds.score(partial(path, search=search, grid=more)).scores[:-1]
        return np.vstack([points, more.points]), replace(
            scored, scores=np.concatenate([scored.scores, added])
        )

    @cache
    def error_beyond() -> float:
        if not _looks_collinear(folds.data):
            return np.inf
        probe = replace(grid, shrinkages=SLIGHT_SHRINKAGES[-1:], sharings=grid.sharings[-1:])
        return float(folds.score(partial(path, search=search, grid=probe)).mean_errors.min())

    for slighter in SLIGHT_SHRINKAGES if descend else ():
        errors, is_least = scored.mean_errors, points[:, 0] == grid.shrinkages[0]
        least, others = errors[is_least].min(), errors[~is_least].min()
        is_falling, is_rising = least < _CLEAR_GAIN * others, others < _CLEAR_GAIN * least
        if not is_falling and (is_rising or not error_beyond() < _CLEAR_GAIN * errors.min()):
            break
        points, scored = joined(replace(grid, shrinkages=(slighter,)))
        grid = replace(grid, shrinkages=(slighter, *grid.shrinkages))
    largest = largest_size(folds.data, grid.n_models)
    while extend:
        shrinkage, _, size = points[scored.mean_errors.argmin()]
        larger = (
            grid.extension(shrinkage, folds.data.response.size, largest) if size == grid.sizes[-1] else None
        )
        if larger is None:
            break
        grid = replace(grid, sizes=larger.sizes)
        points, scored = joined(larger)
    return points, scored, null
