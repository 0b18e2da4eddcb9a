"""The choice of a grid point, and of one slope for its ensemble, from held-out scores."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, ndtr

from sparsemble._design.matrix import has_gaps
from sparsemble._design.problem import TrainingData
from sparsemble._solvers.best_split.grid import least_large_size
from sparsemble._solvers.best_split.subsets import SubsetProblem
from sparsemble._typing import Bools, Floats
from sparsemble._validation.held_out import HeldOutScores

# Held-out errors are noisier than a likelihood, so their evidence is divided by this.
_TEMPERATURE = 2.5
# The log odds in favour of a cautious point, before any error is seen.
_CAUTION = 3.5
_CAUTIOUS_SHRINKAGE = 0.2
_DISCOVERY_RATE = 0.3
_TINY = 1e-300

_SLOPES = np.array([0, 0.2, 0.4, 0.55, 0.7, 0.85, 1, 1.2, 1.5, 2, 2.6, 3.4])
# Slopes that are further than this many widths from 1 are not tried.
_REACH = 4


@dataclass(frozen=True)
class Choice:
    """A grid point; and each point's slope, and its held-out scores under that slope."""

    index: int
    slopes: Floats
    scored: HeldOutScores


def least_error(
    points: Floats, scored: HeldOutScores, null: Floats, n_models: int, data: TrainingData
) -> Choice:
    """Return the grid point with the least error, as it stands."""
    return Choice(_first_minimum(scored.mean_errors), np.ones(len(points)), scored)


def guarded(points: Floats, scored: HeldOutScores, null: Floats, n_models: int, data: TrainingData) -> Choice:
    """Return the grid point whose held-out scores are nearest to a consensus of the good points.

    With few rows the least error is mostly luck. So each point is weighted by the tempered likelihood of
    its error, with a head start for the cautious ones. As rows grow, the weight gathers on the minimum.
    If no column stands out and that point has less evidence than the `null` scores, its slope is 0.
    """
    held_out, n_rows, n_correlated = scored.held_out, data.response.size, count_correlated(data)
    is_shrunk = points[:, 0] > 0
    slopes, scored, evidence = held_out_slopes(scored, null, is_shrunk, n_rows)
    fitted = np.flatnonzero(np.isfinite(evidence))
    odds = (evidence / _TEMPERATURE + _CAUTION * _cautious(points, n_models, n_rows, n_correlated))[fitted]
    weights, scores = np.exp(odds - odds.max()), scored.scores[fitted]
    consensus = np.tensordot(weights / weights.sum(), scores, 1)
    index = int(fitted[_first_minimum(np.square(scores - consensus).sum(axis=1) @ held_out.response.shares)])
    if not n_correlated and is_shrunk.all() and len(points) > 1:
        null_error = held_out.mean(held_out.errors(null))
        if evidence[index] < n_rows * data.response.loss.log_likelihood(null_error):
            slopes[index], scored.scores[index] = 0.0, null
    return Choice(index, slopes, scored)


RULES = {"guarded": guarded, "min": least_error}


def _cautious(points: Floats, n_models: int, n_rows: int, n_correlated: int) -> Bools:
    """Mark the grid points that vary least from sample to sample: large, diverse and shrunk models.

    Such a point spreads itself over many columns, which is safe only if that many carry signal.
    """
    shrinkage, sharing, size = points.T
    return (
        (shrinkage >= _CAUTIOUS_SHRINKAGE)
        & (sharing <= max(n_models / 2, 1))
        & (size >= least_large_size(n_rows))
        & (size * n_models / sharing <= n_correlated)
    )


def count_correlated(data: TrainingData) -> int:
    """Return how many columns a lenient Benjamini-Hochberg screen finds correlated with the response."""
    standardised = data.standardised()
    if has_gaps(standardised.X):
        np.nan_to_num(standardised.dense, copy=False)
    problem = SubsetProblem(standardised)
    n, n_scores = data.response.size, len(problem.cross_products)
    variance = np.sum(problem.null_residuals**2 / problem.response.shares)
    # K scores that sum to 0 have one degree of freedom fewer. Each gets its Fisher z.
    freedom = max(n_scores - 1, 1)
    correlations = np.linalg.norm(problem.cross_products, axis=0) / (np.sqrt(variance) + _TINY)
    statistics = freedom * np.arctanh(np.minimum(correlations, 0.999)) ** 2 * max(n - 3, 0)
    # The normal tail is ten times quicker, and gives the same.
    tails = 2 * ndtr(-np.sqrt(statistics)) if freedom == 1 else chdtrc(freedom, statistics)
    # Benjamini and Hochberg's count. SciPy's adjusted p-values take over ten times as long.
    ranks = np.arange(1, len(tails) + 1)
    return int(ranks.max(where=np.sort(tails) * len(tails) <= _DISCOVERY_RATE * ranks, initial=0))


def _first_minimum(values: Floats) -> int:
    """Return the first position whose value is the least, to within rounding."""
    return int(np.argmax(values <= values.min() * (1 + 1e-9)))


def held_out_slopes(
    scored: HeldOutScores, null: Floats, is_free: Bools, n_rows: int
) -> tuple[Floats, HeldOutScores, Floats]:
    """Return each grid point's posterior mean slope, its scores under that, and its greatest log posterior.

    A slope multiplies what a point adds to the `null` scores. It is 1 for a point that is not free.
    A model's own rescaling sees only training rows, on which its chosen variables look better than they are.
    So a noisy table needs a slope below 1, and classes that separate need one above it.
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
