"""Conditional-mean imputation under a probabilistic low-rank model of the predictors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsemble._core.scaling import Scaling, standardise
from sparsemble._typing import Floats, Ints

_MAX_RANK = 10
_ROUNDS = 10


@dataclass(frozen=True)
class LowRankImputer:
    """Standardised rows are ``loadings @ z + e``, with z ~ N(0, I) and e ~ N(0, diag(noise))."""

    scaling: Scaling
    loadings: Floats
    noise: Floats

    @classmethod
    def fit(cls, X: Floats) -> Self:
        """Learn the model from rows that may have gaps."""
        Z, scaling = standardise(X)
        gaps = np.isnan(Z)
        filled = np.where(gaps, 0.0, Z)
        for _ in range(_ROUNDS if gaps.any() else 1):
            imputer = cls(scaling, *_principal_components(filled))
            filled = imputer._fill_standardised(Z)
        return imputer

    def fill(self, X: Floats, columns: Ints | None = None) -> Floats:
        """Return `columns` of X (by default all), each gap replaced by its mean given its own row."""
        chosen = slice(None) if columns is None else columns
        gaps = np.isnan(X[:, chosen])
        if not gaps.any():
            return X[:, chosen]
        estimates = self._fill_standardised(self.scaling.apply(X)) * self.scaling.scale + self.scaling.mean
        return np.where(gaps, estimates[:, chosen], X[:, chosen])

    def _fill_standardised(self, Z: Floats) -> Floats:
        filled = Z.copy()
        for row in filled:
            seen = ~np.isnan(row)
            if not seen.all():
                weighted = self.loadings[seen].T / self.noise[seen]
                precision = np.eye(len(weighted)) + weighted @ self.loadings[seen]
                row[~seen] = self.loadings[~seen] @ np.linalg.solve(precision, weighted @ row[seen])
        return filled


def _principal_components(Z: Floats) -> tuple[Floats, Floats]:
    n, p = Z.shape
    rank = min(_MAX_RANK, n - 1, p - 1)
    variances, vectors = np.linalg.eigh(Z @ Z.T / n if n < p else Z.T @ Z / n)
    variances, vectors = np.maximum(variances[::-1], 1e-12), vectors[:, ::-1][:, :rank]
    axes = Z.T @ vectors / np.sqrt(n * variances[:rank]) if n < p else vectors
    noise = max(variances[rank:].sum() / (p - rank), 1e-6)
    return axes * np.sqrt(np.maximum(variances[:rank] - noise, 0)), np.full(p, noise)
