"""The default search: grow the models in turn, then exchange members while an objective falls."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from sparsemble._core.best_split.grid import Grid
from sparsemble._core.best_split.screening import screen
from sparsemble._core.best_split.subsets import SubsetFits, SubsetProblem
from sparsemble._kernels.subset_search import exchange_members, grow_models

_LEAST_POOL = 300
_POOL_PER_PLACE = 1.5
# Under more shrinkage than this, exchanges cost time and do not improve predictions.
_MOST_SHRINKAGE_TO_EXCHANGE = 0.1
# Tuning skips the exchanges of larger models, whose cost grows with the cube of the size.
_LARGEST_EXCHANGE_IN_TUNING = 10
_MAX_SURROGATES = 10


def swap_search(problem: SubsetProblem, grid: Grid, tuning: bool) -> Iterator[SubsetFits]:
    """Yield a sizes x models stack for each shrinkage and sharing limit.

    Models that may share everything are all alike, and one stands for them.
    """
    pool = _Pool(problem, max(_LEAST_POOL, int(_POOL_PER_PLACE * grid.n_models * grid.sizes[-1])))
    sizes = np.array(grid.sizes)
    for shrinkage, sharing in product(grid.shrinkages, grid.sharings):
        fits = problem.empty_fits(len(sizes), grid.n_models if sharing < grid.n_models else 1, sizes[-1])
        room = np.full(len(pool.columns), sharing)
        grow_models(pool.gram, pool.slopes, shrinkage, room, sizes, fits.members, fits.coefs)
        fits.members[:] = pool.to_columns[fits.members]
        for cell, size in enumerate(grid.sizes):
            if not problem.loss.is_quadratic:
                problem.refit(fits[cell], shrinkage)
            if shrinkage <= _MOST_SHRINKAGE_TO_EXCHANGE and (
                not tuning or 1 < size <= _LARGEST_EXCHANGE_IN_TUNING
            ):
                pool.exchange(fits[cell], shrinkage, sharing)
        yield fits


class _Pool:
    """The screened columns and their cross products, which every cell of the grid shares."""

    def __init__(self, problem: SubsetProblem, size: int) -> None:
        self.problem = problem
        self.columns = screen(problem, size)
        self.X = problem.X if len(self.columns) == problem.X.shape[1] else problem.X[:, self.columns]
        self.gram = self.X.T @ self.X
        self.gram /= len(self.X)
        self.slopes = problem.slopes[self.columns]
        # In both maps the last entry takes an empty place to an empty place.
        self.to_columns = np.append(self.columns, -1)
        self.to_positions = np.full(problem.X.shape[1] + 1, -1)
        self.to_positions[self.columns] = np.arange(len(self.columns))

    def exchange(self, fits: SubsetFits, shrinkage: float, sharing: int) -> None:
        """Improve one cell's models in place.

        A loss that is not quadratic is replaced by its upper bound at the current models, so that it falls.
        """
        problem, members = self.problem, self.to_positions[fits.members]
        room = sharing - np.bincount(members[members >= 0], minlength=len(self.columns))
        if problem.loss.is_quadratic:
            starts = self.slopes[np.newaxis].repeat(len(members), axis=0)
            exchange_members(self.gram, starts, shrinkage, room, members, fits.coefs)
            fits.members[:] = self.to_columns[members]
            return
        for _ in range(_MAX_SURROGATES):
            starts = problem.working_response(problem.scores(fits)) @ self.X / len(self.X)
            if not exchange_members(self.gram, starts, shrinkage, room, members, fits.coefs):
                break
            fits.members[:] = self.to_columns[members]
            problem.refit(fits, shrinkage)
