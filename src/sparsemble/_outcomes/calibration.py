"""The intercepts and the slope that would make given scores fit a response best."""

from functools import partial

import numpy as np
from scipy.optimize import minimize

from sparsemble._losses import Loss
from sparsemble._outcomes.base import Measure, Response
from sparsemble._typing import Floats

# Scores whose spread is below this share of their size differ by rounding alone.
_CONSTANT = 1e-12


def best_intercepts(response: Response, scores: Floats) -> Floats:
    """Return the K constants that are best added to K x rows scores. The response must vary."""
    plain, shift, scale = response.standardised()
    means = scores @ response.shares
    if not plain.loss.has_intercept or not np.any(scale):
        return shift - means
    intercepts, _ = _best_fit(
        plain.loss, (scores - means[:, np.newaxis]) / np.reshape(scale, (-1, 1)), np.zeros_like(scores)
    )
    return shift + scale * intercepts - means


def slope_measure(response: Response, scores: Floats) -> Measure:
    """Return the calibration slope, on the scale of the scores."""
    guide = "1 is ideal; below 1, predictions are too extreme"
    compute, error = (partial(function, response, scores) for function in (best_slope, _slope_standard_error))
    return Measure(
        "calibration_slope", "Calibration slope", "real", compute, guide, standard_error=error, ideal=1
    )


def best_slope(response: Response, scores: Floats) -> float:
    """Return the coefficient of the scores in the outcome's own regression, or NaN if none is finite."""
    plain, _, scale = response.standardised()
    if not response.can_learn or not np.any(scale):
        return np.nan
    scores = scores / np.reshape(scale, (-1, 1))
    centred = scores - (scores @ response.shares)[:, np.newaxis]
    spread = float(np.sqrt((centred**2 @ response.shares).mean()))
    if spread <= _CONSTANT * np.abs(scores).max():
        return np.nan
    intercepts, slope = _best_fit(plain.loss, np.zeros_like(scores), centred / spread)
    best = intercepts[:, np.newaxis] + slope * centred / spread
    once, twice = plain.loss.evaluate(np.array([best, 2 * best])).value
    # Where the scores separate the classes, a steeper slope is always better.
    return np.nan if twice < once * (1 - 1e-6) else slope / spread


def _slope_standard_error(response: Response, scores: Floats) -> float:
    """Return the standard error of the slope from the curvature of the profile likelihood, if it has one."""
    if response.loss.is_quadratic or np.isnan(slope := best_slope(response, scores)):
        return np.nan
    centred, step, losses = scores - (scores @ response.shares)[:, np.newaxis], 0.01 / scores.std(), []
    for tried in np.multiply.outer([slope - step, slope, slope + step], centred):
        shifted = tried + best_intercepts(response, tried)[:, np.newaxis]
        losses.append(response.loss.evaluate(shifted[np.newaxis]).value[0])
    information = len(response) * np.diff(losses, 2)[0] / step**2
    return float(information**-0.5) if information > 0 else np.nan


def _best_fit(loss: Loss, fixed: Floats, scaled: Floats) -> tuple[Floats, float]:
    """Return the intercepts and the slope that are best for ``fixed + intercepts + slope * scaled``."""

    def value_and_gradient(settings: Floats) -> tuple[float, Floats]:
        scores = fixed + settings[:-1, np.newaxis] + settings[-1] * scaled
        (value,), (by_row,), _ = loss.evaluate(scores[np.newaxis])
        return value / loss.unit, np.append(by_row.sum(axis=1), np.vdot(by_row, scaled)) / loss.unit

    start, options = np.append(loss.null_scores(), 0.0), {"gtol": 1e-7, "ftol": 1e-13}
    found = minimize(value_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    return found[:-1], float(found[-1])
