"""A fitted model as plain data, from which every export is written."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sparsemble._design.additive import HINGES, AdditiveModels
from sparsemble._design.file_conventions import FileConventions
from sparsemble._design.spectral_transforms import OutOfRange
from sparsemble._design.transforms import Bounded, TimesTreatment
from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._estimator.fitted import FittedModel
from sparsemble._typing import Ints
from sparsemble.exceptions import SettingError
from sparsemble.io._tables.numbers import gap_codes


class Column(NamedTuple):
    """A number, or the indicator of a `level`, and the imputer's model of it.

    Each of `steps` is a transformation's name and what it learnt, or "times" with the means of this column
    and of the treatment, and the treatment's position.
    """

    variable: str
    is_needed: bool
    level: str | None
    levels: list[str]
    gap_codes: list[float]
    steps: list[tuple[str, list[float]]]
    mean: float
    scale: float
    noise: float
    loadings: list[float]


class Term(NamedTuple):
    """A column, clipped between two bounds and less a knot, with its coefficient in each score."""

    column: int
    low: float
    high: float
    knot: float
    coefs: list[float]


@dataclass(frozen=True)
class Formula:
    """Positions count among `columns`. An output is arithmetic on the scores {0}, {1} and so on, with exp.

    `pairs` holds a column, a near-copy that speaks for its gap, and a slope. A column's best pair comes last.
    """

    fitted: FittedModel
    columns: list[Column]
    pairs: list[tuple[int, int, float]]
    terms: list[Term]
    intercepts: list[float]
    outputs: dict[str, str]
    horizons: list[float]

    @classmethod
    def of(cls, model: TableEstimator, horizons: Sequence[float], *, used_only: bool) -> Self:
        """Return the formula of a model, or say why it has none."""
        if not isinstance(model, TableEstimator):
            raise SettingError(f"A {type(model).__name__} cannot be exported. Give one of sparsemble's own.")
        _refuse_unsuited(fitted := fitted_model(model))
        times, average = [float(time) for time in np.ravel(horizons)], fitted.ensemble.average()
        kept = _kept_columns(fitted, used_only)
        places, pairs = dict(zip(kept.tolist(), range(len(kept)), strict=True)), fitted.imputer.near_copies
        return cls(
            fitted,
            _columns(fitted, FileConventions.of(model), places),
            [
                (places[j], places[k], slope)
                for j, k, slope in zip(
                    pairs.columns.tolist(), pairs.stand_ins.tolist(), pairs.slopes.tolist(), strict=True
                )
                if j in places and k in places
            ],
            [term._replace(column=places[term.column]) for term in _terms(fitted)],
            average.intercepts[0].tolist(),
            fitted.outcome.formulas(np.array(times)),
            times,
        )

    @property
    def variables(self) -> dict[str, Column]:
        """A column of each variable, the needed ones first."""
        return {one.variable: one for one in sorted(self.columns, key=lambda one: not one.is_needed)}

    @property
    def labels(self) -> list[str]:
        """The labels, if the first outputs are their probabilities."""
        labels = self.fitted.outcome.labels
        return [] if labels is None else list(map(str, labels))

    @property
    def notes(self) -> list[str]:
        """What a user of any export must know. None of it is the user's own text."""
        n_helpers = sum(not one.is_needed for one in self.variables.values())
        notes = ["A gap gets its expected value given the rest of its row."]
        if self.fitted.pipeline.detection_limits is not None:
            notes = [
                "A gap that was taken to be below a detection limit gets the least training value. Any other "
                "gets its expected value given the rest of its row."
            ]
        if n_helpers:
            notes.append(f"{n_helpers:,} further variables only help to fill gaps, and may be left out.")
        if "exposure" in self.fitted.roles:
            notes.append("Predictions are for an exposure of 1. Multiply them by each row's own.")
        if self.fitted.encoding.treatment is not None:
            notes.append("For the benefit of the treatment, predict a row in each arm.")
        return notes


def _refuse_unsuited(fitted: FittedModel) -> None:
    models, remedy = (
        fitted.ensemble.models,
        "Make a panel of the same table with `sparsemble panel`, and export that.",
    )
    if isinstance(models, AdditiveModels) and not models.views.spans.keys() <= {"values", *HINGES}:
        raise SettingError(f"A blend has a curve for every variable, and is no formula. {remedy}")
    if fitted.screen is not None:
        raise SettingError(
            f"A robust model screens each new row for wrong cells, which no export does. {remedy}"
        )
    for step in (
        across := [step.transform for step in fitted.pipeline.steps if step.transform.is_across_row]
    ):
        name = next((one.name for one in across if one.is_named), step.name)
        raise SettingError(f"{name!r} works across all the columns of a row, which no export does. {remedy}")


def _kept_columns(fitted: FittedModel, used_only: bool) -> Ints:
    """Return the columns of the needed variables, and of any that can change what fills a gap."""
    encoding, imputer, used = fitted.encoding, fitted.imputer, fitted.ensemble.models.columns
    variables, limits = encoding.sources[encoding.owners], fitted.pipeline.detection_limits
    imputed = used if limits is None else np.setdiff1d(used, limits.columns)
    helpers = imputer.near_copies.stand_ins[np.isin(imputer.near_copies.columns, imputed)]
    if imputer.loadings[imputed].any() or len(helpers):
        helpers = np.union1d(helpers, np.flatnonzero(imputer.loadings.any(axis=1)))
    return np.flatnonzero(
        np.isin(variables, [*fitted.needed_variables, *variables[helpers[: 0 if used_only else None]]])
    )


def _columns(fitted: FittedModel, conventions: FileConventions, places: dict[int, int]) -> list[Column]:
    encoding, imputer = fitted.encoding, fitted.imputer
    steps: dict[int, list[tuple[str, list[float]]]] = {j: [] for j in range(len(encoding.owners))}
    for step in fitted.pipeline.steps:
        for term, column, learnt in zip(
            step.terms.tolist(), step.columns.tolist(), step.learnt.T.tolist(), strict=False
        ):
            if isinstance(step.transform, TimesTreatment):
                treatment = [float(step.learnt[0, -1]), places[int(step.columns[-1])]]
                steps[term] = [*steps[column], ("times", learnt + treatment)]
            elif not isinstance(step.transform, OutOfRange):
                steps[term].append((step.transform.name, learnt))
    needed, columns = set(fitted.needed_variables.tolist()), []
    for j in places:
        name = encoding.names[variable := int(encoding.sources[encoding.owners[j]])]
        spellings = frozenset([*conventions.gap_spellings, *conventions.column_gaps.get(name, ())])
        levels = list(encoding.levels.get(variable, ()))
        columns.append(
            Column(
                name,
                variable in needed,
                encoding.column_levels[j] if levels else None,
                levels,
                sorted(gap_codes(spellings, ".").values()),
                steps[j],
                float(imputer.mean[j]),
                float(imputer.scale[j]),
                float(imputer.noise[j]),
                imputer.loadings[j].tolist(),
            )
        )
    return columns


def _terms(fitted: FittedModel) -> list[Term]:
    average, facts = fitted.ensemble.average(), fitted.training
    ranges, columns = np.array([facts.lowest, facts.highest]), average.columns.tolist()
    if not isinstance(average, AdditiveModels):
        bounds = Bounded().apply(np.array([[-math.inf], [math.inf]]), ranges)
        bounds[:, np.setdiff1d(range(len(columns)), facts.bounded).astype(np.int64)] = [
            [-math.inf],
            [math.inf],
        ]
        return [
            Term(j, low, high, 0.0, coefs)
            for j, (low, high), coefs in zip(
                columns, bounds.T.tolist(), average.coefs[0].T.tolist(), strict=True
            )
        ]
    terms = []
    for name, step in average.views.by_name.items():
        bounds = (
            step.learnt
            if name in HINGES
            else step.transform.apply(np.array([[-math.inf], [math.inf]]), step.learnt)
        )
        each = zip(
            step.columns.tolist(),
            bounds.T.tolist(),
            average.term_coefs[0, :, average.views.spans[name]].T.tolist(),
            strict=True,
        )
        terms += [
            Term(columns[place], low, high, low * (name in HINGES), coefs)
            for place, (low, high), coefs in each
        ]
    return terms
