"""Losses. Solvers see a response type only through one of these values."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit, logit

from sparsemble._typing import Floats


class Loss(Protocol):
    """A per-row loss of a linear score, scaled as a negative log-likelihood."""

    @property
    def is_quadratic(self) -> bool:
        """Whether one Newton step is exact. The response is then standardised too."""

    @property
    def curvature_bound(self) -> float:
        """The largest curvature at any score."""

    def value(self, y: Floats, score: Floats) -> Floats:
        """Return the loss of each row."""

    def derivatives(self, y: Floats, score: Floats) -> tuple[Floats, Floats]:
        """Return each row's gradient and curvature with respect to its score."""

    def null_score(self, y: Floats) -> float:
        """Return the best constant score."""

    def error(self, y: Floats, score: Floats) -> Floats:
        """Return each row's error as it is reported to users."""

    def calibration_targets(self, y: Floats) -> Floats:
        """Return the response to rescale a fitted score against, such that the scale stays finite."""


@dataclass(frozen=True)
class SquaredLoss:
    """``(y - score)^2 / 2``, reported as the squared error."""

    is_quadratic: bool = True
    curvature_bound: float = 1.0

    def value(self, y: Floats, score: Floats) -> Floats:
        return (y - score) ** 2 / 2

    def derivatives(self, y: Floats, score: Floats) -> tuple[Floats, Floats]:
        return score - y, np.ones_like(score)

    def null_score(self, y: Floats) -> float:
        return float(y.mean())

    def error(self, y: Floats, score: Floats) -> Floats:
        return (y - score) ** 2

    def calibration_targets(self, y: Floats) -> Floats:
        return y


@dataclass(frozen=True)
class LogisticLoss:
    """``log(1 + exp(score)) - y score`` for y in {0, 1}, reported as it is: the log loss."""

    is_quadratic: bool = False
    curvature_bound: float = 0.25

    def value(self, y: Floats, score: Floats) -> Floats:
        return np.log1p(np.exp(-np.abs(score))) + np.maximum(score, 0) - y * score

    def derivatives(self, y: Floats, score: Floats) -> tuple[Floats, Floats]:
        probability = expit(score)
        return probability - y, probability * (1 - probability)

    def null_score(self, y: Floats) -> float:
        # Half a row of each class keeps the score finite in a fold that holds only one.
        half_row = 0.5 / len(y)
        return float(logit(np.clip(y.mean(), half_row, 1 - half_row)))

    def error(self, y: Floats, score: Floats) -> Floats:
        return self.value(y, score)

    def calibration_targets(self, y: Floats) -> Floats:
        # Each class is given one row of each label, as in the rule of succession.
        class_sizes = np.where(y == 1, y.sum(), len(y) - y.sum())
        return (y * class_sizes + 1) / (class_sizes + 2)
