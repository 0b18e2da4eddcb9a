"""Weights for an ensemble's models, from the rows x models matrix of their held-out residuals."""

import numpy as np
from scipy.optimize import nnls

from sparsemble._typing import Floats


def equal_weights(residuals: Floats) -> Floats:
    """Return the same weight for every model."""
    return np.full(residuals.shape[1], 1 / residuals.shape[1])


def inverse_error_weights(residuals: Floats) -> Floats:
    """Return weights in inverse proportion to the mean squared errors."""
    inverses = 1 / np.maximum((residuals**2).mean(axis=0), 1e-100)
    return inverses / inverses.sum()


def stacking_weights(residuals: Floats) -> Floats:
    """Return the non-negative weights, summing to 1, whose average has the least squared error."""
    # The minimiser of |Rv|^2 + (1 - sum v)^2 over v >= 0 is a multiple of the one under sum v = 1.
    system = np.vstack([residuals / np.sqrt(len(residuals)), np.ones(residuals.shape[1])])
    solution, _ = nnls(system, np.append(np.zeros(len(residuals)), 1.0))
    return solution / solution.sum()


WEIGHTINGS = {"equal": equal_weights, "inverse_error": inverse_error_weights, "stacking": stacking_weights}
