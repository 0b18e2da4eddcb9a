"""Coordinate descent for weighted elastic nets that pay for sharing a column."""

import numpy as np

from sparsemble._kernels.jit import kernel
from sparsemble._typing import Floats, Ints


@kernel
def _lengths(coefs: Floats) -> Floats:
    lengths = np.zeros(coefs.shape[:2])
    for j in range(coefs.shape[0]):
        for g in range(coefs.shape[1]):
            squares = 0.0
            for k in range(coefs.shape[2]):
                squares += coefs[j, g, k] * coefs[j, g, k]
            lengths[j, g] = np.sqrt(squares)
    return lengths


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
    """Improve `coefs` (columns x models x K) in place, and return the number of passes made.

    Model g's loss is ``sum(weights[g] * (z - b_g @ columns)^2) / 2`` over K responses z, and `residuals[g]`
    holds ``weights[g] * (z - b_g @ columns)`` throughout. With |b| the length of a column's K coefficients,
    each penalised column j adds ``l1 |b_jg| + l2 |b_jg|^2 / 2`` for each model, and
    ``diversity |b_jg| |b_jh|`` for each pair. Descent ends when no step gains more than about `tolerance`.
    """
    n_columns, n_models, n_scores = coefs.shape
    n_rows = columns.shape[1]
    # Found on first need, since most columns never enter.
    curvatures = np.zeros((n_columns, n_models))
    lengths, pulls = _lengths(coefs), np.empty(n_scores)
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
                total += lengths[j, g]
            for g in range(n_models):
                old = lengths[j, g]
                if old == 0.0 and not visit_all:
                    continue
                squares = 0.0
                for k in range(n_scores):
                    pull = 0.0
                    for i in range(n_rows):
                        pull += columns[j, i] * residuals[g, k, i]
                    pulls[k] = pull
                    squares += pull * pull
                others = max(total - old, 0.0)
                threshold = is_penalised[j] * (l1 + diversity * others)
                if old == 0.0 and squares <= threshold * threshold:
                    continue
                curvature = curvatures[j, g]
                if curvature == 0.0:
                    for i in range(n_rows):
                        curvature += weights[g, i] * columns[j, i] * columns[j, i]
                    curvatures[j, g] = curvature
                squares = 0.0
                for k in range(n_scores):
                    pulls[k] += curvature * coefs[j, g, k]
                    squares += pulls[k] * pulls[k]
                strength = np.sqrt(squares)
                curvature += is_penalised[j] * l2
                kept = (strength - threshold) / (strength * curvature) if strength > threshold else 0.0
                for k in range(n_scores):
                    step = kept * pulls[k] - coefs[j, g, k]
                    for i in range(n_rows):
                        residuals[g, k, i] -= step * weights[g, i] * columns[j, i]
                    coefs[j, g, k] = kept * pulls[k]
                    largest_gain = max(largest_gain, curvature * step * step)
                lengths[j, g] = kept * strength
                total = others + lengths[j, g]
            if visit_all and total > 0.0:
                active[n_active] = j
                n_active += 1
        if visit_all and largest_gain <= tolerance:
            return done
        visit_all = largest_gain <= tolerance
    return max_passes
