"""Whether a whole row is like those of training: its Q and Hotelling's T² under principal components.

With at most a quarter as many components as rows, what is kept cannot give the training rows back.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparsemble._design.low_rank import leading_axes
from sparsemble._design.scaling import Scaling, standardise
from sparsemble._typing import Floats, Ints

_MOST_COMPONENTS, _EXPLAINED = 20, 0.9999
_MOST_SAMPLED = 1000
# A limit is this many times the statistic's 95th percentile on rows that are left out.
_MARGIN, _LEVEL = 2.0, 0.95
_LEAST_Q, _DECIMALS = 1e-9, 8


@dataclass(frozen=True)
class Components:
    """Principal axes of standardised columns, with their variances, and the `limits` of Q and T²."""

    mean: Floats
    scale: Floats
    axes: Floats
    variances: Floats
    limits: Floats

    def __post_init__(self) -> None:
        shapes = [one.shape for one in (self.scale, self.variances, self.limits)]
        n_axes = self.axes.size // max(self.mean.size, 1)
        is_whole = shapes == [(self.mean.size,), (n_axes,), (2,)] and self.axes.shape == (
            self.mean.size,
            n_axes,
        )
        if not (is_whole and self.mean.ndim == 1 and (self.variances > 0).all() and (self.limits > 0).all()):
            raise ValueError("the principal components do not fit together")

    @classmethod
    def of(cls, filled: Floats, observed: Floats) -> Self:
        """Learn from the same rows, with their gaps filled and as they are."""
        (Z, scaling), n = standardise(filled), len(filled)
        axes = leading_axes(Z, min(n // 4, _MOST_COMPONENTS, Z.shape[1]), is_rough=True).round(_DECIMALS)
        variances = np.mean((Z @ axes) ** 2, axis=0)
        is_needed = np.cumsum(variances) - variances < _EXPLAINED * np.count_nonzero(scaling.scale)
        found = cls(scaling.mean, scaling.scale, axes[:, is_needed], variances[is_needed], np.ones(2))
        statistics = found.statistics(observed)
        # As for a regression on the scores, a row's leverage says what leaving it out would do.
        room = np.maximum(1 - (1 + statistics[:, 1:]) / n, 1 / n)
        ordered = np.sort(statistics / room ** [2, 1], axis=0)
        return replace(found, limits=_MARGIN * ordered[int(np.ceil(_LEVEL * n)) - 1] + _LEAST_Q)

    def statistics(self, X: Floats) -> Floats:
        """Return the rows x 2 Q and T². Q is a mean over the cells that a row has."""
        Z = Scaling(self.mean, self.scale).apply(X)
        gaps = np.isnan(Z)
        Z[gaps] = 0.0
        scores = Z @ self.axes
        for i in np.flatnonzero(gaps.any(axis=1)) if scores.size else ():
            seen = self.axes[~gaps[i]]
            # The scores are shrunk as far as the usual Q says that cells are noisy.
            noise = max(1 - self.variances.sum() / len(self.mean), _LEAST_Q)
            scores[i] = np.linalg.solve(seen.T @ seen + np.diag(noise / self.variances), scores[i])
        residuals = (Z - scores @ self.axes.T) * ~gaps
        q = np.einsum("ij,ij->i", residuals, residuals) / np.maximum(Z.shape[1] - gaps.sum(axis=1), 1)
        return np.column_stack([q, scores**2 @ (1 / self.variances)])

    def moved_to(self, X: Floats) -> Self:
        """Return the same axes about the mean of a few other rows, with limits that admit those."""
        mean = np.where(np.isnan(X).all(axis=0), self.mean, standardise(X)[1].mean)
        widest = (moved := replace(self, mean=mean)).statistics(X).max(axis=0) * (len(X) / (len(X) - 1)) ** 2
        return replace(moved, limits=np.maximum(self.limits, _MARGIN * widest))


@dataclass(frozen=True)
class UsualRows:
    """The components of some columns and, where those are a spectrum, of the steps between neighbours."""

    columns: Ints
    values: Components
    steps: Components | None = None

    def __post_init__(self) -> None:
        n_steps = len(self.columns) - 1 if self.steps is None else len(self.steps.mean)
        if self.columns.shape != self.values.mean.shape or n_steps != len(self.columns) - 1:
            raise ValueError("the principal components should have a row for each of their columns")

    @classmethod
    def of(cls, columns: Ints, filled: Floats, observed: Floats, is_spectrum: bool) -> Self:
        """Learn from rows of these columns, with their gaps filled and as they are."""
        has_steps = is_spectrum and len(columns) > 2
        steps = Components.of(np.diff(filled), np.diff(observed)) if has_steps else None
        return cls(columns, Components.of(filled, observed), steps)

    @staticmethod
    def thinned(places: Ints) -> Ints:
        """Return evenly spaced rows or columns, as far as all would be too many."""
        return places[:: -(-len(places) // _MOST_SAMPLED) or 1]

    def distances(self, X: Floats) -> Floats:
        """Return the rows x 2 Q and T² of rows of its columns, as multiples of their limits."""
        found = np.zeros((len(X), 2))
        for rows in (slice(first, first + _MOST_SAMPLED) for first in range(0, len(X), _MOST_SAMPLED)):
            found[rows] = self.values.statistics(X[rows]) / self.values.limits
            if self.steps is not None:
                found[rows] = np.maximum(
                    found[rows], self.steps.statistics(np.diff(X[rows])) / self.steps.limits
                )
        return found

    def moved_to(self, X: Floats) -> Self:
        """Return what takes rows like these for usual."""
        steps = None if self.steps is None else self.steps.moved_to(np.diff(X))
        return replace(self, values=self.values.moved_to(X), steps=steps)
