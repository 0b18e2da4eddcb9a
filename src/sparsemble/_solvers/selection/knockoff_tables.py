"""Knockoffs of a whole table, and the sampler's verdict on each variable beside its knockoff."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparsemble._design.imputation import LowRankImputer
from sparsemble._kernels.linear_algebra import COLLINEAR
from sparsemble._outcomes.latent import Latent
from sparsemble._solvers.selection.chains import run_chain
from sparsemble._solvers.selection.design import SelectionDesign, column_table, standardised_rows
from sparsemble._solvers.selection.knockoffs import fixed_x_factors, gaussian_knockoffs
from sparsemble._solvers.selection.similarity import Similarity
from sparsemble._typing import Bools, Floats, Ints

# At the most, 2, sums of columns equal sums of knockoffs, and a joint model cannot tell them apart.
_REACH = 1.5
_GAP_ROUNDS = 5
_PASSES, _SUBSET_SIZE = 100, 10
# A knockoff is unfaithful if its correlation with another variable falls this far short, beyond chance.
_SHORTFALL = 0.3

# Knockoff columns x rows, and the levels of the knockoffs of wide factors.
Knockoffs = tuple[Floats, dict[int, Ints]]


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
    chain = run_chain(doubled, latent, _SUBSET_SIZE, _PASSES, int(rng.integers(2**63)))
    first, second = chain.running[-1].reshape(2, -1)
    return np.where(swapped, second - first, first - second)[design.free]


def unfaithful(design: SelectionDesign, construction: ModelX, variables: Ints, seed: int) -> Ints:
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
    prints = np.abs(np.nan_to_num(design.table.columns) @ direction).round(7)
    _, kinds, counts = np.unique(prints, axis=0, return_inverse=True, return_counts=True)
    return np.unique(design.owners[counts[kinds.ravel()] > 1])
