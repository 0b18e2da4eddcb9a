"""Ridge-penalised fits of any objective on fixed columns, many at a time, by weighted least squares."""

from collections import deque

import numpy as np

from sparsemble._kernels.weighted_ridge import add_products, add_scores, solve_ridges
from sparsemble._losses import Objective
from sparsemble._typing import Floats, Ints

# A fit ends when its next step promises less than this, in units of the objective.
PRECISE = 1e-13
# Enough to compare held-out errors.
ROUGH = 4e-3
_MAX_STEPS = 300
_MAX_HALVINGS = 40
_MEMORY = 5
# The least penalty on any coefficient. It keeps collinear and separable fits finite.
_LEAST_PENALTY = 1e-8
# Fits are taken in batches of about this many scores, which stay in the processor's cache.
_BATCH = 1 << 15


def linear_scores(columns: Floats, members: Ints, coefs: Floats) -> Floats:
    """Return the fits x K x rows scores of fits that each use some of the columns."""
    scores = np.zeros((*coefs.shape[:2], columns.shape[1]))
    add_scores(
        np.ascontiguousarray(columns), np.ascontiguousarray(members), np.ascontiguousarray(coefs), scores
    )
    return scores


def newton_fit(
    columns: Floats,
    members: Ints,
    objective: Objective,
    penalties: Floats | float,
    start: Floats | None = None,
    tolerance: float = PRECISE,
) -> Floats:
    """Return the fits x K x members coefficients b that minimise ``objective + sum(penalties * b^2) / 2``.

    `columns` holds a column in each row, and an intercept is a column of ones. Fit f uses those listed in
    ``members[f]``, which -1 pads at the end. `penalties` broadcasts to the shape of `members`.
    """
    columns, members = np.ascontiguousarray(columns), np.ascontiguousarray(members)
    penalties = np.maximum(penalties, _LEAST_PENALTY * min(objective.unit, 1)) + np.zeros(members.shape)
    coefs = np.zeros((len(members), objective.n_scores, members.shape[1])) if start is None else start.copy()
    batch = max(_BATCH // (objective.n_scores * columns.shape[1]), 1)
    for first in range(0, len(members), batch):
        fits = slice(first, first + batch)
        _Descent(columns, members[fits], objective, penalties[fits], coefs[fits]).run(
            tolerance * objective.unit
        )
    return coefs


def newton_fit_all(
    X: Floats, objective: Objective, penalties: Floats | float, start: Floats | None = None
) -> Floats:
    """Return the K x columns coefficients of one fit on every column of X."""
    members = np.arange(X.shape[1])[np.newaxis]
    return newton_fit(X.T, members, objective, penalties, None if start is None else start[np.newaxis])[0]


class _Descent:
    """Newton steps, halved until they gain. `coefs` moves in place, and a fit that has arrived drops out.

    Where the curvature only stands for the Hessian, the last few steps correct it, as in L-BFGS.
    """

    def __init__(
        self, columns: Floats, members: Ints, objective: Objective, penalties: Floats, coefs: Floats
    ) -> None:
        self._columns, self._members, self._objective = columns, members, objective
        self._penalties, self._coefs = penalties, coefs
        self._history: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=_MEMORY)
        self._values, self._gradients, self._curvatures = self._evaluate(np.arange(len(coefs)), coefs)

    def run(self, tolerance: float) -> None:
        live = np.arange(len(self._coefs))
        for _ in range(_MAX_STEPS):
            steps = self._steps(live)
            arrived = ~(_inner(steps, self._gradients[live]) > tolerance) | self._objective.is_quadratic
            self._coefs[live[arrived]] -= steps[arrived]
            if arrived.all():
                return
            before = self._coefs.copy(), self._gradients.copy()
            live = self._advance(live[~arrived], steps[~arrived])
            if not self._objective.is_diagonal:
                moves, changes = self._coefs - before[0], self._gradients - before[1]
                secants = _inner(moves, changes)
                self._history.append((moves, changes, 1 / np.where(secants > 1e-200, secants, np.inf)))

    def _evaluate(self, fits: Ints, coefs: Floats) -> tuple[Floats, Floats, Floats]:
        members = self._members[fits]
        value, by_row, curvature = self._objective.evaluate(linear_scores(self._columns, members, coefs))
        gradients = self._penalties[fits, np.newaxis] * coefs
        value = value + _inner(gradients, coefs) / 2
        add_products(self._columns, members, np.ascontiguousarray(by_row), gradients)
        return value, gradients, np.ascontiguousarray(curvature)

    def _steps(self, fits: Ints) -> Floats:
        steps, corrections = self._gradients[fits], []
        for moves, changes, inverses in reversed(self._history):
            move, change, inverse = moves[fits], changes[fits], inverses[fits]
            share = inverse * _inner(move, steps)
            steps -= share[:, np.newaxis, np.newaxis] * change
            corrections.append((move, change, inverse, share))
        solve_ridges(self._columns, self._members[fits], self._curvatures[fits], self._penalties[fits], steps)
        for move, change, inverse, share in reversed(corrections):
            steps += (share - inverse * _inner(change, steps))[:, np.newaxis, np.newaxis] * move
        return steps

    def _advance(self, fits: Ints, steps: Floats) -> Ints:
        """Take the longest half, quarter and so on of each step that gains. Return the fits that moved."""
        moved = []
        for _ in range(_MAX_HALVINGS):
            trial = self._coefs[fits] - steps
            values, gradients, curvatures = self._evaluate(fits, trial)
            gains = values < self._values[fits]
            moved.append(better := fits[gains])
            self._coefs[better], self._values[better] = trial[gains], values[gains]
            self._gradients[better], self._curvatures[better] = gradients[gains], curvatures[gains]
            if gains.all():
                break
            fits, steps = fits[~gains], steps[~gains] / 2
        return np.concatenate(moved)


def _inner(first: Floats, second: Floats) -> Floats:
    return np.einsum("fka,fka->f", first, second)
