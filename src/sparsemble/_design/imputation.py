"""Conditional-mean imputation under a probabilistic low-rank model of the predictors."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from sparsemble._design.compact import CompactMatrix
from sparsemble._design.low_rank import GapPattern, LowRankModel
from sparsemble._design.low_rank_fit import fit_compact, fit_low_rank
from sparsemble._design.near_copies import NearCopies
from sparsemble._design.scaling import Scaling, standardise
from sparsemble._typing import Bools, Floats, Ints, Matrix

# Far below the least noise that the model allows, and it halves the size of a model file.
_DECIMALS = 7


@dataclass(frozen=True)
class LowRankImputer:
    """Standardised rows are ``loadings @ z + e``, with z ~ N(0, I) and e ~ N(0, diag(noise))."""

    scaling: Scaling
    loadings: Floats
    noise: Floats
    near_copies: NearCopies = field(default_factory=NearCopies.none)

    @property
    def model(self) -> LowRankModel:
        """The model of the standardised rows."""
        return LowRankModel(self.loadings, self.noise)

    @classmethod
    def fit(cls, X: Matrix, weights: Floats | None = None) -> Self:
        """Learn the model, and its rank, from rows that may have gaps. A weight counts copies of its row."""
        weights = np.ones(len(X)) if weights is None else weights
        Z, scaling = standardise(X, np.flatnonzero(weights), weights)
        varies = scaling.scale > 0
        if isinstance(Z, CompactMatrix):
            model, shift = fit_compact(Z, varies, weights[weights > 0]), np.zeros(varies.sum())
        else:
            model, shift = fit_low_rank(_moved_to_front(Z, varies), weights[weights > 0])
        mean, noise = scaling.mean.copy(), np.ones(len(varies))
        loadings = np.zeros((len(varies), model.loadings.shape[1]))
        mean[varies] += shift * scaling.scale[varies]
        loadings[varies], noise[varies] = model.loadings.round(_DECIMALS), model.noise
        return cls(Scaling(mean, scaling.scale), loadings, noise)

    def with_near_copies(self, X: Matrix, weights: Floats, columns: Ints) -> Self:
        """Return an imputer that also knows, from the training rows, the near-copies of some columns."""
        Z = self.scaling.apply(X)
        self.model.complete(Z)
        return replace(self, near_copies=NearCopies.find(Z, weights, self.model, columns))

    def fill(self, X: Matrix, columns: Ints | None = None) -> Matrix:
        """Return `columns` of X (by default all), each gap replaced by its mean given its own row."""
        if isinstance(X, CompactMatrix) and columns is None:
            return X
        chosen = slice(None) if columns is None else columns
        wanted = X[:, chosen]
        rows = np.flatnonzero(np.isnan(wanted.sum(axis=1)))
        if not len(rows):
            return wanted
        completed, filled = X[rows], wanted.copy()
        gaps = GapPattern.of(completed)
        completed[gaps.cells] = self.estimates(completed, gaps)
        filled[rows] = completed[:, chosen]
        return filled

    def estimates(self, X: Floats, gaps: GapPattern) -> Floats:
        """Return what `fill` puts in each of the gaps."""
        Z, columns = self.scaling.apply(X), gaps.cells[1]
        estimates = self.model.fill(Z, gaps)
        if len(self.near_copies.columns):
            self.near_copies.correct(Z, np.isnan(X), self.model)
            estimates = Z[gaps.cells]
        return estimates * self.scaling.scale[columns] + self.scaling.mean[columns]


def _moved_to_front(Z: Floats, columns: Bools) -> Floats:
    """Return some columns of Z in Z's own memory, so that wide data is not copied a second time."""
    count = np.count_nonzero(columns)
    if count < len(columns):
        for rows in np.array_split(Z, 16):
            rows[:, :count] = rows[:, columns]
    return Z[:, :count]
