"""The width of a conformal prediction interval."""

import math

import numpy as np

from sparsemble._outcomes import Outcome
from sparsemble._typing import Floats
from sparsemble.exceptions import SettingError

# Rounding keeps 0.55 * 100 from becoming 56.
_DIGITS = 9


def check_has_intervals(outcome: Outcome) -> None:
    """Raise an error unless intervals of one width suit the outcome."""
    if not outcome.has_intervals:
        raise SettingError(
            f"A prediction interval needs a numeric response with even noise, and this is "
            f"{outcome.description}. Leave it out, and use the predictions as they are."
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
