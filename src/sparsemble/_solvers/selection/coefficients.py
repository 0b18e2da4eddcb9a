"""The coefficients of the selected variables, pooled over imputations."""

from collections.abc import Iterator

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.imputation import LowRankImputer
from sparsemble._kernels.instances import fit_precision, imputed_instance, redraw_gaps
from sparsemble._losses import Objective
from sparsemble._outcomes import Response
from sparsemble._solvers.newton import newton_fit, newton_fit_all
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._typing import Floats, Ints

_N_IMPUTATIONS = 20
# Draws forget their start more slowly, the larger the share of a column that is missing.
_LEAST_ROUNDS, _MOST_ROUNDS = 2, 20
_MAX_JOINT_COLUMNS = 200
# Per row. The least is no shrinkage even for the neighbouring wavelengths of a spectrum.
_RIDGES = np.geomspace(1e-14, 10, 61)
# Other losses end at this prior variance of a standardised coefficient, which keeps separable fits finite.
WIDEST_PRIOR, _N_RIDGES = 25.0, 8
_TUNING_TOLERANCE = 1e-4


def pooled_model(design: SelectionDesign, variables: Ints, seed: int) -> LinearModels:
    """Return the mean, over imputations, of the outcome's ridge regressions on these sorted variables."""
    design = design.by_row
    response, shift, scale = design.response.standardised()
    pooled = np.mean([fit for _, fit in completed_fits(design, response, variables, seed)], axis=0)
    pooled *= np.reshape(scale, (-1, 1))
    sources, coefs = design.in_original_units(variables, pooled[:, 1:])
    intercepts = shift + pooled[:, 0] - coefs @ design.x_scaling.mean[sources]
    return LinearModels(sources, coefs[np.newaxis], intercepts[np.newaxis])


def completed_fits(
    design: SelectionDesign, response: Response, variables: Ints, seed: int
) -> Iterator[tuple[Floats, Floats]]:
    """Yield each imputed table, and its fit of a standardised response as K x (intercept, then columns)."""
    objective, penalties = response.loss, None
    for X in _completions(design, design.columns_of(variables), np.random.default_rng(seed)):
        if not X.shape[1]:
            yield X, objective.null_scores()[:, np.newaxis]
        elif objective.is_quadratic:
            yield X, _least_squares_fit(X, response)[np.newaxis]
        else:
            # A column of zeros leaves the intercept at 0, where the loss has none.
            columns = np.column_stack([np.full(len(X), float(objective.has_intercept)), X])
            if penalties is None:
                penalties, start = _tuned_penalties(columns, objective)
            yield X, newton_fit_all(columns, objective, penalties, start)


def _completions(design: SelectionDesign, columns: Ints, rng: np.random.Generator) -> Iterator[Floats]:
    X = design.table.columns[columns].T
    if not np.isnan(X).any():
        yield X
    elif design.gap_draws and np.isin(design.owners[columns], design.narrow).all():
        # The sampler's own draws, so that a coefficient and its interval rest on one model of the gaps.
        starts = design.narrow_table.gap_starts
        places = np.searchsorted(design.columns_of(design.narrow), columns)
        cells = np.concatenate([np.arange(starts[j], starts[j + 1]) for j in places])
        for draw in design.gap_draws:
            completed = X.T.copy()
            completed[np.isnan(completed)] = draw[cells]
            yield completed.T
    elif len(columns) > min(design.n_rows // 2, _MAX_JOINT_COLUMNS):
        # Too many columns for a joint model with y, which would then be copied into the gaps.
        yield LowRankImputer.fit(X).fill(X)
    else:
        instance = imputed_instance(design.table, columns, rng)
        observed = np.mean(~np.isnan(X), axis=0).min()
        for _ in range(_N_IMPUTATIONS):
            for _ in range(min(int(_LEAST_ROUNDS / observed**2), _MOST_ROUNDS)):
                redraw_gaps(
                    instance, design.table, columns, 0, fit_precision(instance, instance.shape[1]), rng
                )
            yield instance[:, 1 : 1 + len(columns)]


def _least_squares_fit(X: Floats, response: Response) -> Floats:
    """Return the intercept, then the coefficients, at the ridge that generalised cross-validation picks.

    Least squares would give two near-duplicates large coefficients of opposite signs.
    """
    n, means, roots = len(X), response.shares @ X, np.sqrt(response.shares * len(X))
    y = roots * response.values
    left, singular, right = np.linalg.svd(roots[:, np.newaxis] * (X - means), full_matrices=False)
    scores = left.T @ y
    kept = singular**2 / (singular**2 + n * _RIDGES[:, np.newaxis])
    rss = np.sum((y - left @ scores) ** 2) + np.sum(((1 - kept) * scores) ** 2, axis=1)
    # Charging a little more for each degree of freedom stops the choice from interpolating.
    freedom = n - 1 - 1.2 * kept.sum(axis=1)
    errors = np.divide(rss, freedom**2, out=np.full_like(rss, np.inf), where=freedom > 0)
    coefs = (scores * singular / (singular**2 + n * _RIDGES[np.argmin(errors)])) @ right
    return np.append(-means @ coefs, coefs)


def _tuned_penalties(X: Floats, objective: Objective) -> tuple[Floats, Floats]:
    """Lower the ridge while the leave-one-out loss falls. Return each column's penalty, and the fit.

    A row is left out by one Newton step back from the fit to all.
    """
    members = np.arange(X.shape[1])[np.newaxis]
    best, least = (np.empty(0), np.zeros((objective.n_scores, X.shape[1]))), np.inf
    for ridge in np.geomspace(objective.unit, min(objective.unit, 1) / (WIDEST_PRIOR * len(X)), _N_RIDGES):
        penalties = ridge * (members[0] >= objective.has_intercept)
        coefs = newton_fit(X.T, members, objective, penalties, best[1][np.newaxis], _TUNING_TOLERANCE)[0]
        _, (gradient,), (curvature,) = objective.evaluate((scores := coefs @ X.T)[np.newaxis])
        hessian = (X.T * curvature) @ X + np.diag(np.maximum(penalties, 1e-8 * ridge))
        reach = np.einsum("ij,ji->i", X, np.linalg.solve(hessian, X.T))
        left_out = scores + gradient * reach / np.maximum(1 - curvature * reach, 1e-6)
        if (loss := objective.evaluate(left_out[np.newaxis]).value[0]) >= least:
            break
        best, least = (penalties, coefs), loss
    return best
