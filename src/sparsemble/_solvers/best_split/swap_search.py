"""The default search: screen the columns, grow the models in turn, then exchange members."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

import numpy as np

from sparsemble._kernels.subset_search import LEAST_GAIN, exchange_members, fit_blocks, grow_models
from sparsemble._solvers.best_split.grid import Grid
from sparsemble._solvers.best_split.screening import screen
from sparsemble._solvers.best_split.subsets import SubsetFits, SubsetProblem
from sparsemble._typing import Floats, Ints

_LEAST_POOL, _POOL_PER_MEMBER = 224, 1.5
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

# A factor's indicators sum to 1, and this much shrinkage shares its effect out among all of them.
_LEAST_SHRINKAGE = 1e-8
_ROUNDING = 1e-9


def swap_search(problem: SubsetProblem, grid: Grid) -> SubsetFits:
    """Return the points x models stack of fits. All share one pool of columns and its cross products."""
    wanted = max(_LEAST_POOL, _POOL_PER_MEMBER * grid.n_models * grid.sizes[-1])
    columns = screen(problem, _STRIDE * round(wanted / _STRIDE))
    if (owners := problem.owners) is not None:
        columns = np.flatnonzero(np.isin(owners, owners[columns]))
    pool = problem.restricted(columns)
    gram, sizes = _gram(pool, pool.null_terms.curvature[0]), np.array(grid.sizes)
    searcher = ColumnSearcher(pool, gram) if owners is None else FactorSearcher(pool, gram, owners[columns])
    fits = pool.empty_fits(grid.n_points, grid.n_models, searcher.most_columns(sizes[-1]))
    for index, (shrinkage, sharing) in enumerate(product(grid.shrinkages, grid.sharings)):
        points = slice(index * len(sizes), (index + 1) * len(sizes))
        # Models that may share everything are all alike, and one stands for them.
        are_alike, members, coefs = sharing >= grid.n_models, fits.members[points], fits.coefs[points]
        if are_alike:
            members, coefs = members[:, :1].copy(), coefs[:, :1].copy()
        searcher.grow(shrinkage, sharing, sizes, members, coefs)
        for point in _points_to_exchange(grid, shrinkage, sharing) if pool.tuning else range(len(sizes)):
            searcher.exchange(shrinkage, sharing, members[point], coefs[point])
        if are_alike:
            fits.members[points], fits.coefs[points] = members, coefs
    if not pool.objective.is_quadratic:
        _refine(pool, grid, fits)
    fits.members[:] = np.append(columns, -1).take(fits.members)
    return fits


def _gram(pool: SubsetProblem, curvature: Floats) -> Floats:
    scaled = pool.weighted(curvature)
    return scaled.T @ scaled


def _points_to_exchange(grid: Grid, shrinkage: float, sharing: int) -> list[int]:
    is_averaged = sharing < grid.n_models and grid.n_points > _SMALL_GRID
    if is_averaged or shrinkage > _MOST_SHRINKAGE_TO_EXCHANGE or not grid.exchanges:
        return []
    return [point for point, size in enumerate(grid.sizes) if 1 < size <= _LARGEST_TO_EXCHANGE]


def _refine(pool: SubsetProblem, grid: Grid, fits: SubsetFits) -> None:
    """Fit the objective itself. So far the search has seen only its least squares at the empty model."""
    fits.update_distinct(grid.points[:, 0], partial(_refit_from_first_step, pool))
    # Where the curvature is bounded, classes may separate, and further exchanges make a shrunk model overfit.
    is_done = pool.tuning or pool.owners is not None or (pool.objective.is_bounded and any(grid.shrinkages))
    for point, (shrinkage, sharing, _) in enumerate([] if is_done else grid.points):
        own = fits[point, : 1 if sharing == grid.n_models else None]
        _exchange_near(pool, shrinkage, int(sharing), own)
        fits[point] = own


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
        trial = SubsetFits(fits.members.copy(), np.zeros_like(fits.coefs), fits.base_coefs.copy())
        if not exchange_members(gram, starts, shrinkage, sharing, trial.members, trial.coefs):
            return
        pool.refit(trial, shrinkage)
        if not total(trial) < total(fits) - _LEAST_FALL:
            return
        fits[:] = trial


@dataclass(frozen=True)
class ColumnSearcher:
    """Searches a pool, whose weighted cross products are `gram`, for the least squares of the null model."""

    pool: SubsetProblem
    gram: Floats

    def most_columns(self, size: int) -> int:
        """Return the most columns that a model of this size can have."""
        return size

    def grow(self, shrinkage: float, sharing: int, sizes: Ints, members: Ints, coefs: Floats) -> None:
        """Let the models take turns at adding a member, and record them at each of `sizes`."""
        grow_models(self.gram, self.pool.cross_products, shrinkage, sharing, sizes, members, coefs)

    def exchange(self, shrinkage: float, sharing: int, members: Ints, coefs: Floats) -> None:
        """Exchange the members of one grid point's models, in place, until none can gain."""
        starts = self.pool.cross_products[np.newaxis].repeat(len(members), axis=0)
        exchange_members(self.gram, starts, shrinkage, sharing, members, coefs)


@dataclass(frozen=True)
class FactorSearcher(ColumnSearcher):
    """The same, where a member is all the columns that have one owner.

    Many levels explain much by chance alone, so candidates are ranked by Akaike's criterion.
    """

    owners: Ints

    @cached_property
    def _bounds(self) -> Ints:
        return np.append(np.unique(self.owners, return_index=True)[1], len(self.owners))

    @cached_property
    def _variance(self) -> float:
        """The variance of the null model's residuals, in the units of a gain."""
        squares = np.sum(self.pool.null_residuals**2 / self.pool.response.shares)
        return float(squares / self.pool.null_terms.curvature.sum()) or 1.0

    def most_columns(self, size: int) -> int:
        """Return the most columns that a model of this size can have."""
        return int(np.sort(np.diff(self._bounds))[-size:].sum())

    def grow(self, shrinkage: float, sharing: int, sizes: Ints, members: Ints, coefs: Floats) -> None:
        """Let the models take turns at adding a member, and record them at each of `sizes`."""
        models: list[list[int]] = [[] for _ in members[0]]
        for size in range(1, sizes[-1] + 1):
            for own in models if size % 2 else reversed(models):
                if (criteria := self._criteria(shrinkage, sharing, models, own)).max() > -np.inf:
                    own.append(_first_maximum(criteria))
            for point in np.flatnonzero(sizes == size):
                self._record(shrinkage, models, members[point], coefs[point])

    def exchange(self, shrinkage: float, sharing: int, members: Ints, coefs: Floats) -> None:
        """Exchange the members of one grid point's models, in place, until none can gain."""
        found = (np.searchsorted(self._bounds, own[own >= 0], side="right") - 1 for own in members)
        models, is_settled = [list(dict.fromkeys(blocks.tolist())) for blocks in found], False
        while not is_settled:
            is_settled = True
            for own in models:
                for _ in range(len(own)):
                    leaver = own.pop(0)
                    criteria = self._criteria(shrinkage, sharing, models, own)
                    own.append(
                        _first_maximum(criteria)
                        if criteria.max() > criteria[leaver] + 2 * _ROUNDING
                        else leaver
                    )
                    is_settled &= own[-1] == leaver
        self._record(shrinkage, models, members, coefs)

    def _criteria(self, shrinkage: float, sharing: int, models: list[list[int]], own: list[int]) -> Floats:
        """Return how good each block would make a model: larger is better, and -inf cannot help."""
        widths = np.diff(self._bounds)
        uses = np.bincount([block for model in models for block in model], minlength=len(widths))
        gains, width = (uses < sharing).astype(np.float64), int(widths[own].sum())
        gains[own] = 0.0
        coefs = np.zeros((len(self.pool.cross_products), width))
        falls = (self._fit(shrinkage, own, np.full(width, -1), coefs, gains) + gains) / self._variance
        if self.pool.objective.is_quadratic:
            # Here the variance of the noise is not known, and is estimated from what the model leaves.
            falls = -np.log(np.maximum(1 - falls, 1e-7))
        penalties = 2 * np.maximum(widths - 2, 0) / ((1 + shrinkage) * self.pool.response.size)
        return np.where(gains > LEAST_GAIN, falls - penalties, -np.inf)

    def _record(self, shrinkage: float, models: list[list[int]], members: Ints, coefs: Floats) -> None:
        members[:], coefs[:] = -1, 0.0
        for g, own in enumerate(models):
            self._fit(shrinkage, own, members[g], coefs[g], np.zeros(0))

    def _fit(self, shrinkage: float, own: list[int], members: Ints, coefs: Floats, gains: Floats) -> float:
        shrinkage, blocks = max(shrinkage, _LEAST_SHRINKAGE), np.array(own, dtype=np.int64)
        return fit_blocks(
            self.gram, self.pool.cross_products, shrinkage, self._bounds, blocks, members, coefs, gains
        )


def _first_maximum(values: Floats) -> int:
    """Return the first position whose value is the greatest, to within rounding."""
    return int(np.argmax(values + _ROUNDING >= values.max()))
