"""The moves of a spike-and-slab sampler: toggles, exchanges, the slab's width, and draws of gaps.

The sampler visits the places of an order of the variables. An exchange also swaps the two
variables' places, which makes it its own reverse, so that every move leaves the posterior unchanged.

Gaps are imputed subset by subset, and the response informs only those of the active columns. Were it linked
to every column, imputation would manufacture evidence for variables that do not matter.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from sparsemble._kernels.instances import ColumnTable, count_gaps, fit_precision, gather_instance, redraw_gaps
from sparsemble._kernels.jit import inlined, kernel
from sparsemble._kernels.ridge_model import (
    RidgeModel,
    add_columns,
    draw_coefficients,
    log_evidence,
    loss_without,
    position_of,
    project,
    reduced_rss,
    refit,
    remove_columns,
)
from sparsemble._typing import Bools, Floats, Ints

# The slab's variance, in units of the noise variance over n, is Pareto with index 1/2 on this range.
# The top keeps collinear columns, and a noise-free response, within the reach of double precision.
MIN_SLAB = 10.0
MAX_SLAB = 1e9
# The least squared partial correlation at which an exchange is tried. Below it toggles mix as well.
MIN_CLOSENESS = 0.1

# None in place of False lets Numba leave out the moves of factors, which are a third of its work.
HasFactors = Literal[True] | None


class Walk(NamedTuple):
    """Which variables are in the model, the order of visits, and the tally of the visits."""

    order: Ints
    places: Ints
    is_member: Bools
    owners: Ints
    # Whether a column is the only one of a variable that is free to leave.
    is_single: Bools
    probability_sums: Floats
    visits: Floats


@kernel
def _flip(model: RidgeModel, table: ColumnTable, walk: Walk, variable: int) -> None:
    """Move a variable in or out. Each call of this is compiled anew, which is why callers loop over one."""
    start, stop = table.starts[variable], table.starts[variable + 1]
    if walk.is_member[variable]:
        remove_columns(model, start, stop)
    else:
        add_columns(model, table.columns, start, stop)
    model.scalars[0].n_members += -1 if walk.is_member[variable] else 1
    walk.is_member[variable] = not walk.is_member[variable]


@inlined
def _swap_places(walk: Walk, first: int, second: int) -> None:
    order, places = walk.order, walk.places
    places[first], places[second] = places[second], places[first]
    order[places[first]], order[places[second]] = first, second


@inlined
def _closest_position(model: RidgeModel, pivot: float) -> int:
    """Return the position whose column is the partner of the one just projected, or -1 if it has none.

    Partners have a larger partial correlation with each other than with any other active column. The
    relation is symmetric, as an exchange needs.
    """
    size, inverse, projection = model.scalars[0].size, model.inverse, model.projection
    # Pivot times the inverse with the new column is pivot * inverse + projection projection'.
    k, closeness = -1, MIN_CLOSENESS
    for a in range(size):
        square = projection[a] * projection[a]
        if square > closeness * (pivot * inverse[a, a] + square):
            k, closeness = a, square / (pivot * inverse[a, a] + square)
    for a in range(size if k >= 0 else 0):
        entry = pivot * inverse[k, a] + projection[k] * projection[a]
        if a != k and entry**2 > projection[k] ** 2 * (pivot * inverse[a, a] + projection[a] ** 2):
            return -1
    return k


@inlined
def _evidence_ratio(model: RidgeModel, rss: float, determinant: float) -> float:
    """Return the evidence of a model with this RSS and relative determinant, over the present one."""
    state, spread = model.scalars[0], np.sqrt(determinant)
    ratio = np.exp(0.5 * state.freedom * np.log(state.rss / rss))
    for _ in range(len(model.coefs)):
        ratio /= spread
    return ratio


@kernel
def prior_odds(n_candidates: int, n_others: int) -> float:
    """Return the odds on a variable beside that many members. The share that matter is Beta(1, p)."""
    return (n_others + 1) / (2 * n_candidates - n_others - 1)


@inlined
def _exchange_odds(model: RidgeModel, k: int, pivot: float, gain: float) -> float:
    """Return the evidence with the column just projected in place of position k, over the present one."""
    state, squares = model.scalars[0], 0.0
    for c in range(len(model.coefs)):
        squares += (model.coefs[c, k] - model.projection[k] * model.with_residual[c] / pivot) ** 2
    determinant = pivot * model.inverse[k, k] + model.projection[k] ** 2
    rss = reduced_rss(state.rss, gain) + pivot * squares / determinant
    return _evidence_ratio(model, rss, determinant)


@kernel
def _exchange_factor(
    model: RidgeModel, table: ColumnTable, walk: Walk, variable: int, rng: Generator
) -> None:
    """Propose a variable in place of a random member, if either has several columns."""
    state, starts = model.scalars[0], table.starts
    skip, member = int(rng.random() * state.n_members), -1
    for a in range(state.size):
        member = walk.owners[model.active[a]]
        skip -= model.active[a] == starts[member] and walk.is_member[member]
        if skip < 0:
            break
    if skip >= 0 or (walk.is_single[starts[variable]] and walk.is_single[starts[member]]):
        return
    bar = log_evidence(model) + np.log(rng.random())
    # The last two flips undo the first two.
    for step in range(4):
        _flip(model, table, walk, variable if 1 <= step <= 2 else member)
        if step == 1 and log_evidence(model) > bar:
            _swap_places(walk, variable, member)
            return


@kernel
def visit(
    model: RidgeModel,
    table: ColumnTable,
    walk: Walk,
    has_factors: HasFactors,
    start: int,
    stop: int,
    rng: Generator,
) -> int:
    """Toggle the variable in each of these places and, if it ends outside, offer it a member's seat.

    Return the place reached. That is `stop`, unless a column enters whose rows are not in the table.
    """
    state, columns = model.scalars[0], table.columns
    clock = state.clock
    for place in range(start, stop):
        if state.clock != clock and not columns.shape[1]:
            return place
        variable = walk.order[place]
        j, was_member = table.starts[variable], walk.is_member[variable]
        n_others = state.n_members - was_member
        pivot = gain = against = 0.0
        if not walk.is_single[j]:
            if has_factors is not None:
                before = log_evidence(model)
                _flip(model, table, walk, variable)
                against = np.exp((log_evidence(model) - before) * (1.0 if was_member else -1.0))
        elif was_member:
            a = position_of(model, j)
            rss = state.rss + loss_without(model, a)
            against = _evidence_ratio(model, rss, model.inverse[a, a] * state.ridge)
        else:
            pivot, gain = project(model, columns, j, state.size)
            against = 1.0 / _evidence_ratio(model, reduced_rss(state.rss, gain), pivot / state.ridge)
        against /= prior_odds(state.n_candidates, n_others)
        probability = 1.0 / (1.0 + against) if n_others < state.max_members else 0.0
        walk.probability_sums[variable] += probability
        walk.visits[variable] += 1.0
        if (rng.random() < probability) != walk.is_member[variable]:
            _flip(model, table, walk, variable)
        if walk.is_member[variable]:
            continue

        if walk.is_single[j]:
            if was_member:
                pivot, gain = project(model, columns, j, state.size)
            k = _closest_position(model, pivot)
            if k >= 0 and walk.is_single[model.active[k]]:
                member = walk.owners[model.active[k]]
                if rng.random() < _exchange_odds(model, k, pivot, gain):
                    for step in range(2):
                        _flip(model, table, walk, variable if step else member)
                    _swap_places(walk, variable, member)
        if has_factors is not None:
            _exchange_factor(model, table, walk, walk.order[place], rng)
    return stop


@kernel
def update_slab(model: RidgeModel, columns: Floats, rng: Generator) -> None:
    """Make a Metropolis step on the logarithm of the slab's variance, which is one over the ridge."""
    state = model.scalars[0]
    refit(model, columns)
    ridge, step = state.ridge, rng.standard_normal()
    if MIN_SLAB <= state.n_rows / ridge * np.exp(step) <= state.max_slab:
        bar = log_evidence(model) + 0.5 * step + np.log(rng.random())
        state.ridge = ridge * np.exp(-step)
        refit(model, columns)
        if log_evidence(model) < bar:
            state.ridge = ridge
            refit(model, columns)


# The active columns' gaps are redrawn about this often in a pass, and whenever a subset has news of them.
_REDRAWS_PER_PASS = 10


@inlined
def _link_response(model: RidgeModel, precision: Floats, rng: Generator) -> None:
    """Add y to the precision matrix of an instance, through a posterior draw of the active regression."""
    state, size = model.scalars[0], model.scalars[0].size
    chi_square = 0.0
    for _ in range(state.freedom):
        chi_square += rng.standard_normal() ** 2
    variance = state.rss / chi_square
    normals = np.empty((len(model.coefs), size + 1))
    for k in range(len(normals)):
        for a in range(size + 1):
            normals[k, a] = rng.standard_normal()
    drawn, weights = draw_coefficients(model, variance, normals), np.zeros(len(precision))
    for k in range(len(drawn)):
        for a in range(size + 1):
            weights[a] = drawn[k, a]
        response = len(weights) - len(drawn) + k
        weights[response] = -1.0
        for a in range(len(weights)):
            for b in range(len(weights)):
                precision[a, b] += weights[a] * weights[b] / variance
        weights[response] = 0.0


@inlined
def _has_close_pair(precision: Floats, n_active: int, n_columns: int) -> bool:
    """Return whether an active column of an instance has a high partial correlation with an inactive one."""
    for a in range(1, n_active + 1):
        for b in range(n_active + 1, n_columns + 1):
            if precision[a, b] * precision[a, b] > MIN_CLOSENESS * precision[a, a] * precision[b, b]:
                return True
    return False


@inlined
def _store_draws(model: RidgeModel, table: ColumnTable, instance: Floats, chosen: Ints, first: int) -> None:
    """Copy the redrawn cells to the table, centre their columns, and retire their inner products."""
    state, columns, y = model.scalars[0], table.columns, table.y
    state.clock += 1
    for a in range(first, len(chosen)):
        j, shift = chosen[a], 0.0
        if table.gap_starts[j] == table.gap_starts[j + 1]:
            continue
        for gap in range(table.gap_starts[j], table.gap_starts[j + 1]):
            i = table.gap_rows[gap]
            shift += (instance[i, a + 1] - columns[j, i]) / len(instance)
            columns[j, i] = instance[i, a + 1]
        squares = 0.0
        for i in range(len(instance)):
            columns[j, i] -= shift
            squares += columns[j, i] * columns[j, i]
        model.squares[j], model.checked[j] = squares, -1
        for k in range(len(y)):
            with_y = 0.0
            for i in range(len(instance)):
                with_y += columns[j, i] * y[k, i]
            model.with_y[j, k] = with_y
        if a < state.size:
            model.changed[a] = state.clock


@kernel
def visit_with_gaps(
    model: RidgeModel,
    table: ColumnTable,
    walk: Walk,
    has_factors: HasFactors,
    subset_size: int,
    rng: Generator,
) -> None:
    """Visit every place, subset by subset, after redrawing the gaps of the subset and the members."""
    chosen = np.empty(len(table.columns), dtype=np.int64)
    stride = subset_size * max(len(walk.order) // (subset_size * _REDRAWS_PER_PASS), 1)
    for start in range(0, max(len(walk.order), 1), subset_size):
        stop, size = min(start + subset_size, len(walk.order)), model.scalars[0].size
        count = size
        for a in range(count):
            chosen[a] = model.active[a]
        for variable in walk.order[start:stop]:
            if not walk.is_member[variable]:
                for j in range(table.starts[variable], table.starts[variable + 1]):
                    chosen[count] = j
                    count += 1
        first, columns = 0 if start % stride == 0 else size, chosen[:count]
        if count_gaps(table, columns[first:]):
            instance = gather_instance(table, columns)
            precision = fit_precision(instance, count + 1)
            if first == 0 or _has_close_pair(precision, size, count):
                first = 0
                _link_response(model, precision, rng)
            redraw_gaps(instance, table, columns, first, precision, rng)
            _store_draws(model, table, instance, columns, first)
            if first == 0:
                refit(model, table.columns)
        visit(model, table, walk, has_factors, start, stop, rng)
