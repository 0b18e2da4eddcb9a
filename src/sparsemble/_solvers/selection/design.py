"""The training data as the kernels of selection read it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sparsemble._design.matrix import CompactColumns, has_gaps, transposed
from sparsemble._design.problem import TrainingData
from sparsemble._design.scaling import Scaling, standardise
from sparsemble._kernels.instances import ColumnTable
from sparsemble._kernels.linear_algebra import COLLINEAR
from sparsemble._outcomes import Response
from sparsemble._outcomes.latent import is_light_tailed
from sparsemble._outcomes.numbers import Gaussian
from sparsemble._typing import Bools, Floats, Ints

# The sampler gives a factor with more levels a random intercept for each, with a variance of its own.
MAX_NARROW_LEVELS = 25
# Contrasts that agree to this many decimals are tied.
_DIGITS = 9
# Gaps are drawn in a column that lacks at most this share, or else has this many values.
_MOST_DRAWN, _MANY_VALUES = 0.5, 50


@dataclass(frozen=True)
class SelectionDesign:
    """Standardised columns with their gaps, grouped by variable, and the outcome's linear responses.

    A factor's indicators give way to uncorrelated contrasts, ``indicators @ contrasts[variable]``, so that
    no level is special. A constant or almost empty variable has no column, and is neither free nor forced.
    """

    data: TrainingData
    # The response of the table's rows. Those are the data's own or, for matched sets, contrasts of them.
    response: Response
    table: ColumnTable
    free: Ints
    forced: Ints
    contrasts: dict[int, Floats]
    # Each row's level of each factor that has many. A gap is a level of its own.
    level_codes: dict[int, Ints]
    x_scaling: Scaling
    # A sampler's draws of the gaps of `narrow_table`, once it has run.
    gap_draws: tuple[Floats, ...] = ()
    # The table of the data's own rows, if it is another.
    row_table: ColumnTable | None = None
    # The outcome's own responses in terms of the table's, if those are mixtures of them.
    unmixing: Floats | None = None

    @classmethod
    def build(cls, data: TrainingData) -> Self:
        """Return the design of the data."""
        owners, n_variables, response = data.encoding.owners, len(data.encoding.names), data.response
        problem = data.standardised()
        Z, usable = problem.X, problem.x_scaling.scale > 0
        contrasts, level_codes = {}, {}
        for variable in np.flatnonzero(np.bincount(owners, usable, n_variables) > 1).tolist():
            levels = np.flatnonzero(usable & (owners == variable))
            if len(levels) > MAX_NARROW_LEVELS and not (response.is_matched or response.is_weighted):
                own_levels = len(levels) + np.arange(len(Z))
                level_codes[variable] = np.where(
                    np.isnan(Z[:, levels[0]]), own_levels, data.X[:, levels].argmax(axis=1)
                )
            contrasts[variable] = basis = _uncorrelated_contrasts(Z[:, levels])
            problem.dense[:, levels[: basis.shape[1]]] = Z[:, levels] @ basis
            usable[levels[basis.shape[1] :]] = False
        starts = np.searchsorted(owners[usable], np.arange(n_variables + 1))
        y = standardised_rows(response.outcome.linear_responses(response))
        if has_gaps(Z):
            _fill_emptiest(problem.dense, usable)
        present = np.flatnonzero(np.diff(starts))
        is_forced = np.isin(present, data.forced_variables)
        design = cls(
            data=data,
            response=response,
            table=column_table(transposed(Z, np.flatnonzero(usable)), y, starts),
            free=present[~is_forced],
            forced=present[is_forced],
            contrasts=contrasts,
            level_codes=level_codes,
            x_scaling=problem.x_scaling,
        )
        if response.is_matched:
            return design._within_sets()
        return design.weighted() if response.is_weighted else design

    def weighted(self) -> Self:
        """Return the design whose least squares are the weighted ones of the response's normal scores."""
        response = self.response
        y = response.outcome.latent(response).scores
        if response.outcome.may_be_normal and is_light_tailed(response.values):
            y = self.table.y
        y, roots = y - (y @ response.shares)[:, np.newaxis], np.sqrt(response.weights)
        y, columns = standardised_rows(y * roots), standardised_rows(self.table.columns * roots)
        table = column_table(columns, y, self.table.starts)
        return replace(self, table=table, row_table=self.table)

    @property
    def least_squares_name(self) -> str:
        """What a model of the table's own responses is called."""
        return "weighted least squares" if self.response.is_weighted else "normal"

    @property
    def n_effective(self) -> float:
        """The number of rows that these are worth, given their weights (Kish)."""
        return (
            float(1 / (self.response.shares @ self.response.shares))
            if self.response.is_weighted
            else self.n_rows
        )

    def _within_sets(self) -> Self:
        """Return the design with n - 1 independent contrasts in place of each matched set's n centred rows.

        The rows themselves would count each difference more than once. The contrasts are those of the
        reflection that takes the set's mean to its last row, and so keep each gap in its own place.
        """
        sets, stacked = self.response.stratum_codes, np.vstack([self.table.y, self.table.columns])
        sizes, lasts = np.bincount(sets)[sets], np.zeros(sets.max() + 1, dtype=np.int64)
        lasts[sets] = np.arange(len(sets))
        stacked[0] -= np.bincount(sets, stacked[0])[sets] / sizes
        contrasts = stacked - np.nan_to_num(stacked[:, lasts[sets]]) / (1 + np.sqrt(sizes))
        contrasts = np.delete(contrasts, lasts[np.unique(sets)], axis=1)
        # A contrast's sign is free. Were the case always first, the response would be constant.
        contrasts[:, np.argsort(contrasts[0].round(_DIGITS), kind="stable")[::2]] *= -1
        y, columns = np.split(standardised_rows(contrasts), [1])
        table, response = column_table(columns, y, self.table.starts), Gaussian().coded(y[0].round(_DIGITS))
        return replace(self, response=response, table=table, row_table=self.table)

    @property
    def by_row(self) -> Self:
        """The design of the data's own rows."""
        if self.row_table is None:
            return self
        return replace(self, response=self.data.response, table=self.row_table, gap_draws=(), row_table=None)

    @property
    def n_rows(self) -> int:
        """The number of samples."""
        return len(self.response)

    @property
    def has_gaps(self) -> bool:
        """Whether any cell is missing."""
        return len(self.table.gap_rows) > 0

    @property
    def is_compact(self) -> bool:
        """Whether the columns are dense only a few at a time."""
        return isinstance(self.table.columns, CompactColumns)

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
        ends, is_factor = np.cumsum(self.widths[variables]), np.isin(variables, list(self.contrasts))
        bounds = np.column_stack([ends - self.widths[variables], ends])[is_factor]
        parts = np.split(coefs, bounds.ravel(), axis=-1)
        for position, variable in enumerate(variables[is_factor].tolist()):
            parts[2 * position + 1] = parts[2 * position + 1] @ self.contrasts[variable].T
        present = variables[self.widths[variables] > 0]
        sources = np.flatnonzero(np.isin(self.data.encoding.owners, present) & (self.x_scaling.scale > 0))
        return sources, np.concatenate(parts, axis=-1) / self.x_scaling.scale[sources]


def column_table(columns: Floats, y: Floats, starts: Ints) -> ColumnTable:
    """Return the table of these columns x rows, with the places of their gaps."""
    if isinstance(columns, CompactColumns):
        return ColumnTable(columns, y, starts, np.zeros(len(columns) + 1, np.int64), np.empty(0, np.int64))
    columns = np.ascontiguousarray(columns)
    gap_columns, gap_rows = np.nonzero(np.isnan(columns))
    gap_starts = np.searchsorted(gap_columns, np.arange(len(columns) + 1))
    return ColumnTable(columns, y, starts, gap_starts, np.ascontiguousarray(gap_rows))


def standardised_rows(rows: Floats) -> Floats:
    """Return each row at mean 0 and variance 1, or as zeros if it is constant."""
    return standardise(rows.T)[0].T.copy()


def _fill_emptiest(Z: Floats, usable: Bools) -> None:
    """Give the mean to the gaps of standardised columns that are mostly empty, in place.

    Draws of so many gaps, given the response, would let any such column imitate it.
    """
    gaps = np.isnan(Z)
    for j in np.flatnonzero(
        usable & (gaps.mean(axis=0) > _MOST_DRAWN) & ((~gaps).sum(axis=0) < _MANY_VALUES)
    ):
        Z[gaps[:, j], j] = 0.0


def _uncorrelated_contrasts(indicators: Floats) -> Floats:
    observed = indicators[~np.isnan(indicators[:, 0])]
    variances, axes = np.linalg.eigh(observed.T @ observed / len(observed))
    kept = variances > COLLINEAR
    return axes[:, kept] / np.sqrt(variances[kept])
