"""Selection within random subsets of the variables, a whole stack of them at once."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from sparsemble._kernels.instances import ColumnTable, fold_moments, gather_instance, imputed_instance
from sparsemble._kernels.lasso_path import cross_validated_lasso
from sparsemble._kernels.linear_algebra import COLLINEAR
from sparsemble._kernels.stepwise_criterion import stepwise_search
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._solvers.selection.knockoffs import fixed_x_entries, knockoff_filter, per_variable, signed_max
from sparsemble._typing import Bools, Floats, Ints
from sparsemble.exceptions import SettingError

# A stack of instances is bounded in time (rows times cross-products) and in memory (cross-products).
_STACK_WORK = 200_000_000
_STACK_MOMENTS = 250_000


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


class Rule(ABC):
    """A selection procedure for small instances."""

    @property
    @abstractmethod
    def description(self) -> str:
        """The procedure in words."""

    @property
    def min_variables(self) -> int:
        """The fewest variables among which any can be selected."""
        return 1

    def check_size(self, count: int) -> None:
        """Raise an error if the rule could never select any of that many variables."""
        if count < self.min_variables:
            raise SettingError(
                f"Knockoffs with offset=1 select at least {self.min_variables} variables or none at this "
                f"fdr, and would choose among {count}. Use a higher fdr or more variables at a time; or "
                "offset=0, which gives up the bound on false discoveries."
            )

    def rows_needed(self, n_judged: int, n_forced: int) -> int:
        """Return the fewest rows on which that many columns can be judged."""
        return n_forced + 4

    @abstractmethod
    def apply(self, instances: Instances, rng: np.random.Generator) -> tuple[Bools, Bools]:
        """Return which subsets could be fitted and, for each of those, which variables are selected."""

    def _start(self, instances: Instances, totals: Floats) -> tuple[Bools, Bools]:
        """Return which subsets have enough rows, and an empty selection among the columns of those."""
        n_judged = instances.columns.shape[1] - instances.n_forced
        fitted = totals[:, 0, 0] >= self.rows_needed(n_judged, instances.n_forced)
        return fitted, np.zeros((fitted.sum(), n_judged), dtype=bool)


@dataclass(frozen=True)
class LassoRule(Rule):
    """The lasso at the penalty with the least cross-validated error."""

    n_folds: int
    description = "the cross-validated lasso"

    def rows_needed(self, n_judged: int, n_forced: int) -> int:
        return max(self.n_folds, n_forced + 4)

    def apply(self, instances: Instances, rng: np.random.Generator) -> tuple[Bools, Bools]:
        moments = instances.moments(self.n_folds, rng)
        totals = moments.sum(axis=1)
        fitted, selected = self._start(instances, totals)
        cross_validated_lasso(moments[fitted], totals[fitted], instances.n_forced + 1, selected)
        return fitted, per_variable(np.logical_or, selected, instances.bounds[fitted])


@dataclass(frozen=True)
class StepwiseRule(Rule):
    """Stepwise regression in both directions."""

    criterion: str

    @property
    def description(self) -> str:
        return f"stepwise selection by {self.criterion.upper()}"

    def apply(self, instances: Instances, rng: np.random.Generator) -> tuple[Bools, Bools]:
        totals = instances.moments(1, rng)[:, 0]
        fitted, selected = self._start(instances, totals)
        totals, bounds = totals[fitted], instances.bounds[fitted]
        costs = np.log(totals[:, 0, 0]) if self.criterion == "bic" else np.full(len(totals), 2.0)
        stepwise_search(totals, instances.n_forced + 1, bounds, costs, selected)
        return fitted, per_variable(np.logical_or, selected, bounds)


@dataclass(frozen=True)
class KnockoffRule(Rule):
    """The fixed-X knockoff filter. It cannot fit collinear columns."""

    fdr: float
    offset: int

    @property
    def description(self) -> str:
        return f"the knockoff filter at a level of {self.fdr:g}, with an offset of {self.offset},"

    @property
    def min_variables(self) -> int:
        return max(math.ceil(round(self.offset / self.fdr, 9)), 1)

    def rows_needed(self, n_judged: int, n_forced: int) -> int:
        return 2 * n_judged + n_forced + 1

    def apply(self, instances: Instances, rng: np.random.Generator) -> tuple[Bools, Bools]:
        totals = instances.moments(1, rng)[:, 0]
        moments = _partial_correlations(totals, instances.n_forced + 1)
        eigenvalues, axes = np.linalg.eigh(moments[:, :-1, :-1])
        fitted = self._start(instances, totals)[0] & (eigenvalues[:, 0] > 100 * COLLINEAR)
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


@dataclass(frozen=True)
class CustomRule(Rule):
    """Gives a scikit-learn selector or a function the complete columns, forced ones first, and `y`."""

    procedure: Any
    y: NDArray[Any]
    description = "a selector of our own"

    def rows_needed(self, n_judged: int, n_forced: int) -> int:
        return n_forced + 3

    def apply(self, instances: Instances, rng: np.random.Generator) -> tuple[Bools, Bools]:
        fitted = np.zeros(len(instances.columns), dtype=bool)
        selected = np.zeros(instances.columns.shape, dtype=bool)
        for index, columns in enumerate(instances.columns):
            try:
                selected[index], fitted[index] = self.select(instances, columns, rng), True
            except SettingError:
                raise
            except ValueError:
                # The usual complaint about too few rows or a singular matrix.
                continue
        return fitted, per_variable(
            np.logical_or, selected[fitted, instances.n_forced :], instances.bounds[fitted]
        )

    def select(self, instances: Instances, columns: Ints, rng: np.random.Generator) -> Bools:
        """Return the columns that the procedure selects in one instance."""
        table = instances.table
        instance = (
            imputed_instance(table, columns, rng) if instances.impute else gather_instance(table, columns)
        )
        complete = ~np.isnan(instance).any(axis=1)
        X, y = instance[complete, 1 : 1 + len(columns)], self.y[complete]
        if len(y) < self.rows_needed(len(columns), instances.n_forced):
            raise ValueError(f"The subset has {len(y)} complete rows.")
        if not hasattr(self.procedure, "get_support"):
            return _as_mask(self.procedure(X, y), len(columns))
        selector = clone(self.procedure)
        unseeded = [name for name, value in selector.get_params().items() if _is_open_seed(name, value)]
        selector.set_params(**{name: int(rng.integers(2**31)) for name in unseeded})
        return selector.fit(X, y).get_support()


def _is_open_seed(name: str, value: Any) -> bool:
    return name.rpartition("__")[2] == "random_state" and value is None


def _as_mask(answer: Any, width: int) -> Bools:
    values = np.asarray(answer)
    if values.dtype == bool and values.shape == (width,):
        return values
    is_positions = values.ndim == 1 and (not len(values) or values.dtype.kind in "iu")
    if not is_positions or len(np.unique(values)) < len(values) or not np.isin(values, range(width)).all():
        raise SettingError(
            f"The selector returned {answer!r} for {width} columns. Have it return a boolean for each "
            "column, or the distinct positions of those that it selects."
        )
    return np.isin(np.arange(width), values)


def draw_subsets(variables: Ints, size: int, count: int, rng: np.random.Generator) -> Ints:
    """Return `count` subsets as rows: the blocks of successive random partitions of the variables.

    All variables are then drawn about equally often. A partition's last block is topped up from its first.
    """
    per_partition = -(-len(variables) // size)
    orders = np.tile(variables, (-(-count // per_partition), 1))
    rng.permuted(orders, axis=1, out=orders)
    return np.hstack([orders, orders[:, : -len(variables) % size]]).reshape(-1, size)[:count]


def as_instances(design: SelectionDesign, subsets: Ints, impute: bool) -> Instances:
    """Return the instances of subsets that have equally many columns."""
    forced = np.tile(design.columns_of(design.forced), (len(subsets), 1))
    columns = np.hstack([forced, design.columns_of(subsets.ravel()).reshape(len(subsets), -1)])
    bounds = np.pad(np.cumsum(design.widths[subsets], axis=1), ((0, 0), (1, 0)))
    return Instances(design.table, columns, bounds, forced.shape[1], impute)


def complete_rows(design: SelectionDesign, subsets: Ints) -> Ints:
    """Return the number of rows in which each subset, and the forced variables, have no gap."""
    present = np.flatnonzero(design.widths)
    observed = np.zeros((len(design.widths), -(-design.n_rows // 8)), dtype=np.uint8)
    observed[present] = np.packbits(~np.isnan(design.table.columns)[design.table.starts[present]], axis=1)
    observed &= np.bitwise_and.reduce(observed[design.forced], axis=0)
    parts = np.array_split(subsets, 1 + subsets.size * design.n_rows // _STACK_WORK)
    shared = (np.bitwise_and.reduce(observed[part], axis=1) for part in parts)
    return np.concatenate([np.bitwise_count(rows).sum(axis=1, dtype=np.int64) for rows in shared])


def judge_subsets(
    design: SelectionDesign, rule: Rule, impute: bool, task: tuple[Ints, int]
) -> tuple[Bools, Bools]:
    """Return which of the task's subsets could be fitted, and which variables of each were selected."""
    subsets, rng = task[0], np.random.default_rng(task[1])
    fitted, selected = np.zeros(len(subsets), dtype=bool), np.zeros(subsets.shape, dtype=bool)
    widths = design.widths[subsets].sum(axis=1) + design.widths[design.forced].sum() + 2
    for width in np.unique(widths):
        alike = np.flatnonzero(widths == width)
        step = max(min(_STACK_MOMENTS, _STACK_WORK // design.n_rows) // width**2, 1)
        for stack in np.split(alike, range(step, len(alike), step)):
            fitted[stack], choices = rule.apply(as_instances(design, subsets[stack], impute), rng)
            selected[stack[fitted[stack]]] = choices
    return fitted, selected
