"""Ridge fits on subsets of the columns, beside the terms that sit in every model."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.problem import Problem
from sparsemble._kernels.stacks import add_up_models
from sparsemble._losses import Terms
from sparsemble._solvers.newton import PRECISE, ROUGH, linear_scores, newton_fit, newton_fit_all
from sparsemble._typing import Floats, Ints

NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class SubsetFits:
    """Models stacked on the leading axes, whose K scores are ``coefs @ X.T[members] + offsets @ base.T``.

    An empty place has member -1 and coefficients 0, and comes after the full ones.
    """

    members: Ints
    coefs: Floats
    offsets: Floats

    def __getitem__(self, index: Any) -> "SubsetFits":
        return SubsetFits(self.members[index], self.coefs[index], self.offsets[index])

    def __setitem__(self, index: Any, other: "SubsetFits") -> None:
        self.members[index], self.coefs[index] = other.members, other.coefs
        self.offsets[index] = other.offsets

    def update_distinct(self, shrinkages: Floats, update: Callable[["SubsetFits", Floats], None]) -> None:
        """Apply `update` to a list of the distinct models of a cells x models stack, with their shrinkages.

        Cells share many models, and a model is settled by its members and its cell's shrinkage.
        """
        n_cells, n_models, _ = self.members.shape
        cells, models = np.divmod(np.arange(n_cells * n_models), n_models)
        # A sum of random 64-bit numbers tells sets apart, and is far quicker to sort than the sets.
        marks = np.random.PCG64(0).random_raw(self.members.max() + 2)
        keys = marks[self.members].sum(axis=-1) + shrinkages.astype(np.float64).view(np.uint64)[:, np.newaxis]
        _, firsts, copies = np.unique(keys.ravel(), return_index=True, return_inverse=True)
        distinct = self[cells[firsts], models[firsts]]
        update(distinct, shrinkages[cells[firsts]])
        self[:] = distinct[copies.reshape(n_cells, n_models)]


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
        # Takes offsets to an intercept and coefficients of the forced columns.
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
    def null_offsets(self) -> Floats:
        """The K x terms offsets of the model with no members."""
        if self.objective.is_quadratic:
            return self.response.values[np.newaxis] * self.response.shares @ self.base
        return newton_fit_all(self.base, self.objective, 0.0)

    @cached_property
    def null_terms(self) -> Terms:
        """The gradient and curvature of the model with no members, in units of the objective."""
        return self.terms((self.null_offsets @ self.base.T)[np.newaxis])

    @cached_property
    def null_pulls(self) -> Floats:
        """The K x rows residuals of the model with no members, each times its row's share."""
        return -self.null_terms.gradient[0]

    @cached_property
    def slopes(self) -> Floats:
        """The K x columns products of the columns with `null_pulls`."""
        return self.products(self.null_pulls)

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
        slopes, part = self.slopes, copy.copy(self)
        part.X = part._X = self.columns(columns if len(columns) < self.n_columns else slice(None))
        part.n_columns, part._projections, part.slopes = len(columns), None, slopes.take(columns, axis=1)
        return part

    def empty_fits(self, n_cells: int, n_models: int, largest: int) -> SubsetFits:
        """Return a stack of models with no members."""
        stack = (n_cells, n_models)
        coefs = np.zeros((*stack, self.objective.n_scores, largest))
        return SubsetFits(np.full((*stack, largest), -1), coefs, np.zeros((*stack, 1, 1)) + self.null_offsets)

    def member_scores(self, fits: SubsetFits) -> Floats:
        """Return what the members add to the models x K x rows scores of a list of models."""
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
        return self.member_scores(fits) + fits.offsets @ self.base.T

    def refit(self, fits: SubsetFits, shrinkages: Floats | float) -> None:
        """Move each of a list of models, in place, to the minimum of its objective on its members."""
        n_terms, n_models = self.base.shape[1], len(fits.members)
        columns, members = self._gathered(fits.members, self.base.T)
        members = np.hstack([np.tile(np.arange(n_terms), (n_models, 1)), members])
        penalties = np.outer(shrinkages, np.arange(members.shape[1]) >= n_terms) * self.objective.unit
        start = np.concatenate([fits.offsets, fits.coefs], axis=-1)
        tolerance = ROUGH if self.tuning else PRECISE
        fitted = newton_fit(columns, members, self.objective, penalties, start, tolerance)
        fits.offsets[:], fits.coefs[:] = fitted[..., :n_terms], fitted[..., n_terms:]

    def averages(self, fits: SubsetFits) -> LinearModels:
        """Return the average model of each cell of a cells x models stack, in the original columns."""
        (n_cells, n_models, n_scores, _), p = fits.coefs.shape, self.n_columns
        # Empty places fall on an extra last column, which is then cut off.
        used = np.zeros(p + 1, dtype=bool)
        used[fits.members] = used[self.forced] = True
        columns, positions = np.flatnonzero(used[:p]), np.empty(p, dtype=np.int64)
        positions[columns] = np.arange(len(columns))
        coefs = np.zeros((n_cells, n_scores, len(columns)))
        add_up_models(np.ascontiguousarray(fits.members), np.ascontiguousarray(fits.coefs), positions, coefs)
        coefs /= n_models
        terms = fits.offsets.sum(axis=1) / n_models
        if self._projections is not None:
            terms = terms - coefs @ self._projections[:, columns].T
        terms = terms @ self._to_terms
        coefs[..., positions[self.forced]] = terms[..., 1:]
        return LinearModels(columns, coefs, terms[..., 0])
