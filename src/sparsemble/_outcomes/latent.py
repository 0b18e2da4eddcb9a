"""What a response says of the latent normal values that selection puts behind it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import helmert
from scipy.special import ndtr, ndtri

from sparsemble._typing import Floats, Ints

_LEVEL = 0.01


@dataclass(frozen=True, eq=False)
class Latent:
    """Each row's latent value lies between its two `limits`. `scores` are typical values x rows.

    If there are `classes`, each has a latent utility instead, and a row's own is the highest. The
    utilities, less their mean, are ``corners @ values``.
    """

    name: str
    scores: Floats
    limits: Floats = field(default_factory=lambda: np.empty((2, 0)))
    classes: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    corners: Floats = field(default_factory=lambda: np.empty((0, 0)))
    # How each of the outcome's K scores moves with each latent value, up to a common factor.
    directions: Floats = field(default_factory=lambda: np.ones((1, 1)))

    @classmethod
    def between(cls, name: str, below: Floats, above: Floats) -> Self:
        """Return values between these quantiles of the standard normal. A score is its mean there."""
        limits = ndtri([below, above])
        low, high = np.exp(-(limits**2) / 2) / np.sqrt(2 * np.pi)
        return cls(name, ((low - high) / (above - below))[np.newaxis], limits)

    @classmethod
    def of_ranks(cls, values: Floats) -> Self:
        """Return the quantiles of each value's lowest and highest rank. Two values make a probit model."""
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        edges = np.append(0, np.cumsum(counts)) / len(values)
        return cls.between("probit" if len(counts) == 2 else "ranks", edges[codes], edges[codes + 1])

    @classmethod
    def of_classes(cls, codes: Ints, n_scores: int) -> Self:
        """Return the multinomial probit model of the classes that are present, whatever their codes."""
        classes, present = pd.factorize(codes)
        corners = np.ascontiguousarray(helmert(len(present)).T)
        directions = np.zeros((n_scores, len(present) - 1))
        directions[present] = corners
        scores = corners[classes].T.copy()
        return cls("multinomial probit", scores, classes=classes, corners=corners, directions=directions)

    @cached_property
    def thresholds(self) -> Floats:
        """The distinct finite limits."""
        return np.unique(self.limits[np.isfinite(self.limits)])

    @property
    def is_observed(self) -> bool:
        """Whether the scores are the values themselves, which then need not be drawn."""
        return not (self.limits.size or self.classes.size)

    @property
    def is_scale_free(self) -> bool:
        """Whether the data say nothing of the latent scale, as with classes."""
        return len(self.thresholds) <= 1

    @property
    def is_loose(self) -> bool:
        """Whether the data leave much of the latent values' variance open."""
        return self.is_scale_free or bool(self.scores.var() < 0.85)

    def mapped(self, rising: Callable[[Floats], Floats]) -> Self:
        """Return the same order of rows on another scale."""
        limits = np.where(np.isfinite(self.limits), rising(self.limits), self.limits)
        return replace(self, scores=rising(self.scores), limits=limits)


def is_light_tailed(values: Floats) -> bool:
    """Return whether the value furthest out is one that a normal sample could hold."""
    return bool(2 * len(values) * ndtr(-np.abs(values - values.mean()).max() / (values.std() or 1)) > _LEVEL)
