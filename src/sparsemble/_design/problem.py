"""Training data as the user gave it, and as the solvers see it."""

from dataclasses import dataclass

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.scaling import Scaling, standardise
from sparsemble._families.loss import Loss
from sparsemble._typing import Floats, Ints


@dataclass(frozen=True)
class Problem:
    """Complete, standardised training rows. Constant columns are all zeros.

    `forced` lists the columns that sit in every model, unpenalised and outside its limits.
    """

    X: Floats
    y: Floats
    loss: Loss
    fit_intercept: bool
    forced: Ints
    x_scaling: Scaling
    y_mean: float
    y_scale: float

    def in_original_units(self, models: LinearModels) -> LinearModels:
        """Return models of the standardised data as models of the data as given."""
        coefs = models.coefs * (self.y_scale * self.x_scaling.inverse_scale[models.columns])
        offsets = coefs @ self.x_scaling.mean[models.columns]
        return LinearModels(models.columns, coefs, self.y_mean + self.y_scale * models.intercepts - offsets)


@dataclass(frozen=True)
class TrainingData:
    """A design matrix in original units, which may have gaps, and what is asked of it."""

    X: Floats
    y: Floats
    loss: Loss
    fit_intercept: bool
    forced: Ints

    def standardised(self, rows: Ints | None = None) -> Problem:
        """Return the problem on the chosen rows, which must have no gaps."""
        X, x_scaling = standardise(self.X, rows, centre=self.fit_intercept)
        y, y_mean, y_scale = self.y if rows is None else self.y[rows], 0.0, 1.0
        if self.loss.is_quadratic:
            column, y_scaling = standardise(y[:, np.newaxis], centre=self.fit_intercept)
            y, y_mean, y_scale = column[:, 0], float(y_scaling.mean[0]), float(y_scaling.scale[0])
        return Problem(X, y, self.loss, self.fit_intercept, self.forced, x_scaling, y_mean, y_scale)
