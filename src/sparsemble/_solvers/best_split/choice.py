"""The guarded choice of a grid cell."""

import numpy as np
from scipy.special import chdtrc
from scipy.stats import false_discovery_control

from sparsemble._design.problem import TrainingData
from sparsemble._solvers.best_split.grid import least_large_size
from sparsemble._solvers.best_split.subsets import SubsetProblem
from sparsemble._typing import Bools, Floats
from sparsemble._validation.held_out import HeldOutScores

# Held-out errors are noisier than a likelihood, so their evidence is divided by this.
_TEMPERATURE = 2.5
# The log odds in favour of a cautious cell, before any error is seen.
_CAUTION = 3.5
_CAUTIOUS_SHRINKAGE = 0.2
_DISCOVERY_RATE = 0.3
_TINY = 1e-300


def cautious_cells(cells: Floats, n_models: int, data: TrainingData) -> Bools:
    """Mark the cells that vary least from sample to sample: large, diverse and shrunk models.

    Such a cell spreads itself over many columns, which is safe only if that many carry signal.
    """
    shrinkage, sharing, size = cells.T
    return (
        (shrinkage >= _CAUTIOUS_SHRINKAGE)
        & (sharing <= max(n_models / 2, 1))
        & (size >= least_large_size(data.response.size))
        & (size * n_models / sharing <= count_correlated(data))
    )


def count_correlated(data: TrainingData) -> int:
    """Return how many columns a lenient Benjamini-Hochberg screen finds correlated with the response."""
    standardised = data.standardised()
    if np.isnan(standardised.X.sum()):
        np.nan_to_num(standardised.X, copy=False)
    problem = SubsetProblem(standardised)
    n, n_scores = data.response.size, len(problem.slopes)
    variance = np.sum(problem.null_pulls**2 / problem.response.shares)
    # K scores that sum to 0 have one degree of freedom fewer. Each gets its Fisher z.
    freedom = max(n_scores - 1, 1)
    correlations = np.linalg.norm(problem.slopes, axis=0) / (np.sqrt(variance) + _TINY)
    statistics = freedom * np.arctanh(np.minimum(correlations, 0.999)) ** 2 * max(n - 3, 0)
    return int(np.sum(false_discovery_control(chdtrc(freedom, statistics)) <= _DISCOVERY_RATE))


def guarded_choice(held_out: HeldOutScores, cautious: Bools, n_rows: int) -> int:
    """Return the cell whose held-out scores are nearest to a consensus of the good cells.

    With few rows the least error is mostly luck. So each cell is weighted by the tempered likelihood of
    its error, with a head start for the cautious ones. As rows grow, the weight gathers on the minimum.
    """
    errors = held_out.mean_errors
    fitted = np.flatnonzero(np.isfinite(errors))
    evidence = _CAUTION * cautious[fitted] - n_rows / (2 * _TEMPERATURE) * np.log(errors[fitted] + _TINY)
    weights = np.exp(evidence - evidence.max())
    scores = held_out.scores[fitted]
    consensus = np.tensordot(weights / weights.sum(), scores, 1)
    distances = np.square(scores - consensus).sum(axis=1) @ held_out.held_out.response.shares
    return int(fitted[first_minimum(distances)])


def first_minimum(values: Floats) -> int:
    """Return the first position whose value is the least, to within rounding."""
    return int(np.argmax(values <= values.min() * (1 + 1e-9)))
