"""Models that are linear in the terms of some views, and so a sum of one curve for each column."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparsemble._design.ensemble import LinearEnsemble, LinearModels
from sparsemble._design.transforms import Derivative, Quantile
from sparsemble._design.views import SPECTRAL_VIEWS, VIEWS, Views
from sparsemble._typing import Floats, Ints


@dataclass(frozen=True)
class AdditiveModels(LinearModels):
    """Their scores come from `term_coefs`. `coefs` only sums them up, as each column's overall slope.

    The views count `columns` from 0. `gains` holds each term's slope on its column in the training rows,
    before any filter.
    """

    views: Views
    term_coefs: Floats
    gains: Floats

    @classmethod
    def of(cls, columns: Ints, views: Views, term_coefs: Floats, intercepts: Floats, gains: Floats) -> Self:
        """Return the models with these models x K x terms coefficients."""
        slopes = _slopes(views, list(views.steps), term_coefs * gains)
        return cls(columns, slopes, intercepts, views, term_coefs, gains)

    def scores_of_used(self, used: Floats) -> Floats:
        """Return the scores, given only the models' own columns."""
        terms = LinearModels(np.arange(len(self.gains)), self.term_coefs, self.intercepts)
        return terms.scores_of_used(self.views.apply(used))

    def contributions(self, used: Floats) -> Floats:
        """Return what each column adds to the first model's K x rows x columns scores, up to a constant.

        A spectrum's level and spread count as fixed, which makes its views linear in each wavelength.
        """
        views, coefs, terms = self.views, self.term_coefs[0], self.views.apply(used)
        spectral = [name for name in views.steps if name in SPECTRAL_VIEWS]
        parts = _slopes(views, spectral, coefs * self.gains)[:, np.newaxis] * used
        for name, span in views.spans.items():
            if name not in spectral:
                parts[..., views.owners[span]] += coefs[:, np.newaxis, span] * terms[:, span]
        return parts

    @property
    def knots(self) -> Floats:
        """Values that span each column's training range, in rows. Its curve is straight between them."""
        low, high = self.views.steps["values"].learnt
        knots = np.linspace(low, high, Quantile.n_learnt)
        if step := self.views.steps.get("quantiles"):
            knots[:, step.columns] = step.learnt
        return knots


@dataclass(frozen=True)
class AdditiveEnsemble(LinearEnsemble):
    """`spreads` holds the K x columns standard deviations of the contributions to the training scores."""

    models: AdditiveModels
    spreads: Floats

    @classmethod
    def measured(cls, models: AdditiveModels, weights: Floats, used: Floats, shares: Floats) -> Self:
        """Return the ensemble, given the training rows of its columns and their shares."""
        ensemble = cls(models, weights, np.empty(0))
        parts = ensemble.average().contributions(used)
        parts -= (shares @ parts)[:, np.newaxis]
        return replace(ensemble, spreads=np.sqrt(shares @ parts**2))

    def effects(self, scales: Floats) -> Floats:
        """Return the spreads, signed by the slopes. A curve that turns matters more than its slope says."""
        return np.where(self.averaged(self.models.coefs) < 0, -self.spreads, self.spreads)

    def average(self) -> AdditiveModels:
        """Return the one model that predicts as the ensemble does."""
        line, term_coefs = super().average(), self.averaged(self.models.term_coefs)[np.newaxis]
        return replace(self.models, coefs=line.coefs, intercepts=line.intercepts, term_coefs=term_coefs)


def term_gains(views: Views, used: Floats, terms: Floats, shares: Floats) -> Floats:
    """Return the `gains` of the training rows' terms."""
    centred, gains = used - shares @ used, np.ones(terms.shape[1])
    variances = shares @ centred**2
    for name, span in views.spans.items():
        columns = views.owners[span]
        if "snv" in (name, VIEWS[name].parent):
            gains[span] = 1 / (shares @ used[:, columns].std(axis=1, ddof=1) or 1.0)
        elif name != "values" and name not in SPECTRAL_VIEWS:
            covariances = shares @ (centred[:, columns] * terms[:, span])
            gains[span] = covariances / np.where(variances > 0, variances, np.inf)[columns]
    return gains


def _slopes(views: Views, names: list[str], by_term: Floats) -> Floats:
    """Return the sum, column by column, of the slopes that some views' terms give."""
    slopes = np.zeros((*by_term.shape[:-1], len(views.steps["values"].columns)))
    for name in names:
        step, own = views.steps[name], by_term[..., views.spans[name]]
        if isinstance(step.transform, Derivative):
            own = step.transform.unfiltered(own)
        slopes[..., step.columns] += own
    return slopes
