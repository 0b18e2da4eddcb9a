"""Coordinate descent for weighted elastic nets that pay for sharing a column."""

import numpy as np

from sparsemble._kernels.jit import kernel
from sparsemble._typing import Floats, Ints


@kernel
def descend(
    columns: Floats,
    weights: Floats,
    residuals: Floats,
    coefs: Floats,
    is_penalised: Floats,
    l1: float,
    l2: float,
    diversity: float,
    tolerance: float,
    max_passes: int,
) -> int:
    """Improve `coefs` (columns x models) in place, and return the number of passes made.

    Model g's loss is ``sum(weights[g] * (z - b_g @ columns)^2) / 2``, and `residuals[g]` holds
    ``weights[g] * (z - b_g @ columns)`` throughout. Each penalised column j adds
    ``l1 |b_jg| + l2 b_jg^2 / 2`` for each model, and ``diversity |b_jg b_jh|`` for each pair.
    Descent ends when no step, over all the coefficients, gains more than about `tolerance`.
    """
    n_columns, n_models = coefs.shape
    n_rows = columns.shape[1]
    # Found on first need, since most columns never enter.
    curvatures = np.zeros((n_columns, n_models))
    active: Ints = np.empty(n_columns, dtype=np.int64)
    n_active, visit_all = 0, True

    for done in range(1, max_passes + 1):
        largest_gain = 0.0
        n_visits = n_columns if visit_all else n_active
        if visit_all:
            n_active = 0
        for visit in range(n_visits):
            j = visit if visit_all else active[visit]
            total = 0.0
            for g in range(n_models):
                total += abs(coefs[j, g])
            for g in range(n_models):
                old = coefs[j, g]
                if old == 0.0 and not visit_all:
                    continue
                pull = 0.0
                for i in range(n_rows):
                    pull += columns[j, i] * residuals[g, i]
                others = max(total - abs(old), 0.0)
                threshold = is_penalised[j] * (l1 + diversity * others)
                if old == 0.0 and abs(pull) <= threshold:
                    continue
                curvature = curvatures[j, g]
                if curvature == 0.0:
                    for i in range(n_rows):
                        curvature += weights[g, i] * columns[j, i] * columns[j, i]
                    curvatures[j, g] = curvature
                pull += curvature * old
                curvature += is_penalised[j] * l2
                new = np.copysign(abs(pull) - threshold, pull) / curvature if abs(pull) > threshold else 0.0
                step = new - old
                for i in range(n_rows):
                    residuals[g, i] -= step * weights[g, i] * columns[j, i]
                coefs[j, g] = new
                total = others + abs(new)
                largest_gain = max(largest_gain, curvature * step * step)
            if visit_all and total > 0.0:
                active[n_active] = j
                n_active += 1
        if visit_all and largest_gain <= tolerance:
            return done
        visit_all = largest_gain <= tolerance
    return max_passes
