"""Growth and exchange of small ridge models that compete for columns, or for blocks of columns.

All works on the cross products ``gram = X'X/n`` and ``slopes = X'y/n`` of a pool of columns. A model is
held as the rows of a Cholesky factor, carried across the whole pool. Adding column j lowers its objective
by exactly ``squares[j] / pivots[j]``, where both are what the model's members leave unexplained.
`squares` sums the squared slopes over K responses, which therefore share their members.
Members are listed in order of entry, and -1 marks an empty place.

Block b has the columns from ``bounds[b]`` to ``bounds[b + 1]``.
"""

import math

import numpy as np

from sparsemble._kernels.jit import inlined, kernel
from sparsemble._kernels.linear_algebra import factorise, substitute
from sparsemble._typing import Floats, Ints

# A column with a smaller pivot is a combination of the members, and a smaller gain is rounding error.
LEAST_PIVOT = 1e-9
LEAST_GAIN = 1e-18
# An exchange must gain this many times what it loses, so that rounding cannot make it cycle.
_MARGIN = 1 + 1e-7
_MAX_PASSES = 100
_COLUMN_BITS = 2**26 - 1


@inlined
def _best_entry(squares: Floats, pivots: Floats, room: Ints) -> tuple[int, float]:
    """Return the column with room for a model whose gain is largest, and that gain, which may be 0.

    Positive floats sort as their bits do, and a maximum of integers vectorises. The column's number takes
    the place of the last bits, so that the first of tied columns wins, whatever the rounding.
    """
    best = 0
    for j in range(len(room)):
        gain = squares[j] / pivots[j] if (pivots[j] > LEAST_PIVOT) & (room[j] > 0) else 0.0
        bits = (int(np.float64(gain).view(np.int64)) | _COLUMN_BITS) - j
        best = bits if bits > best else best
    return _COLUMN_BITS - (best & _COLUMN_BITS), np.int64(best).view(np.float64)


@inlined
def _subtract_rows(out: Floats, weights: Floats, rows: Floats, first: int, end: int) -> None:
    """Do ``out -= weights[first:end] @ rows[first:end]``, four rows for each pass over `out`."""
    for k in range(first, end, 4):
        # Past the end, row k stands in with a weight of 0.
        k1, k2, k3 = k + (k + 1 < end), k + 2 * (k + 2 < end), k + 3 * (k + 3 < end)
        w0, w1, w2, w3 = weights[k], weights[k1] * (k1 > k), weights[k2] * (k2 > k), weights[k3] * (k3 > k)
        for j in range(len(out)):
            out[j] -= w0 * rows[k, j] + w1 * rows[k1, j] + w2 * rows[k2, j] + w3 * rows[k3, j]


@inlined
def _empty(
    gram: Floats, start: Floats, shrinkage: float, slopes: Floats, squares: Floats, pivots: Floats
) -> None:
    """Leave a model with no members."""
    for j in range(len(pivots)):
        pivots[j], squares[j] = gram[j, j] + shrinkage, 0.0
    for k in range(len(slopes)):
        for j in range(len(pivots)):
            slopes[k, j] = slope = start[k, j]
            squares[j] += slope * slope


@inlined
def _enter(
    gram: Floats,
    column: int,
    size: int,
    factor: Floats,
    slopes: Floats,
    squares: Floats,
    pivots: Floats,
    roots: Floats,
) -> None:
    """Add a column to a model of `size` members, and put the signed roots of its gains in `roots`."""
    # Until they are renewed, `squares` hold the new row.
    for j in range(len(pivots)):
        squares[j] = gram[column, j]
    _subtract_rows(squares, factor[:, column], factor, 0, size)
    # The pivot carries the shrinkage, which `gram` lacks.
    squares[column] = pivots[column]
    inverse_root = 1 / math.sqrt(pivots[column])
    for j in range(len(pivots)):
        factor[size, j] = entry = squares[j] * inverse_root
        pivots[j] -= entry * entry
        squares[j] = 0.0
    pivots[column] = 0.0
    for k in range(len(slopes)):
        roots[k, size] = root = slopes[k, column] * inverse_root
        for j in range(len(pivots)):
            slopes[k, j] = slope = slopes[k, j] - root * factor[size, j]
            squares[j] += slope * slope


@inlined
def _back_substitute(factor: Floats, members: Ints, size: int, roots: Floats, coefs: Floats) -> None:
    for k in range(len(coefs)):
        for i in range(size - 1, -1, -1):
            total = roots[k, i]
            for later in range(i + 1, size):
                total -= factor[i, members[later]] * coefs[k, later]
            coefs[k, i] = total / factor[i, members[i]]


def _aligned(n_rows: int, n_columns: int) -> Floats:
    """Return an empty matrix that starts on a line of the processor's cache, where loops are quicker."""
    cells = np.empty(n_rows * n_columns + 7)
    first = -cells.__array_interface__["data"][0] % 64 // 8
    return cells[first : first + n_rows * n_columns].reshape(n_rows, n_columns)


def grow_models(
    gram: Floats, start: Floats, shrinkage: float, sharing: int, sizes: Ints, members: Ints, coefs: Floats
) -> None:
    """Let the models take turns at adding their best column, and record them at each of `sizes`.

    `members` (all -1) is sizes x models x places, and `coefs` (all 0) sizes x models x K x places. No column
    enters more than `sharing` models. The order of turns reverses each round, so that no model always leads.
    """
    (_, n_models, largest), n_columns = members.shape, len(gram)
    rows = _aligned(n_models * (largest + 2), n_columns)
    squares, pivots = rows[:n_models], rows[n_models : 2 * n_models]
    factors, slopes = (
        rows[2 * n_models :].reshape(n_models, largest, n_columns),
        np.empty((n_models, *start.shape)),
    )
    models = factors, slopes, squares, pivots, np.empty(coefs.shape[1:])
    _grow(gram, start, shrinkage, sizes, np.full(n_columns, sharing), *models, members, coefs)


@kernel
def _grow(
    gram: Floats,
    start: Floats,
    shrinkage: float,
    sizes: Ints,
    room: Ints,
    factors: Floats,
    slopes: Floats,
    squares: Floats,
    pivots: Floats,
    roots: Floats,
    members: Ints,
    coefs: Floats,
) -> None:
    n_models, last, recorded = len(factors), len(sizes) - 1, 0
    for size in range(sizes[last]):
        for turn in range(n_models):
            g = n_models - 1 - turn if size & 1 else turn
            entered, factor, own_roots = members[last, g], factors[g], roots[g]
            own_slopes, own_squares, own_pivots = slopes[g], squares[g], pivots[g]
            if not size:
                _empty(gram, start, shrinkage, own_slopes, own_squares, own_pivots)
            column, gain = _best_entry(own_squares, own_pivots, room)
            if gain > LEAST_GAIN:
                _enter(gram, column, size, factor, own_slopes, own_squares, own_pivots, own_roots)
                entered[size] = column
                room[column] -= 1
            if size + 1 == sizes[recorded]:
                count = 0
                while count <= size and entered[count] >= 0:
                    members[recorded, g, count] = entered[count]
                    count += 1
                _back_substitute(factor, entered, count, own_roots, coefs[recorded, g])
        recorded += size + 1 == sizes[recorded]


def exchange_members(
    gram: Floats, starts: Floats, shrinkage: float, sharing: int, members: Ints, coefs: Floats
) -> bool:
    """Exchange one member for one outsider, model by model in turn, until no objective can fall.

    `starts` holds each model's own slopes. `members` and `coefs` are updated in place.
    Returns whether any exchange was made.
    """
    (n_models, largest), n_columns = members.shape, len(gram)
    room = sharing - np.bincount(members.ravel() + 1, minlength=n_columns + 1)[1:]
    slopes, (squares, pivots) = np.empty(starts.shape[1:]), np.empty((2, n_columns))
    model = np.empty((largest, n_columns)), slopes, squares, pivots, np.empty(coefs.shape[1:])
    scratch = np.empty(largest), np.empty(n_columns), np.empty(n_columns)
    return _exchange(gram, starts, shrinkage, room, *model, *scratch, members, coefs) > n_models


@kernel
def _exchange(
    gram: Floats,
    starts: Floats,
    shrinkage: float,
    room: Ints,
    factor: Floats,
    slopes: Floats,
    squares: Floats,
    pivots: Floats,
    roots: Floats,
    direction: Floats,
    loadings: Floats,
    freed_pivots: Floats,
    members: Ints,
    coefs: Floats,
) -> int:
    """Return the number of turns that were taken."""
    n_models, largest = members.shape
    turn, settled, g = 0, 0, 0
    while settled < n_models:
        own, own_coefs = members[g], coefs[g]
        _empty(gram, starts[g], shrinkage, slopes, squares, pivots)
        size = 0
        while size < largest and own[size] >= 0:
            _enter(gram, own[size], size, factor, slopes, squares, pivots, roots)
            size += 1
        _back_substitute(factor, own, size, roots, own_coefs)

        place, newcomer, best_saving = -1, -1, LEAST_GAIN
        for i in range(size):
            # Row i of the inverse factor is the direction that member i alone adds to the model.
            length = 0.0
            for k in range(i, size):
                total = 1.0 if k == i else 0.0
                for h in range(i, k):
                    total -= direction[h] * factor[h, own[k]]
                direction[k] = total / factor[k, own[k]]
                length += direction[k] * direction[k]
            for j in range(len(room)):
                loadings[j] = squares[j] = 0.0
            _subtract_rows(loadings, direction, factor, i, size)
            loss, inverse_length = 0.0, 1 / length
            for k in range(len(slopes)):
                weight = own_coefs[k, i] * inverse_length
                loss += own_coefs[k, i] * weight
                for j in range(len(room)):
                    slope = slopes[k, j] - weight * loadings[j]
                    squares[j] += slope * slope
                    freed_pivots[j] = pivots[j] + inverse_length * loadings[j] * loadings[j]
            for k in range(size):
                freed_pivots[own[k]] = 0.0
            column, gain = _best_entry(squares, freed_pivots, room)
            if gain > _MARGIN * loss + best_saving:
                place, newcomer, best_saving = i, column, gain - loss

        turn, settled, g = turn + 1, settled + 1, g + 1 if g + 1 < n_models else 0
        if place >= 0 and turn < (_MAX_PASSES + largest) * n_models:
            room[own[place]] += 1
            room[newcomer] -= 1
            # The newcomer goes last, where its pivot is known to be large enough.
            for k in range(place, size - 1):
                own[k] = own[k + 1]
            own[size - 1], settled = newcomer, 0
    return turn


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
    factor, roots = np.empty((len(members), len(gram))), np.empty(coefs.shape)
    slopes, squares, pivots = np.empty(start.shape), np.empty(len(gram)), np.empty(len(gram))
    _empty(gram, start, shrinkage, slopes, squares, pivots)
    size, explained = 0, 0.0
    for block in blocks:
        for column in range(bounds[block], bounds[block + 1]):
            if pivots[column] > LEAST_PIVOT:
                _enter(gram, column, size, factor, slopes, squares, pivots, roots)
                members[size] = column
                for k in range(len(slopes)):
                    explained += roots[k, size] ** 2
                size += 1
    _back_substitute(factor, members, size, roots, coefs)
    for b in range(len(gains)):
        if gains[b] > 0:
            gains[b] = _gain(gram, factor[:size], slopes, pivots, bounds[b], bounds[b + 1] - bounds[b])
    return explained
