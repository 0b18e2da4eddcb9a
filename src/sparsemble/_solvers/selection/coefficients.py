"""The coefficients of the selected variables, pooled over imputations."""

from collections.abc import Iterator

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.imputation import LowRankImputer
from sparsemble._kernels.instances import fit_precision, imputed_instance, redraw_gaps
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._typing import Floats, Ints

_N_IMPUTATIONS = 20
_ROUNDS_BETWEEN = 2
_MAX_JOINT_COLUMNS = 200
# Per row. The least is no shrinkage for practical purposes.
_RIDGES = np.geomspace(1e-8, 10, 37)


def pooled_model(design: SelectionDesign, variables: Ints, seed: int) -> LinearModels:
    """Return the mean, over imputations, of the ridge regressions of y on these sorted variables."""
    columns = design.columns_of(variables)
    if not len(columns):
        return design.in_original_units(variables, np.empty(0), 0.0)
    completions = _completions(design, columns, np.random.default_rng(seed))
    pooled = np.mean([_ridge_fit(X, design.table.y) for X in completions], axis=0)
    return design.in_original_units(variables, pooled[1:], pooled[0])


def _completions(design: SelectionDesign, columns: Ints, rng: np.random.Generator) -> Iterator[Floats]:
    X = design.table.columns[columns].T
    if not np.isnan(X).any():
        yield X
    elif len(columns) > min(design.n_rows // 2, _MAX_JOINT_COLUMNS):
        # Too many columns for a joint model with y, which would then be copied into the gaps.
        yield LowRankImputer.fit(X).fill(X)
    else:
        instance = imputed_instance(design.table, columns, rng)
        for _ in range(_N_IMPUTATIONS):
            for _ in range(_ROUNDS_BETWEEN):
                redraw_gaps(
                    instance, design.table, columns, 0, fit_precision(instance, len(columns) + 2), rng
                )
            yield instance[:, 1:-1]


def _ridge_fit(X: Floats, y: Floats) -> Floats:
    """Return the intercept, then the coefficients, at the ridge that generalised cross-validation picks.

    Least squares would give two near-duplicates large coefficients of opposite signs.
    """
    n, means = len(y), X.mean(axis=0)
    left, singular, right = np.linalg.svd(X - means, full_matrices=False)
    scores = left.T @ y
    kept = singular**2 / (singular**2 + n * _RIDGES[:, np.newaxis])
    rss = np.sum((y - left @ scores) ** 2) + np.sum(((1 - kept) * scores) ** 2, axis=1)
    # Charging a little more for each degree of freedom stops the choice from interpolating.
    freedom = n - 1 - 1.2 * kept.sum(axis=1)
    errors = np.divide(rss, freedom**2, out=np.full_like(rss, np.inf), where=freedom > 0)
    coefs = (scores * singular / (singular**2 + n * _RIDGES[np.argmin(errors)])) @ right
    return np.append(-means @ coefs, coefs)
