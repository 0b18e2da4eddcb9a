"""Conformal prediction intervals, whose centre and width follow the held-out residuals."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize_scalar

from sparsemble._outcomes import Outcome
from sparsemble._typing import Floats
from sparsemble.exceptions import SettingError

# Rounding keeps 0.55 * 100 from becoming 56.
_DIGITS = 9
# Ten residuals for each of the four numbers that describe the noise.
_LEAST_FOR_SHAPE = 40
_N_KNOTS, _MOST_GROWTH = 11, 3.0


class Residuals(np.ndarray):
    """An array of residuals, which carries the `predictions` that they are of through any indexing."""

    predictions: Floats | None = None

    @classmethod
    def of(cls, residuals: Floats, predictions: Floats) -> Self:
        """Return the residuals with their predictions."""
        paired = residuals.view(cls)
        paired.predictions = predictions
        return paired

    def __getitem__(self, index: Any) -> Any:
        part = np.asarray(self)[index]
        return part if self.predictions is None or not part.ndim else self.of(part, self.predictions[index])

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # What is computed from them is a plain array.
        return array[()] if return_scalar else np.asarray(array)


@dataclass(frozen=True)
class Noise:
    """A residual is a quadratic in u plus ``exp(growth * u)`` times a draw like one of `sizes`.

    u is the prediction's rank on [-1, 1], by the `knots`. No field pairs a residual with its row.
    """

    sizes: Floats
    knots: Floats = field(default_factory=lambda: np.zeros(1))
    centre: Floats = field(default_factory=lambda: np.zeros(3))
    growth: float = 0.0
    is_non_negative: bool = False

    def __post_init__(self) -> None:
        if self.centre.shape != (3,) or any(a.ndim != 1 or not a.size for a in (self.sizes, self.knots)):
            raise ValueError("the noise should have sizes, knots and three coefficients")

    @classmethod
    def learn(cls, outcome: Outcome, residuals: Floats, predictions: Floats) -> Self:
        """Return the noise of held-out residuals, which have one width if they are few."""
        scaled = residuals / outcome.noise_scale(predictions)
        observed = outcome.plus_residuals(predictions, residuals)
        even = cls(np.sort(np.abs(scaled)), is_non_negative=bool(observed.min() >= -1e-9 * observed.max()))
        if len(scaled) < _LEAST_FOR_SHAPE or not np.ptp(predictions) or not np.ptp(scaled):
            return even
        even = replace(even, knots=np.quantile(predictions, np.linspace(0, 1, _N_KNOTS)))
        ranks, growth = even._ranks(predictions), 0.0
        powers = np.vander(ranks, 3)
        for _ in range(2):
            weights = np.exp(-growth * ranks)
            projection = np.linalg.pinv(powers * weights[:, np.newaxis]) * weights
            centre, leverages = projection @ scaled, np.einsum("ij,ji->i", powers, projection)
            # As they would be had each row no say in the centre.
            sizes = np.abs(scaled - powers @ centre) / np.maximum(1 - leverages, 0.1)
            growth = _growth(sizes, ranks)
        return replace(even, sizes=np.sort(sizes * np.exp(-growth * ranks)), centre=centre, growth=growth)

    def _ranks(self, predictions: Floats) -> Floats:
        return np.interp(predictions, self.knots, np.linspace(-1, 1, len(self.knots)))

    def intervals(self, outcome: Outcome, predictions: Floats, level: float) -> Floats:
        """Return the rows x 2 ends."""
        ranks = self._ranks(predictions)
        reach = np.outer([-1, 1], conformal_half_width(self.sizes, level) * np.exp(self.growth * ranks))
        residuals = (np.polyval(self.centre, ranks) + reach) * outcome.noise_scale(predictions)
        ends = outcome.plus_residuals(predictions, residuals)
        ends = np.array([np.minimum(ends[0], predictions), np.maximum(ends[1], predictions)])
        return (np.maximum(ends, 0) if self.is_non_negative else ends).T


def _growth(sizes: Floats, ranks: Floats) -> float:
    """Return the likeliest growth of Laplace noise, which one wild residual moves less than normal noise."""
    centred, bounds = ranks - ranks.mean(), (-_MOST_GROWTH, _MOST_GROWTH)
    return float(minimize_scalar(lambda growth: sizes @ np.exp(-growth * centred), bounds=bounds).x)


def check_has_intervals(outcome: Outcome) -> None:
    """Raise an error unless the outcome has prediction intervals."""
    if not outcome.has_intervals:
        raise SettingError(
            f"A prediction interval needs a number, a count or an amount, and this is {outcome.description}. "
            "Leave it out, and use the predictions as they are."
        )


def conformal_half_width(residuals: Floats, level: float) -> float:
    """Return the ``ceil(level (n + 1))``-th smallest of n absolute residuals."""
    rank = max(1, math.ceil(round(level * (len(residuals) + 1), _DIGITS)))
    if rank > len(residuals):
        needed = math.ceil(round(level / (1 - level), _DIGITS))
        highest = math.floor(round(1000 * len(residuals) / (len(residuals) + 1), _DIGITS)) / 1000
        raise SettingError(
            f"An interval at level {level} needs at least {needed:,} held-out residuals, and the model has "
            f"{len(residuals):,}. Ask for a level of {highest} or less, or use more rows."
        )
    return float(np.sort(np.abs(residuals))[rank - 1])
