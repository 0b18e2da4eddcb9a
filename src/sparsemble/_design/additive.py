"""Views of a design, and the models that are linear in their terms: a sum of one curve for each column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from sparsemble._design.ensemble import LinearEnsemble, LinearModels
from sparsemble._design.matrix import as_run, columns_of
from sparsemble._design.pipeline import Pipeline, Step
from sparsemble._design.spectra import window_for
from sparsemble._design.spectral_transforms import Derivative, SecondDerivative, StandardNormalVariate
from sparsemble._design.transforms import (
    Bend,
    Bounded,
    ContinuedQuantile,
    LowerHinge,
    MiddleHinge,
    Quantile,
    Transform,
    UpperHinge,
)
from sparsemble._typing import Floats, Ints

HINGES = {kind.name: kind for kind in (LowerHinge, MiddleHinge, UpperHinge)}
# Each view's transformation, and the view that it takes if not the design itself. It comes after that parent.
VIEWS: dict[str, tuple[type[Transform], str | None]] = {
    "values": (Bounded, None),
    "quantiles": (ContinuedQuantile, None),
    "bends": (Bend, "quantiles"),
    "snv": (StandardNormalVariate, None),
    "derivative": (Derivative, None),
    "second derivative": (SecondDerivative, None),
    "narrow second derivative": (SecondDerivative, None),
    "derivative snv": (StandardNormalVariate, "derivative"),
    "narrow second derivative snv": (StandardNormalVariate, "narrow second derivative"),
    "snv derivative": (Derivative, "snv"),
    "snv second derivative": (SecondDerivative, "snv"),
    **{name: (kind, None) for name, kind in HINGES.items()},
}
SPECTRAL_VIEWS = tuple(name for name, (kind, _) in VIEWS.items() if kind.is_across_row)


@dataclass(frozen=True)
class Views(Pipeline):
    """The pipeline of a filled design whose transformations stand side by side. `spans` has each one's terms.

    "values" has every column. It replaces them, and so is the last step, although its terms come first.
    """

    spans: Mapping[str, slice] = field(default_factory=dict)

    @classmethod
    def of(cls, views: Mapping[str, Step], names: Sequence[str]) -> Self:
        """Return the pipeline, given each view as a step on the design's own columns, "values" first."""
        ends = np.cumsum([0, *(len(step.columns) for step in views.values())]).tolist()
        spans, steps = dict(zip(views, map(slice, ends, ends[1:]), strict=True)), []
        for name, step in list(views.items())[1:]:
            columns = np.r_[spans[parent]] if (parent := VIEWS[name][1]) else step.columns
            steps.append(replace(step, columns=columns, first_term=spans[name].start))
        return cls((*steps, views["values"]), names, spans)

    @cached_property
    def by_name(self) -> dict[str, Step]:
        """What `of` takes."""
        pairs = zip(self.spans, self.steps[-1:] + self.steps[:-1], strict=True)
        return {name: Step(step.transform, self.owners[step.columns], step.learnt) for name, step in pairs}

    @property
    def spectrum(self) -> Ints:
        """The columns that are seen as a spectrum, if any."""
        return self.owners[self.spans.get("snv", slice(0))]

    def terms_of(self, names: Sequence[str], also: Ints) -> Ints:
        """Return the terms of some views, with the values of the columns that they lack and of `also`."""
        is_chosen = np.zeros(len(self.owners), dtype=bool)
        is_chosen[np.r_[tuple(self.spans[name] for name in names)]] = True
        is_chosen[: len(self.names)] |= np.bincount(self.owners[is_chosen], minlength=len(self.names)) == 0
        is_chosen[also] = True
        return np.flatnonzero(is_chosen)


def view_steps(columns: Mapping[str, Ints], peak_width: float = 0.0) -> dict[str, Step]:
    """Return the views, not yet learnt, of these columns, and any others that those take."""
    columns = {parent: own for name, own in columns.items() if (parent := VIEWS[name][1])} | dict(columns)
    steps = {}
    for name, (kind, _) in VIEWS.items():
        if name in columns:
            window = window_for(peak_width, len(columns[name]), is_wide=name == "second derivative")
            steps[name] = Step(kind(window * issubclass(kind, Derivative)), columns[name])
    return steps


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
        slopes = _slopes(views, list(views.by_name), term_coefs * gains)
        return cls(columns, slopes, intercepts, views, term_coefs, gains)

    def scores_of_used(self, used: Floats) -> Floats:
        """Return the scores, given only the models' own columns."""
        terms = LinearModels(np.arange(len(self.gains)), self.term_coefs, self.intercepts)
        return terms.scores_of_used(self.views.apply(used))

    def contributions(self, used: Floats, terms: Floats) -> Floats:
        """Return what each column adds to the first model's K x rows x columns scores, up to a constant.

        `terms` are the views of the rows. A spectrum's level and spread count as fixed, which makes its
        views linear in each wavelength.
        """
        views, coefs = self.views, self.term_coefs[0]
        spectral = [name for name in views.by_name if name in SPECTRAL_VIEWS]
        parts = _slopes(views, spectral, coefs * self.gains)[:, np.newaxis] * used
        for name, span in views.spans.items():
            if name not in spectral:
                parts[..., as_run(views.owners[span])] += coefs[:, np.newaxis, span] * terms[:, span]
        return parts

    @property
    def knots(self) -> Floats:
        """Values that span each column's training range, in rows. Its curve is straight between them."""
        low, high = self.views.by_name["values"].learnt
        knots = np.linspace(low, high, Quantile.n_learnt)
        if step := self.views.by_name.get("quantiles"):
            knots[:, step.columns] = step.learnt
        if hinges := [self.views.by_name[name] for name in HINGES if name in self.views.spans]:
            corners = [low[own := hinges[0].columns], *(step.learnt[0] for step in hinges), high[own]]
            knots[:, own] = np.repeat(corners, [4, 3, 3, 3, 4], axis=0)
        return knots


@dataclass(frozen=True)
class AdditiveEnsemble(LinearEnsemble):
    """`spreads` holds the K x columns standard deviations of the contributions to the training scores."""

    models: AdditiveModels
    spreads: Floats

    @classmethod
    def measured(
        cls, models: AdditiveModels, weights: Floats, used: Floats, terms: Floats, shares: Floats
    ) -> Self:
        """Return the ensemble, given the training rows of its columns, their terms and their shares."""
        ensemble = cls(models, weights, np.empty(0))
        parts = ensemble.average().contributions(used, terms)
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
        if (parent := VIEWS[name][1]) and VIEWS[name][0] is StandardNormalVariate:
            gains[span] = 1 / (shares @ terms[:, views.spans[parent]].std(axis=1, ddof=1) or 1.0)
        elif "snv" in (name, parent):
            gains[span] = 1 / (shares @ used[:, columns].std(axis=1, ddof=1) or 1.0)
        elif name != "values" and name not in SPECTRAL_VIEWS:
            covariances = shares @ (columns_of(centred, columns) * terms[:, span])
            gains[span] = covariances / np.where(variances > 0, variances, np.inf)[columns]
    return gains


def _slopes(views: Views, names: list[str], by_term: Floats) -> Floats:
    """Return the sum, column by column, of the slopes that some views' terms give."""
    slopes = np.zeros((*by_term.shape[:-1], len(views.names)))
    for name in names:
        step, own = views.by_name[name], by_term[..., views.spans[name]]
        for transform in (views.by_name[one].transform for one in (name, VIEWS[name][1]) if one):
            own = transform.unfiltered(own) if isinstance(transform, Derivative) else own
        slopes[..., step.columns] += own
    return slopes
