"""Centring and scaling to variance 1, learnt on training rows."""

from dataclasses import dataclass

import numpy as np

from sparsemble._kernels.scaling import standardise_rows
from sparsemble._typing import Floats, Ints


@dataclass(frozen=True)
class Scaling:
    """Each column's mean and standard deviation (divisor n). A constant column has scale 0."""

    mean: Floats
    scale: Floats

    @property
    def inverse_scale(self) -> Floats:
        """One over the scale, and 0 for a constant column."""
        return np.divide(1.0, self.scale, out=np.zeros_like(self.scale), where=self.scale > 0)

    def apply(self, X: Floats) -> Floats:
        """Return standardised rows. Gaps stay gaps."""
        return (X - self.mean) * self.inverse_scale


def standardise(
    X: Floats, rows: Ints | None = None, weights: Floats | None = None, *, centre: bool = True
) -> tuple[Floats, Scaling]:
    """Return the chosen rows standardised on their observed cells, and the scaling that does it.

    `weights` has an entry for every row of X. Gaps stay gaps, except in constant and empty columns, which
    become all zeros.
    """
    rows = np.arange(len(X)) if rows is None else np.array(rows, dtype=np.int64)
    weights = np.ones(len(X)) if weights is None else np.array(weights, dtype=np.float64)
    # One array type, read-only in C order, so that the kernel is compiled once.
    X = np.ascontiguousarray(X, dtype=np.float64).view()
    X.flags.writeable = False
    out, mean, scale = np.empty((len(rows), X.shape[1])), np.zeros(X.shape[1]), np.zeros(X.shape[1])
    standardise_rows(X, rows, weights, bool(centre), out, mean, scale)
    return out, Scaling(mean, scale)
