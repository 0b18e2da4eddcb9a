"""The built-in selection procedures, each applied to a whole stack of regression instances at once."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sparsemble._kernels.instances import ColumnTable, fold_moments
from sparsemble._kernels.lasso_path import cross_validated_lasso
from sparsemble._kernels.linear_algebra import COLLINEAR
from sparsemble._kernels.stepwise_criterion import stepwise_search
from sparsemble._solvers.selection.knockoffs import fixed_x_entries, knockoff_filter, per_variable, signed_max
from sparsemble._typing import Bools, Floats, Ints


@dataclass(frozen=True)
class Instances:
    """Subsets of a table with equally many columns, of which the first `n_forced` are never judged.

    After those, variable v of subset b owns the columns from ``bounds[b, v]`` up to ``bounds[b, v + 1]``.
    """

    table: ColumnTable
    columns: Ints
    bounds: Ints
    n_forced: int
    impute: bool

    def moments(self, n_folds: int, rng: np.random.Generator) -> Floats:
        """Return the cross-products of the constant, the columns and y, by subset and random fold."""
        count, width = self.columns.shape
        moments = np.empty((count, n_folds, width + 2, width + 2))
        fold_moments(self.table, self.columns, self.impute, rng, moments)
        return moments

    def no_columns(self, fitted: Bools) -> Bools:
        """Return an empty selection among the judged columns of the fitted subsets."""
        return np.zeros((fitted.sum(), self.columns.shape[1] - self.n_forced), dtype=bool)


class Rule(Protocol):
    """A selection procedure for small instances."""

    @property
    def description(self) -> str:
        """The procedure in words."""

    @property
    def min_variables(self) -> int:
        """The fewest variables among which any can be selected."""

    def rows_needed(self, n_judged: int, n_forced: int) -> int:
        """Return the fewest rows on which that many columns can be judged."""

    def apply(self, instances: Instances, rng: np.random.Generator) -> tuple[Bools, Bools]:
        """Return which subsets could be fitted and, for each of those, which variables are selected."""


def _has_rows(rule: Rule, instances: Instances, totals: Floats) -> Bools:
    n_judged = instances.columns.shape[1] - instances.n_forced
    return totals[:, 0, 0] >= rule.rows_needed(n_judged, instances.n_forced)


@dataclass(frozen=True)
class LassoRule:
    """The lasso at the penalty with the least cross-validated error."""

    n_folds: int
    description = "the cross-validated lasso"
    min_variables = 1

    def rows_needed(self, n_judged: int, n_forced: int) -> int:
        """Return the fewest rows on which that many columns can be judged."""
        return max(self.n_folds, n_forced + 4)

    def apply(self, instances: Instances, rng: np.random.Generator) -> tuple[Bools, Bools]:
        """Return which subsets could be fitted and, for each of those, which variables are selected."""
        moments = instances.moments(self.n_folds, rng)
        totals = moments.sum(axis=1)
        fitted = _has_rows(self, instances, totals)
        selected = instances.no_columns(fitted)
        cross_validated_lasso(moments[fitted], totals[fitted], instances.n_forced + 1, selected)
        return fitted, per_variable(np.logical_or, selected, instances.bounds[fitted])


@dataclass(frozen=True)
class StepwiseRule:
    """Stepwise regression in both directions."""

    criterion: str
    min_variables = 1

    @property
    def description(self) -> str:
        """The procedure in words."""
        return f"stepwise selection by {self.criterion.upper()}"

    def rows_needed(self, n_judged: int, n_forced: int) -> int:
        """Return the fewest rows on which that many columns can be judged."""
        return n_forced + 4

    def apply(self, instances: Instances, rng: np.random.Generator) -> tuple[Bools, Bools]:
        """Return which subsets could be fitted and, for each of those, which variables are selected."""
        totals = instances.moments(1, rng)[:, 0]
        fitted = _has_rows(self, instances, totals)
        totals, bounds, selected = totals[fitted], instances.bounds[fitted], instances.no_columns(fitted)
        costs = np.log(totals[:, 0, 0]) if self.criterion == "bic" else np.full(len(totals), 2.0)
        stepwise_search(totals, instances.n_forced + 1, bounds, costs, selected)
        return fitted, per_variable(np.logical_or, selected, bounds)


@dataclass(frozen=True)
class KnockoffRule:
    """The fixed-X knockoff filter. It cannot fit collinear columns."""

    fdr: float
    offset: int

    @property
    def description(self) -> str:
        """The procedure in words."""
        return f"the knockoff filter at a level of {self.fdr:g}, with an offset of {self.offset},"

    @property
    def min_variables(self) -> int:
        """The fewest variables among which any can be selected."""
        return max(math.ceil(round(self.offset / self.fdr, 9)), 1)

    def rows_needed(self, n_judged: int, n_forced: int) -> int:
        """Return the fewest rows on which that many columns can be judged."""
        return 2 * n_judged + n_forced + 1

    def apply(self, instances: Instances, rng: np.random.Generator) -> tuple[Bools, Bools]:
        """Return which subsets could be fitted and, for each of those, which variables are selected."""
        totals = instances.moments(1, rng)[:, 0]
        moments = _partial_correlations(totals, instances.n_forced + 1)
        eigenvalues, axes = np.linalg.eigh(moments[:, :-1, :-1])
        fitted = _has_rows(self, instances, totals) & (eigenvalues[:, 0] > 100 * COLLINEAR)
        freedom = totals[fitted, 0, 0] - instances.columns.shape[1] - 1
        entries = fixed_x_entries(moments[fitted], eigenvalues[fitted], axes[fitted], freedom, rng)
        return fitted, knockoff_filter(signed_max(entries, instances.bounds[fitted]), self.fdr, self.offset)


def _partial_correlations(totals: Floats, n_fixed: int) -> Floats:
    """Return the correlations of the other columns given the first few. A spent column's are all zero."""
    floor, moments = COLLINEAR * totals[:, :1, 0], totals
    for _ in range(n_fixed):
        pivots, rest = moments[:, :1, 0], moments[:, 1:, 0]
        slopes = rest / np.where(pivots > floor, pivots, np.inf)
        moments = moments[:, 1:, 1:] - slopes[:, :, np.newaxis] * rest[:, np.newaxis]
    squares = np.diagonal(moments, axis1=1, axis2=2)
    norms = np.sqrt(np.where(squares > floor, squares, np.inf))
    return moments / norms[:, :, np.newaxis] / norms[:, np.newaxis]
