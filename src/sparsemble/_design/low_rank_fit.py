"""Learning the factor model, and its rank, from standardised rows that may have gaps.

A component is kept while its eigenvalue stands above the largest that the remaining noise would give
(the upper edge of the Marchenko-Pastur law). Gaps are filled and the model refitted, in turn.
"""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from sparsemble._design.low_rank import GapPattern, LowRankModel
from sparsemble._typing import Bools, Floats

_LEAST_NOISE = 1e-6
_MAX_ROUNDS = 15
# The fills have settled when their mean squared change is this share of their own variance.
_SETTLED = 0.005
# Up to this size, an eigendecomposition is cheap. Beyond it, cost must stay linear in n and p.
_EXACT_SIDE = 160
# The rank falls from the top of this range as p grows, so that a model file stays small.
_RANK_RANGE, _MAX_LOADINGS = (10, 30), 300_000
# A column's own noise is pulled toward the common one with the weight of this many rows.
_PRIOR_ROWS = 10


def fit_low_rank(Z: Floats, weights: Floats) -> tuple[LowRankModel, Floats]:
    """Return the model of Z, which is overwritten, and the column means once the gaps are filled."""
    n, p = round(weights.sum()), Z.shape[1]
    model, shift = LowRankModel(np.zeros((p, 0)), np.ones(p)), np.zeros(p)
    is_tall = p <= min(n, _EXACT_SIDE)
    if p < 2 or n < 3:
        return model, shift
    if not np.isnan(Z.sum()):
        Z = _weighted(Z, weights)
        return (_fit_tall(Z.T @ Z / n, n) if is_tall else _fit_wide(Z, np.zeros(p), n)), shift

    if is_tall:
        model = _fit_tall(_pairwise_covariance(Z, weights), n)
    gaps = GapPattern.of(Z, p if is_tall else _RANK_RANGE[1])
    gap_weights = weights[gaps.cells[0]]
    n_gaps, earlier = np.bincount(gaps.cells[1], gap_weights, p), np.full(len(gap_weights), np.inf)
    for _ in range(_MAX_ROUNDS):
        uncertainty = np.zeros((p, p)) if is_tall else None
        model.fill(Z, gaps, uncertainty, weights)
        fills, mean = Z[gaps.cells], weights @ Z / weights.sum()
        Z -= mean
        shift += mean
        rows = _weighted(Z, weights)
        # Fills are smoother than the values they stand for, so their variance is added back.
        if uncertainty is None:
            variances = n_gaps * model.noise
            model = _fit_wide(rows, variances, n)
        else:
            variances = uncertainty.diagonal()
            model = _fit_tall((rows.T @ rows + uncertainty) / n, n)
        if (fills - earlier) ** 2 @ gap_weights < _SETTLED * variances.sum():
            break
        earlier = fills
    return model, shift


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


def _fit_wide(Z: Floats, hidden: Floats, n: int) -> LowRankModel:
    """Return the model of n complete rows, given the sum of squares that each column's fills hide."""
    p = Z.shape[1]
    most = min(int(np.clip(_MAX_LOADINGS // p, *_RANK_RANGE)), n - 2, p - 1, len(Z))
    components, squares = _components(Z, most)
    totals = np.einsum("ij,ij->j", Z, Z) + hidden
    rows, columns = n - 1 - np.arange(most + 1), p - np.arange(most + 1)
    noises = np.maximum((totals.sum() - np.cumsum([0, *squares])) / (rows * columns), _LEAST_NOISE)
    rank = _leading(squares > (noises * (np.sqrt(rows) + np.sqrt(columns)) ** 2)[:-1])
    components, squares = components[:, :rank], squares[:rank]

    residuals = (totals - np.einsum("jk,jk->j", components, components)) * p / (p - rank)
    noise = (residuals + _PRIOR_ROWS * noises[rank]) / (rows[rank] + _PRIOR_ROWS)
    signal_shares = np.maximum(1 - noises[rank] * max(n, p) / squares, 0)
    return LowRankModel(components * np.sqrt(signal_shares / n), np.maximum(noise, _LEAST_NOISE))


def _components(Z: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the leading principal axes, each times its singular value, and those values squared."""
    if min(Z.shape) > _EXACT_SIDE:
        # The random start mixes rows, so that the order of the columns does not matter.
        axes, values, _ = randomized_svd(Z.T, count, n_iter=2, transpose=False, random_state=0)
        return axes * values, values**2
    squares, scores = np.linalg.eigh(Z @ Z.T)
    return Z.T @ np.ascontiguousarray(scores[:, : -count - 1 : -1]), squares[: -count - 1 : -1]


def _leading(stands_out: Bools) -> int:
    """Return how many components stand out before the first that does not."""
    return int(np.argmin(np.append(stands_out, False)))
