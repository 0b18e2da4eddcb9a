"""One slope for a whole ensemble, from held-out rows.

A model's own rescaling sees only training rows, on which its chosen variables look better than they are. So
a noisy table needs a slope below 1, and classes that separate need one above it.
"""

from dataclasses import replace

import numpy as np

from sparsemble._typing import Bools, Floats
from sparsemble._validation.held_out import HeldOutScores

_SLOPES = np.array([0, 0.2, 0.4, 0.55, 0.7, 0.85, 1, 1.2, 1.5, 2, 2.6, 3.4])
# Slopes that are further than this many widths from 1 are not tried.
_REACH = 4


def tempered(
    scored: HeldOutScores, null: Floats, is_free: Bools, n_rows: int
) -> tuple[Floats, HeldOutScores, Floats]:
    """Return each cell's posterior mean slope, its scores under that slope, and its log evidence.

    A slope multiplies what a cell adds to the `null` scores. It is 1 for a cell that is not free.
    """
    held_out, response = scored.held_out, scored.held_out.response
    # The prior is normal in the slope below 1, and in its logarithm above.
    below, above = response.outcome.slope_widths
    distances = np.maximum((1 - _SLOPES) / below, np.log(np.maximum(_SLOPES, 1)) / above)
    tried, added = distances <= _REACH, scored.scores - null
    errors = np.array([held_out.mean(held_out.errors(null + slope * added)) for slope in _SLOPES[tried]])
    posterior = n_rows * response.loss.log_likelihood(errors) - distances[tried, np.newaxis] ** 2 / 2
    posterior[np.ix_(_SLOPES[tried] != 1, ~is_free)] = -np.inf
    evidence = posterior.max(axis=0)
    fitted, slopes = np.isfinite(evidence), np.ones(len(added))
    masses = np.exp(posterior[:, fitted] - evidence[fitted]) * np.gradient(_SLOPES)[tried, np.newaxis]
    slopes[fitted] = _SLOPES[tried] @ (masses / masses.sum(axis=0))
    return slopes, replace(scored, scores=null + slopes[:, np.newaxis, np.newaxis] * added), evidence
