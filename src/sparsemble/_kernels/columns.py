"""Passes over the columns of a table that make no temporary copies."""

import math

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
    scratch: Floats,
) -> None:
    """Write ``(X[rows] - mean) / scale`` to `out`, with the weighted moments of those rows' observed cells.

    The last four come in as zeros. Gaps stay gaps. A constant or empty column gets scale 0,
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
    for i in rows:
        weight = weights[i]
        for j in range(p):
            deviation = X[i, j] - mean[j] if X[i, j] == X[i, j] else 0.0
            scratch[j] += weight * deviation
            scale[j] += weight * deviation * deviation
    for j in range(p):
        shift = scratch[j] / count[j] if centre else 0.0
        mean[j] += shift
        variance = scale[j] / count[j] - shift * shift
        spread = 0.0 if variance < 0.0 else math.sqrt(variance)
        scale[j] = spread if spread > _CONSTANT * abs(mean[j]) else 0.0
        scratch[j] = 1.0 / spread if scale[j] > 0.0 else 0.0

    for position in range(len(rows)):
        i = rows[position]
        for j in range(p):
            out[position, j] = (X[i, j] - mean[j]) * scratch[j] if scratch[j] > 0.0 else 0.0


# So many columns' knots stay in the processor's cache while the rows pass.
_BLOCK = 1024


@kernel
def add_ramps(X: Floats, middles: Floats, slopes: Floats, totals: Floats) -> None:
    """Add to `totals` a ramp from -1/2 to 1/2 for each row of `middles`. A gap stays a gap."""
    for first in range(0, X.shape[1], _BLOCK):
        last = first + _BLOCK
        for i in range(len(X)):
            row, total = X[i, first:last], totals[i, first:last]
            for k in range(len(middles)):
                middle, slope = middles[k, first:last], slopes[k, first:last]
                for j in range(len(row)):
                    height = (row[j] - middle[j]) * slope[j]
                    height = 0.5 if height > 0.5 else height
                    total[j] += -0.5 if height < -0.5 else height


@kernel
def whiten(columns: Floats, codes: Ints, sizes: Floats, kept: Floats, out: Floats) -> None:
    """Write each ``columns[j]`` with its level means, less their weighted mean, multiplied by `kept`."""
    means = np.empty(len(sizes))
    for j in range(len(columns)):
        for level in range(len(sizes)):
            means[level] = 0.0
        for i in range(len(codes)):
            means[codes[i]] += columns[j, i]
        total = weight = 0.0
        for level in range(len(sizes)):
            total += kept[level] * kept[level] * means[level]
            weight += kept[level] * kept[level] * sizes[level]
        for level in range(len(sizes)):
            means[level] = (1.0 - kept[level]) * means[level] / sizes[level] + kept[level] * total / weight
        for i in range(len(codes)):
            out[j, i] = columns[j, i] - means[codes[i]]
