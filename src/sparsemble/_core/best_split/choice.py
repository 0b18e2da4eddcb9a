"""The guarded choice of a grid cell."""

import numpy as np

from sparsemble._core.folds import HeldOutScores
from sparsemble._typing import Bools

# Held-out errors are noisier than a likelihood, so their evidence is divided by this.
_TEMPERATURE = 2.5
# The log odds in favour of a cautious cell, before any error is seen.
_CAUTION = 3.5
_TINY = 1e-300


def guarded_choice(held_out: HeldOutScores, cautious: Bools, n_rows: int) -> int:
    """Return the cell whose held-out scores are nearest to a consensus of the good cells.

    With few rows the least error is mostly luck. So each cell is weighted by the tempered likelihood of
    its error, with a head start for the cautious ones. As rows grow, the weight gathers on the minimum.
    """
    errors = held_out.mean_errors
    fitted = np.flatnonzero(np.isfinite(errors))
    evidence = _CAUTION * cautious[fitted] - n_rows / (2 * _TEMPERATURE) * np.log(errors[fitted] + _TINY)
    weights = np.exp(evidence - evidence.max())
    scores = held_out.scores[:, fitted]
    consensus = scores @ weights / weights.sum()
    distances = np.square(scores - consensus[:, np.newaxis]).mean(axis=0)
    return int(fitted[first_minimum(distances)])


def first_minimum(values: np.ndarray) -> int:
    """Return the first position whose value is the least, to within rounding."""
    return int(np.argmax(values <= values.min() * (1 + 1e-9)))
