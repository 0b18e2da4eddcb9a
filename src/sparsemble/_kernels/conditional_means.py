"""The means of each row's gaps, for rows whose inverse covariance is I - BB'.

With A the rows of B at the gaps and t the product of B with the observed cells, the mean is
(I - AA')^-1 A t = A (I - A'A)^-1 t. So a row costs a system no larger than the lesser of its number of gaps
and the rank.
"""

import numpy as np

from sparsemble._kernels.cholesky import factorise, substitute
from sparsemble._kernels.jit import kernel
from sparsemble._typing import Floats, Ints


@kernel
def _factor_of_complement(products: Floats, zeros: Floats) -> Floats:
    for a in range(len(products)):
        for b in range(a + 1):
            products[a, b] = -products[a, b]
        products[a, a] += 1.0
    factorise(products, zeros)
    return products


@kernel
def _multiply(A: Floats, vector: Floats, out: Floats) -> None:
    for a in range(len(A)):
        total = 0.0
        for k in range(len(vector)):
            total += A[a, k] * vector[k]
        out[a] = total


@kernel
def conditional_means(
    B: Floats, evidence: Floats, starts: Ints, columns: Ints, weights: Floats, means: Floats, total: Floats
) -> None:
    """Write the mean of each gap to `means`. Row i's gaps are in ``columns[starts[i] : starts[i + 1]]``.

    `evidence` holds each row's t, and is overwritten. Unless `total` is empty, the rows' conditional
    covariances, times their `weights`, are added to it.
    """
    p, rank = B.shape
    gathered, zeros, unit = np.empty((p, rank)), np.zeros(p + rank), np.empty(p)
    for i in range(len(evidence)):
        own, out = columns[starts[i] : starts[i + 1]], means[starts[i] : starts[i + 1]]
        if not len(own):
            continue
        A = gathered[: len(own)]
        for a in range(len(own)):
            for k in range(rank):
                A[a, k] = B[own[a], k]
        if len(own) > rank and not len(total):
            substitute(_factor_of_complement(np.dot(A.T, A), zeros), evidence[i])
            _multiply(A, evidence[i], out)
            continue
        factor = _factor_of_complement(np.dot(A, A.T), zeros)
        _multiply(A, evidence[i], out)
        substitute(factor, out)
        for a in range(len(own) if len(total) else 0):
            for b in range(len(own)):
                unit[b] = weights[i] if a == b else 0.0
            substitute(factor, unit)
            for b in range(len(own)):
                total[own[a], own[b]] += unit[b]
