"""The level and slope that would make given scores fit a response best."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import minimize

from sparsemble._typing import Floats

if TYPE_CHECKING:
    from sparsemble._families.base import Response

# Scores whose spread is below this share of their size differ by rounding alone.
_CONSTANT = 1e-12


def best_levels(response: "Response", scores: Floats) -> Floats:
    """Return the K constants that are best added to K x rows scores. The response must vary."""
    plain, shift, scale = response.family.standardised(response, True)
    means = scores @ response.shares
    if not plain.objective.has_level or scale == 0:
        return shift - means
    levels, _ = _best_fit(plain, (scores - means[:, np.newaxis]) / scale, np.zeros_like(scores))
    return shift + scale * levels - means


def calibration_slope(response: "Response", scores: Floats) -> float:
    """Return the coefficient of the scores in the family's own regression, or NaN if none is finite."""
    plain, _, scale = response.family.standardised(response, True)
    centred = scores - (scores @ response.shares)[:, np.newaxis]
    spread = float(np.sqrt((centred**2 @ response.shares).mean()))
    if not response.family.can_learn(response) or spread <= _CONSTANT * np.abs(scores).max():
        return np.nan
    levels, slope = _best_fit(plain, np.zeros_like(scores), centred / spread)
    best = levels[:, np.newaxis] + slope * centred / spread
    once, twice = plain.objective.evaluate(np.array([best, 2 * best])).value
    # Where the scores separate the classes, a steeper slope is always better.
    return np.nan if twice < once * (1 - 1e-6) else slope * scale / spread


def slope_standard_error(response: "Response", scores: Floats) -> float:
    """Return the standard error of the slope from the curvature of the profile likelihood, if it has one."""
    if response.objective.is_quadratic or np.isnan(slope := calibration_slope(response, scores)):
        return np.nan
    centred, step, losses = scores - (scores @ response.shares)[:, np.newaxis], 0.01 / scores.std(), []
    for tried in np.multiply.outer([slope - step, slope, slope + step], centred):
        levelled = tried + best_levels(response, tried)[:, np.newaxis]
        losses.append(response.objective.evaluate(levelled[np.newaxis]).value[0])
    information = len(response) * np.diff(losses, 2)[0] / step**2
    return float(information**-0.5) if information > 0 else np.nan


def _best_fit(response: "Response", fixed: Floats, scaled: Floats) -> tuple[Floats, float]:
    """Return the levels and the slope that are best for the scores ``fixed + levels + slope * scaled``."""
    objective = response.objective

    def loss(settings: Floats) -> tuple[float, Floats]:
        scores = fixed + settings[:-1, np.newaxis] + settings[-1] * scaled
        (value,), (gradient,), _ = objective.evaluate(scores[np.newaxis])
        slopes = np.append(gradient.sum(axis=1), np.vdot(gradient, scaled))
        return value / objective.unit, slopes / objective.unit

    start = np.append(response.family.null_scores(response), 0.0)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"gtol": 1e-7, "ftol": 1e-13}).x
    return found[:-1], float(found[-1])
