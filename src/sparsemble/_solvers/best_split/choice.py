"""The choice of a grid cell."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr
from scipy.stats import false_discovery_control

from sparsemble._design.compact import has_gaps
from sparsemble._design.problem import TrainingData
from sparsemble._solvers.best_split.grid import least_large_size
from sparsemble._solvers.best_split.subsets import SubsetProblem
from sparsemble._solvers.best_split.tempering import tempered
from sparsemble._typing import Bools, Floats
from sparsemble._validation.held_out import HeldOutScores

# Held-out errors are noisier than a likelihood, so their evidence is divided by this.
_TEMPERATURE = 2.5
# The log odds in favour of a cautious cell, before any error is seen.
_CAUTION = 3.5
_CAUTIOUS_SHRINKAGE = 0.2
_DISCOVERY_RATE = 0.3
_TINY = 1e-300


@dataclass(frozen=True)
class Choice:
    """A cell; and each cell's slope, and its held-out scores under that slope."""

    index: int
    slopes: Floats
    scored: HeldOutScores


def least_error(
    cells: Floats, scored: HeldOutScores, null: Floats, n_models: int, data: TrainingData
) -> Choice:
    """Return the cell with the least error, as it stands."""
    return Choice(_first_minimum(scored.mean_errors), np.ones(len(cells)), scored)


def guarded(cells: Floats, scored: HeldOutScores, null: Floats, n_models: int, data: TrainingData) -> Choice:
    """Return the cell whose held-out scores are nearest to a consensus of the good cells.

    With few rows the least error is mostly luck. So each cell is weighted by the tempered likelihood of
    its error, with a head start for the cautious ones. As rows grow, the weight gathers on the minimum.
    If no column stands out and that cell has less evidence than the `null` scores, its slope is 0.
    """
    held_out, n_rows, n_correlated = scored.held_out, data.response.size, count_correlated(data)
    is_shrunk = cells[:, 0] > 0
    slopes, scored, evidence = tempered(scored, null, is_shrunk, n_rows)
    fitted = np.flatnonzero(np.isfinite(evidence))
    odds = (evidence / _TEMPERATURE + _CAUTION * _cautious(cells, n_models, n_rows, n_correlated))[fitted]
    weights, scores = np.exp(odds - odds.max()), scored.scores[fitted]
    consensus = np.tensordot(weights / weights.sum(), scores, 1)
    index = int(fitted[_first_minimum(np.square(scores - consensus).sum(axis=1) @ held_out.response.shares)])
    if not n_correlated and is_shrunk.all() and len(cells) > 1:
        null_error = held_out.mean(held_out.errors(null))
        if evidence[index] < n_rows * data.response.loss.log_likelihood(null_error):
            slopes[index], scored.scores[index] = 0.0, null
    return Choice(index, slopes, scored)


RULES = {"guarded": guarded, "min": least_error}


def _cautious(cells: Floats, n_models: int, n_rows: int, n_correlated: int) -> Bools:
    """Mark the cells that vary least from sample to sample: large, diverse and shrunk models.

    Such a cell spreads itself over many columns, which is safe only if that many carry signal.
    """
    shrinkage, sharing, size = cells.T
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
        np.nan_to_num(standardised.X, copy=False)
    problem = SubsetProblem(standardised)
    n, n_scores = data.response.size, len(problem.slopes)
    variance = np.sum(problem.null_pulls**2 / problem.response.shares)
    # K scores that sum to 0 have one degree of freedom fewer. Each gets its Fisher z.
    freedom = max(n_scores - 1, 1)
    correlations = np.linalg.norm(problem.slopes, axis=0) / (np.sqrt(variance) + _TINY)
    statistics = freedom * np.arctanh(np.minimum(correlations, 0.999)) ** 2 * max(n - 3, 0)
    # The normal tail is ten times quicker, and gives the same.
    tails = 2 * ndtr(-np.sqrt(statistics)) if freedom == 1 else chdtrc(freedom, statistics)
    return int(np.sum(false_discovery_control(tails) <= _DISCOVERY_RATE))


def _first_minimum(values: Floats) -> int:
    """Return the first position whose value is the least, to within rounding."""
    return int(np.argmax(values <= values.min() * (1 + 1e-9)))
