"""Which model of the response the sampler uses.

Under normal noise, a column with one or two unusual rows can explain one extreme response, and the
likelihood takes that for certainty. A latent model bounds the evidence of any one row.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import shapiro

from sparsemble._design.problem import TrainingData
from sparsemble._outcomes.latent import Latent, is_light_tailed
from sparsemble._parallel import task_seeds
from sparsemble._solvers.selection.chains import Chain, run_chain
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._typing import Floats, Ints

# The level of Shapiro and Wilk's test.
_LEVEL = 0.01
# Shapiro and Wilk's p-value is accurate up to this many values.
_MOST_TESTED = 5000
# A response with no more values than this, each of them repeated, is a set of ordered classes.
_MOST_GRADES = 7
_PILOT_PASSES, _BACKFITS = 30, 10
_LEAST_VARIANCE = 1e-6
_GRID = np.linspace(-8.0, 8.0, 161)


def looks_normal(values: Floats) -> bool:
    """Return whether the values pass Shapiro and Wilk's test, and a test of the one furthest out."""
    if len(values) < 4 or np.ptp(values) < 1e-5:
        return True
    sample = values[:: -(-len(values) // _MOST_TESTED)]
    return is_light_tailed(values) and bool(shapiro(sample).pvalue > _LEVEL)


def choose_likelihood(
    data: TrainingData, may_be_normal: bool, subset_size: int, seed: int
) -> tuple[SelectionDesign, Latent | None]:
    """Return a design and the latent model of its response, or None if normal noise may and does fit.

    A response that does not look normal may owe that to its variables, so it is then judged by its
    residuals on those that a short latent chain finds. Outlying cells are clipped, unless the response
    follows them with normal noise.
    """
    first = SelectionDesign.build(data.clipped())
    response = first.response
    may_be_normal = may_be_normal and not _are_grades(response.values)
    if may_be_normal and looks_normal(first.table.y[0]):
        return first, None
    ranked = response.outcome.latent(response)
    if ranked.is_observed:
        return with_independent_noise(first, subset_size, seed), None
    if ranked.is_scale_free or not first.can_learn:
        return first, ranked
    seeds = task_seeds(seed, 2)
    pilot = run_chain(first, ranked, subset_size, _PILOT_PASSES, seeds[0])
    if may_be_normal:
        variables = np.union1d(np.flatnonzero(pilot.running[-1] > 0.5), first.forced)
        designs = [first] if first.data is data else [first, SelectionDesign.build(data)]
        residuals = [scaled_residuals(design, variables) for design in designs]
        if looks_normal(residuals[best := int(np.argmin(np.var(residuals, axis=1)))]):
            return designs[best], None
    ranked = response.outcome.latent_given(response, _linear_part(first, pilot))
    pilot = run_chain(first, _on_own_scale(ranked, first, pilot), subset_size, _PILOT_PASSES, seeds[1])
    return first, _on_own_scale(ranked, first, pilot)


def with_independent_noise(design: SelectionDesign, subset_size: int, seed: int) -> SelectionDesign:
    """Return mixtures of several responses, whose residuals in a short chain are uncorrelated and alike.

    Correlated noise would count as the same evidence several times.
    """
    given = residuals = design.table.y
    for is_pilot in (True, False) if len(given) > 1 and design.can_learn else ():
        variances, axes = np.linalg.eigh(residuals @ residuals.T)
        roots = np.sqrt(np.maximum(variances, _LEAST_VARIANCE * variances[-1]))
        roots *= np.std(axes.T @ given / roots[:, np.newaxis])
        table = design.table._replace(y=np.ascontiguousarray(axes.T @ given / roots[:, np.newaxis]))
        design = replace(design, table=table, unmixing=axes * roots)
        if is_pilot:
            pilot = run_chain(design, None, subset_size, _PILOT_PASSES, seed)
            columns = design.columns_of(np.union1d(np.flatnonzero(pilot.running[-1] > 0.5), design.forced))
            X = np.nan_to_num(design.table.columns[columns])
            residuals = given - given @ np.linalg.pinv(X) @ X
    return design


def _are_grades(values: Floats) -> bool:
    return 1 < len(np.unique(values)) <= min(_MOST_GRADES, len(values) / 4)


def _linear_part(design: SelectionDesign, pilot: Chain) -> Floats:
    columns, coefs = pilot.draws[-1]
    return coefs[0] @ np.nan_to_num(design.table.columns[columns])


def _on_own_scale(ranked: Latent, design: SelectionDesign, pilot: Chain) -> Latent:
    """Return the ranks as quantiles of the pilot's linear part plus normal noise.

    That sum is not normal where strong variables are not, and normal quantiles would then bend the line.
    """
    linear = _linear_part(design, pilot)
    noise = np.std(pilot.values[0] - linear)
    shares = np.array([ndtr((value - linear) / noise).mean() for value in _GRID])
    steps = np.diff(np.interp(_GRID, ndtri(np.clip(shares, 1e-12, 1 - 1e-12)), _GRID))
    # A column that singles out an extreme row must not move that row further out, and then be sure of it.
    is_tail = ndtr(-np.abs(_GRID[1:] + _GRID[:-1]) / 2) < max(0.05, 3 / design.n_rows)
    scale = np.append(0.0, np.cumsum(np.where(is_tail, np.minimum(steps, np.diff(_GRID)), steps)))
    return ranked.mapped(lambda values: np.interp(values, _GRID, scale - scale[len(scale) // 2]))


def scaled_residuals(design: SelectionDesign, variables: Ints) -> Floats:
    """Return residuals of one variance. A row that a column singles out keeps its whole error."""
    narrow = design.columns_of(np.intersect1d(variables, design.narrow))
    rows = np.vstack([np.nan_to_num(design.table.columns[narrow]), design.table.y[0]])
    factors = [codes for variable, codes in design.level_codes.items() if variable in variables]
    within, leverages = _within_levels(rows, factors)
    # The only row of a level has no residual.
    X, y, leverages = within[:-1, leverages < 1].T, within[-1, leverages < 1], leverages[leverages < 1]
    left, singular, _ = np.linalg.svd(X, full_matrices=False)
    fitted = singular**2 / (singular**2 + 1e-8 * len(y))
    residuals, room = y - left @ (fitted * (y @ left)), 1 - leverages - left**2 @ fitted
    return residuals / np.where(room > 0.01, np.sqrt(np.abs(room)), room)


def _within_levels(rows: Floats, factors: list[Ints]) -> tuple[Floats, Floats]:
    """Return centred rows less the means of the factors' levels, and each value's share in its own mean."""
    leverages = np.full(rows.shape[1], 1 / rows.shape[1])
    for codes in factors * _BACKFITS:
        sizes = np.bincount(codes)[codes]
        rows = rows - np.array([np.bincount(codes, row)[codes] for row in rows]) / sizes
        leverages = np.maximum(leverages, 1 / sizes)
    return rows, leverages
