"""Steps of an orthogonal matching pursuit."""

import math

import numpy as np

from sparsemble._kernels.jit import kernel
from sparsemble._typing import Bools, Floats, Ints

# Correlations are rounded to this many parts, which leaves ties to the order of the columns.
_RESOLUTION = 1e10
_NEGLIGIBLE = 1e-12


@kernel
def list_strongest(slopes: Floats, pooled: Bools, lists: Ints, lengths: Floats, strengths: Floats) -> None:
    """Put the columns with the longest K slopes in ``lists[0]``, and those not `pooled` in ``lists[1]``.

    Both fall in order, and the second then joins the pool. `lengths` and `strengths` are scratch.
    """
    for k in range(len(slopes)):
        for j in range(len(pooled)):
            lengths[j] = (lengths[j] if k else 0.0) + slopes[k, j] * slopes[k, j]
    for j in range(len(pooled)):
        lengths[j] = np.rint(_RESOLUTION * math.sqrt(lengths[j]))
    last = lists.shape[1] - 1
    for which in range(2):
        count, least = 0, -1.0
        for j in range(len(pooled)):
            if lengths[j] > least and not (which and pooled[j]):
                place = count
                while place > 0 and strengths[place - 1] < lengths[j]:
                    lists[which, place], strengths[place] = lists[which, place - 1], strengths[place - 1]
                    place -= 1
                lists[which, place], strengths[place] = j, lengths[j]
                count, least = (count + 1, least) if count < last else (last, strengths[last])
    for place in range(last + 1):
        pooled[lists[1, place]] = True


@kernel
def pursue(candidates: Floats, rows: Floats, n_scores: int, first: int) -> None:
    """Fill `rows` from `first` on, and take each new one out of the first `n_scores`, the residuals.

    A new row is what the candidate most correlated with the residuals adds to the earlier ones.
    """
    n = rows.shape[1]
    for step in range(first, len(rows)):
        best, most = 0, -1.0
        for j in range(len(candidates)):
            squares = 0.0
            for k in range(n_scores):
                product = 0.0
                for i in range(n):
                    product += candidates[j, i] * rows[k, i]
                squares += product * product
            strength = np.rint(_RESOLUTION * math.sqrt(squares) / n)
            if strength > most:
                best, most = j, strength
        for i in range(n):
            rows[step, i] = candidates[best, i]
        # Each earlier row is projected out of the new one, and then that out of each residual.
        for turn in range(n_scores, step + n_scores):
            a = step if turn < step else turn - step
            b = turn if turn < step else step
            product = square = 0.0
            for i in range(n):
                product += rows[a, i] * rows[b, i]
                square += rows[b, i] * rows[b, i]
            slope = product / square if square > _NEGLIGIBLE else 0.0
            for i in range(n):
                rows[a, i] -= slope * rows[b, i]
