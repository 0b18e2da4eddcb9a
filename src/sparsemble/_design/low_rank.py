"""The Gaussian factor model behind imputation: the conditional mean of a row's gaps, and its fit.

A component is kept while its eigenvalue stands above the largest that the remaining noise would give
(the upper edge of the Marchenko-Pastur law). Gaps are filled and the model refitted, in turn.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sparsemble._design.matrix import Matrix, blocks, has_gaps
from sparsemble._design.scaling import M
from sparsemble._kernels.conditional_means import conditional_means
from sparsemble._typing import Bools, Floats, Ints

_LEAST_NOISE = 1e-6
_LEAST_ROUNDS, _MAX_ROUNDS = 2, 15
# The fills have settled when their mean squared change is this share of their own variance.
_SETTLED = 0.005
# A wide model goes on to fit its own fills, so it stops once a round leaves this share of their variance.
_LITTLE_GAIN = 0.8
# Up to this size, an eigendecomposition is cheap. Beyond it, cost must stay linear in n and p.
_EXACT_SIDE = 160
_SPARE_AXES, _POWER_STEPS = 10, 2
# The rank falls from the top of this range as p grows, so that a model file stays small.
_RANK_RANGE, _MAX_LOADINGS = (10, 30), 300_000
# A column's own noise is pulled toward the common one with the weight of this many rows.
_PRIOR_ROWS = 10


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

    def complete(self, Z: M) -> M:
        """Fill the gaps of Z in place, and return it."""
        if has_gaps(Z):
            self.fill(Z[:, :], GapPattern.of(Z[:, :]))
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


def fit_low_rank(Z: Floats, weights: Floats) -> tuple[LowRankModel, Floats]:
    """Return the model of Z, which is overwritten, and the column means once the gaps are filled."""
    n, p = round(weights.sum()), Z.shape[1]
    model, shift = LowRankModel(np.zeros((p, 0)), np.ones(p)), np.zeros(p)
    is_tall = p <= min(n, _EXACT_SIDE)
    if p < 2 or n < 3:
        return model, shift
    if not np.isnan(Z.sum()):
        Z = _weighted(Z, weights)
        return (_fit_tall(Z.T @ Z / n, n) if is_tall else _fit_dense(Z, np.zeros(p), n)), shift

    if is_tall:
        model = _fit_tall(_pairwise_covariance(Z, weights), n)
    gaps = GapPattern.of(Z)
    gap_weights = weights[gaps.cells[0]]
    n_gaps, earlier = np.bincount(gaps.cells[1], gap_weights, p), np.full(len(gap_weights), np.inf)
    for round_ in range(_MAX_ROUNDS):
        uncertainty = np.zeros((p, p)) if is_tall else None
        fills = model.fill(Z, gaps, uncertainty, weights)
        mean = weights @ Z / weights.sum()
        Z -= mean
        shift += mean
        rows = _weighted(Z, weights)
        # Fills are smoother than the values they stand for, so their variance is added back.
        if uncertainty is None:
            unexplained, model = n_gaps @ model.noise, _fit_dense(rows, n_gaps * model.noise, n)
            is_settled = n_gaps @ model.noise > _LITTLE_GAIN * unexplained
        else:
            model = _fit_tall((rows.T @ rows + uncertainty) / n, n)
            is_settled = (fills - earlier) ** 2 @ gap_weights < _SETTLED * uncertainty.trace()
        if is_settled and round_ >= _LEAST_ROUNDS - 1:
            break
        earlier = fills
    return model, shift


def fit_compact(Z: Matrix, varies: Bools, weights: Floats) -> LowRankModel:
    """Return what `fit_low_rank` would for the columns that vary, without a dense copy of a wide Z."""
    n, columns = round(weights.sum()), np.flatnonzero(varies)
    if len(columns) <= _EXACT_SIDE or n < 3:
        return fit_low_rank(Z[:, columns], weights)[0]
    roots, count = np.sqrt(weights)[:, np.newaxis], _most_components(len(Z), len(columns), n)
    if len(Z) > _EXACT_SIDE:
        components, squares = _sketched_components(Z, roots, count)
    else:
        products = sum((block @ block.T for _, block in blocks(Z, columns)), np.zeros((len(Z), len(Z))))
        components, squares = _exact_components(Z, roots, products, count)
    return _fit_wide(components[columns], squares, np.full(len(columns), weights.sum()), n)


def leading_axes(Z: Floats, count: int, *, is_rough: bool = False) -> Floats:
    """Return up to `count` orthonormal principal axes of centred, complete rows, in columns.

    Rough ones span less of the variance, and take less time.
    """
    if count < 1:
        return np.empty((Z.shape[1], 0))
    if min(Z.shape) > (2 * (count + _SPARE_AXES) if is_rough else _EXACT_SIDE):
        # Subspace iteration. The start mixes rows, so the order of the columns does not matter.
        basis = Z.T @ np.random.default_rng(0).normal(size=(len(Z), count + _SPARE_AXES))
        for _ in range(1 if is_rough else _POWER_STEPS):
            basis = np.linalg.qr(Z.T @ (Z @ basis))[0]
    else:
        basis = np.linalg.qr(Z.T)[0] if Z.shape[1] > len(Z) else np.eye(Z.shape[1])
    scores = Z @ basis
    squares, turn = (one[..., : -count - 1 : -1] for one in np.linalg.eigh(scores.T @ scores))
    kept = squares > 1e-12 * squares[0] + 1e-300
    return basis @ turn[:, kept]


def _weighted(Z: Floats, weights: Floats) -> Floats:
    """Return rows whose cross products are those of the copies that the weights stand for."""
    return Z if (weights == 1).all() else Z * np.sqrt(weights)[:, np.newaxis]


def _pairwise_covariance(Z: Floats, weights: Floats) -> Floats:
    """Return each covariance from the rows that have both columns: a start that saves many rounds."""
    seen, zeroed = _weighted(1.0 - np.isnan(Z), weights), _weighted(np.nan_to_num(Z), weights)
    return zeroed.T @ zeroed / (seen.T @ seen + 1)


def _fit_tall(covariance: Floats, n: int) -> LowRankModel:
    """Return the model of a covariance matrix. With many rows it keeps nearly all of it."""
    p = len(covariance)
    variances, axes = np.linalg.eigh(covariance)
    variances, axes = np.maximum(variances[::-1], 0), axes[:, ::-1]
    remaining = np.arange(p, 0, -1)
    noises = np.cumsum(variances[::-1])[::-1] / remaining
    rank = _leading(variances > np.maximum(noises, _LEAST_NOISE) * (1 + np.sqrt(remaining / n)) ** 2)
    # The least eigenvalues of a sample are too small, and a ridge keeps them from being trusted.
    noise = max(noises[rank] + variances[p // 2] * p / n, _LEAST_NOISE)
    return LowRankModel(axes[:, :rank] * np.sqrt(variances[:rank] - noises[rank]), np.full(p, noise))


def _fit_dense(Z: Floats, hidden: Floats, n: int) -> LowRankModel:
    """Return the model of wide, weighted rows, given the sum of squares that each column's fills hide."""
    roots, count = np.ones((len(Z), 1)), _most_components(len(Z), Z.shape[1], n)
    if min(Z.shape) > _EXACT_SIDE:
        components, squares = _sketched_components(Z, roots, count)
    else:
        components, squares = _exact_components(Z, roots, Z @ Z.T, count)
    return _fit_wide(components, squares, np.einsum("ij,ij->j", Z, Z) + hidden, n)


def _most_components(n_rows: int, p: int, n: int) -> int:
    return min(int(np.clip(_MAX_LOADINGS // p, *_RANK_RANGE)), n - 2, p - 1, n_rows)


def _fit_wide(components: Floats, squares: Floats, totals: Floats, n: int) -> LowRankModel:
    """Return the model of n rows, given their leading components and each column's sum of squares."""
    p, most = components.shape
    rows, columns = n - 1 - np.arange(most + 1), p - np.arange(most + 1)
    noises = np.maximum((totals.sum() - np.cumsum([0, *squares])) / (rows * columns), _LEAST_NOISE)
    rank = _leading(squares > (noises * (np.sqrt(rows) + np.sqrt(columns)) ** 2)[:-1])
    components, squares = components[:, :rank], squares[:rank]

    residuals = (totals - np.einsum("jk,jk->j", components, components)) * p / (p - rank)
    noise = (residuals + _PRIOR_ROWS * noises[rank]) / (rows[rank] + _PRIOR_ROWS)
    signal_shares = np.maximum(1 - noises[rank] * max(n, p) / squares, 0)
    return LowRankModel(components * np.sqrt(signal_shares / n), np.maximum(noise, _LEAST_NOISE))


def _exact_components(Z: Matrix, roots: Floats, products: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the leading axes of ``roots * Z``, each times its singular value, and those values squared.

    `products` is ``Z @ Z.T``.
    """
    squares, scores = np.linalg.eigh(roots * products * roots.T)
    return ((roots * scores[:, : -count - 1 : -1]).T @ Z).T, squares[: -count - 1 : -1]


def _sketched_components(Z: Matrix, roots: Floats, count: int) -> tuple[Floats, Floats]:
    """Return nearly the same by subspace iteration. scikit-learn's `randomized_svd` takes no operator."""
    # The random start mixes rows, so that the order of the columns does not matter.
    scores = np.random.default_rng(0).normal(size=(len(Z), count + _SPARE_AXES))
    for _ in range(_POWER_STEPS):
        scores = np.linalg.qr(roots * (Z @ ((roots * scores).T @ Z).T))[0]
    basis = np.linalg.qr(((roots * scores).T @ Z).T)[0]
    _, values, turn = np.linalg.svd(roots * (Z @ basis), full_matrices=False)
    return basis @ (turn[:count].T * values[:count]), values[:count] ** 2


def _leading(stands_out: Bools) -> int:
    """Return how many components stand out before the first that does not."""
    return int(np.argmin(np.append(stands_out, False)))
