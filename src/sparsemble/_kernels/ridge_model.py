"""A ridge regression that columns enter and leave, with its marginal likelihood.

With A = X'X + ridge I on the active columns, the model keeps A's inverse, the coefficients, the
penalised residual sum of squares and log det(A / ridge). Each change costs O(size^2).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsemble._kernels.instances import ColumnTable
from sparsemble._kernels.jit import kernel
from sparsemble._typing import Floats, Ints

SCALARS = np.dtype(
    [(name, np.int64) for name in ("n_rows", "size", "clock", "n_members", "max_members")]
    + [(name, np.float64) for name in ("ridge", "rss", "log_det", "total_squares")]
)


class RidgeModel(NamedTuple):
    """The state of the regression. Position a holds the column ``active[a]``.

    Inner products with the active columns are computed when first needed, and kept: that of column j
    with position a is ``products[j, lanes[a]]``, and is current if ``checked[j] >= changed[a]``.
    """

    scalars: NDArray[np.void]
    active: Ints
    inverse: Floats
    coefs: Floats
    # The inner products of the column last projected with the active ones, and its coefficients on them.
    overlap: Floats
    projection: Floats
    squares: Floats
    with_y: Floats
    products: Floats
    lanes: Ints
    checked: Ints
    changed: Ints


def empty_model(table: ColumnTable, n_rows: int, capacity: int, ridge: float) -> RidgeModel:
    """Return a model with no column, and room for `capacity` of them."""
    columns, scalars = table.columns, np.zeros(1, dtype=SCALARS)
    scalars["n_rows"], scalars["ridge"] = n_rows, ridge
    scalars["rss"] = scalars["total_squares"] = table.y @ table.y
    return RidgeModel(
        scalars=scalars,
        active=np.zeros(capacity, dtype=np.int64),
        inverse=np.zeros((capacity, capacity)),
        coefs=np.zeros(capacity),
        overlap=np.zeros(capacity),
        projection=np.zeros(capacity),
        squares=np.einsum("ji,ji->j", columns, columns),
        with_y=columns @ table.y,
        products=np.empty((len(columns), capacity)),
        lanes=np.arange(capacity),
        checked=np.full(len(columns), -1),
        changed=np.zeros(capacity, dtype=np.int64),
    )


@kernel
def log_evidence(model: RidgeModel) -> float:
    """Return the log marginal likelihood, up to a constant."""
    state = model.scalars[0]
    return -0.5 * (state.log_det + (state.n_rows - 1) * np.log(state.rss))


@kernel
def project(model: RidgeModel, columns: Floats, j: int, size: int) -> tuple[float, float]:
    """Regress column j on the first `size` positions. Return its pivot and its product with the residual."""
    state, overlap, inverse = model.scalars[0], model.overlap, model.inverse
    for a in range(state.size):
        if model.checked[j] < model.changed[a]:
            k, product = model.active[a], 0.0
            for i in range(columns.shape[1]):
                product += columns[j, i] * columns[k, i]
            model.products[j, model.lanes[a]] = product
        overlap[a] = model.products[j, model.lanes[a]]
    model.checked[j] = state.clock
    pivot, with_residual = model.squares[j], model.with_y[j]
    for a in range(size):
        coefficient = 0.0
        for b in range(size):
            coefficient += inverse[a, b] * overlap[b]
        model.projection[a] = coefficient
        pivot -= coefficient * overlap[a]
        with_residual -= model.coefs[a] * overlap[a]
    return max(pivot, 0.0) + state.ridge, with_residual


@kernel
def reduced_rss(rss: float, reduction: float) -> float:
    """Return the sum of squares after a reduction, kept positive against rounding."""
    return max(rss - reduction, 1e-12 * rss)


@kernel
def _extend(model: RidgeModel, columns: Floats, j: int, size: int) -> None:
    state, inverse, projection = model.scalars[0], model.inverse, model.projection
    pivot, with_residual = project(model, columns, j, size)
    for a in range(size):
        factor = projection[a] / pivot
        for b in range(size):
            inverse[a, b] += factor * projection[b]
        inverse[a, size] = inverse[size, a] = -factor
        model.coefs[a] -= factor * with_residual
    inverse[size, size] = 1.0 / pivot
    model.coefs[size] = with_residual / pivot
    state.rss = reduced_rss(state.rss, with_residual * with_residual / pivot)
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


@kernel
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
        state.rss += coefs[k] * coefs[k] / inverse[k, k]
        state.log_det += np.log(inverse[k, k] * state.ridge)
        for a in range(last + 1):
            if a != k:
                factor = inverse[a, k] / inverse[k, k]
                coefs[a] -= factor * coefs[k]
                for b in range(last + 1):
                    inverse[a, b] -= factor * inverse[k, b]
        for a in range(last):
            inverse[k, a] = inverse[a, k] = inverse[last, a]
        inverse[k, k], coefs[k] = inverse[last, last], coefs[last]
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
