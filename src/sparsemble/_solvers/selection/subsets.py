"""Random subsets of the variables, and the tally of a selection procedure over them."""

import numpy as np

from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._solvers.selection.rules import Instances, Rule
from sparsemble._typing import Bools, Ints

# A stack of instances is bounded in time (rows times cross-products) and in memory (cross-products).
_STACK_WORK = 200_000_000
_STACK_MOMENTS = 250_000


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
