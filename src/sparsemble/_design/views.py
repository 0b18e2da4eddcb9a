"""Views of a filled design matrix: transformations of its columns that stand side by side, as terms."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sparsemble._design.transformation import Step
from sparsemble._design.transforms import (
    Derivative,
    Quantile,
    SecondDerivative,
    StandardNormalVariate,
    Transform,
)
from sparsemble._typing import Floats, Ints

# A window that went on growing with the columns would make the work quadratic.
_WIDEST_WINDOW = 101
# The squared correlation of a column with its quantiles. A normal column has 0.95, an exponential one 0.75.
_NEARLY_STRAIGHT = 0.88


class Bounded(Transform, is_offered=False):
    """The value itself, held where it lies further outside the training range than that range is wide."""

    name, n_learnt, is_across_row, least_columns = "bounded", 2, False, 1

    def learn(self, X: Floats, weights: Floats) -> Floats:
        """Return the ends of the range."""
        return np.array([X.min(axis=0), X.max(axis=0)])

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        """Return the held values."""
        low, high = learnt
        return np.clip(X, 2 * low - high, 2 * high - low)


class ContinuedQuantile(Quantile, is_offered=False):
    """Beyond the training range, as far as `Bounded` goes, a nearly normal column keeps its overall slope.

    A skewed one stays flat there, since its extremes would otherwise decide the prediction.
    """

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        """Return the quantiles, which may then lie outside 0 to 1."""
        quantiles, ends = super().apply(X, learnt), learnt[[0, -1]]
        middles, levels = learnt[1:] + learnt[:-1], np.linspace(-1, 1, self.n_learnt)
        middles, levels = (middles - middles.mean(axis=0)) / 2, (levels[1:] + levels[:-1]) / 4
        covariances, variances = levels @ middles, np.einsum("ij,ij->j", middles, middles)
        is_straight = covariances**2 > _NEARLY_STRAIGHT * variances * (levels @ levels)
        rows, columns = np.nonzero(((ends[0] > X) | (ends[1] < X)) & is_straight)
        cells, ends = X[rows, columns], ends[:, columns]
        beyond = Bounded().apply(cells, ends) - np.clip(cells, *ends)
        quantiles[rows, columns] += beyond * covariances[columns] / variances[columns]
        return quantiles


class Bend(Transform, is_offered=False):
    """A quantile's distance from the median, which lets an effect turn there."""

    name, n_learnt, is_across_row, least_columns = "bend", 1, False, 1

    def learn(self, X: Floats, weights: Floats) -> Floats:
        """Return the place of the turn."""
        return np.full((1, X.shape[1]), 0.5)

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        """Return the distances."""
        return np.abs(X - learnt)


class ViewKind(NamedTuple):
    """A transformation, the view that it takes if not the design itself, and the name of a term."""

    transform: type[Transform]
    parent: str | None
    term: str


# A view comes after its parent, and has the same columns.
VIEWS = {
    "values": ViewKind(Bounded, None, "{}"),
    "quantiles": ViewKind(ContinuedQuantile, None, "quantile({})"),
    "bends": ViewKind(Bend, "quantiles", "bend({})"),
    "snv": ViewKind(StandardNormalVariate, None, "snv({})"),
    "derivative": ViewKind(Derivative, None, "derivative({})"),
    "second derivative": ViewKind(SecondDerivative, None, "second-derivative({})"),
    "snv derivative": ViewKind(Derivative, "snv", "derivative(snv({}))"),
    "snv second derivative": ViewKind(SecondDerivative, "snv", "second-derivative(snv({}))"),
}
SPECTRAL_VIEWS = tuple(name for name, kind in VIEWS.items() if kind.transform.is_across_row)


@dataclass(frozen=True)
class Views:
    """A step for each view, by name. The first is "values", of every column, and the others take some."""

    steps: Mapping[str, Step]

    @classmethod
    def of(cls, columns: Mapping[str, Ints]) -> Self:
        """Return the views, not yet learnt, of these columns."""
        steps = {}
        for name, kind in VIEWS.items():
            if name in columns:
                window = min(kind.transform.default_window(len(columns[name])), _WIDEST_WINDOW)
                steps[name] = Step(kind.transform(window), columns[name])
        return cls(steps)

    @cached_property
    def owners(self) -> Ints:
        """The column behind each term."""
        return np.concatenate([step.columns for step in self.steps.values()])

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The terms of each view."""
        ends = np.cumsum([0, *(len(step.columns) for step in self.steps.values())]).tolist()
        return dict(zip(self.steps, map(slice, ends, ends[1:]), strict=True))

    @property
    def spectrum(self) -> Ints:
        """The columns that are seen as a spectrum, if any."""
        return self.steps["snv"].columns if "snv" in self.steps else self.owners[:0]

    def terms_of(self, names: Sequence[str], also: Ints) -> Ints:
        """Return the terms of some views, with the values of the columns that they lack and of `also`."""
        chosen = np.zeros(len(self.owners), dtype=bool)
        for name in names:
            chosen[self.spans[name]] = True
        lacking = np.setdiff1d(self.steps["values"].columns, self.owners[chosen])
        chosen[lacking] = chosen[also] = True
        return np.flatnonzero(chosen)

    def term_names(self, columns: Sequence[str]) -> list[str]:
        """Return what each term is, given the names of the columns."""
        return [
            VIEWS[name].term.format(columns[j]) for name, step in self.steps.items() for j in step.columns
        ]

    def learn(self, X: Floats, weights: Floats, rows: Ints) -> tuple[Self, Floats]:
        """Return the views as some rows teach them, and the terms of all of X."""
        steps, terms = {}, np.empty((len(X), len(self.owners)))
        for name, step, block in self._inputs(X, terms):
            steps[name] = replace(step, learnt=step.transform.learn(block[rows], weights[rows]))
            terms[:, self.spans[name]] = step.transform.apply(block, steps[name].learnt)
        return type(self)(steps), terms

    def apply(self, X: Floats) -> Floats:
        """Return the terms of new rows."""
        terms = np.empty((len(X), len(self.owners)))
        for name, step, block in self._inputs(X, terms):
            terms[:, self.spans[name]] = step.transform.apply(block, step.learnt)
        return terms

    def _inputs(self, X: Floats, terms: Floats) -> Iterator[tuple[str, Step, Floats]]:
        """Yield each view with what it transforms, which may be `terms` that were filled in meanwhile."""
        for name, step in self.steps.items():
            parent = VIEWS[name].parent
            yield name, step, X.take(step.columns, axis=1) if parent is None else terms[:, self.spans[parent]]
