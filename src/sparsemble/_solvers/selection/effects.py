"""Each column's effect on the family's scale: its mean over the sampled models, and its 95% interval.

Posterior quantiles allow for the doubt over which variables matter, but give a weak effect that the prior
keeps out of the model the interval 0 to 0. Wald's interval, from the family's regression on the selected
variables and the one in question, has the opposite faults. The interval that is reported spans both.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from sparsemble._losses.glm import DevianceLoss
from sparsemble._outcomes import Response
from sparsemble._outcomes.latent import Latent
from sparsemble._solvers.selection.chains import Chain
from sparsemble._solvers.selection.coefficients import WIDEST_PRIOR, completed_fits
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._typing import Floats, Ints

_TAILS = (0.025, 0.975)
# The step of a central difference, for scores of about unit size.
_STEP = 1e-4
_BLOCK_CELLS = 1 << 18


def estimate_effects(
    design: SelectionDesign, chains: Sequence[Chain], latent: Latent | None, selected: Ints, seed: int
) -> Floats:
    """Return the mean and the interval's ends, each K x the matrix's columns. A constant has no interval."""
    design = design.by_row
    response, _, scale = design.response.standardised()
    effects = np.zeros((3, response.loss.n_scores, len(design.data.encoding.owners)))
    effects[1:] = np.nan
    if not design.can_learn:
        return effects
    fits = [_Fit(design, response, *pair) for pair in completed_fits(design, response, selected, seed)]
    if len(selected):
        sources, estimates, variances = zip(*(fit.wald_of_own(selected) for fit in fits), strict=True)
        # Rubin's rule for imputations.
        between = np.var(estimates, axis=0) * (len(fits) + 1) / max(len(fits) - 1, 1)
        effects[1:, :, sources[0]] = fits[0].interval(np.mean(estimates, 0), np.mean(variances, 0) + between)
    others = np.setdiff1d(np.flatnonzero(design.widths), selected)
    for width in np.unique(design.widths[others]):
        alike = others[design.widths[others] == width]
        size = max(_BLOCK_CELLS // (width * design.n_rows * response.loss.n_scores**2), 1)
        for block in np.split(alike, range(size, len(alike), size)):
            columns, *moments = fits[0].wald_of_added(block)
            effects[1:, :, columns] = fits[0].interval(*moments)

    columns, draws = _posterior_draws(design, response, chains, latent, seed)
    posterior = np.zeros_like(effects)
    posterior[..., columns] = draws.mean(axis=0), *np.quantile(draws, _TAILS, axis=0)
    lower, upper = np.minimum(effects[1], posterior[1]), np.maximum(effects[2], posterior[2])
    return np.reshape(scale, (-1, 1)) * np.array([posterior[0], lower, upper])


class _Fit:
    """A ridge fit of a complete table, from which one Newton step gives estimates all but free of shrinkage.

    A variance is the larger of the model's and the sandwich's. The first fails under uneven noise, weights
    and groups, and the second where few rows carry a column.
    """

    def __init__(self, design: SelectionDesign, response: Response, X: Floats, coefs: Floats) -> None:
        self._design, self._loss, self._coefs, n = design, response.loss, coefs, len(X)
        self._columns = np.vstack([np.ones(n), X.T])
        self._scores = coefs @ self._columns
        _, (self._gradient,), (self._curvature,) = self._loss.evaluate(self._scores[np.newaxis])
        # The ways in which the K scores can move. Those of several classes keep a sum of 0.
        sizes, axes = np.linalg.eigh(self._gradient @ self._gradient.T)
        self._axes = axes.T[sizes >= 1e-10 * sizes[-1]]
        units = design.response.units
        self._by_unit = sparse.csr_array((np.ones(n), (units, np.arange(n))))
        n_units, freedom = len(np.unique(units)), max(n - len(self._columns), 1)
        self._freedom = max(min(n_units - 1, freedom), 1)
        self._inflation = (n - 1) / freedom * n_units / max(n_units - 1, 1)
        # A gradient's variance over its curvature: 1 / n, unless there are weights or a dispersion.
        squares = np.sum(self._gradient**2, axis=0) + 1e-30
        if isinstance(self._loss, DevianceLoss):
            self._variance = squares.sum() / self._curvature.sum() * n / freedom
        else:
            self._variance = squares.sum() / np.sum(squares / response.shares)
        self._ridge = max(self._variance / WIDEST_PRIOR, 1e-14 * self._loss.unit)

    def interval(self, estimates: Floats, variances: Floats) -> Floats:
        """Return the two ends."""
        return estimates + np.multiply.outer(stdtrit(self._freedom, _TAILS), np.sqrt(variances))

    def wald_of_own(self, variables: Ints) -> tuple[Ints, Floats, Floats]:
        """Return the matrix's columns behind the fit's own variables, and their estimates and variances."""
        return self._wald(variables, self._columns[np.newaxis, 1:], self._columns[:1], self._coefs[:, 1:])

    def wald_of_added(self, variables: Ints) -> tuple[Ints, Floats, Floats]:
        """Return the same of variables of one width, were each alone added to the fit."""
        columns = self._design.table.columns[self._design.columns_of(variables)]
        return self._wald(variables, columns.reshape(len(variables), -1, columns.shape[1]), self._columns, 0)

    def _wald(
        self, variables: Ints, columns: Floats, given: Floats, start: Floats | float
    ) -> tuple[Ints, Floats, Floats]:
        """Take sets x width x rows columns, and estimate each set's coefficients beside the given ones."""
        (n_sets, width, n), gaps = columns.shape, np.isnan(columns)
        base, moves = self._moves(given), self._moves(np.where(gaps, 0.0, columns))
        curved = self._times_hessian(base)
        projection = np.linalg.solve(curved @ base.T + self._ridge * np.eye(len(base)), curved)
        moves -= moves @ projection.T @ base
        if gaps.any():
            # A gap says nothing of its column that the given ones do not.
            moves *= np.tile(~gaps, (len(self._axes), len(self._scores)))
            moves -= moves @ projection.T @ base
        information, axes = np.linalg.eigh(moves @ self._times_hessian(moves).mT)
        root = axes / np.sqrt(np.maximum(information, 0) + self._ridge)[:, np.newaxis]
        slopes = (moves * self._gradient.ravel()).reshape(-1, len(self._scores), n).sum(axis=1)
        influences = -root @ root.mT @ (slopes @ self._by_unit.T).reshape(n_sets, len(root[0]), -1)

        def converted(values: Floats, start: Floats | float = 0.0) -> tuple[Ints, Floats]:
            """Turn sets x moves x terms into terms x K x columns, in original units."""
            by_axis = values.reshape(n_sets, -1, width, values.shape[-1]).transpose(3, 1, 0, 2)
            by_score = self._axes.T @ by_axis.reshape(*by_axis.shape[:2], -1)
            return self._design.in_original_units(variables, start + by_score)

        sources, (estimates,) = converted(influences.sum(axis=-1, keepdims=True), start)
        modelled, sandwich = (np.sum(converted(terms)[1] ** 2, axis=0) for terms in (root, influences))
        return sources, estimates, np.maximum(self._variance * modelled, self._inflation * sandwich)

    def _moves(self, columns: Floats) -> Floats:
        """Return the change in the K x rows scores, flattened, for each axis of each column's coefficient."""
        moves = np.einsum("ak,...wn->...awkn", self._axes, columns)
        return moves.reshape(*columns.shape[:-2], -1, self._scores.size)

    def _times_hessian(self, moves: Floats) -> Floats:
        stacked = moves.reshape(-1, *self._scores.shape)
        if self._loss.is_diagonal:
            return (stacked * self._curvature).reshape(moves.shape)
        up, down = (self._loss.evaluate(self._scores + step * stacked).gradient for step in (_STEP, -_STEP))
        return ((up - down) / (2 * _STEP)).reshape(moves.shape)


def _posterior_draws(
    design: SelectionDesign, response: Response, chains: Sequence[Chain], latent: Latent | None, seed: int
) -> tuple[Ints, Floats]:
    """Return the matrix's columns that any model held, and their draws x K x columns coefficients."""
    draws = [draw for chain in chains for draw in chain.draws]
    variables = np.unique(design.owners[np.concatenate([draw.columns for draw in draws])])
    columns = design.columns_of(variables)
    coefs = np.zeros((len(draws), len(draws[0].coefs), len(columns)))
    for row, draw in zip(coefs, draws, strict=True):
        row[:, np.searchsorted(columns, draw.columns)] = draw.coefs
    if (directions := design.unmixing if latent is None else latent.directions) is not None:
        coefs = directions @ coefs
    elif coefs.shape[1] < response.loss.n_scores:
        coefs = response.outcome.latent(response).directions @ coefs
    if len(columns) and (latent is not None or not design.response.outcome.may_be_normal):
        shares = coefs.any(axis=1).mean(axis=0)
        is_likely = shares >= min(shares.max(), 0.5)
        likely = np.unique(design.owners[columns[is_likely]])
        coefs *= _link_factor(design, response, likely, coefs[..., is_likely], seed)
    return design.in_original_units(variables, coefs)


def _link_factor(
    design: SelectionDesign, response: Response, likely: Ints, coefs: Floats, seed: int
) -> float:
    """Return the factor that takes draws of the likely variables' coefficients to the family's scale.

    Linear models of one response with different links have about proportional slopes. The factor is the
    ratio of the family's own fit to the latent one: about 1.7 from probit to logit.
    """
    X = np.nan_to_num(design.table.columns[design.columns_of(likely)])
    line = np.mean([fit[:, 1:] for _, fit in completed_fits(design, response, likely, seed)], axis=0) @ X
    # A variable counts with its effect when it is present.
    slope = np.sum(coefs.sum(axis=0) / coefs.any(axis=1).sum(axis=0) @ X * line)
    return float(np.sum(line**2) / slope) if slope > 0 else 0.0
