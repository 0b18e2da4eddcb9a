"""Held-out rows, the errors of the scores that they were given, and the standard error of their mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sparsemble._outcomes import Response
from sparsemble._typing import Floats, Ints
from sparsemble._validation.splits import Split


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each fold's held-out rows, stacked: their place in the table, fold, independent unit and response."""

    rows: Ints
    folds: Ints
    units: Ints
    response: Response

    @classmethod
    def of(cls, response: Response, splits: Sequence[Split]) -> Self:
        """Return the test rows of the splits."""
        rows = np.concatenate([test for _, test in splits])
        folds = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
        return cls(rows, folds, response.units[rows], response.take(rows))

    def take(self, places: Ints) -> Self:
        """Return some of the stack, or all of it in another order."""
        return type(self)(
            self.rows[places], self.folds[places], self.units[places], self.response.take(places)
        )

    @cached_property
    def by_fold(self) -> list[tuple[Ints, Response]]:
        """The places in the stack of each fold's rows, and their response."""
        order = np.argsort(self.folds, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(self.folds[order])) + 1)
        return [(places, self.response.take(places)) for places in parts]

    def errors(self, scores: Floats) -> Floats:
        """Return the ... x rows errors of ... x K x rows scores. A fold is scored by itself."""
        if not self.response.loss.compares_rows:
            return self.response.loss.errors(scores)
        errors = np.empty(scores[..., 0, :].shape)
        for places, response in self.by_fold:
            errors[..., places] = response.loss.errors(scores[..., places])
        return errors

    def mean(self, errors: Floats) -> Floats:
        """Return the weighted mean over the rows. It is infinite if any fold gave no score."""
        means = errors @ self.response.shares
        return np.where(np.isnan(means), np.inf, means)

    def standard_error(self, errors: Floats) -> Floats:
        """Return the standard error of `mean`. It ignores that folds share training rows."""
        return standard_error(errors, self.units, self.response.weights)


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """The grid points x K x rows scores that a path gives the held-out rows."""

    held_out: HeldOut
    scores: Floats

    @cached_property
    def errors(self) -> Floats:
        """The grid points x rows errors."""
        return self.held_out.errors(self.scores)

    @property
    def mean_errors(self) -> Floats:
        """Each grid point's mean error. It is infinite if any fold could not fit it."""
        return self.held_out.mean(self.errors)

    @property
    def standard_errors(self) -> Floats:
        """The standard error of each grid point's mean."""
        return self.held_out.standard_error(self.errors)


def standard_error(values: Floats, units: Ints, weights: Floats) -> Floats:
    """Return the standard error of the weighted mean along the last axis, if units are independent.

    The copies that a weight stands for are one unit, so that no weight can claim precision.
    """
    order = np.argsort(units, kind="stable")
    starts = np.unique(units[order], return_index=True)[1]
    if len(starts) < 2:
        return np.full(values.shape[:-1], np.inf)
    shares = weights / weights.sum()
    deviations = (values - (values @ shares)[..., np.newaxis]) * shares
    totals = (
        deviations if len(starts) == len(units) else np.add.reduceat(deviations[..., order], starts, axis=-1)
    )
    # In units of the largest, the squares cannot overflow.
    largest = np.abs(totals).max(axis=-1, keepdims=True)
    totals /= np.where((largest > 0) & (largest < np.inf), largest, 1)
    return largest[..., 0] * np.sqrt(np.vecdot(totals, totals) * len(starts) / (len(starts) - 1))
