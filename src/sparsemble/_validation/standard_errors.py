"""The one standard error, for tuning, assessment and comparison alike."""

import numpy as np

from sparsemble._typing import Floats, Ints


def standard_error(values: Floats, units: Ints, weights: Floats) -> Floats:
    """Return the standard error of the weighted mean along the last axis, if units are independent.

    The copies that a weight stands for are one unit, so that no weight can claim precision.
    """
    order = np.argsort(units, kind="stable")
    starts = np.unique(units[order], return_index=True)[1]
    if len(starts) < 2:
        return np.full(values.shape[:-1], np.inf)
    shares = weights / weights.sum()
    deviations = (values - (values @ shares)[..., np.newaxis]) * shares
    totals = np.add.reduceat(deviations[..., order], starts, axis=-1)
    # Unlike a sum of squares, hypot cannot overflow.
    return np.hypot.reduce(totals, axis=-1) * np.sqrt(len(starts) / (len(starts) - 1))
