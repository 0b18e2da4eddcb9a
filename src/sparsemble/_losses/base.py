"""What a loss must give, and the rows that it is of.

Scores are stacked as fits x K x rows, where K is the number of scores that a model gives a row. They never
hold the rows' offset, which the loss adds.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sparsemble._typing import Floats, Ints


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows:
    """The named columns of a response. Every array, in a subclass too, has an entry for each row.

    A value is a number, the code of a label, or a time. A weight is the number of rows that a row stands for.
    """

    values: Floats
    weights: Floats
    offset: Floats | None = None
    # 0 where a time is censored, and otherwise the cause that ended it, counted from 1.
    events: Floats | None = None
    # The times after which the rows were at risk, if not from the start.
    entries: Floats | None = None
    # Rows are compared only with those that have the same code.
    strata: Ints | None = None

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def size(self) -> int:
        """The number of rows that these stand for."""
        return max(round(float(self.weights.sum())), 1)

    @cached_property
    def shares(self) -> Floats:
        """The weights, summing to 1."""
        return self.weights / self.weights.sum()

    @property
    def counted(self) -> Ints:
        """The rows whose weight is not 0."""
        return np.flatnonzero(self.weights)

    @property
    def is_weighted(self) -> bool:
        """Whether any weight is not 1."""
        return bool((self.weights != 1).any())

    @property
    def stratum_codes(self) -> Ints:
        """The strata, of which there may be one."""
        return np.zeros(len(self), dtype=np.int64) if self.strata is None else self.strata

    def take(self, rows: Ints | slice) -> Self:
        """Return some rows, or the rows in another order."""
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: v[rows] for k, v in columns.items() if isinstance(v, np.ndarray)})

    def with_offset(self, scores: Floats) -> Floats:
        """Return models' scores for these rows with the rows' offsets added."""
        return scores if self.offset is None else scores + self.offset


class Terms(NamedTuple):
    """A loss, its gradient in each score, and one curvature for each row. They make a least squares."""

    value: Floats
    gradient: Floats
    curvature: Floats


class Objective(ABC):
    """All that a solver may ask of a response."""

    n_scores: int = 1
    # A typical sum of the rows' curvatures. Shrinkage and tolerances are multiples of it.
    unit: float = 1.0
    # No row's curvature ever exceeds its share of `unit`.
    is_bounded: bool = False
    # The curvatures are the whole Hessian, and not a diagonal that stands for it.
    is_diagonal: bool = True
    # The curvatures never change, so that one Newton step is exact.
    is_quadratic: bool = False
    # Adding a constant to every score changes the value, so that a model has an intercept.
    has_intercept: bool = True

    @abstractmethod
    def evaluate(self, scores: Floats) -> Terms:
        """Return each fit's value, its K x rows gradient, and its curvature in each row."""


class Loss(Objective):
    """The mean negative log-likelihood of some rows, as a function of their scores.

    Any other parameter, such as a baseline hazard or a cut point, is profiled out or conditioned away.
    """

    # A row's error depends on which others it is compared with, so each fold is scored by itself.
    compares_rows: bool = False

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    @abstractmethod
    def errors(self, scores: Floats) -> Floats:
        """Return each row's deviance or log loss, at least 0, for scores of ... x K x rows."""

    def null_scores(self) -> Floats:
        """Return the K finite scores of a model that knows nothing of a row."""
        return np.zeros(self.n_scores)

    def log_likelihood(self, mean_errors: Floats) -> Floats:
        """Return a row's log likelihood, up to a constant. By default an error is a log loss."""
        return -mean_errors


class SummedLoss(Loss):
    """The sum of K losses of one kind, each of which is of its own score."""

    is_diagonal = False

    def __init__(self, rows: Rows, parts: Sequence[Loss]) -> None:
        super().__init__(rows)
        self.parts, self.n_scores, self.unit = parts, len(parts), max(part.unit for part in parts)
        self.has_intercept, self.compares_rows = parts[0].has_intercept, parts[0].compares_rows

    def evaluate(self, scores: Floats) -> Terms:
        each = (part.evaluate(scores[..., [k], :]) for k, part in enumerate(self.parts))
        values, gradients, curvatures = zip(*each, strict=True)
        return Terms(np.sum(values, axis=0), np.concatenate(gradients, axis=-2), np.max(curvatures, axis=0))

    def errors(self, scores: Floats) -> Floats:
        return np.sum([part.errors(scores[..., [k], :]) for k, part in enumerate(self.parts)], axis=0)

    def null_scores(self) -> Floats:
        return np.concatenate([part.null_scores() for part in self.parts])

    def log_likelihood(self, mean_errors: Floats) -> Floats:
        return self.parts[0].log_likelihood(mean_errors)


def safe_exp(scores: Floats) -> Floats:
    """Return the exponential, clipped so that its sums and squares stay finite and above 0."""
    return np.exp(np.clip(scores, -300.0, 300.0))
