"""Equicorrelated knockoffs, fixed-X and Gaussian model-X, and the knockoff filter.

Both kinds are ``X @ keep + N @ noise``, for two matrices that are functions of the columns' correlation
matrix. N has orthonormal columns orthogonal to X for fixed-X, and is standard normal for model-X.
"""

from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path

from sparsemble._kernels.lasso_path import entry_penalties
from sparsemble._parallel import ignoring_warnings
from sparsemble._typing import Bools, Floats, Ints

# At the full 2 * (least eigenvalue), a variable set and its knockoffs would be exactly collinear.
_MARGIN = 0.999


def _spectra(eigenvalues: Floats, reach: float) -> tuple[Floats, Floats]:
    """Return the eigenvalues of `keep` and of `noise`, which share the correlation matrix's axes.

    A column's correlation with its knockoff is 1 less `reach` times the least eigenvalue, or 0.
    """
    gap = _MARGIN * np.minimum(reach * eigenvalues.min(axis=-1, keepdims=True), 1.0)
    return 1 - gap / eigenvalues, np.sqrt(2 * gap - gap**2 / eigenvalues)


def fixed_x_factors(eigenvalues: Floats, axes: Floats, reach: float = 2.0) -> tuple[Floats, Floats]:
    """Return `keep` and `noise` for each of a stack of correlation matrices, given by their spectra."""
    keep, noise = ((axes * values[:, np.newaxis]) @ axes.mT for values in _spectra(eigenvalues, reach))
    return keep, noise


def fixed_x_entries(
    moments: Floats, eigenvalues: Floats, axes: Floats, freedom: Floats, rng: np.random.Generator
) -> Floats:
    """Return the penalties at which columns, then their knockoffs, enter the lasso path.

    `moments` stacks the cross-products of columns of norm 1 and y, whose residual has `freedom`
    dimensions. The knockoffs are never formed: all that the lasso sees of a uniformly random N is N'y,
    the first coordinates of a uniformly random vector as long as that residual.
    """
    count, width = eigenvalues.shape
    gram, with_y = moments[:, :-1, :-1], moments[:, -1:, :-1]
    keep, noise = fixed_x_factors(eigenvalues, axes)
    rss = np.maximum(moments[:, -1, -1] - np.sum((with_y @ axes)[:, 0] ** 2 / eigenvalues, axis=1), 0.0)
    direction = rng.standard_normal((count, width))
    length = np.sum(direction**2, axis=1) + 2 * rng.standard_gamma((freedom - width) / 2)
    complement = direction * np.sqrt(rss / length)[:, np.newaxis]
    knockoffs_with_y = with_y @ keep + complement[:, np.newaxis] @ noise
    between = gram @ keep
    matrices = np.block(
        [
            [gram, between, with_y.mT],
            [between, gram, knockoffs_with_y.mT],
            [with_y, knockoffs_with_y, moments[:, -1:, -1:]],
        ]
    )
    entries = np.zeros((count, 2 * width))
    entry_penalties(np.ascontiguousarray(matrices), entries)
    return entries


def gaussian_knockoffs(X: Floats, rng: np.random.Generator, reach: float = 2.0) -> Floats:
    """Return model-X knockoffs of standardised columns, in time linear in their number if it exceeds n.

    The correlation matrix is estimated by oracle approximating shrinkage, as in `sklearn.covariance.OAS`.
    """
    n, p = X.shape
    left, singular, right = np.linalg.svd(X, full_matrices=False)
    variances = singular**2 / n
    mean_square = np.sum(variances**2) / p**2
    excess = (n + 1) * (mean_square - 1 / p)
    shrinkage = (mean_square + 1) / max(excess, mean_square + 1)
    # The last eigenvalue is that of every direction that the rows do not span.
    eigenvalues = (1 - shrinkage) * np.append(variances, variances[-1] if p <= n else 0.0) + shrinkage
    keep, noise = _spectra(eigenvalues, reach)
    draws = rng.standard_normal((n, p))
    in_span = left * (singular * keep[:-1]) + draws @ right.T * (noise[:-1] - noise[-1])
    return in_span @ right + noise[-1] * draws


def model_x_entries(X: Floats, y: Floats, forced: Floats, rng: np.random.Generator) -> Floats:
    """Return the penalties at which columns, then their model-X knockoffs, enter the lasso path."""
    knockoffs = gaussian_knockoffs(X, rng)
    both = np.hstack([X, (knockoffs - knockoffs.mean(axis=0)) / knockoffs.std(axis=0)])
    both -= forced @ np.linalg.lstsq(forced, both)[0]
    # The path may end early among duplicates, for variables and knockoffs alike.
    with ignoring_warnings(ConvergenceWarning):
        penalties, _, coefs = lars_path(both, y, method="lasso", max_iter=min(both.shape))
    active = coefs != 0
    return np.where(active.any(axis=1), penalties[active.argmax(axis=1) - 1], 0.0)


def signed_max(entries: Floats, bounds: Ints) -> Floats:
    """Return each variable's statistic: the first entry among its columns and theirs, signed by whose."""
    originals, knockoffs = (per_variable(np.maximum, half, bounds) for half in np.hsplit(entries, 2))
    return np.maximum(originals, knockoffs) * np.sign(originals - knockoffs)


def per_variable(operation: np.ufunc, values: np.ndarray, bounds: Ints) -> np.ndarray:
    """Reduce an instances x columns array to instances x variables, given where each one's columns start."""
    starts = bounds[:, :-1] + values.shape[1] * np.arange(len(values))[:, np.newaxis]
    return operation.reduceat(values.ravel(), starts.ravel()).reshape(starts.shape)


def knockoff_filter(statistics: Floats, fdr: float, offset: int) -> Bools:
    """Return, for each row, the statistics above the least threshold whose estimated FDR is in bounds."""
    return _passing(statistics, lambda positives, negatives: offset + negatives <= fdr * positives + 1e-12)[0]


def e_values(statistics: Floats, fdr: float) -> Floats:
    """Return the mean over the rows of each variable's e-value (Ren and Barber, 2024).

    Those of the variables that do not matter sum to at most p in expectation, wherever a row stops. It
    stops at an estimated FDR of half the level, which leaves room for rows to disagree, or else once no
    negative is left.
    """
    passed, threshold = _passing(
        statistics, lambda positives, negatives: 1 + negatives <= np.maximum(fdr / 2 * positives, 1)
    )
    negatives = np.sum(statistics <= -threshold, axis=1, keepdims=True)
    return np.mean(passed * statistics.shape[1] / (1 + negatives), axis=0)


def e_value_filter(values: Floats, fdr: float) -> Bools:
    """Return the k largest e-values, for the largest k at which each is at least p / (k fdr)."""
    ranked = np.sort(values)[::-1]
    enough = ranked * np.arange(1, len(values) + 1) * fdr >= len(values) * (1 - 1e-12)
    return values >= ranked.min(where=enough, initial=np.inf)


def _passing(statistics: Floats, may_stop: Callable[[Ints, Ints], Bools]) -> tuple[Bools, Floats]:
    """Return what passes each row's least threshold whose counts allow it, and the thresholds."""
    order = np.argsort(-np.abs(statistics), axis=1)
    ranked = np.take_along_axis(statistics, order, axis=1)
    (positives, negatives), sizes = np.cumsum([ranked > 0, ranked < 0], axis=2), np.abs(ranked)
    ends_tie = np.diff(sizes, axis=1, append=0.0) < 0
    allowed = ends_tie & may_stop(np.maximum(positives, 1), negatives)
    threshold = np.min(sizes, axis=1, where=allowed, initial=np.inf, keepdims=True)
    return statistics >= threshold, threshold
