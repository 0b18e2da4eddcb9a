"""A ridge regression that columns enter and leave, with its marginal likelihood.

With A = X'X + ridge I on the active columns, the model keeps A's inverse, the coefficients, the
penalised residual sum of squares and log det(A / ridge). Each change costs O(size^2). Several
responses share the columns and the noise variance, so their sums of squares add up.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsemble._kernels.instances import ColumnTable
from sparsemble._kernels.jit import inlined, kernel
from sparsemble._kernels.linear_algebra import sweep
from sparsemble._typing import Floats, Ints

SCALARS = np.dtype(
    [(name, np.int64) for name in ("n_rows", "freedom", "size", "clock")]
    + [(name, np.int64) for name in ("n_candidates", "n_members", "max_members")]
    + [(name, np.float64) for name in ("ridge", "max_slab", "rss", "log_det", "total_squares")]
)
# Below this ridge for each row, the inverse's rounding error can exceed the pivot of a collinear column.
_SLIGHT_RIDGE = 1e-4


class RidgeModel(NamedTuple):
    """The state of the regression. Position a holds the column ``active[a]``.

    Inner products with the active columns are computed when first needed, and kept: that of column j
    with position a is ``products[j, lanes[a]]``, and is current if ``checked[j] >= changed[a]``.
    """

    scalars: NDArray[np.void]
    active: Ints
    # X'X of the active columns.
    gram: Floats
    inverse: Floats
    coefs: Floats
    # Of the column last projected: its inner products with the active ones, its coefficients on them,
    # and its inner product with each response's residual.
    overlap: Floats
    projection: Floats
    with_residual: Floats
    # Room for what the projection leaves unexplained of the overlap.
    shortfall: Floats
    squares: Floats
    with_y: Floats
    products: Floats
    lanes: Ints
    checked: Ints
    changed: Ints


def empty_model(table: ColumnTable, n_rows: int, capacity: int, ridge: float) -> RidgeModel:
    """Return a model with no column, and room for `capacity` of them. It has yet to read the table.

    If the table's columns have no rows, the caller supplies all their inner products, and the room for them.
    """
    columns, scalars = table.columns, np.zeros(1, dtype=SCALARS)
    scalars["n_rows"], scalars["ridge"] = n_rows, ridge
    return RidgeModel(
        scalars=scalars,
        active=np.zeros(capacity, dtype=np.int64),
        gram=np.zeros((capacity, capacity)),
        inverse=np.zeros((capacity, capacity)),
        coefs=np.zeros((len(table.y), capacity)),
        overlap=np.zeros(capacity),
        projection=np.zeros(capacity),
        with_residual=np.zeros(len(table.y)),
        shortfall=np.zeros(capacity),
        squares=np.zeros(len(columns)),
        with_y=np.zeros((len(columns), len(table.y))),
        products=np.empty((len(columns), capacity if columns.size else 0)),
        lanes=np.arange(capacity),
        checked=np.full(len(columns), -1),
        changed=np.zeros(capacity, dtype=np.int64),
    )


def read_columns(model: RidgeModel, columns: Floats) -> None:
    """Forget the inner products of the columns, which have changed. `read_responses` must follow."""
    np.einsum("ji,ji->j", columns, columns, out=model.squares)
    model.checked[:] = -1


def read_responses(
    model: RidgeModel,
    table: ColumnTable,
    freedom: int,
    other_squares: float = 0.0,
    with_y: Floats | None = None,
) -> None:
    """Fit the table's responses. `other_squares` are of further terms with the noise's variance."""
    model.with_y[:] = table.columns @ table.y.T if with_y is None else with_y
    state = model.scalars[0]
    state["freedom"], state["total_squares"] = freedom, np.vdot(table.y, table.y) + other_squares
    refit(model, table.columns)


@inlined
def log_evidence(model: RidgeModel) -> float:
    """Return the log marginal likelihood, up to a constant."""
    state = model.scalars[0]
    return -0.5 * (len(model.coefs) * state.log_det + state.freedom * np.log(state.rss))


@inlined
def _refine_projection(model: RidgeModel, size: int) -> None:
    """Make a step of iterative refinement, which leaves the projection as accurate as a direct solution."""
    projection, shortfall = model.projection, model.shortfall
    for a in range(size):
        rest = model.overlap[a] - model.scalars[0].ridge * projection[a]
        for b in range(size):
            rest -= model.gram[a, b] * projection[b]
        shortfall[a] = rest
    for a in range(size):
        correction = 0.0
        for b in range(size):
            correction += model.inverse[a, b] * shortfall[b]
        projection[a] += correction


@kernel
def project(model: RidgeModel, columns: Floats, j: int, size: int) -> tuple[float, float]:
    """Regress column j on the first `size` positions. Return its pivot, and the fall in RSS it offers."""
    state, overlap, inverse = model.scalars[0], model.overlap, model.inverse
    for a in range(state.size):
        if model.checked[j] < model.changed[a]:
            k, product = model.active[a], 0.0
            for i in range(columns.shape[1]):
                product += columns[j, i] * columns[k, i]
            model.products[j, model.lanes[a]] = product
        overlap[a] = model.products[j, model.lanes[a]]
    model.checked[j] = state.clock
    pivot, gain = model.squares[j], 0.0
    for a in range(size):
        coefficient = 0.0
        for b in range(size):
            coefficient += inverse[a, b] * overlap[b]
        model.projection[a] = coefficient
    for _ in range(2 if state.ridge < _SLIGHT_RIDGE * state.n_rows else 0):
        _refine_projection(model, size)
    for a in range(size):
        pivot -= model.projection[a] * overlap[a]
    for k in range(len(model.coefs)):
        with_residual = model.with_y[j, k]
        for a in range(size):
            with_residual -= model.coefs[k, a] * overlap[a]
        model.with_residual[k] = with_residual
        gain += with_residual * with_residual
    pivot = max(pivot, 0.0) + state.ridge
    return pivot, gain / pivot


@inlined
def loss_without(model: RidgeModel, a: int) -> float:
    """Return the rise in RSS if position a were dropped."""
    squares = 0.0
    for k in range(len(model.coefs)):
        squares += model.coefs[k, a] * model.coefs[k, a]
    return squares / model.inverse[a, a]


@inlined
def reduced_rss(rss: float, reduction: float) -> float:
    """Return the sum of squares after a reduction, kept positive against rounding."""
    return max(rss - reduction, 1e-12 * rss)


@kernel
def _extend(model: RidgeModel, columns: Floats, j: int, size: int) -> None:
    state, inverse, projection = model.scalars[0], model.inverse, model.projection
    pivot, gain = project(model, columns, j, size)
    for a in range(size):
        factor = projection[a] / pivot
        for b in range(size):
            inverse[a, b] += factor * projection[b]
        inverse[a, size] = inverse[size, a] = -factor
        model.gram[a, size] = model.gram[size, a] = model.overlap[a]
    inverse[size, size], model.gram[size, size] = 1.0 / pivot, model.squares[j]
    for k in range(len(model.coefs)):
        model.coefs[k, size] = model.with_residual[k] / pivot
        for a in range(size):
            model.coefs[k, a] -= projection[a] * model.coefs[k, size]
    state.rss = reduced_rss(state.rss, gain)
    state.log_det += np.log(pivot / state.ridge)


@kernel
def add_columns(model: RidgeModel, columns: Floats, start: int, stop: int) -> None:
    """Put the columns from `start` up to `stop` in the model."""
    state = model.scalars[0]
    for j in range(start, stop):
        _extend(model, columns, j, state.size)
        state.clock += 1
        model.active[state.size], model.changed[state.size] = j, state.clock
        state.size += 1


@inlined
def position_of(model: RidgeModel, j: int) -> int:
    """Return the position of an active column."""
    a = 0
    while model.active[a] != j:
        a += 1
    return a


@kernel
def remove_columns(model: RidgeModel, start: int, stop: int) -> None:
    """Take the columns from `start` up to `stop` out of the model."""
    state, inverse, coefs, lanes = model.scalars[0], model.inverse, model.coefs, model.lanes
    for j in range(start, stop):
        k, last = position_of(model, j), state.size - 1
        state.rss += loss_without(model, k)
        state.log_det += np.log(inverse[k, k] * state.ridge)
        for a in range(last + 1):
            if a != k:
                factor = inverse[a, k] / inverse[k, k]
                for c in range(len(coefs)):
                    coefs[c, a] -= factor * coefs[c, k]
                for b in range(last + 1):
                    inverse[a, b] -= factor * inverse[k, b]
        for a in range(last):
            inverse[k, a] = inverse[a, k] = inverse[last, a]
            model.gram[k, a] = model.gram[a, k] = model.gram[last, a]
        inverse[k, k], model.gram[k, k] = inverse[last, last], model.gram[last, last]
        for c in range(len(coefs)):
            coefs[c, k] = coefs[c, last]
        model.active[k], model.changed[k] = model.active[last], model.changed[last]
        lanes[k], lanes[last] = lanes[last], lanes[k]
        state.size = last


@kernel
def refit(model: RidgeModel, columns: Floats) -> None:
    """Compute the model afresh, after a change of ridge or data. This also clears rounding error."""
    state = model.scalars[0]
    state.rss, state.log_det = state.total_squares, 0.0
    for a in range(state.size):
        _extend(model, columns, model.active[a], a)


@kernel
def draw_coefficients(model: RidgeModel, variance: float, normals: Floats) -> Floats:
    """Turn standard normals into a posterior draw for each response: the intercept, then each position."""
    state, size = model.scalars[0], model.scalars[0].size
    drawn, covariance = np.empty(normals.shape), np.empty((size, size))
    for k in range(len(drawn)):
        drawn[k, 0] = normals[k, 0] * np.sqrt(variance / state.n_rows)
        for a in range(size):
            drawn[k, a + 1] = model.coefs[k, a]
    for a in range(size):
        for b in range(size):
            covariance[a, b] = variance * model.inverse[a, b]
    # Each coefficient is drawn given those before it.
    for a in range(size):
        if covariance[a, a] > 0.0:
            for k in range(len(drawn)):
                shift = normals[k, a + 1] / np.sqrt(covariance[a, a])
                for b in range(a, size):
                    drawn[k, b + 1] += shift * covariance[a, b]
            sweep(covariance, a)
    return drawn
