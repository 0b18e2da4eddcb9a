"""The transformation that makes rows independent when each level has a random intercept."""

import numpy as np

from sparsemble._kernels.jit import kernel
from sparsemble._typing import Floats, Ints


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
