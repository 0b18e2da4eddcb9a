"""The training data of a selector, and what is done to its cells and rows before they are judged."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from sparsemble._design.compact import CompactMatrix
from sparsemble._design.recipe import ColumnRecipe
from sparsemble._design.transformation import Step, Transformation
from sparsemble._design.transforms import Clip
from sparsemble._outcomes import Response
from sparsemble._solvers.selection import compact
from sparsemble._typing import Floats, Ints, Matrix


@dataclass(frozen=True)
class SelectionData:
    """A matrix that `recipe` encoded, its response, and the forced variables."""

    X: Matrix
    response: Response
    recipe: ColumnRecipe
    forced: Ints
    # What made X from the recipe's columns.
    transformation: Transformation = field(default_factory=Transformation)
    # The column of each cell that was clipped.
    gross_columns: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    @property
    def subjects(self) -> Ints | None:
        """The subject of each row, if there are any. Matched sets are conditioned on, and are no subjects."""
        return None if self.response.is_matched else self.response.groups

    @property
    def n_gross_cells(self) -> Ints:
        """The number of each variable's cells that were clipped."""
        return np.bincount(self.recipe.owners[self.gross_columns], minlength=len(self.recipe.names))

    @property
    def missing_shares(self) -> Floats:
        """The share of each variable's cells that are gaps. One that was set aside has only gaps."""
        shares, X = np.ones(len(self.recipe.names)), self.X
        shares[self.recipe.owners] = (
            compact.missing_shares(X) if isinstance(X, CompactMatrix) else np.isnan(X).mean(axis=0)
        )
        return shares

    @property
    def has_one_response_each(self) -> bool:
        """Whether there are subjects, and the rows of each share one response."""
        if self.subjects is None:
            return False
        firsts = np.unique(self.subjects, return_index=True)[1]
        return np.array_equal(self.response.observed[firsts][self.subjects], self.response.observed)

    def take(self, rows: Ints) -> Self:
        """Return the data of some rows."""
        return replace(self, X=self.X[rows], response=self.response.take(rows).renumbered())

    def prepared(self, asked: Transformation) -> Self:
        """Return the data transformed, as its own rows teach, and by subject where that is called for."""
        learnt, X = asked.learn(self.X, self.response.weights, np.arange(len(self.X)))
        return replace(self, X=X, transformation=learnt)._by_subject()

    def without_gross_cells(self) -> Self:
        """Return the data with each column clipped to the range of its sound cells, or itself if all are."""
        X, clip = self.X, Clip()
        numeric = np.flatnonzero(~np.isin(self.recipe.owners, list(self.recipe.levels)))
        limits, cells = np.empty((2, X.shape[1])), [np.empty((2, 0), dtype=np.int64)]
        blocks = compact.filled_blocks(X) if isinstance(X, CompactMatrix) else [(numeric, X[:, numeric])]
        for columns, block in blocks:
            low, high = limits[:, columns] = clip.learn(block, self.response.weights)
            rows, places = np.nonzero((block < low) | (block > high))
            cells.append(np.array([rows, columns[places]]))
        rows, columns = np.hstack(cells)
        if not len(rows):
            return self
        if isinstance(X, CompactMatrix):
            X = compact.clipped(X, rows, columns, limits[:, columns])
        else:
            X = X.copy()
            X[rows, columns] = clip.apply(X[rows, columns], limits[:, columns])
        step = Step(clip, clipped := np.unique(columns), limits[:, clipped])
        transformation = Transformation((*self.transformation.steps, step), self.recipe.column_names)
        return replace(self, X=X, transformation=transformation, gross_columns=columns)

    def _by_subject(self) -> Self:
        """Return a row of means for each subject if its rows share one response, and else the same data.

        Random intercepts would read the lack of any slope within subjects as proof of no effect.
        """
        if self.subjects is None or not self.has_one_response_each:
            return self
        firsts = np.unique(self.subjects, return_index=True)[1]
        members = sparse.csr_array((np.ones(len(self.X)), (self.subjects, np.arange(len(self.X)))))
        sums, counts = members @ np.nan_to_num(self.X), members @ ~np.isnan(self.X)
        means = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
        return replace(self, X=means, response=replace(self.response.take(firsts), groups=None))
