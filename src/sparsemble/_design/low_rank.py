"""The Gaussian factor model behind imputation, and the conditional mean of a row's gaps under it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sparsemble._design.compact import has_gaps
from sparsemble._kernels.conditional_means import conditional_means
from sparsemble._typing import Floats, Ints, Matrix


class GapPattern(NamedTuple):
    """Each gap's row and column, and its place in the flattened table; and where each row's gaps start."""

    cells: tuple[Ints, Ints]
    places: Ints
    starts: Ints

    @classmethod
    def of(cls, Z: Floats) -> Self:
        """Return the pattern of Z."""
        rows, columns = np.divmod(places := np.flatnonzero(np.isnan(Z)), Z.shape[1])
        return cls((rows, columns), places, np.searchsorted(rows, np.arange(len(Z) + 1)))


@dataclass(frozen=True)
class LowRankModel:
    """Rows have mean zero and covariance ``loadings @ loadings.T + diag(noise)``."""

    loadings: Floats
    noise: Floats

    def fill(
        self, Z: Floats, gaps: GapPattern, uncertainty: Floats | None = None, weights: Floats | None = None
    ) -> Floats:
        """Overwrite each gap with its mean given the rest of its row, and return those means.

        The rows' conditional covariances, times any `weights`, are added to a p x p `uncertainty`, if given.
        """
        deviation, columns = np.sqrt(self.noise), gaps.cells[1]
        B = self._whitened_axes() if self.loadings.size else np.zeros((len(deviation), 1))
        Z.put(gaps.places, 0.0)
        means, total = np.empty(len(columns)), np.zeros((0, 0) if uncertainty is None else uncertainty.shape)
        weights = np.ones(len(Z)) if weights is None else np.array(weights)
        conditional_means(
            B, Z @ (B * (1 / deviation)[:, np.newaxis]), gaps.starts, columns, weights, means, total
        )
        if uncertainty is not None:
            uncertainty += total * np.outer(deviation, deviation)
        means *= deviation.take(columns)
        Z.put(gaps.places, means)
        return means

    def complete(self, Z: Matrix) -> Matrix:
        """Fill the gaps of Z in place, and return it."""
        if has_gaps(Z):
            self.fill(Z, GapPattern.of(Z))
        return Z

    def factors(self, Z: Matrix) -> Floats:
        """Return the rows x rank means of the factors, given rows whose gaps are filled."""
        weighted = self.loadings / self.noise[:, np.newaxis]
        return Z @ weighted @ np.linalg.inv(np.eye(weighted.shape[1]) + self.loadings.T @ weighted)

    def given_the_rest(self, Z: Floats) -> tuple[Floats, Floats]:
        """Return each cell's mean given the rest of its complete row, and each column's deviation from it."""
        deviation, B = np.sqrt(self.noise), self._whitened_axes()
        precision, white = 1 - np.einsum("jk,jk->j", B, B), Z / deviation
        return Z - (white - white @ B @ B.T) * (deviation / precision), deviation / np.sqrt(precision)

    def _whitened_axes(self) -> Floats:
        """Return B, such that I - BB' is the inverse covariance in units of the noise."""
        whitened = self.loadings * (self.noise**-0.5)[:, np.newaxis]
        root = np.linalg.cholesky(np.eye(whitened.shape[1]) + whitened.T @ whitened)
        return whitened @ np.linalg.inv(root).T
