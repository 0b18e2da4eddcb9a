"""Independent chains of the conditioned subset sampler."""

from dataclasses import dataclass

import numpy as np

from sparsemble._kernels.instances import ColumnTable
from sparsemble._kernels.ridge_model import RidgeModel, add_columns, empty_model
from sparsemble._kernels.spike_slab import MIN_SLAB, Walk, update_slab, visit
from sparsemble._kernels.spike_slab_gaps import visit_with_gaps
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._typing import Floats, Ints

_N_CHECKPOINTS = 20


@dataclass(frozen=True)
class Chain:
    """Each variable's running frequency at each checkpoint, and the members after each counted pass."""

    running: Floats
    draws: list[Ints]


def checkpoints(n_passes: int) -> Ints:
    """Return the passes after which frequencies are recorded. The first fifth are not counted."""
    return np.unique(np.ceil(np.linspace(n_passes // 5, n_passes, _N_CHECKPOINTS + 1)[1:]).astype(np.int64))


def max_members(design: SelectionDesign) -> int:
    """Return the most variables that a model may hold: a quarter of the rows, unless all fit in half."""
    n_free = len(design.free)
    return n_free if 2 * n_free <= design.n_rows else max(design.n_rows // 4, 1)


def run_chain(design: SelectionDesign, subset_size: int, n_passes: int, seed: int) -> Chain:
    """Run one chain from the empty model."""
    recorded = checkpoints(n_passes).tolist()
    running, draws = np.zeros((len(recorded), len(design.widths))), []
    if not design.offers_choice:
        return Chain(running, [np.empty(0, dtype=np.int64)])
    rng = np.random.default_rng(seed)
    table = _completed(design.table, rng) if design.has_gaps else _compressed(design.table)
    model, walk = _start_model(design, table), _start_walk(design)
    n_free = len(design.free)
    # Any order is valid. That of memory is three times faster than a random one on a wide table.
    _reorder(walk, np.roll(design.free, rng.integers(n_free)))
    for done in range(1, n_passes + 1):
        if design.has_gaps:
            _reorder(walk, rng.permutation(walk.order))
            visit_with_gaps(model, table, walk, subset_size, rng)
        else:
            visit(model, table, walk, 0, n_free, rng)
        update_slab(model, table.columns, rng)
        if done == n_passes // 5:
            walk.probability_sums[:] = walk.visits[:] = 0.0
        elif done > n_passes // 5:
            draws.append(np.flatnonzero(walk.is_member))
        if done in recorded:
            running[recorded.index(done)] = walk.probability_sums / np.maximum(walk.visits, 1.0)
    return Chain(running, draws)


def _reorder(walk: Walk, order: Ints) -> None:
    walk.order[:] = order
    walk.places[order] = np.arange(len(order))


def _completed(table: ColumnTable, rng: np.random.Generator) -> ColumnTable:
    columns = table.columns.copy()
    columns[np.isnan(columns)] = rng.standard_normal(len(table.gap_rows))
    columns -= columns.mean(axis=1, keepdims=True)
    return table._replace(columns=columns)


def _compressed(table: ColumnTable) -> ColumnTable:
    """Return a tall table as a square one with the same inner products."""
    if len(table.y) < 4 * len(table.columns):
        return table
    factor = np.transpose(np.linalg.qr(np.vstack([table.columns, table.y]).T, mode="r"))
    return table._replace(columns=factor[:-1].copy(), y=factor[-1].copy())


def _start_model(design: SelectionDesign, table: ColumnTable) -> RidgeModel:
    # A full model still needs room to try one more variable.
    widest = np.sort(design.widths[design.free])[-(max_members(design) + 1) :]
    capacity = int(widest.sum() + design.widths[design.forced].sum())
    model = empty_model(table, design.n_rows, capacity, ridge=design.n_rows / (2 * MIN_SLAB))
    model.scalars["max_members"] = max_members(design)
    for variable in design.forced:
        add_columns(model, table.columns, table.starts[variable], table.starts[variable + 1])
    return model


def _start_walk(design: SelectionDesign) -> Walk:
    n_variables, singles = len(design.widths), design.free[design.widths[design.free] == 1]
    return Walk(
        order=design.free.copy(),
        places=np.zeros(n_variables, dtype=np.int64),
        is_member=np.zeros(n_variables, dtype=bool),
        owners=design.owners,
        is_single=np.isin(design.owners, singles),
        has_factors=len(singles) < len(design.free),
        probability_sums=np.zeros(n_variables),
        visits=np.zeros(n_variables),
    )
