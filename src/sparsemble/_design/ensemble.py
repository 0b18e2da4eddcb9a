"""The fitted object that every method ends in."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsemble._typing import Floats, Ints


@dataclass(frozen=True)
class LinearModels:
    """Linear models that use few columns, and give each row K scores.

    ``coefs[g, k, j]`` is the coefficient of ``columns[j]`` in score k of model g. A tuning path is one of
    these too, with the averaged model of each grid cell.
    """

    columns: Ints
    coefs: Floats
    intercepts: Floats

    @classmethod
    def from_dense(cls, coefs: Floats, intercepts: Floats | float, columns: Ints | None = None) -> Self:
        """Keep those of `columns` (by default all, in order) that some model uses, sorted.

        Models of one score may leave out the K axis.
        """
        if coefs.ndim == 2:
            coefs, intercepts = coefs[:, np.newaxis], np.reshape(intercepts, (-1, 1))
        columns = np.arange(coefs.shape[2]) if columns is None else columns
        used = np.flatnonzero((coefs != 0).any(axis=(0, 1)))
        used = used[np.argsort(columns[used])]
        return cls(columns[used], coefs[..., used], np.zeros(coefs.shape[:2]) + intercepts)

    def __len__(self) -> int:
        return len(self.coefs)

    def take(self, models: Ints | list[int]) -> Self:
        """Return some of the models."""
        return type(self)(self.columns, self.coefs[models], self.intercepts[models])

    def dense(self, n_columns: int) -> Floats:
        """Return the coefficients as a models x K x columns array."""
        coefs = np.zeros((*self.coefs.shape[:2], n_columns))
        coefs[..., self.columns] = self.coefs
        return coefs

    def scores(self, X: Floats) -> Floats:
        """Return the models x K x rows scores of a design matrix."""
        return self.scores_of_used(X[:, self.columns])

    def scores_of_used(self, used: Floats) -> Floats:
        """Return the scores, given only the models' own columns."""
        flat = used @ self.coefs.reshape(self.intercepts.size, -1).T + self.intercepts.ravel()
        # In C order, as it would come back from a cluster: sums round differently in another.
        return np.ascontiguousarray(flat.T).reshape(*self.intercepts.shape, len(used))


@dataclass(frozen=True)
class LinearEnsemble:
    """Linear models and the weights, summing to 1, that average them."""

    models: LinearModels
    weights: Floats

    @classmethod
    def equally_weighted(cls, models: LinearModels) -> Self:
        """Return the plain average of the models."""
        return cls(models, np.full(len(models), 1 / len(models)))

    def averaged(self, values: Floats) -> Floats:
        """Return the weighted mean over an array's first axis, which runs over the models."""
        return np.tensordot(self.weights, values, 1)

    def effects(self, scales: Floats) -> Floats:
        """Return the K x used columns changes in the scores, for columns of these standard deviations."""
        return self.averaged(self.models.coefs) * scales

    def average(self) -> LinearModels:
        """Return the one model that predicts as the ensemble does."""
        coefs, intercepts = self.averaged(self.models.coefs), self.averaged(self.models.intercepts)
        return LinearModels(self.models.columns, coefs[np.newaxis], intercepts[np.newaxis])
