"""Undoing shrinkage along the one direction that matters: each model's own fit."""

from functools import partial

import numpy as np

from sparsemble._kernels.stacks import rescale_ridges
from sparsemble._losses import Objective, Terms
from sparsemble._solvers.best_split.subsets import NEGLIGIBLE, SubsetFits, SubsetProblem
from sparsemble._solvers.newton import newton_fit
from sparsemble._typing import Floats

# The spread of a model's scores has a normal prior of this width, which keeps a separable fit finite.
_LIKELY_SPREAD = 1.5
_TOLERANCE = 4e-3
_BATCH = 1 << 17
# Newton steps stall from scores that are more spread out than this.
_BOLDEST_START = 2.0


def recalibrate(problem: SubsetProblem, fits: SubsetFits, shrinkages: Floats) -> None:
    """Multiply each shrunk model of a cells x models stack, in place, by the slope of y on its fit."""
    if problem.objective.is_quadratic:
        rescale_ridges(fits.members, fits.coefs, problem.slopes[0], shrinkages.astype(np.float64))
    else:
        fits.update_distinct(shrinkages, partial(_rescale_shrunk, problem))


def _rescale_shrunk(problem: SubsetProblem, fits: SubsetFits, shrinkages: Floats) -> None:
    shrunk = np.flatnonzero((fits.members[:, 0] >= 0) & (shrinkages > 0))
    # In batches, so that memory does not grow as the rows times the whole grid.
    step = max(_BATCH // problem.null_pulls.size, 1)
    for first in range(0, len(shrunk), step):
        batch = shrunk[first : first + step]
        fits[batch] = _rescaled(problem, fits[batch])


def _rescaled(problem: SubsetProblem, fits: SubsetFits) -> SubsetFits:
    """Fit each model's slope and its base terms, as one score on the K copies of the rows."""
    scores = problem.member_scores(fits)
    n_models, n_scores, _ = scores.shape
    spreads = (
        np.sqrt(np.vecdot(scores * (problem.response.shares / n_scores), scores).sum(axis=1)) + NEGLIGIBLE**2
    )
    base = np.kron(np.eye(n_scores), problem.base.T)
    columns = np.vstack([base, scores.reshape(n_models, -1) / spreads[:, np.newaxis]])
    members = np.column_stack([np.tile(np.arange(len(base)), (n_models, 1)), len(base) + np.arange(n_models)])
    tamed = np.minimum(_BOLDEST_START / spreads, 1)[:, np.newaxis]
    start = np.hstack([fits.offsets.reshape(n_models, -1), spreads[:, np.newaxis]]) * tamed
    penalties = np.append(np.zeros(len(base)), 1 / (_LIKELY_SPREAD**2 * problem.response.size))
    stacked = _Stacked(problem.objective)
    fitted = newton_fit(columns, members, stacked, penalties, start[:, np.newaxis], _TOLERANCE)[:, 0]
    slopes = (fitted[:, -1] / spreads)[:, np.newaxis, np.newaxis]
    return SubsetFits(fits.members, fits.coefs * slopes, fitted[:, :-1].reshape(fits.offsets.shape))


class _Stacked(Objective):
    """An objective of K scores for n rows, seen as one score for K n rows."""

    def __init__(self, whole: Objective) -> None:
        self.whole, self.unit, self.is_diagonal = whole, whole.unit, whole.is_diagonal

    def evaluate(self, scores: Floats) -> Terms:
        n_fits, n_scores = len(scores), self.whole.n_scores
        value, gradient, curvature = self.whole.evaluate(scores.reshape(n_fits, n_scores, -1))
        return Terms(value, gradient.reshape(scores.shape), np.tile(curvature, n_scores))
