"""The means of each row's gaps, for rows whose inverse covariance is I - BB'.

With A the rows of B at the gaps and t the product of B with the observed cells, the mean is
(I - AA')^-1 A t = A (I - A'A)^-1 t. So a row costs a system no larger than the lesser of its number of gaps
and the rank.
"""

import numpy as np

from sparsemble._kernels.jit import kernel
from sparsemble._kernels.linear_algebra import factorise, lower_products, substitute
from sparsemble._typing import Floats, Ints


@kernel
def _factor_of_complement(rows: Floats, zeros: Floats) -> Floats:
    """Return the factor of ``I - rows @ rows.T``."""
    products = lower_products(rows)
    for a in range(len(products)):
        for b in range(a + 1):
            products[a, b] = -products[a, b]
        products[a, a] += 1.0
    factorise(products, zeros)
    return products


@kernel
def conditional_means(
    B: Floats, evidence: Floats, starts: Ints, columns: Ints, weights: Floats, means: Floats, total: Floats
) -> None:
    """Write the mean of each gap to `means`. Row i's gaps are in ``columns[starts[i] : starts[i + 1]]``.

    `evidence` holds each row's t, and is overwritten. Unless `total` is empty, the rows' conditional
    covariances, times their `weights`, are added to it.
    """
    p, rank = B.shape
    zeros, unit = np.zeros(p + rank), np.empty(p)
    for i in range(len(evidence)):
        own, out, t = columns[starts[i] : starts[i + 1]], means[starts[i] : starts[i + 1]], evidence[i]
        if not len(own):
            continue
        by_rank = len(own) > rank and not len(total)
        rows = np.empty((rank, len(own)) if by_rank else (len(own), rank))
        for a in range(len(own)):
            for k in range(rank):
                rows[(k, a) if by_rank else (a, k)] = B[own[a], k]
        factor = _factor_of_complement(rows, zeros)
        if by_rank:
            substitute(factor, t)
        for a in range(len(own)):
            product, axes = 0.0, B[own[a]]
            for k in range(rank):
                product += axes[k] * t[k]
            out[a] = product
        if not by_rank:
            substitute(factor, out)
        for a in range(len(own) if len(total) else 0):
            for b in range(len(own)):
                unit[b] = weights[i] if a == b else 0.0
            substitute(factor, unit)
            for b in range(len(own)):
                total[own[a], own[b]] += unit[b]
