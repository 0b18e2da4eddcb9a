"""The Gaussian factor model behind imputation, and the conditional mean of a row's gaps under it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsemble._typing import Floats, Ints

_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True)
class GapPattern:
    """The gaps of a matrix, in blocks of rows with about as many each.

    A block is its rows and, for each, the columns of its gaps, padded with one past the last column.
    """

    cells: tuple[Ints, ...]
    blocks: list[tuple[Ints, Ints]]

    @classmethod
    def of(cls, Z: Floats, rank: int) -> Self:
        """Return the pattern of Z, in blocks small enough for a model of that rank."""
        cells = np.nonzero(np.isnan(Z))
        counts = np.bincount(cells[0], minlength=len(Z))
        starts = np.cumsum(counts) - counts
        order = np.argsort(counts, kind="stable")
        ranked, blocks = counts[order], []
        first = int(np.searchsorted(ranked, 1))
        while first < len(order):
            most = ranked[first] * 5 // 4 + 1
            room = 1 + _BLOCK_CELLS // (most * (rank + 1))
            last = min(int(np.searchsorted(ranked, most, side="right")), first + room)
            rows, slots = order[first:last], np.arange(ranked[last - 1])
            columns = cells[1].take(starts[rows, np.newaxis] + slots, mode="clip")
            blocks.append((rows, np.where(slots < counts[rows, np.newaxis], columns, Z.shape[1])))
            first = last
        return cls(cells, blocks)


@dataclass(frozen=True)
class LowRankModel:
    """Rows have mean zero and covariance ``loadings @ loadings.T + diag(noise)``."""

    loadings: Floats
    noise: Floats

    def fill(
        self, Z: Floats, gaps: GapPattern, uncertainty: Floats | None = None, weights: Floats | None = None
    ) -> None:
        """Overwrite each gap with its mean given the rest of its row.

        In units of the noise, the inverse covariance is I - BB'. With A the rows of B at the gaps and t
        the product of B with the observed cells, the mean is (I - AA')^-1 A t = A (I - A'A)^-1 t, so
        that a row costs a system no larger than the lesser of its number of gaps and the rank.
        The rows' conditional covariances, times any `weights`, are added to a p x p `uncertainty`, if given.
        """
        p, rank = self.loadings.shape
        deviation = np.sqrt(self.noise)
        B = np.vstack([self._whitened_axes(), np.zeros(rank)])
        Z[gaps.cells] = 0.0
        evidence = (Z @ (B[:p] / deviation[:, np.newaxis]))[:, :, np.newaxis]
        for rows, columns in gaps.blocks:
            A, t, width = B[columns], evidence[rows], columns.shape[1]
            if uncertainty is not None:
                covariances = np.linalg.inv(np.eye(width) - A @ A.mT)
                means = covariances @ (A @ t)
                if weights is not None:
                    covariances *= weights[rows, np.newaxis, np.newaxis]
                uncertainty += _summed(covariances, columns, p) * np.outer(deviation, deviation)
            elif width <= rank:
                means = np.linalg.solve(np.eye(width) - A @ A.mT, A @ t)
            else:
                means = A @ np.linalg.solve(np.eye(rank) - A.mT @ A, t)
            row, slot = np.nonzero(columns < p)
            Z[rows[row], columns[row, slot]] = means[row, slot, 0] * deviation[columns[row, slot]]

    def complete(self, Z: Floats) -> Floats:
        """Fill the gaps of Z in place, and return it."""
        if np.isnan(Z.sum()):
            self.fill(Z, GapPattern.of(Z, self.loadings.shape[1]))
        return Z

    def factors(self, Z: Floats) -> Floats:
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
        whitened = self.loadings / np.sqrt(self.noise)[:, np.newaxis]
        strengths, axes = np.linalg.eigh(whitened.T @ whitened)
        return whitened @ (axes / np.sqrt(1 + strengths))


def _summed(covariances: Floats, columns: Ints, p: int) -> Floats:
    """Return the p x p sum of small matrices, each placed at its own row's columns."""
    places = columns[:, :, np.newaxis] * (p + 1) + columns[:, np.newaxis, :]
    total = np.bincount(places.ravel(), covariances.ravel(), (p + 1) ** 2)
    return total.reshape(p + 1, p + 1)[:p, :p].astype(np.float64)
