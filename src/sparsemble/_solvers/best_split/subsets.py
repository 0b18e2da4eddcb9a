"""Ridge fits on subsets of the columns, beside the terms that sit in every model."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import NDArray

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.matrix import as_run
from sparsemble._design.problem import Problem
from sparsemble._kernels.weighted_ridge import add_up_fits, rescale_ridges
from sparsemble._losses import Objective, Terms
from sparsemble._solvers.newton import PRECISE, ROUGH, linear_scores, newton_fit, newton_fit_all
from sparsemble._typing import Floats, Ints

NEGLIGIBLE = 1e-7
_Index = int | slice | Ints | tuple[int | slice | Ints, ...]

# The spread of a model's scores has a normal prior of this width, which keeps a separable fit finite.
_LIKELY_SPREAD = 1.5
_BATCH = 1 << 17
# Newton steps stall from scores that are more spread out than this.
_WIDEST_START = 2.0


@dataclass(frozen=True)
class SubsetFits:
    """A stack of models whose K scores are ``coefs @ X.T[members] + base_coefs @ base.T``.

    A model with fewer members than the largest is padded at the end with member -1 and coefficients 0.
    """

    members: Ints
    coefs: Floats
    base_coefs: Floats

    def __getitem__(self, index: _Index) -> "SubsetFits":
        return SubsetFits(self.members[index], self.coefs[index], self.base_coefs[index])

    def __setitem__(self, index: _Index, other: "SubsetFits") -> None:
        self.members[index], self.coefs[index] = other.members, other.coefs
        self.base_coefs[index] = other.base_coefs

    def listed(self) -> tuple[Ints, Floats]:
        """Return the members and coefficients of a stack as a list: views, if the stack is contiguous."""
        n_points, n_models, n_scores, n_places = self.coefs.shape
        members = np.ascontiguousarray(self.members).reshape(n_points * n_models, n_places)
        return members, np.ascontiguousarray(self.coefs).reshape(len(members), n_scores, n_places)

    def update_distinct(self, shrinkages: Floats, update: Callable[["SubsetFits", Floats], None]) -> None:
        """Apply `update` to a list of the distinct models of a points x models stack, with their shrinkages.

        Grid points share many models, and a model is settled by its members and its point's shrinkage.
        """
        n_points, n_models, _ = self.members.shape
        points, models = np.divmod(np.arange(n_points * n_models), n_models)
        # A sum of random 64-bit numbers tells sets apart, and is far quicker to sort than the sets.
        hashes = _random_bits(int(self.members.max() + 2).bit_length())
        keys = (
            hashes[self.members].sum(axis=-1) + shrinkages.astype(np.float64).view(np.uint64)[:, np.newaxis]
        )
        _, firsts, copies = np.unique(keys.ravel(), return_index=True, return_inverse=True)
        distinct = self[points[firsts], models[firsts]]
        update(distinct, shrinkages[points[firsts]])
        self[:] = distinct[copies.reshape(n_points, n_models)]


@cache
def _random_bits(power: int) -> NDArray[np.uint64]:
    return np.random.PCG64(0).random_raw(2**power)


class SubsetProblem:
    """A problem whose intercept and forced columns, the `base`, are projected out of the other columns.

    They are unpenalised, so that this changes no model, and a search need not know of them. While `tuning`,
    a search may cut corners that barely move held-out errors.
    """

    def __init__(self, problem: Problem, tuning: bool = False) -> None:
        self.tuning, self._X, self.forced = tuning, problem.X, problem.forced
        self.response, self.objective, self.owners = problem.response, problem.objective, problem.owners
        (n, self.n_columns), shares = self._X.shape, self.response.shares[:, np.newaxis]
        self.base = np.ones((n, int(problem.fit_intercept)))
        # Takes the base's coefficients to an intercept and coefficients of the forced columns.
        self._to_terms = np.ones((self.base.shape[1], 1))
        # Each column's part along the base, unless centring has left none.
        self._projections: Floats | None = None
        if len(self.forced):
            terms = np.column_stack([np.full(n, float(problem.fit_intercept)), self._X[:, self.forced]])
            _, lengths, right = np.linalg.svd(terms * np.sqrt(shares), full_matrices=False)
            spanned = lengths > NEGLIGIBLE
            self._to_terms = right[spanned] / lengths[spanned, np.newaxis] * terms.any(axis=0)
            self.base = terms @ self._to_terms.T
            self._projections = (self.base * shares).T @ self._X

    def columns(self, chosen: Ints | slice) -> Floats:
        """Return some columns, less their parts along the base."""
        X = self._X[:, chosen]
        if self._projections is not None:
            X = X - self.base @ self._projections[:, chosen]
            X[:, np.einsum("ij,ij->j", X, X) < len(X) * NEGLIGIBLE**2] = 0.0
        return X

    def products(self, values: Floats) -> Floats:
        """Return ``values @ X``, without making X."""
        products = values @ self._X
        return products if self._projections is None else products - values @ self.base @ self._projections

    @cached_property
    def X(self) -> Floats:
        """All the columns, dense. A search that is to suit a `CompactMatrix` asks this only of a pool."""
        return self.columns(slice(None))

    @cached_property
    def null_base_coefs(self) -> Floats:
        """The K x terms base coefficients of the model with no members."""
        if self.objective.is_quadratic:
            return self.response.values[np.newaxis] * self.response.shares @ self.base
        return newton_fit_all(self.base, self.objective, 0.0)

    @cached_property
    def null_terms(self) -> Terms:
        """The gradient and curvature of the model with no members, in units of the objective."""
        return self.terms((self.null_base_coefs @ self.base.T)[np.newaxis])

    @cached_property
    def null_residuals(self) -> Floats:
        """The K x rows residuals of the model with no members, each times its row's share."""
        return -self.null_terms.gradient[0]

    @cached_property
    def cross_products(self) -> Floats:
        """The K x columns products of the columns with `null_residuals`."""
        return self.products(self.null_residuals)

    def terms(self, scores: Floats) -> Terms:
        """Return the objective at some models' scores, in its own units."""
        return Terms(*(part / self.objective.unit for part in self.objective.evaluate(scores)))

    def weighted(self, curvature: Floats) -> Floats:
        """Return the columns of a weighted least squares, less their parts along the base."""
        roots = np.sqrt(np.maximum(curvature, 0))[:, np.newaxis]
        scaled = self.X * roots
        if not self.objective.is_quadratic:
            axes, lengths, _ = np.linalg.svd(self.base * roots, full_matrices=False)
            axes = axes[:, lengths > NEGLIGIBLE]
            scaled -= axes @ (axes.T @ scaled)
        return scaled

    def restricted(self, columns: Ints) -> "SubsetProblem":
        """Return the problem on some of its columns, for a search."""
        slopes, part = self.cross_products, copy.copy(self)
        part.X = part._X = self.columns(columns if len(columns) < self.n_columns else slice(None))
        part.n_columns, part._projections, part.cross_products = (
            len(columns),
            None,
            slopes.take(columns, axis=1),
        )
        return part

    def empty_fits(self, n_points: int, n_models: int, largest: int) -> SubsetFits:
        """Return a stack of models with no members."""
        stack = (n_points, n_models)
        coefs = np.zeros((*stack, self.objective.n_scores, largest))
        return SubsetFits(
            np.full((*stack, largest), -1), coefs, np.zeros((*stack, 1, 1)) + self.null_base_coefs
        )

    def member_scores(self, fits: SubsetFits) -> Floats:
        """Return what the members add to the models x K x rows scores of a list of models."""
        shared = fits.members[:1]
        if shared.size and shared[0, -1] >= 0 and (fits.members == shared).all():
            # Along a ridge's path all have the same members, and one matrix product serves them.
            scores = fits.coefs.reshape(-1, shared.size) @ self.columns(as_run(shared[0])).T
            return scores.reshape(*fits.coefs.shape[:2], -1)
        return linear_scores(*self._gathered(fits.members, np.empty((0, len(self.base)))), fits.coefs)

    def _gathered(self, members: Ints, leading: Floats) -> tuple[Floats, Ints]:
        """Return the `leading` columns and those in use, each as a row; and the members as places in that."""
        used = np.zeros(self.n_columns + 1, dtype=bool)
        used[members] = True
        places = np.cumsum(used) + (len(leading) - 1)
        places[-1] = -1
        return np.vstack([leading, self.columns(np.flatnonzero(used[:-1])).T]), places[members]

    def scores(self, fits: SubsetFits) -> Floats:
        """Return the models x K x rows scores of a list of models."""
        return self.member_scores(fits) + fits.base_coefs @ self.base.T

    def refit(self, fits: SubsetFits, shrinkages: Floats | float) -> None:
        """Move each of a list of models, in place, to the minimum of its objective on its members."""
        n_terms, n_models = self.base.shape[1], len(fits.members)
        columns, members = self._gathered(fits.members, self.base.T)
        members = np.hstack([np.tile(np.arange(n_terms), (n_models, 1)), members])
        penalties = np.outer(shrinkages, np.arange(members.shape[1]) >= n_terms) * self.objective.unit
        start = np.concatenate([fits.base_coefs, fits.coefs], axis=-1)
        tolerance = ROUGH if self.tuning else PRECISE
        fitted = newton_fit(columns, members, self.objective, penalties, start, tolerance)
        fits.base_coefs[:], fits.coefs[:] = fitted[..., :n_terms], fitted[..., n_terms:]

    def averages(self, fits: SubsetFits) -> LinearModels:
        """Return the average model of each grid point of a points x models stack, in the original columns."""
        (n_points, n_models, n_scores, _), p = fits.coefs.shape, self.n_columns
        # The padding falls on an extra last column, which is then cut off.
        used = np.zeros(p + 1, dtype=bool)
        used[fits.members] = used[self.forced] = True
        columns, positions = np.flatnonzero(used[:p]), np.empty(p, dtype=np.int64)
        positions[columns] = np.arange(len(columns))
        coefs = np.zeros((n_points, n_scores, len(columns)))
        add_up_fits(*fits.listed(), positions, coefs)
        coefs /= n_models
        terms = fits.base_coefs.sum(axis=1) / n_models
        if self._projections is not None:
            terms = terms - coefs @ self._projections[:, columns].T
        terms = terms @ self._to_terms
        coefs[..., positions[self.forced]] = terms[..., 1:]
        return LinearModels(columns, coefs, terms[..., 0])


def recalibrate(problem: SubsetProblem, fits: SubsetFits, shrinkages: Floats) -> None:
    """Multiply each shrunk model of a points x models stack, in place, by the slope of y on its fit."""
    if problem.objective.is_quadratic:
        members, coefs = fits.listed()
        rescale_ridges(
            members, coefs, problem.cross_products[0], np.repeat(1.0 * shrinkages, fits.members.shape[1])
        )
    else:
        fits.update_distinct(shrinkages, partial(_rescale_shrunk, problem))


def _rescale_shrunk(problem: SubsetProblem, fits: SubsetFits, shrinkages: Floats) -> None:
    shrunk = np.flatnonzero((fits.members[:, 0] >= 0) & (shrinkages > 0))
    # In batches, so that memory does not grow as the rows times the whole grid.
    step = max(_BATCH // problem.null_residuals.size, 1)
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
    damping = np.minimum(_WIDEST_START / spreads, 1)[:, np.newaxis]
    start = np.hstack([fits.base_coefs.reshape(n_models, -1), spreads[:, np.newaxis]]) * damping
    penalties = np.append(np.zeros(len(base)), 1 / (_LIKELY_SPREAD**2 * problem.response.size))
    stacked = _Stacked(problem.objective)
    fitted = newton_fit(columns, members, stacked, penalties, start[:, np.newaxis], ROUGH)[:, 0]
    slopes = (fitted[:, -1] / spreads)[:, np.newaxis, np.newaxis]
    return SubsetFits(fits.members, fits.coefs * slopes, fitted[:, :-1].reshape(fits.base_coefs.shape))


class _Stacked(Objective):
    """An objective of K scores for n rows, seen as one score for K n rows."""

    def __init__(self, whole: Objective) -> None:
        self.whole, self.unit, self.is_diagonal = whole, whole.unit, whole.is_diagonal

    def evaluate(self, scores: Floats) -> Terms:
        n_fits, n_scores = len(scores), self.whole.n_scores
        value, gradient, curvature = self.whole.evaluate(scores.reshape(n_fits, n_scores, -1))
        return Terms(value, gradient.reshape(scores.shape), np.tile(curvature, n_scores))
