"""Ridge fits on subsets of the columns, beside the terms that sit in every model."""

import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.problem import Problem
from sparsemble._solvers.newton import newton_fit
from sparsemble._typing import Floats, Ints

_NEGLIGIBLE = 1e-7
# Newton steps stall from scores that are more spread out than this.
_BOLDEST_START = 2.0


@dataclass(frozen=True)
class SubsetFits:
    """Models stacked on the leading axes, each of the form ``X[:, members] @ coefs + base @ offsets``.

    An empty place has member -1 and coefficient 0.
    """

    members: Ints
    coefs: Floats
    offsets: Floats

    @property
    def size(self) -> int:
        """The number of members of the largest model."""
        return int((self.members >= 0).sum(axis=-1).max())

    def __getitem__(self, index: int | slice) -> "SubsetFits":
        return SubsetFits(self.members[index], self.coefs[index], self.offsets[index])

    def __setitem__(self, index: int | slice, other: "SubsetFits") -> None:
        self.members[index], self.coefs[index], self.offsets[index] = (
            other.members,
            other.coefs,
            other.offsets,
        )


class SubsetProblem:
    """A problem whose intercept and forced columns, the `base`, are projected out of the other columns.

    They are unpenalised, so that this changes no model, and a search need not know of them. While `tuning`,
    a search may cut corners that barely move held-out errors.
    """

    def __init__(self, problem: Problem, tuning: bool = False) -> None:
        self.tuning = tuning
        self.X, self.y, self.loss, self.forced = problem.X, problem.y, problem.loss, problem.forced
        n = len(self.y)
        self.base = np.ones((n, int(problem.fit_intercept)))
        # Takes offsets to an intercept and coefficients of the forced columns.
        self._to_terms = np.ones((self.base.shape[1], 1))
        self._projections = np.zeros((self.base.shape[1], self.X.shape[1]))
        if len(self.forced):
            terms = np.column_stack([np.full(n, float(problem.fit_intercept)), self.X[:, self.forced]])
            left, lengths, right = np.linalg.svd(terms / np.sqrt(n), full_matrices=False)
            spanned = lengths > _NEGLIGIBLE
            self.base = left[:, spanned] * np.sqrt(n)
            self._to_terms = right[spanned] / lengths[spanned, np.newaxis] * terms.any(axis=0)
            self._projections = self.base.T @ self.X / n
            self.X = self.X - self.base @ self._projections
            self.X[:, np.einsum("ij,ij->j", self.X, self.X) < n * _NEGLIGIBLE**2] = 0.0

    @cached_property
    def null_offsets(self) -> Floats:
        """The offsets of the model with no members."""
        if self.loss.is_quadratic:
            return self.y @ self.base / len(self.y)
        return newton_fit(self.base.T[np.newaxis], self.y, self.loss, np.zeros(1))[0]

    @cached_property
    def null_response(self) -> Floats:
        """The working response of the model with no members, less its score."""
        score = self.base @ self.null_offsets
        return self.working_response(score) - score

    @cached_property
    def slopes(self) -> Floats:
        """The mean product of each column with `null_response`."""
        return self.null_response @ self.X / len(self.y)

    def restricted(self, columns: Ints) -> "SubsetProblem":
        """Return the problem on some of its columns, for a search."""
        if len(columns) == self.X.shape[1]:
            return self
        slopes, part = self.slopes, copy.copy(self)
        part.X, part.slopes = self.X[:, columns], slopes[columns]
        return part

    def working_response(self, scores: Floats) -> Floats:
        """Return the response whose least squares bound the loss from above, and touch it at `scores`."""
        return scores - self.loss.derivatives(self.y, scores)[0] / self.loss.curvature_bound

    def empty_fits(self, n_cells: int, n_models: int, largest: int) -> SubsetFits:
        """Return a stack of models with no members."""
        shape = (n_cells, n_models, largest)
        offsets = np.empty((n_cells, n_models, self.base.shape[1]))
        offsets[:] = self.null_offsets
        return SubsetFits(np.full(shape, -1), np.zeros(shape), offsets)

    def scores(self, fits: SubsetFits) -> Floats:
        """Return the models x rows matrix of scores."""
        return self._member_scores(fits)[:, 0] + fits.offsets @ self.base.T

    def _member_scores(self, fits: SubsetFits) -> Floats:
        return fits.coefs[:, np.newaxis, : fits.size] @ self.X.T[fits.members[:, : fits.size]]

    def refit(self, fits: SubsetFits, shrinkage: float) -> None:
        """Move each of a list of models, in place, to the minimum of its objective on its members."""
        size = fits.size
        members = fits.members[:, :size]
        columns = self.X.T[members] * (members >= 0)[..., np.newaxis]
        start = np.hstack([fits.coefs[:, :size], fits.offsets])
        penalty = shrinkage * self.loss.curvature_bound
        fits.coefs[:, :size], fits.offsets[:] = self._fit_beside_base(columns, self.y, penalty, start)

    def recalibrate(self, fits: SubsetFits, shrinkages: Floats) -> None:
        """Multiply each shrunk model of a cells x models stack, in place, by the slope of y on its fit."""
        if self.loss.is_quadratic:
            # The normal equations give the fit's mean square without a pass over the rows.
            covariances = np.vecdot(fits.coefs, self.slopes[fits.members])
            variances = covariances - shrinkages[:, np.newaxis] * np.vecdot(fits.coefs, fits.coefs)
            slopes = np.divide(covariances, variances, out=np.ones_like(variances), where=variances > 0)
            fits.coefs[:] *= slopes[..., np.newaxis]
            return
        targets = self.loss.calibration_targets(self.y)
        for cell in np.flatnonzero(shrinkages).tolist():
            models = fits[cell]
            scores = self._member_scores(models)
            spreads = np.sqrt(np.mean(scores**2, axis=2)) + _NEGLIGIBLE**2
            start = np.hstack(
                [np.minimum(spreads, _BOLDEST_START), models.offsets * (spreads < _BOLDEST_START)]
            )
            scores /= spreads[..., np.newaxis]
            slopes, models.offsets[:] = self._fit_beside_base(scores, targets, 0.0, start)
            models.coefs[:] *= slopes / spreads

    def _fit_beside_base(
        self, columns: Floats, y: Floats, penalty: float, start: Floats
    ) -> tuple[Floats, Floats]:
        size, base = columns.shape[1], np.broadcast_to(self.base.T, (len(columns), *self.base.T.shape))
        penalties = np.repeat([penalty, 0.0], [size, base.shape[1]])
        fitted = newton_fit(
            np.concatenate([columns, base], axis=1), y, self.loss, penalties, start, rough=self.tuning
        )
        return fitted[:, :size], fitted[:, size:]

    def averages(self, fits: SubsetFits) -> LinearModels:
        """Return the average model of each cell of a cells x models stack, in the original columns."""
        (n_cells, n_models, _), p = fits.members.shape, self.X.shape[1]
        # Empty places fall on an extra last column, which is then cut off.
        used = np.zeros(p + 1, dtype=bool)
        used[fits.members] = used[self.forced] = used[p] = True
        positions, columns = np.cumsum(used) - 1, np.flatnonzero(used[:p])
        width = len(columns) + 1
        slots = positions[fits.members] + width * np.arange(n_cells)[:, np.newaxis, np.newaxis]
        totals = np.bincount(slots.ravel(), fits.coefs.ravel() / n_models, minlength=n_cells * width)
        coefs = np.asarray(totals, dtype=np.float64).reshape(n_cells, width)[:, :-1]
        terms = (fits.offsets.mean(axis=1) - coefs @ self._projections[:, columns].T) @ self._to_terms
        coefs[:, positions[self.forced]] = terms[:, 1:]
        return LinearModels(columns, coefs, terms[:, 0])
