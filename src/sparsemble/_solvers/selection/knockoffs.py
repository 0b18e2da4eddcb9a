"""Equicorrelated knockoffs, fixed-X and Gaussian model-X, their statistics, and the knockoff filter.

Both kinds are ``X @ keep + N @ noise``, for two matrices that are functions of the columns' correlation
matrix. N has orthonormal columns orthogonal to X for fixed-X, and is standard normal for model-X.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path

from sparsemble._design.imputation import LowRankImputer
from sparsemble._kernels.lasso_path import entry_penalties
from sparsemble._kernels.linear_algebra import COLLINEAR
from sparsemble._outcomes.latent import Latent
from sparsemble._parallel import ignoring_warnings
from sparsemble._solvers.selection.chains import run_chain
from sparsemble._solvers.selection.clusters import Similarity
from sparsemble._solvers.selection.design import SelectionDesign, column_table, standardised_rows
from sparsemble._typing import Bools, Floats, Ints

# At the full 2 * (least eigenvalue), a variable set and its knockoffs would be exactly collinear.
_MARGIN = 0.999
# At the most, 2, sums of columns equal sums of knockoffs, and a joint model cannot tell them apart.
_REACH = 1.5
_GAP_ROUNDS = 5
_PASSES, _SUBSET_SIZE = 100, 10
# A knockoff mimics poorly if its correlation with another variable falls this far short, beyond chance.
_SHORTFALL = 0.3

# Knockoff columns x rows, and the levels of the knockoffs of wide factors.
Knockoffs = tuple[Floats, dict[int, Ints]]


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


@dataclass(frozen=True)
class FixedX:
    """Knockoffs with the columns' own inner products. They need a complete table of 2p + 1 rows."""

    keep: Floats
    noise: Floats
    name = "fixed-X"

    @classmethod
    def of(cls, design: SelectionDesign) -> Self | None:
        """Return the construction, or None if the columns are collinear."""
        gram = design.table.columns @ design.table.columns.T / design.n_rows
        if np.linalg.eigvalsh(gram)[0] <= 100 * COLLINEAR:
            return None
        # On this scale one close pair does not make every knockoff a near-copy of its variable.
        scale = np.sqrt(np.linalg.inv(gram).diagonal())
        (keep,), (noise,) = fixed_x_factors(*np.linalg.eigh([gram * np.outer(scale, scale)]), _REACH)
        return cls(scale[:, np.newaxis] * keep / scale, noise / scale)

    def draw(self, design: SelectionDesign, rng: np.random.Generator) -> Knockoffs:
        """Return knockoffs with a random orthogonal complement."""
        X = design.table.columns.T
        basis = np.linalg.qr(np.column_stack([np.ones(len(X)), X, rng.standard_normal(X.shape)]))[0]
        return (X @ self.keep + np.sqrt(len(X)) * basis[:, -X.shape[1] :] @ self.noise).T, {}


@dataclass(frozen=True)
class ModelX:
    """Knockoffs under a model of the rows: a few common factors, and a shrunk Gaussian for the rest.

    Each knockoff then takes its variable's own values, in its own order, and has its variable's gaps.
    That makes it exact for an independent column of any distribution, such as a rare variant.
    """

    model: LowRankImputer
    filled: Floats
    name = "model-X"

    @classmethod
    def of(cls, design: SelectionDesign) -> Self:
        """Return the construction."""
        model = LowRankImputer.fit(design.table.columns.T)
        return cls(model, model.scaling.apply(model.fill(design.table.columns.T)))

    def draw(self, design: SelectionDesign, rng: np.random.Generator) -> Knockoffs:
        """Return knockoffs, in time linear in the columns if they outnumber the rows."""
        columns, X = design.table.columns, self.filled.copy()
        gaps = np.nonzero(np.isnan(columns.T))
        for _ in range(_GAP_ROUNDS if design.has_gaps else 0):
            noise = np.sqrt(self.model.noise[gaps[1]]) * rng.standard_normal(len(gaps[1]))
            X[gaps] = self._common_part(X, rng)[gaps] + noise
        common = self._common_part(X, rng)
        rest = (X - common).T
        normal = common + rest.std(axis=1) * gaussian_knockoffs(standardised_rows(rest).T, rng, _REACH)
        normal[gaps] = np.nan
        # A factor's rows move together, by its first column. Gaps sort last, and so stay gaps.
        rows = np.empty(columns.shape, dtype=np.int64)
        np.put_along_axis(rows, np.argsort(normal.T), np.argsort(columns), axis=1)
        starts = design.table.starts
        codes = {j: levels[rows[starts[j]]] for j, levels in design.level_codes.items()}
        return np.take_along_axis(columns, rows[starts[design.owners]], axis=1), codes

    def _common_part(self, X: Floats, rng: np.random.Generator) -> Floats:
        """Draw each row's factors given the row, and return what they add to it."""
        loadings = self.model.loadings
        weighted = loadings / self.model.noise[:, np.newaxis]
        root = np.linalg.inv(np.linalg.cholesky(np.eye(loadings.shape[1]) + loadings.T @ weighted))
        return (X @ weighted @ root.T + rng.standard_normal((len(X), len(root)))) @ root @ loadings.T


def _doubled(design: SelectionDesign, knockoffs: Knockoffs, swapped: Bools) -> SelectionDesign:
    """Return the design with variable j's knockoff as variable p + j, or the reverse if it is `swapped`."""
    table, n_variables, (columns, codes) = design.table, len(design.widths), knockoffs
    is_free, moved = np.isin(np.arange(n_variables), design.free), swapped[design.owners, np.newaxis]
    first, second = np.where(moved, columns, table.columns), np.where(moved, table.columns, columns)
    starts = np.append(table.starts, table.starts[-1] + np.cumsum(design.widths * is_free))
    level_codes = {j + n_variables * int(swapped[j]): levels for j, levels in design.level_codes.items()}
    level_codes |= {j + n_variables * int(not swapped[j]): codes[j] for j in codes if is_free[j]}
    return replace(
        design,
        table=column_table(np.vstack([first, second[is_free[design.owners]]]), table.y, starts),
        free=np.append(design.free, design.free + n_variables),
        level_codes=dict(sorted(level_codes.items())),
    )


def knockoff_statistics(
    design: SelectionDesign, construction: FixedX | ModelX, latent: Latent | None, seed: int
) -> Floats:
    """Return each free variable's probability less its knockoff's, for one draw of the knockoffs."""
    rng, swapped = np.random.default_rng(seed), np.zeros(len(design.widths), dtype=bool)
    # The sampler must not know which is which, even by its order of visits.
    swapped[design.free] = rng.random(len(design.free)) < 0.5
    doubled = _doubled(design, construction.draw(design, rng), swapped)
    doubled = doubled.weighted() if design.response.is_weighted else doubled
    chain = run_chain(doubled, latent, _SUBSET_SIZE, _PASSES, int(rng.integers(2**63)))
    first, second = chain.running[-1].reshape(2, -1)
    return np.where(swapped, second - first, first - second)[design.free]


def poorly_mimicked(design: SelectionDesign, construction: ModelX, variables: Ints, seed: int) -> Ints:
    """Return those of the variables that are much closer to some other than their knockoffs are."""
    n_variables, present = len(design.widths), np.flatnonzero(design.widths)
    knockoffs = construction.draw(design, np.random.default_rng(seed))
    similarity = Similarity(_doubled(design, knockoffs, np.zeros(n_variables, dtype=bool)), present)
    shortfalls = [
        (similarity.to(j) - similarity.to(j + n_variables)).max(where=present != j, initial=0)
        for j in variables
    ]
    return variables[np.array(shortfalls) > _SHORTFALL + np.sqrt(2 * np.log(len(present)) / design.n_rows)]


def copies(design: SelectionDesign) -> Ints:
    """Return the variables with a column that is another, but for its units and sign."""
    direction = np.random.default_rng(0).standard_normal((design.n_rows, 2))
    projections = np.abs(np.nan_to_num(design.table.columns) @ direction).round(7)
    _, kinds, counts = np.unique(projections, axis=0, return_inverse=True, return_counts=True)
    return np.unique(design.owners[counts[kinds.ravel()] > 1])
