"""All that a solver may ask of a response.

Scores are stacked as fits x K x rows, where K is the number of scores that a model gives a row.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsemble._typing import Floats


class Terms(NamedTuple):
    """A loss, its gradient in each score, and one curvature for each row. They make a least squares."""

    value: Floats
    gradient: Floats
    curvature: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Objective(ABC):
    """The mean negative log-likelihood of some rows, as a function of their scores."""

    n_scores: int = 1
    # A typical sum of the rows' curvatures. Shrinkage and tolerances are multiples of it.
    unit: float = 1.0
    # No row's curvature ever exceeds its share of `unit`.
    is_bounded: bool = False
    # The curvatures are the whole Hessian, and not a diagonal that stands for it.
    is_diagonal: bool = True
    # The curvatures never change, so that one Newton step is exact.
    is_quadratic: bool = False
    # Adding a constant to every score changes the loss, so that a model has an intercept.
    has_level: bool = True

    @abstractmethod
    def evaluate(self, scores: Floats) -> Terms:
        """Return each fit's value, its K x rows gradient, and its curvature in each row."""


@dataclass(frozen=True, kw_only=True, eq=False)
class RowObjective(Objective):
    """A weighted mean of losses that each depend on one row. `row_terms` gives them, row by row."""

    row_terms: Callable[[Floats], Terms]
    shares: Floats
    offset: Floats | None = None

    def evaluate(self, scores: Floats) -> Terms:
        losses, gradient, curvature = self.row_terms(scores if self.offset is None else scores + self.offset)
        return Terms(losses @ self.shares, gradient * self.shares, curvature * self.shares)


def safe_exp(scores: Floats) -> Floats:
    """Return the exponential, held where its sums and squares stay finite and above 0."""
    return np.exp(np.clip(scores, -300.0, 300.0))
