"""Growth and exchange of small ridge models that compete for columns, or for blocks of columns.

All works on the cross products ``gram = X'X/n`` and ``slopes = X'y/n`` of a pool of columns. A model is
held as the rows of a Cholesky factor, carried across the whole pool. Adding column j lowers its objective
by exactly ``sum(slopes[:, j]^2) / pivots[j]``, where both are what the model's members leave unexplained.
The sum is over K responses, which therefore share their members.
Members are listed in order of entry, and -1 marks an empty place.

Block b has the columns from ``bounds[b]`` to ``bounds[b + 1]``.
"""

import numpy as np

from sparsemble._kernels.jit import kernel
from sparsemble._kernels.linear_algebra import factorise, substitute
from sparsemble._typing import Floats, Ints

# A column with a smaller pivot is a combination of the members, and a smaller gain is rounding error.
LEAST_PIVOT = 1e-9
LEAST_GAIN = 1e-18
# An exchange must gain this many times what it loses, so that rounding cannot make it cycle.
_MARGIN = 1 + 1e-7
_MAX_PASSES = 100
_COLUMN_BITS = 2**26 - 1


@kernel
def _best_entry(slopes: Floats, pivots: Floats, room: Ints, others: Floats) -> tuple[int, float]:
    """Return the column with room for a model whose gain is largest, and that gain, which may be 0.

    Positive floats sort as their bits do, and a maximum of integers vectorises. The column's number takes
    the place of the last bits, so that the first of tied columns wins, whatever the rounding.
    `others` is scratch for the responses after the first, and starts as zeros.
    """
    for k in range(1, len(slopes)):
        for j in range(len(room)):
            others[j] = (others[j] if k > 1 else 0.0) + slopes[k, j] * slopes[k, j]
    best, first = 0, slopes[0]
    for j in range(len(room)):
        squares = first[j] * first[j] + others[j]
        gain = squares / pivots[j] if (pivots[j] > LEAST_PIVOT) & (room[j] > 0) else 0.0
        bits = int(np.float64(gain).view(np.int64))
        best = max(best, (bits | _COLUMN_BITS) - j)
    return _COLUMN_BITS - (best & _COLUMN_BITS), np.int64(best).view(np.float64)


@kernel
def _subtract_rows(out: Floats, start: Floats, weights: Floats, rows: Floats) -> None:
    """Do ``out = start - weights @ rows[: len(weights)]``, four rows for each pass over `out`."""
    k = len(weights) % 4
    w0, r0 = (weights[0], rows[0]) if k > 0 else (0.0, start)
    w1, r1 = (weights[1], rows[1]) if k > 1 else (0.0, start)
    w2, r2 = (weights[2], rows[2]) if k > 2 else (0.0, start)
    for j in range(len(out)):
        out[j] = start[j] - (w0 * r0[j] + w1 * r1[j] + w2 * r2[j])
    while k + 4 <= len(weights):
        w0, w1, w2, w3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        r0, r1, r2, r3 = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        for j in range(len(out)):
            out[j] -= w0 * r0[j] + w1 * r1[j] + w2 * r2[j] + w3 * r3[j]
        k += 4


@kernel
def enter(
    gram: Floats,
    column: int,
    size: int,
    factor: Floats,
    slopes: Floats,
    pivots: Floats,
    roots: Floats,
    scratch: Floats,
) -> None:
    """Add a column to a model of `size` members, and put the signed roots of its gains in `roots`."""
    row = factor[size]
    for k in range(size):
        scratch[k] = factor[k, column]
    _subtract_rows(row, gram[column], scratch[:size], factor)
    # The pivot carries the shrinkage, which `gram` lacks.
    row[column] = pivots[column]
    inverse_root = 1 / np.sqrt(pivots[column])
    for j in range(len(row)):
        row[j] *= inverse_root
        pivots[j] -= row[j] * row[j]
    pivots[column] = 0.0
    for k in range(len(slopes)):
        own = slopes[k]
        roots[k, size] = root = own[column] * inverse_root
        for j in range(len(row)):
            own[j] -= root * row[j]


@kernel
def empty_model(gram: Floats, start: Floats, shrinkage: float, slopes: Floats, pivots: Floats) -> None:
    for j in range(len(pivots)):
        pivots[j] = gram[j, j] + shrinkage
    for k in range(len(start)):
        for j in range(len(pivots)):
            slopes[k, j] = start[k, j]


@kernel
def back_substitute(factor: Floats, members: Ints, size: int, root_gains: Floats, coefs: Floats) -> None:
    for k in range(len(coefs)):
        for i in range(size - 1, -1, -1):
            total = root_gains[k, i]
            for later in range(i + 1, size):
                total -= factor[i, members[later]] * coefs[k, later]
            coefs[k, i] = total / factor[i, members[i]]


@kernel
def _room(members: Ints, sharing: int, n_columns: int) -> Ints:
    """Return the number of models that may still take each column."""
    room = np.empty(n_columns, dtype=np.int64)
    for j in range(n_columns):
        room[j] = sharing
    for model in members:
        for column in model:
            room[column] -= column >= 0
    return room


@kernel
def grow_models(
    gram: Floats, start: Floats, shrinkage: float, sharing: int, sizes: Ints, members: Ints, coefs: Floats
) -> None:
    """Let the models take turns at adding their best column, and record them at each of `sizes`.

    `members` (all -1) is sizes x models x places, and `coefs` (all 0) sizes x models x K x places. No column
    enters more than `sharing` models. The order of turns reverses each round, so that no model always leads.
    """
    _, n_models, largest = members.shape
    n_scores, n_columns = start.shape
    room, others = _room(members[0], sharing, n_columns), np.zeros(n_columns)
    factors = np.empty((n_models, largest, n_columns))
    slopes, pivots = np.empty((n_models, n_scores, n_columns)), np.empty((n_models, n_columns))
    root_gains, scratch = np.empty((n_models, n_scores, largest)), np.empty(largest)
    for g in range(n_models):
        empty_model(gram, start, shrinkage, slopes[g], pivots[g])

    entered, recorded = members[len(sizes) - 1], 0
    for size in range(largest):
        for turn in range(n_models):
            g = turn if size % 2 == 0 else n_models - 1 - turn
            if size > 0 and entered[g, size - 1] < 0:
                continue
            column, gain = _best_entry(slopes[g], pivots[g], room, others)
            if gain > LEAST_GAIN:
                enter(gram, column, size, factors[g], slopes[g], pivots[g], root_gains[g], scratch)
                entered[g, size] = column
                room[column] -= 1
        if size + 1 == sizes[recorded]:
            for g in range(n_models):
                count = 0
                for k in range(size + 1):
                    members[recorded, g, k] = entered[g, k]
                    count += entered[g, k] >= 0
                back_substitute(factors[g], entered[g], count, root_gains[g], coefs[recorded, g])
            recorded += 1


@kernel
def _best_exchange(
    factor: Floats, members: Ints, size: int, coefs: Floats, slopes: Floats, pivots: Floats, room: Ints
) -> tuple[int, int]:
    """Return the place and the newcomer of the exchange that lowers the objective most, or -1 twice."""
    direction, loadings, zeros = np.empty(size), np.empty(len(room)), np.zeros(len(room))
    freed_slopes, freed_pivots, others = np.empty(slopes.shape), np.empty(len(room)), np.zeros(len(room))
    place, newcomer, best_saving = -1, -1, LEAST_GAIN
    for i in range(size):
        # Row i of the inverse factor is the direction that member i alone adds to the model.
        length = 0.0
        for k in range(i, size):
            total = 1.0 if k == i else 0.0
            for h in range(i, k):
                total -= direction[h] * factor[h, members[k]]
            direction[k] = total / factor[k, members[k]]
            length += direction[k] * direction[k]
        _subtract_rows(loadings, zeros, direction[i:], factor[i:])
        loss, inverse_length = 0.0, 1 / length
        for k in range(len(slopes)):
            weight = coefs[k, i] / length
            loss += coefs[k, i] * weight
            for j in range(len(room)):
                freed_slopes[k, j] = slopes[k, j] - weight * loadings[j]
        for j in range(len(room)):
            freed_pivots[j] = pivots[j] + inverse_length * loadings[j] * loadings[j]
        for k in range(size):
            freed_pivots[members[k]] = 0.0
        column, gain = _best_entry(freed_slopes, freed_pivots, room, others)
        if gain > _MARGIN * loss + best_saving:
            place, newcomer, best_saving = i, column, gain - loss
    return place, newcomer


@kernel
def exchange_members(
    gram: Floats, starts: Floats, shrinkage: float, sharing: int, members: Ints, coefs: Floats
) -> bool:
    """Exchange one member for one outsider, model by model in turn, until no objective can fall.

    `starts` holds each model's own slopes. `members` and `coefs` are updated in place.
    Returns whether any exchange was made.
    """
    n_models, largest = members.shape
    room = _room(members, sharing, len(gram))
    factor, scratch = np.empty((largest, len(room))), np.empty(largest)
    root_gains, slopes, pivots = np.empty(coefs[0].shape), np.empty(starts[0].shape), np.empty(len(room))
    last_turn = (_MAX_PASSES + largest) * n_models
    turn, settled = 0, 0
    while settled < n_models:
        g = turn % n_models
        empty_model(gram, starts[g], shrinkage, slopes, pivots)
        # A plain 0 is typed as a literal, for which the callees would be compiled a second time.
        size = int(np.int64(0))
        for k in range(largest):
            if members[g, k] >= 0:
                enter(gram, members[g, k], k, factor, slopes, pivots, root_gains, scratch)
                size += 1
        back_substitute(factor, members[g], size, root_gains, coefs[g])
        place, newcomer = _best_exchange(factor, members[g], size, coefs[g], slopes, pivots, room)
        turn, settled = turn + 1, settled + 1
        if place >= 0 and turn < last_turn:
            room[members[g, place]] += 1
            room[newcomer] -= 1
            # The newcomer goes last, where its pivot is known to be large enough.
            for k in range(place, size - 1):
                members[g, k] = members[g, k + 1]
            members[g, size - 1] = newcomer
            settled = 0
    return turn > n_models


@kernel
def _gain(gram: Floats, factor: Floats, slopes: Floats, pivots: Floats, first: int, width: int) -> float:
    """Return the fall in the objective if a block enters the model whose Cholesky rows are `factor`."""
    unexplained, solution, gain = np.empty((width, width)), np.empty(width), 0.0
    for a in range(width):
        for b in range(a):
            unexplained[a, b] = gram[first + a, first + b]
        for row in factor:
            for b in range(a):
                unexplained[a, b] -= row[first + a] * row[first + b]
        unexplained[a, a], solution[a] = max(pivots[first + a], 0.0), LEAST_PIVOT
    factorise(unexplained, solution)
    for own in slopes:
        for a in range(width):
            solution[a] = own[first + a]
        substitute(unexplained, solution)
        for a in range(width):
            gain += solution[a] * own[first + a]
    return gain


@kernel
def fit_blocks(
    gram: Floats,
    start: Floats,
    shrinkage: float,
    bounds: Ints,
    blocks: Ints,
    members: Ints,
    coefs: Floats,
    gains: Floats,
) -> float:
    """Fit the `blocks` into `members` (all -1) and `coefs` (all 0), and return the fall in the objective.

    Each positive entry of `gains` is replaced by the further fall that its block would bring.
    """
    factor, scratch = np.empty((len(members), len(gram))), np.empty(len(members))
    root_gains, slopes, pivots = np.zeros(coefs.shape), np.empty(start.shape), np.empty(len(gram))
    empty_model(gram, start, shrinkage, slopes, pivots)
    size, explained = int(np.int64(0)), 0.0
    for block in blocks:
        for column in range(bounds[block], bounds[block + 1]):
            if pivots[column] > LEAST_PIVOT:
                enter(gram, column, size, factor, slopes, pivots, root_gains, scratch)
                members[size] = column
                for k in range(len(slopes)):
                    explained += root_gains[k, size] ** 2
                size += 1
    back_substitute(factor, members, size, root_gains, coefs)
    for b in range(len(gains)):
        if gains[b] > 0:
            gains[b] = _gain(gram, factor[:size], slopes, pivots, bounds[b], bounds[b + 1] - bounds[b])
    return explained
