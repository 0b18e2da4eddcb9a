"""The dense members: ridge fits in which some columns are penalised less than others.

Each takes one Newton step from the null model, which is least squares for any family. Where that step is not
exact, the fit is then multiplied by the slope of the response on it, as a best split model is. For two
classes that is a shrunk discriminant analysis, which is steadier on few rows than a logistic ridge.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.problem import Problem
from sparsemble._solvers.best_split.subsets import NEGLIGIBLE, SubsetFits, SubsetProblem, recalibrate
from sparsemble._typing import Floats

# Multiples of the columns' total variance. Spectra need the smallest.
_PENALTIES = np.geomspace(10**0.5, 1e-8, 18)
_REWEIGHTINGS, _REWEIGHTING_POWER = 3, 0.6
_MOST_SCREENED = 2000
# With more rows and more columns than this, a fit is sought in a subspace, to keep the work linear in both.
_LARGEST_EXACT = 200
# The size of that subspace, for a whole path and for a fit that only guides the next.
_DIRECTIONS, _ROUGH_DIRECTIONS = 40, 8
_TINY = 1e-300


class _LeastSquares(NamedTuple):
    """Weighted columns and targets, the columns' own scales, and the rows, with their copies counted."""

    X: Floats
    targets: Floats
    scales: Floats
    n_rows: int


@dataclass(frozen=True)
class Ridge:
    """`sizes` gives the size that each coefficient is expected to have.

    A ridge that `screens` would all but ignore most columns of a wide table, and so takes only the most
    correlated.
    """

    sizes: Callable[[_LeastSquares], Floats]
    screens: bool = False

    def path(self, problem: Problem, scales: Floats) -> LinearModels:
        """Return a model for each penalty; then the null model."""
        subsets = SubsetProblem(problem, tuning=True)
        columns = np.arange(subsets.n_columns)
        if self.screens and len(columns) > _MOST_SCREENED:
            strengths = np.linalg.norm(subsets.cross_products, axis=0)
            columns = np.sort(np.argpartition(-strengths, _MOST_SCREENED)[:_MOST_SCREENED])
        curvature = np.maximum(subsets.null_terms.curvature[0], _TINY)
        roots, X = np.sqrt(curvature), subsets.restricted(columns).weighted(curvature)
        targets = subsets.null_residuals / roots
        sizes = self.sizes(_LeastSquares(X, targets, scales[columns], problem.response.size))
        coefs = _emphasised(X, targets, sizes, _PENALTIES, _DIRECTIONS)

        fits = subsets.empty_fits(len(_PENALTIES) + 1, 1, len(columns))
        if coefs.any():
            steps = fits[:-1, 0]
            steps.members[:], steps.coefs[:] = columns, coefs
            if not problem.objective.is_quadratic:
                _centre(subsets, steps, roots)
                recalibrate(subsets, fits[:-1], _PENALTIES)
        return subsets.averages(fits)


def _even(seen: _LeastSquares) -> Floats:
    return np.ones(len(seen.scales))


def _by_spread(seen: _LeastSquares) -> Floats:
    """Undo the scaling, as suits the wavelengths of a spectrum, which share their unit."""
    return seen.scales


def _by_earlier_fits(seen: _LeastSquares) -> Floats:
    """Favour the columns that a ridge favours, a few times over, which leads part of the way to a lasso."""
    # This penalty suits a signal as strong as the noise.
    sizes, penalty = _even(seen), np.array([1 / seen.n_rows])
    for _ in range(_REWEIGHTINGS):
        (coefs,) = _emphasised(seen.X, seen.targets, sizes, penalty, _ROUGH_DIRECTIONS)
        sizes = np.linalg.norm(coefs, axis=0) ** _REWEIGHTING_POWER
    return sizes


RIDGES = {
    "ridge": Ridge(_even),
    "unscaled ridge": Ridge(_by_spread),
    "adaptive ridge": Ridge(_by_earlier_fits, screens=True),
}


def _centre(subsets: SubsetProblem, fits: SubsetFits, roots: Floats) -> None:
    """Complete the Newton step in place, with the base terms that were projected out of it."""
    projection = np.linalg.pinv(subsets.base * roots[:, np.newaxis], NEGLIGIBLE) * roots
    fits.base_coefs[:] -= subsets.member_scores(fits) @ projection.T


def _emphasised(X: Floats, targets: Floats, sizes: Floats, penalties: Floats, n_directions: int) -> Floats:
    """Return the penalties x K x columns ridge coefficients, each penalised as one over its size squared."""
    sizes = sizes / (sizes.max() or 1.0)
    scaled = X if sizes.min() == 1 else X * sizes
    if not (total := np.linalg.norm(scaled) ** 2):
        return np.zeros((len(penalties), len(targets), X.shape[1]))
    if min(X.shape) <= max(_LARGEST_EXACT, n_directions * len(targets)):
        return ridge_fits(scaled, targets, penalties * total) * sizes
    axes = krylov_axes(scaled, targets, n_directions)
    return ridge_fits(scaled @ axes.T, targets, penalties * total) @ axes * sizes


def ridge_fits(X: Floats, targets: Floats, penalties: Floats) -> Floats:
    """Return the penalties x K x columns minimisers of ``|target - Xb|^2 + penalty |b|^2``."""
    if X.shape[1] <= len(X):
        return _shifted_solutions(X.T @ X, targets @ X, penalties)
    duals = _shifted_solutions(X @ X.T, targets, penalties)
    return (duals.reshape(-1, len(X)) @ X).reshape(*duals.shape[:2], -1)


def _shifted_solutions(gram: Floats, sides: Floats, penalties: Floats) -> Floats:
    if len(penalties) == 1:
        return np.linalg.solve(gram + penalties[0] * np.eye(len(gram)), sides.T).T[np.newaxis]
    lengths, axes = np.linalg.eigh(gram)
    return sides @ axes / (lengths + penalties[:, np.newaxis, np.newaxis]) @ axes.T


def krylov_axes(X: Floats, targets: Floats, n_steps: int) -> Floats:
    """Return orthonormal rows that span the first steps of conjugate gradients, which all penalties share."""
    axes, found, block = np.zeros((n_steps * len(targets), X.shape[1])), 0, targets @ X
    # The products are bound by memory, and a subspace need not be exact for the fit within it to be.
    rough = X.astype(np.float32)
    for _ in range(n_steps):
        first = found
        for direction in block:
            before = np.sqrt(direction @ direction)
            # Once is not enough to stay orthogonal.
            for _ in range(2):
                direction -= axes[:found] @ direction @ axes[:found]
            if (length := np.sqrt(direction @ direction)) > NEGLIGIBLE * before:
                axes[found], found = direction / length, found + 1
        block = (axes[first:found].astype(np.float32) @ rough.T @ rough).astype(np.float64)
    return axes[: max(found, 1)]
