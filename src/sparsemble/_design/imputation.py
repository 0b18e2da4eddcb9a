"""Conditional-mean imputation under a probabilistic low-rank model of the predictors."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from sparsemble._design.low_rank import GapPattern, LowRankModel, fit_compact, fit_low_rank
from sparsemble._design.matrix import BLOCK_CELLS, Matrix
from sparsemble._design.scaling import Scaling, standardise
from sparsemble._typing import Bools, Floats, Ints

# Near-copies: how many of a column's neighbours are tried, and how alike they must be.
_NEIGHBOURS = 3
_LEAST_CORRELATION = 0.5
# The chance that a column gets a neighbour to which it is unrelated.
_CHANCE = 0.01
# A likeness must rest on about this many rows, and not on one that is extreme in both columns.
_LEAST_ROWS = 5

# Far below the least noise that the model allows, and it halves the size of a model file.
_DECIMALS = 7


@dataclass(frozen=True)
class NearCopies:
    """Pairs in which `stand_ins` may speak for `columns`, with a slope. A column's best pair comes last.

    One pair among many columns is too faint for the factor model. So what that model leaves unexplained in a
    column is regressed on what it leaves unexplained in each of the column's nearest neighbours.
    """

    columns: Ints
    stand_ins: Ints
    slopes: Floats

    @classmethod
    def none(cls) -> Self:
        """Return no pairs."""
        return cls(np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64), np.empty(0))

    @classmethod
    def find(cls, Z: Matrix, weights: Floats, model: LowRankModel, columns: Ints) -> Self:
        """Return the pairs of some columns of standardised rows, whose gaps hold the model's fills."""
        n, p = weights.sum(), Z.shape[1]
        if p < 2 or n <= _LEAST_ROWS or not len(columns):
            return cls.none()
        shares, most = weights / n, min(_NEIGHBOURS, p - 1)
        blocks = np.array_split(columns, 1 + len(columns) * p // BLOCK_CELLS)
        others = np.concatenate([_nearest(Z, shares, block, most) for block in blocks]).ravel()
        own, factors = np.repeat(columns, most), model.factors(Z)
        involved, places = np.unique([own, others], return_inverse=True)
        residuals = Z[:, involved].T - model.loadings[involved] @ factors.T
        spreads = np.maximum(residuals**2 @ shares, 1e-12)[places]
        products = residuals[places[0]] * residuals[places[1]]
        covariances = products @ shares
        correlations = covariances / np.sqrt(spreads[0] * spreads[1])
        by_chance = np.tanh(-ndtri(_CHANCE / (2 * p)) / np.sqrt(max(n - 3 - model.loadings.shape[1], 1)))
        pairs = np.flatnonzero(np.abs(correlations) > max(by_chance, _LEAST_CORRELATION))
        # Where the factors have seen the pair already, its residuals are opposed.
        is_alike = correlations[pairs] * (shares @ (Z[:, own[pairs]] * Z[:, others[pairs]])) > 0
        is_broad = n * covariances[pairs] ** 2 > _LEAST_ROWS * (products[pairs] ** 2 @ shares)
        pairs = pairs[is_alike & is_broad]
        pairs = pairs[np.argsort(np.abs(correlations[pairs]), kind="stable")]
        return cls(own[pairs], others[pairs], covariances[pairs] / spreads[1, pairs])

    def correct(self, Z: Floats, gaps: Bools, model: LowRankModel) -> None:
        """Improve the model's fills in Z, in place, by each column's best stand-in that the row has."""
        usable = gaps[:, self.columns] & ~gaps[:, self.stand_ins]
        if not usable.any():
            return
        residuals = Z[:, self.stand_ins] - model.factors(Z) @ model.loadings[self.stand_ins].T
        estimates = Z[:, self.columns] + self.slopes * residuals
        for pair in np.flatnonzero(usable.any(axis=0)):
            Z[usable[:, pair], self.columns[pair]] = estimates[usable[:, pair], pair]


def _nearest(Z: Matrix, shares: Floats, columns: Ints, count: int) -> Ints:
    """Return the columns x `count` other columns that are most correlated with each."""
    likeness, nearest = (Z[:, columns].T * shares) @ Z, [columns]
    np.abs(likeness, out=likeness)
    for _ in range(count):
        likeness[np.arange(len(columns)), nearest[-1]] = -1.0
        nearest.append(likeness.argmax(axis=1))
    return np.column_stack(nearest[1:])


@dataclass(frozen=True)
class LowRankImputer:
    """Standardised rows are ``loadings @ z + e``, with z ~ N(0, I) and e ~ N(0, diag(noise))."""

    mean: Floats
    scale: Floats
    noise: Floats
    loadings: Floats
    near_copies: NearCopies = field(default_factory=NearCopies.none)

    @property
    def scaling(self) -> Scaling:
        """What standardises the rows."""
        return Scaling(self.mean, self.scale)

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
        if isinstance(Z, np.ndarray):
            model, shift = fit_low_rank(_moved_to_front(Z, varies), weights[weights > 0])
        else:
            model, shift = fit_compact(Z, varies, weights[weights > 0]), np.zeros(varies.sum())
        mean, noise = scaling.mean.copy(), np.ones(len(varies))
        loadings = np.zeros((len(varies), model.loadings.shape[1]))
        mean[varies] += shift * scaling.scale[varies]
        loadings[varies], noise[varies] = model.loadings.round(_DECIMALS), model.noise
        return cls(mean, scaling.scale, noise, loadings)

    def with_near_copies(self, X: Matrix, weights: Floats, columns: Ints) -> Self:
        """Return an imputer that also knows, from the training rows, the near-copies of some columns."""
        Z = self.model.complete(self.scaling.apply(X))
        return replace(self, near_copies=NearCopies.find(Z, weights, self.model, columns))

    def among(self, columns: Ints, n_columns: int) -> Self:
        """Return the same imputer in a wider table, whose other columns say nothing of these."""

        def spread(values: Floats, others: float = 0.0) -> Floats:
            wide = np.full((n_columns, *values.shape[1:]), others)
            wide[columns] = values
            return wide

        pairs = self.near_copies
        pairs = NearCopies(columns[pairs.columns], columns[pairs.stand_ins], pairs.slopes)
        return type(self)(
            spread(self.mean), spread(self.scale), spread(self.noise, 1.0), spread(self.loadings), pairs
        )

    def fill(self, X: Matrix, columns: Ints | None = None) -> Floats:
        """Return `columns` of X (by default all), each gap replaced by its mean given its own row."""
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
        return estimates * self.scale[columns] + self.mean[columns]


def _moved_to_front(Z: Floats, columns: Bools) -> Floats:
    """Return some columns of Z in Z's own memory, so that wide data is not copied a second time."""
    count = np.count_nonzero(columns)
    if count < len(columns):
        for rows in np.array_split(Z, 16):
            rows[:, :count] = rows[:, columns]
    return Z[:, :count]
