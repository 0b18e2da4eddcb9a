"""The coefficients of the selected variables, and each column's effect averaged over the sampled models."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.imputation import LowRankImputer
from sparsemble._kernels.instances import fit_precision, imputed_instance, redraw_gaps
from sparsemble._losses import Objective
from sparsemble._outcomes import Response
from sparsemble._outcomes.latent import Latent
from sparsemble._solvers.newton import newton_fit, newton_fit_all
from sparsemble._solvers.selection.chains import Chain
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._typing import Floats, Ints

_N_IMPUTATIONS = 20
# Draws forget their start more slowly, the larger the share of a column that is missing.
_LEAST_ROUNDS, _MOST_ROUNDS = 2, 20
_MAX_JOINT_COLUMNS = 200
# Per row. The least is no shrinkage for practical purposes.
_RIDGES = np.geomspace(1e-8, 10, 37)
# Other losses end at this prior variance of a standardised coefficient, which keeps separable fits finite.
_WIDEST_PRIOR, _N_RIDGES = 25.0, 8
_TUNING_TOLERANCE = 1e-4
_TAILS = (0.025, 0.975)


def pooled_model(design: SelectionDesign, variables: Ints, seed: int) -> LinearModels:
    """Return the mean, over imputations, of the outcome's ridge regressions on these sorted variables."""
    design = design.by_row
    response, shift, scale = design.response.standardised()
    pooled = scale * pooled_fit(design, response, variables, seed)
    sources, coefs = design.in_original_units(variables, pooled[:, 1:])
    intercepts = shift + pooled[:, 0] - coefs @ design.x_scaling.mean[sources]
    return LinearModels(sources, coefs[np.newaxis], intercepts[np.newaxis])


def pooled_fit(design: SelectionDesign, response: Response, variables: Ints, seed: int) -> Floats:
    """Return that model of a standardised response, as K x (intercept, then the design's columns)."""
    completions = _completions(design, design.columns_of(variables), np.random.default_rng(seed))
    return np.mean(_ridge_fits(completions, response), axis=0)


def _ridge_fits(tables: Iterable[Floats], response: Response) -> list[Floats]:
    objective, fits, penalties = response.loss, list[Floats](), None
    for X in tables:
        if not X.shape[1]:
            fits.append(response.loss.null_scores()[:, np.newaxis])
        elif objective.is_quadratic:
            fits.append(_least_squares_fit(X, response.values)[np.newaxis])
        else:
            # A column of zeros leaves the intercept at 0, where the loss has none.
            columns = np.column_stack([np.full(len(X), float(objective.has_intercept)), X])
            if penalties is None:
                penalties, start = _tuned_penalties(columns, objective)
            fits.append(newton_fit_all(columns, objective, penalties, start))
    return fits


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


def _least_squares_fit(X: Floats, y: Floats) -> Floats:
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


def _tuned_penalties(X: Floats, objective: Objective) -> tuple[Floats, Floats]:
    """Lower the ridge while the leave-one-out loss falls. Return each column's penalty, and the fit.

    A row is left out by one Newton step back from the fit to all.
    """
    members = np.arange(X.shape[1])[np.newaxis]
    best, least = (np.empty(0), np.zeros((objective.n_scores, X.shape[1]))), np.inf
    for ridge in np.geomspace(objective.unit, min(objective.unit, 1) / (_WIDEST_PRIOR * len(X)), _N_RIDGES):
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


def averaged_effects(
    design: SelectionDesign, chains: Sequence[Chain], latent: Latent | None, frequencies: Floats, seed: int
) -> Floats:
    """Return the posterior mean and the ends of the 95% interval, each as K x the matrix's columns."""
    design = design.by_row
    response, _, scale = design.response.standardised()
    effects = np.zeros((3, response.loss.n_scores, len(design.data.encoding.owners)))
    draws = [draw for chain in chains for draw in chain.draws]
    if not any(len(draw.columns) for draw in draws):
        return effects
    variables = np.unique(design.owners[np.concatenate([draw.columns for draw in draws])])
    columns = design.columns_of(variables)
    coefs = np.zeros((len(draws), len(draws[0].coefs), len(columns)))
    for row, draw in zip(coefs, draws, strict=True):
        row[:, np.searchsorted(columns, draw.columns)] = draw.coefs
    if latent is not None or not design.response.outcome.may_be_normal:
        coefs = coefs if latent is None else latent.directions @ coefs
        likely = variables[frequencies[variables] >= min(frequencies[variables].max(), 0.5)]
        of_likely = coefs[..., np.isin(design.owners[columns], likely)]
        coefs *= _link_factors(design, response, likely, of_likely, seed)[:, np.newaxis, np.newaxis]
    sources, coefs = design.in_original_units(variables, coefs)
    effects[..., sources] = scale * np.array([coefs.mean(axis=0), *np.quantile(coefs, _TAILS, axis=0)])
    return effects


def _link_factors(
    design: SelectionDesign, response: Response, likely: Ints, coefs: Floats, seed: int
) -> Floats:
    """Return, for each draw of the likely variables' latent coefficients, a factor to the family's scale.

    Linear models of one response with different links have about proportional slopes. The factor is the
    ratio of the family's own fit to the latent one: about 1.7 from probit to logit. Where the family's fit
    is the less precise, as least squares is for a skewed response, the factors vary by the excess.
    """
    X = np.nan_to_num(design.table.columns[design.columns_of(likely)])
    fit = pooled_fit(design, response, likely, seed)
    line = fit[:, 1:] @ X
    # Each draw's projection on the family's line. A variable counts with its effect when it is present.
    is_present = coefs.any(axis=1, keepdims=True)
    present = np.where(is_present, coefs, coefs.sum(axis=0) / is_present.sum(axis=0))
    slopes = np.tensordot(present, line @ X.T, axes=2)
    if not slopes.mean() > 0:
        return np.zeros(len(coefs))
    _, (gradient,), (curvature,) = response.loss.evaluate((fit[:, :1] + line)[np.newaxis])
    deviations = line - np.average(line, axis=1, weights=curvature, keepdims=True)
    units = design.response.units
    influences = np.bincount(units, np.sum(gradient * deviations, axis=0)) / np.sum(curvature * deviations**2)
    excess = np.clip(influences @ influences - slopes.var() / slopes.mean() ** 2, 0, 1)
    spread = np.exp(np.sqrt(excess) * np.random.default_rng(seed).standard_normal(len(coefs)) - excess / 2)
    return spread * np.sum(line**2) / slopes.mean()
