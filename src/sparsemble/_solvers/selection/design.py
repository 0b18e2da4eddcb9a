"""The training data as the selectors see it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from sparsemble._design.recipe import ColumnRecipe
from sparsemble._design.scaling import Scaling, standardise
from sparsemble._design.uninformative import MIN_OBSERVED
from sparsemble._families import Response
from sparsemble._kernels.instances import ColumnTable
from sparsemble._kernels.sweep import COLLINEAR
from sparsemble._typing import Floats, Ints

# The sampler gives a factor with more levels a random intercept for each, with a variance of its own.
MAX_NARROW_LEVELS = 25
# A cell is gross if it lies outside its column's middle nine tenths by this many times their range.
_GROSS = 3.0


@dataclass(frozen=True)
class SelectionData:
    """A matrix that `recipe` encoded, its response, the forced variables, and each row's subject."""

    X: Floats
    response: Response
    recipe: ColumnRecipe
    forced: Ints
    subjects: Ints | None = None

    def take(self, rows: Ints) -> Self:
        """Return the data of some rows."""
        subjects = None if self.subjects is None else pd.factorize(self.subjects[rows])[0]
        return replace(self, X=self.X[rows], response=self.response.take(rows), subjects=subjects)

    def without_gross_cells(self) -> Self:
        """Return the data with each gross cell at the edge of its column's middle, or itself if none is."""
        X = self.X
        ordered, observed = np.sort(X, axis=0), np.count_nonzero(~np.isnan(X), axis=0)
        outer = np.minimum(-(-observed // 20), len(X) - 1)
        low, high = np.take_along_axis(
            ordered, np.array([outer, np.maximum(observed - 1 - outer, 0)]), axis=0
        )
        # A column that is nearly all one value, as a rare variant is, has no scale to judge by.
        can_judge = (high > low) & (observed >= MIN_OBSERVED)
        can_judge &= ~np.isin(self.recipe.owners, list(self.recipe.levels))
        reach = np.where(can_judge, _GROSS * (high - low), np.inf)
        is_gross = (low - reach > X) | (high + reach < X)
        return replace(self, X=np.where(is_gross, np.clip(X, low, high), X)) if is_gross.any() else self

    def cells_changed_from(self, other: Self) -> Ints:
        """Return the number of each variable's cells that differ from another version's."""
        changed = np.count_nonzero((self.X != other.X) & ~np.isnan(self.X), axis=0)
        return np.bincount(self.recipe.owners, changed, len(self.recipe.names)).astype(np.int64)

    @property
    def has_one_response_each(self) -> bool:
        """Whether there are subjects, and the rows of each share one response."""
        if self.subjects is None:
            return False
        firsts = np.unique(self.subjects, return_index=True)[1]
        return np.array_equal(self.response.values[firsts][self.subjects], self.response.values)

    def by_subject(self) -> Self:
        """Return a row of means for each subject if its rows share one response, and else the same data.

        Random intercepts would read the lack of any slope within subjects as proof of no effect.
        """
        if self.subjects is None or not self.has_one_response_each:
            return self
        firsts = np.unique(self.subjects, return_index=True)[1]
        members = sparse.csr_array((np.ones(len(self.X)), (self.subjects, np.arange(len(self.X)))))
        sums, counts = members @ np.nan_to_num(self.X), members @ ~np.isnan(self.X)
        means = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
        return replace(self, X=means, response=self.response.take(firsts), subjects=None)


@dataclass(frozen=True)
class SelectionDesign:
    """Standardised columns with their gaps, grouped by variable, and the family's linear responses.

    A factor's indicators give way to uncorrelated contrasts, ``indicators @ contrasts[variable]``, so that
    no level is special. A constant or almost empty variable has no column, and is neither free nor forced.
    """

    data: SelectionData
    table: ColumnTable
    free: Ints
    forced: Ints
    contrasts: dict[int, Floats]
    # Each row's level of each factor that has many. A gap is a level of its own.
    level_codes: dict[int, Ints]
    x_scaling: Scaling

    @classmethod
    def build(cls, data: SelectionData) -> Self:
        """Return the design of the data."""
        owners, n_variables, response = data.recipe.owners, len(data.recipe.names), data.response
        Z, x_scaling = standardise(data.X)
        usable = x_scaling.scale > 0
        contrasts, level_codes = {}, {}
        for variable in np.flatnonzero(np.bincount(owners, usable, n_variables) > 1).tolist():
            levels = np.flatnonzero(usable & (owners == variable))
            if len(levels) > MAX_NARROW_LEVELS:
                own_levels = len(levels) + np.arange(len(Z))
                level_codes[variable] = np.where(
                    np.isnan(Z[:, levels[0]]), own_levels, data.X[:, levels].argmax(axis=1)
                )
            contrasts[variable] = basis = _uncorrelated_contrasts(Z[:, levels])
            Z[:, levels[: basis.shape[1]]] = Z[:, levels] @ basis
            usable[levels[basis.shape[1] :]] = False
        starts = np.searchsorted(owners[usable], np.arange(n_variables + 1))
        y = standardised_rows(response.family.linear_responses(response.values))
        present = np.flatnonzero(np.diff(starts))
        is_forced = np.isin(present, data.forced)
        return cls(
            data=data,
            table=column_table(Z.T[usable], y, starts),
            free=present[~is_forced],
            forced=present[is_forced],
            contrasts=contrasts,
            level_codes=level_codes,
            x_scaling=x_scaling,
        )

    @property
    def response(self) -> Response:
        """The response as its family codes it."""
        return self.data.response

    @property
    def n_rows(self) -> int:
        """The number of samples."""
        return len(self.response)

    @property
    def has_gaps(self) -> bool:
        """Whether any cell is missing."""
        return len(self.table.gap_rows) > 0

    @property
    def can_learn(self) -> bool:
        """Whether the response varies, and so does some variable."""
        return bool(self.table.y.any() and len(self.table.columns))

    @property
    def offers_choice(self) -> bool:
        """Whether the response varies, and some variable that varies is free to be selected."""
        return self.can_learn and len(self.free) > 0

    @cached_property
    def widths(self) -> Ints:
        """The number of columns of each variable."""
        return np.diff(self.table.starts)

    @cached_property
    def owners(self) -> Ints:
        """The variable behind each column."""
        return np.repeat(np.arange(len(self.widths)), self.widths)

    @cached_property
    def narrow(self) -> Ints:
        """The variables other than the factors of many levels."""
        return np.setdiff1d(np.arange(len(self.widths)), list(self.level_codes))

    @cached_property
    def narrow_table(self) -> ColumnTable:
        """The table in which only those have columns."""
        if not self.level_codes:
            return self.table
        kept = np.isin(self.owners, self.narrow)
        starts = np.searchsorted(self.owners[kept], np.arange(len(self.table.starts)))
        return column_table(self.table.columns[kept], self.table.y, starts)

    def columns_of(self, variables: Ints) -> Ints:
        """Return the columns of these variables, in their order."""
        widths = self.widths[variables]
        offsets = self.table.starts[variables] - (np.cumsum(widths) - widths)
        return np.repeat(offsets, widths) + np.arange(widths.sum())

    def with_responses(self, y: Floats) -> Self:
        """Return the design with other responses x rows in its table."""
        return replace(self, table=self.table._replace(y=standardised_rows(y)))

    def for_each_response(self) -> list[Self]:
        """Return a design for each of the linear responses, for a procedure that takes only one."""
        return [replace(self, table=self.table._replace(y=y[np.newaxis])) for y in self.table.y]

    def in_original_units(self, variables: Ints, coefs: Floats) -> tuple[Ints, Floats]:
        """Return the matrix's columns behind these sorted variables, and the coefficients as theirs."""
        parts = np.split(coefs, np.cumsum(self.widths[variables]), axis=-1)
        for position, variable in enumerate(variables.tolist()):
            if variable in self.contrasts:
                parts[position] = parts[position] @ self.contrasts[variable].T
        present = variables[self.widths[variables] > 0]
        sources = np.flatnonzero(np.isin(self.data.recipe.owners, present) & (self.x_scaling.scale > 0))
        return sources, np.concatenate(parts, axis=-1) / self.x_scaling.scale[sources]


def column_table(columns: Floats, y: Floats, starts: Ints) -> ColumnTable:
    """Return the table of these columns x rows, with the places of their gaps."""
    columns = np.ascontiguousarray(columns)
    gap_columns, gap_rows = np.nonzero(np.isnan(columns))
    gap_starts = np.searchsorted(gap_columns, np.arange(len(columns) + 1))
    return ColumnTable(columns, y, starts, gap_starts, np.ascontiguousarray(gap_rows))


def standardised_rows(rows: Floats) -> Floats:
    """Return each row at mean 0 and variance 1, or as zeros if it is constant."""
    return standardise(rows.T)[0].T.copy()


def _uncorrelated_contrasts(indicators: Floats) -> Floats:
    observed = indicators[~np.isnan(indicators[:, 0])]
    variances, axes = np.linalg.eigh(observed.T @ observed / len(observed))
    kept = variances > COLLINEAR
    return axes[:, kept] / np.sqrt(variances[kept])
