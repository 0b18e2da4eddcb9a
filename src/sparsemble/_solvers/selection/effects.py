"""Each column's effect averaged over the sampled models, on the scale of the family's coefficients."""

from collections.abc import Sequence

import numpy as np

from sparsemble._outcomes import Response
from sparsemble._outcomes.latent import Latent
from sparsemble._solvers.selection.chains import Chain
from sparsemble._solvers.selection.coefficients import pooled_fit
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._typing import Floats, Ints

_TAILS = (0.025, 0.975)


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
        coefs *= _exchange_rates(design, response, likely, of_likely, seed)[:, np.newaxis, np.newaxis]
    sources, coefs = design.in_original_units(variables, coefs)
    effects[..., sources] = scale * np.array([coefs.mean(axis=0), *np.quantile(coefs, _TAILS, axis=0)])
    return effects


def _exchange_rates(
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
