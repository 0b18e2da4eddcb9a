"""Training data as the user gave it, and as the solvers see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from sparsemble._design.detection_limits import AUTO, LOW, find_low_gaps
from sparsemble._design.encoding import Encoding
from sparsemble._design.ensemble import LinearModels
from sparsemble._design.matrix import (
    Matrix,
    as_stored,
    blocks,
    gap_shares,
    has_gaps,
    nonzero_shares,
    refilled,
    with_cells,
)
from sparsemble._design.pipeline import Pipeline, Step
from sparsemble._design.scaling import Scaling, centred_within_strata, standardise, sums_by_group
from sparsemble._design.spectra import Spectrum
from sparsemble._design.transforms import Clip, DetectionLimit
from sparsemble._losses import Objective
from sparsemble._outcomes import Response
from sparsemble._typing import Bools, Floats, Ints

_LEAST_SUBJECTS = 25


@dataclass(frozen=True)
class Problem:
    """Complete, standardised training rows, all with some weight. Constant columns are all zeros.

    `forced` lists the columns that sit in every model, unpenalised and outside its limits. `owners` is the
    variable of each column, if a factor's columns are to stay together.
    """

    X: Matrix
    response: Response
    fit_intercept: bool
    forced: Ints
    x_scaling: Scaling
    score_shift: float | Floats
    score_scale: float | Floats
    owners: Ints | None = None

    @property
    def objective(self) -> Objective:
        """What the models minimise."""
        return self.response.loss

    @property
    def dense(self) -> Floats:
        """X as an array, for a solver that needs all of it."""
        return self.X[:, :]

    @cached_property
    def least_squares(self) -> tuple[Floats, Floats]:
        """X and y times the roots of the weights. Where the objective is quadratic, they are all of it."""
        return self.weighted(self.dense), self.weighted(self.response.values)

    def weighted(self, rows: Floats) -> Floats:
        """Return rows times the roots of their weights, scaled so that mean squares stay as they were."""
        if not self.response.is_weighted:
            return rows
        return (rows.T * np.sqrt(self.response.shares * len(rows))).T

    def in_original_units(self, models: LinearModels) -> LinearModels:
        """Return models of the standardised data as models of the data as given."""
        coefs = models.coefs * np.multiply.outer(
            self.score_scale, self.x_scaling.inverse_scale[models.columns]
        )
        # Where the level means nothing, the mean row scores 0. A NaN, which marks a failure, stays.
        levels = self.score_shift + self.score_scale * models.intercepts * self.objective.has_intercept
        return LinearModels(models.columns, coefs, levels - coefs @ self.x_scaling.mean[models.columns])


@dataclass(frozen=True)
class TrainingData:
    """A design matrix in original units, which may have gaps, and what is asked of it.

    Ensembles, the blend and selectors all start from one, and take it through its `pipeline`.
    """

    X: Matrix
    response: Response
    fit_intercept: bool
    forced: Ints
    owners: Ints | None = None
    encoding: Encoding = field(default_factory=lambda: Encoding(()))
    forced_variables: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    pipeline: Pipeline = field(default_factory=Pipeline)
    spectrum: Spectrum | None = None
    # What the user said of each column's gaps, if anything, and once they are judged the counts behind that.
    gap_kinds: Ints | None = None
    gap_counts: Mapping[str, float] = field(default_factory=dict)
    # The matrix of which the pipeline made X, so that a fold can learn it afresh.
    source: Floats | None = None
    # The cells that were gaps, once they are filled.
    gaps: Bools | None = None
    # The column of each cell that was clipped.
    clipped_columns: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    @property
    def dense(self) -> Floats:
        """X as an array."""
        return self.X[:, :]

    @property
    def subjects(self) -> Ints | None:
        """The subject of each row, if there are any. Matched sets are conditioned on, and are no subjects."""
        return None if self.response.is_matched else self.response.groups

    @property
    def has_one_response_each(self) -> bool:
        """Whether there are subjects, and the rows of each share one response."""
        if self.subjects is None:
            return False
        firsts = np.unique(self.subjects, return_index=True)[1]
        return np.array_equal(self.response.observed[firsts][self.subjects], self.response.observed)

    @property
    def n_clipped(self) -> Ints:
        """The number of each variable's cells that were clipped."""
        return np.bincount(self.encoding.owners[self.clipped_columns], minlength=len(self.encoding.names))

    @property
    def missing_shares(self) -> Floats:
        """The share of each variable's cells that are gaps. One that was set aside has only gaps."""
        shares = np.ones(len(self.encoding.names))
        shares[self.encoding.owners] = gap_shares(self.X)
        return shares

    def take(self, rows: Ints) -> Self:
        """Return some rows of data that has not been through its pipeline."""
        return replace(self, X=self.X[rows], response=self.response.take(rows).renumbered())

    def preprocessed(self) -> Self:
        """Return the data taken through its pipeline, which the rows that have weight teach."""
        data = self._with_detection_limits()
        if not data.pipeline.steps:
            return data
        pipeline, X = data.pipeline.learn(data.dense, data.response.weights, data.response.counted)
        return replace(data, X=X, pipeline=pipeline, source=data.dense)

    def _with_detection_limits(self) -> Self:
        """Return the data with a first step for the gaps that are low values, if there are such."""
        if self.gap_kinds is None and not has_gaps(self.X):
            return self
        is_numeric = self.encoding.inputs.is_numeric
        kinds = np.full(len(is_numeric), AUTO) if self.gap_kinds is None else self.gap_kinds
        is_low, counts = kinds == LOW, {"declared": int(np.sum(kinds == LOW))}
        if has_gaps(self.X) and len(columns := np.flatnonzero(is_numeric & (kinds == AUTO))):
            rows = self.response.counted
            # The rows of one subject share their gaps, and would count as evidence several times.
            if len(firsts := np.unique(self.response.units[rows], return_index=True)[1]) >= _LEAST_SUBJECTS:
                rows = rows[np.sort(firsts)]
            found = find_low_gaps(
                self.dense[rows].take(columns, axis=1),
                [self.encoding.column_names[j] for j in columns],
            )
            is_low[columns] = found.is_low
            counts |= {name[3:]: int(np.sum(one & found.is_low)) for name, one in found._asdict().items()}
        if not is_low.any():
            return self
        steps = (Step(DetectionLimit(), np.flatnonzero(is_low)), *self.pipeline.steps)
        return replace(self, pipeline=replace(self.pipeline, steps=steps), gap_counts=counts)

    def relearnt(self, rows: Ints) -> Self:
        """Return the data as it would be had only these rows taught its pipeline, or its means."""
        if self.source is None:
            return replace(self, X=refilled(self.X, rows, self.response.weights))
        X = self.pipeline.learn(self.source, self.response.weights, rows)[1]
        return replace(self, X=np.where(np.isnan(X) | np.isnan(self.dense), self.dense, X))

    def by_subject(self) -> Self:
        """Return a row of means for each subject if its rows share one response, and else the same data.

        Random intercepts would read the lack of any slope within subjects as proof of no effect.
        """
        if self.subjects is None or not self.has_one_response_each:
            return self
        firsts = np.unique(self.subjects, return_index=True)[1]
        sums, counts = sums_by_group(self.dense, self.subjects, self.response.weights)
        means = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
        return replace(self, X=means, source=None, response=replace(self.response.take(firsts), groups=None))

    def clipped(self) -> Self:
        """Return the data after one more step, which clips its outlying cells; or itself if it has none."""
        clip, limits, cells = Clip(), np.empty((2, self.X.shape[1])), [np.empty((3, 0))]
        # A column whose middle nine tenths are zeros has no outlying cell.
        is_judged = self.encoding.is_numeric & (nonzero_shares(self.X) > 1 / 20)
        for columns, block in blocks(as_stored(self.X), np.flatnonzero(is_judged)):
            low, high = limits[:, columns] = clip.learn(block, self.response.weights)
            rows, places = np.nonzero((block < low) | (block > high))
            cells.append(np.array([rows, columns[places], block[rows, places]]))
        (rows, columns), values = np.hstack(cells)[:2].astype(np.int64), np.hstack(cells)[2]
        if not len(rows):
            return self
        X = with_cells(self.X, (rows, columns), clip.apply(values, limits[:, columns]))
        step = Step(clip, np.unique(columns), limits[:, np.unique(columns)])
        pipeline = replace(self.pipeline, steps=(*self.pipeline.steps, step))
        return replace(self, X=X, pipeline=pipeline, clipped_columns=columns)

    def repaired(self, cells: tuple[Ints, Ints], values: Floats) -> Self:
        """Return the data with other values in some cells, which then teach no transformation."""
        source = None if self.source is None else with_cells(self.source, cells, np.nan)[:, :]
        return replace(self, X=with_cells(self.X, cells, values), source=source)

    def filled(self, X: Floats) -> Self:
        """Return the data with X in place of its matrix, remembering where the gaps were."""
        return replace(self, X=X, gaps=np.isnan(self.dense) if has_gaps(self.X) else self.gaps)

    def standardised(self, rows: Ints | None = None) -> Problem:
        """Return the problem on the chosen rows, or on all that have weight. They must have no gaps."""
        rows = self.response.counted if rows is None else rows
        part = self.response.take(rows)
        X = centred_within_strata(self.X, self.response, rows)
        X, x_scaling = standardise(
            X, rows, self.response.weights, centre=self.fit_intercept, filled=self.gaps
        )
        response, shift, scale = part.standardised(self.fit_intercept)
        return Problem(X, response, self.fit_intercept, self.forced, x_scaling, shift, scale, self.owners)
