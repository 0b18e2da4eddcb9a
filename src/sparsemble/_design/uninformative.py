"""Columns that seem to vary, but hold nothing that a model could rely on."""

import numpy as np

from sparsemble._typing import Bools, Floats, Ints

# With fewer values than this, and under half of them, a column's imputations could mimic anything.
MIN_OBSERVED = 10
# A short calculation in single precision is wrong by up to a few units of its last place.
ROUND_OFF = 16 * float(np.finfo(np.float32).eps)


def is_almost_empty(n_observed: Ints | Floats, n_rows: float) -> Bools:
    """Mark the columns that have too few values to be predictors."""
    return n_observed < min(MIN_OBSERVED, n_rows / 2)


def is_round_off(values: Floats) -> bool:
    """Return whether values, without gaps, are one number but for rounding in single or double precision.

    Real differences on a high level, as of time stamps, do not fall on the steps of single precision.
    """
    distinct = np.unique(values)
    level, width = abs(distinct[0]), distinct[-1] - distinct[0]
    if width <= 16 * np.finfo(np.float64).eps * level:
        return True
    are_counts = level < 2**24 and not (distinct % 1).any()
    if are_counts or width > ROUND_OFF * level or level > np.finfo(np.float32).max / 2:
        return False
    single = distinct.astype(np.float32)
    # A text file holds the shortest decimals that give the same single-precision number, or more of them.
    as_written = single.astype(str).astype(np.float64)
    return bool((np.minimum(abs(distinct - single), abs(distinct - as_written)) <= 5e-9 * level).all()) and (
        len(np.unique(single)) == len(distinct)
    )
