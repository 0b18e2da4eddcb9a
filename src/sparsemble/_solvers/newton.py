"""Ridge-penalised fits of any loss on fixed columns, many at a time."""

import numpy as np

from sparsemble._families.loss import Loss
from sparsemble._typing import Floats

_MAX_STEPS = 50
_MAX_HALVINGS = 30
_TOLERANCE = 1e-9
_ROUGH_TOLERANCE = 1e-3
# The least penalty on any coefficient. It keeps collinear and separable fits finite.
_LEAST_PENALTY = 1e-8


def newton_fit(
    designs: Floats,
    y: Floats,
    loss: Loss,
    penalties: Floats,
    start: Floats | None = None,
    *,
    rough: bool = False,
) -> Floats:
    """Minimise ``mean(loss(y, b @ design)) + sum(penalties * b^2) / 2`` for each design of a stack.

    `designs` is fits x columns x rows, and `penalties` broadcasts to fits x columns. An intercept is a
    column of ones; a column of zeros pads a smaller fit, and gets coefficient 0. A `rough` fit stops a
    step or two early, which is enough to compare held-out errors.
    """
    n_fits, n_columns, n_rows = designs.shape
    penalties = np.broadcast_to(np.maximum(penalties, _LEAST_PENALTY), (n_fits, n_columns))
    coefs = np.zeros((n_fits, n_columns)) if start is None else start.copy()
    diagonal = np.arange(n_columns)

    def evaluate(coefs: Floats) -> tuple[Floats, Floats]:
        scores = (coefs[:, np.newaxis] @ designs)[:, 0]
        return scores, loss.value(y, scores).mean(axis=1) + (penalties * coefs**2).sum(axis=1) / 2

    scores, objectives = evaluate(coefs)
    for _ in range(_MAX_STEPS):
        slopes, curvatures = loss.derivatives(y, scores)
        gradients = (designs @ slopes[..., np.newaxis])[..., 0] / n_rows + penalties * coefs
        hessians = (designs * curvatures[:, np.newaxis]) @ designs.mT / n_rows
        hessians[:, diagonal, diagonal] += penalties
        steps = np.linalg.solve(hessians, gradients[..., np.newaxis])[..., 0]
        if loss.is_quadratic or (steps * gradients).sum(axis=1).max() < (
            _ROUGH_TOLERANCE if rough else _TOLERANCE
        ):
            return coefs - steps
        for _ in range(_MAX_HALVINGS):
            scores, trial = evaluate(coefs - steps)
            overshot = trial > objectives + _TOLERANCE
            if not overshot.any():
                break
            steps[overshot] /= 2
        coefs, objectives = coefs - steps, trial
    return coefs
