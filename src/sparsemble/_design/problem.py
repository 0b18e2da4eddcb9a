"""Training data as the user gave it, and as the solvers see it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sparsemble._design.compact import CompactMatrix, has_gaps
from sparsemble._design.ensemble import LinearModels
from sparsemble._design.scaling import Scaling, centred_within_strata, standardise
from sparsemble._design.transformation import Transformation
from sparsemble._losses import Objective
from sparsemble._outcomes import Response
from sparsemble._typing import Bools, Floats, Ints, Matrix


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
    score_shift: float
    score_scale: float
    owners: Ints | None = None

    @property
    def objective(self) -> Objective:
        """What the models minimise."""
        return self.response.loss

    @cached_property
    def least_squares(self) -> tuple[Floats, Floats]:
        """X and y times the roots of the weights. Where the objective is quadratic, they are all of it."""
        return self.weighted(self.X), self.weighted(self.response.values)

    def weighted(self, rows: Floats) -> Floats:
        """Return rows times the roots of their weights, scaled so that mean squares stay as they were."""
        if not self.response.is_weighted:
            return rows
        return (rows.T * np.sqrt(self.response.shares * len(rows))).T

    def in_original_units(self, models: LinearModels) -> LinearModels:
        """Return models of the standardised data as models of the data as given."""
        coefs = models.coefs * (self.score_scale * self.x_scaling.inverse_scale[models.columns])
        # Where the level means nothing, the mean row scores 0. A NaN, which marks a failure, stays.
        levels = self.score_shift + self.score_scale * models.intercepts * self.objective.has_intercept
        return LinearModels(models.columns, coefs, levels - coefs @ self.x_scaling.mean[models.columns])


@dataclass(frozen=True)
class TrainingData:
    """A design matrix in original units, which may have gaps, and what is asked of it."""

    X: Matrix
    response: Response
    fit_intercept: bool
    forced: Ints
    owners: Ints | None = None
    names: Sequence[str] = ()
    # The cells that were gaps, once they are filled.
    gaps: Bools | None = None
    # What made X, and from which matrix, so that a fold can learn it afresh.
    source: tuple[Transformation, Floats] | None = None

    def filled(self, X: Matrix) -> Self:
        """Return the data with X in place of its matrix, remembering where the gaps were."""
        return replace(self, X=X, gaps=np.isnan(self.X) if has_gaps(self.X) else self.gaps)

    def repaired(self, cells: tuple[Ints, Ints], values: Floats) -> Self:
        """Return the data with other values in some cells, which then teach no transformation."""
        X, source = self.X.copy(), self.source and (self.source[0], self.source[1].copy())
        X[cells] = values
        if source:
            source[1][cells] = np.nan
        return replace(self, X=X, source=source)

    def transformed(self, transformation: Transformation, rows: Ints) -> tuple[Transformation, Self]:
        """Return a transformation as some rows teach it, and the data that it makes."""
        learnt, X = transformation.learn(self.X, self.response.weights, rows)
        return learnt, replace(self, X=X, source=(transformation, self.X) if learnt.steps else None)

    def relearnt(self, rows: Ints) -> Self:
        """Return the data as it would be had only these rows taught its transformation, or its means."""
        if isinstance(self.X, CompactMatrix):
            return replace(self, X=self.X.filled_from(rows, self.response.weights))
        if self.source is None:
            return self
        transformation, given = self.source
        X = transformation.learn(given, self.response.weights, rows)[1]
        return replace(self, X=np.where(np.isnan(X) | np.isnan(self.X), self.X, X))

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
