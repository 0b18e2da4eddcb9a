"""Column moments and standardisation of chosen rows, without temporary copies."""

import numpy as np

from sparsemble._kernels.jit import kernel
from sparsemble._typing import Floats, Ints

# A column whose spread is below this share of its level holds rounding error alone.
_CONSTANT = 1e-14


@kernel
def standardise_rows(
    X: Floats,
    rows: Ints,
    weights: Floats,
    centre: bool,
    out: Floats,
    count: Floats,
    mean: Floats,
    scale: Floats,
) -> None:
    """Write ``(X[rows] - mean) / scale`` to `out`, with the weighted moments of those rows' observed cells.

    The last three come in as zeros. Gaps stay gaps. A constant or empty column gets scale 0,
    and becomes all zeros.
    """
    p = X.shape[1]
    for i in rows:
        weight = weights[i]
        for j in range(p):
            observed = X[i, j] == X[i, j]
            count[j] += weight if observed else 0.0
            mean[j] += weight * X[i, j] if observed else 0.0
    for j in range(p):
        count[j] = count[j] if count[j] > 0.0 else 1.0
        mean[j] = mean[j] / count[j] if centre else 0.0

    # The second pass also takes the rounding error out of the mean.
    drift = np.zeros(p)
    for i in rows:
        weight = weights[i]
        for j in range(p):
            deviation = X[i, j] - mean[j] if X[i, j] == X[i, j] else 0.0
            drift[j] += weight * deviation
            scale[j] += weight * deviation * deviation
    inverse = np.zeros(p)
    for j in range(p):
        shift = drift[j] / count[j] if centre else 0.0
        mean[j] += shift
        spread = np.sqrt(max(scale[j] / count[j] - shift * shift, 0.0))
        scale[j] = spread if spread > _CONSTANT * abs(mean[j]) else 0.0
        inverse[j] = 1.0 / spread if scale[j] > 0.0 else 0.0

    for position in range(len(rows)):
        i = rows[position]
        for j in range(p):
            out[position, j] = (X[i, j] - mean[j]) * inverse[j] if inverse[j] > 0.0 else 0.0
