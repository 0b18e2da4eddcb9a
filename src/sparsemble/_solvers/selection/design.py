"""The training data as the selectors see it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.recipe import ColumnRecipe
from sparsemble._design.scaling import Scaling, standardise
from sparsemble._kernels.instances import ColumnTable
from sparsemble._kernels.sweep import COLLINEAR
from sparsemble._typing import Floats, Ints

# With fewer values than this, and under half of them, a column's imputations could mimic anything.
MIN_OBSERVED = 10


@dataclass(frozen=True)
class SelectionDesign:
    """Standardised columns with their gaps, grouped by variable.

    A factor's indicators give way to uncorrelated contrasts, ``indicators @ contrasts[variable]``, so that
    no level is special. A constant or almost empty variable has no column, and is neither free nor forced.
    """

    table: ColumnTable
    free: Ints
    forced: Ints
    contrasts: dict[int, Floats]
    # The variable behind each column of the design matrix that this was built from.
    source_owners: Ints
    x_scaling: Scaling
    y_scaling: Scaling

    @classmethod
    def build(cls, X: Floats, y: Floats, recipe: ColumnRecipe, forced: Ints) -> Self:
        """Return the design of a matrix that `recipe` encoded."""
        owners, n_variables = recipe.owners, len(recipe.names)
        Z, x_scaling = standardise(X)
        response, y_scaling = standardise(y[:, np.newaxis])
        observed = len(Z) - np.count_nonzero(np.isnan(Z), axis=0)
        usable, contrasts = (x_scaling.scale > 0) & (observed >= min(MIN_OBSERVED, len(Z) / 2)), {}
        for variable in np.flatnonzero(np.bincount(owners, usable, n_variables) > 1).tolist():
            levels = np.flatnonzero(usable & (owners == variable))
            contrasts[variable] = basis = _uncorrelated_contrasts(Z[:, levels])
            Z[:, levels[: basis.shape[1]]] = Z[:, levels] @ basis
            usable[levels[basis.shape[1] :]] = False
        columns = np.ascontiguousarray(Z.T[usable])
        starts = np.searchsorted(owners[usable], np.arange(n_variables + 1))
        gap_columns, gap_rows = np.nonzero(np.isnan(columns))
        gap_starts = np.searchsorted(gap_columns, np.arange(len(columns) + 1))
        table = ColumnTable(columns, response.ravel(), starts, gap_starts, np.ascontiguousarray(gap_rows))
        present = np.flatnonzero(np.diff(starts))
        is_forced = np.isin(present, forced)
        return cls(table, present[~is_forced], present[is_forced], contrasts, owners, x_scaling, y_scaling)

    @property
    def n_rows(self) -> int:
        """The number of samples."""
        return len(self.table.y)

    @property
    def has_gaps(self) -> bool:
        """Whether any cell is missing."""
        return len(self.table.gap_rows) > 0

    @property
    def offers_choice(self) -> bool:
        """Whether the response varies, and some variable that varies is free to be selected."""
        return bool(len(self.free) and self.y_scaling.scale[0])

    @cached_property
    def widths(self) -> Ints:
        """The number of columns of each variable."""
        return np.diff(self.table.starts)

    @cached_property
    def owners(self) -> Ints:
        """The variable behind each column."""
        return np.repeat(np.arange(len(self.widths)), self.widths)

    def columns_of(self, variables: Ints) -> Ints:
        """Return the columns of these variables, in their order."""
        widths = self.widths[variables]
        offsets = self.table.starts[variables] - (np.cumsum(widths) - widths)
        return np.repeat(offsets, widths) + np.arange(widths.sum())

    def in_original_units(self, variables: Ints, coefs: Floats, intercept: float) -> LinearModels:
        """Return a model of the columns of these variables, which are sorted, as one of the data as given."""
        parts = np.split(coefs, np.cumsum(self.widths[variables]))
        for position, variable in enumerate(variables.tolist()):
            if variable in self.contrasts:
                parts[position] = self.contrasts[variable] @ parts[position]
        sources = np.flatnonzero(np.isin(self.source_owners, variables) & (self.x_scaling.scale > 0))
        y_scale = self.y_scaling.scale
        coefs = np.concatenate(parts) * y_scale / self.x_scaling.scale[sources]
        intercepts = self.y_scaling.mean + y_scale * intercept - coefs @ self.x_scaling.mean[sources]
        return LinearModels(sources, coefs[np.newaxis, np.newaxis], intercepts[np.newaxis])


def _uncorrelated_contrasts(indicators: Floats) -> Floats:
    observed = indicators[~np.isnan(indicators[:, 0])]
    variances, axes = np.linalg.eigh(observed.T @ observed / len(observed))
    kept = variances > COLLINEAR
    return axes[:, kept] / np.sqrt(variances[kept])
