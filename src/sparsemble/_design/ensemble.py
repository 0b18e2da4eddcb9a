"""The fitted object that every method ends in."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsemble._typing import Floats, Ints


@dataclass(frozen=True)
class LinearModels:
    """Linear models that use few columns: ``coefs[g, k]`` is model g's coefficient of ``columns[k]``.

    A tuning path is one of these too, with the averaged model of each grid cell as a row.
    """

    columns: Ints
    coefs: Floats
    intercepts: Floats

    @classmethod
    def from_dense(cls, coefs: Floats, intercepts: Floats, columns: Ints | None = None) -> Self:
        """Keep those of `columns` (by default all, in order) that some model uses, sorted."""
        columns = np.arange(coefs.shape[1]) if columns is None else columns
        used = np.flatnonzero((coefs != 0).any(axis=0))
        used = used[np.argsort(columns[used])]
        return cls(columns[used], coefs[:, used], np.asarray(intercepts, dtype=np.float64))

    def dense(self, n_columns: int) -> Floats:
        """Return the coefficients as a models x columns matrix."""
        coefs = np.zeros((len(self.coefs), n_columns))
        coefs[:, self.columns] = self.coefs
        return coefs

    def scores(self, X: Floats) -> Floats:
        """Return the rows x models matrix of linear scores."""
        return X[:, self.columns] @ self.coefs.T + self.intercepts


@dataclass(frozen=True)
class LinearEnsemble:
    """Linear models and the weights, summing to 1, that average them."""

    models: LinearModels
    weights: Floats

    @classmethod
    def equally_weighted(cls, models: LinearModels) -> Self:
        """Return the plain average of the models."""
        return cls(models, np.full(len(models.coefs), 1 / len(models.coefs)))

    def average(self) -> LinearModels:
        """Return the one model that predicts as the ensemble does."""
        weights, models = self.weights[np.newaxis], self.models
        return LinearModels(models.columns, weights @ models.coefs, weights @ models.intercepts)
