"""Forward selection: one model that grows a column at a time."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from sparsemble._design.problem import Problem
from sparsemble._families.loss import Loss
from sparsemble._solvers.newton import newton_fit
from sparsemble._typing import Bools, Floats, Ints

# A column, or the response, with less than this share of its length left is already explained.
_EXPLAINED = 1e-10
# Normal priors that keep a separable fit finite: 1 / variance, for a chosen and for a fixed column.
_CHOSEN_PRECISION = 1.0
_FIXED_PRECISION = 0.01
_LEAST_CURVATURE = 1e-10


class ForwardModel:
    """A least-squares fit that keeps, for every column x, ``r'x`` and ``x'Mx``.

    With r the residual and M its projector, adding x lowers the residual sum of squares by
    ``(r'x)^2 / x'Mx``. A step costs one product with X.
    """

    def __init__(self, X: Floats, y: Floats, start: Iterable[int] = ()) -> None:
        self._X = X
        self._residual = y.copy()
        self._basis = np.empty((0, len(y)))
        self._products = y @ X
        self._lengths = np.einsum("ij,ij->j", X, X)
        self._least_lengths = _EXPLAINED * self._lengths
        self.total_squares = self.residual_squares = float(y @ y)
        for column in start:
            if self._lengths[column] > self._least_lengths[column]:
                self.add(column)

    @property
    def rank(self) -> int:
        """The number of independent columns in the model."""
        return len(self._basis)

    def gains(self) -> Floats:
        """Return the fall in the residual sum of squares that each column would bring."""
        return self._products**2 / np.where(self._lengths > self._least_lengths, self._lengths, np.inf)

    def best(self, allowed: Bools | bool = True) -> tuple[int, float]:
        """Return the best of the allowed columns and its partial R^2, which is 0 if none can help."""
        if self.residual_squares <= _EXPLAINED * self.total_squares:
            return 0, 0.0
        gains = self.gains() * allowed
        # The first of equals, so that rounding does not choose between duplicates.
        column = int((gains >= gains.max() * (1 - 1e-9)).argmax())
        return column, min(float(gains[column]) / self.residual_squares, 1.0)

    def add(self, column: int) -> None:
        """Put a column in the model."""
        direction = self._X[:, column]
        # The second projection removes the rounding error of the first.
        for _ in range(2):
            direction = direction - (self._basis @ direction) @ self._basis
        direction /= np.sqrt(direction @ direction)
        self._basis = np.concatenate([self._basis, direction[np.newaxis]])
        along, overlaps = direction @ self._residual, direction @ self._X
        self._residual -= along * direction
        self._products -= along * overlaps
        self._lengths -= overlaps**2
        self.residual_squares = float(self._residual @ self._residual)


class ForwardSearch:
    """Forward selection under any loss, among the columns of X after its first `n_fixed`."""

    def __init__(self, X: Floats, y: Floats, loss: Loss, n_fixed: int) -> None:
        self._X, self._y, self._loss, self._n_fixed = X, y, loss, n_fixed

    def steps(self) -> Iterator[tuple[int, float]]:
        """Yield each column that enters and the fall in deviance that it brings, while any can help."""
        return self._exact_steps() if self._loss.is_quadratic else self._score_test_steps()

    def fit(self, chosen: Iterable[int], start: Floats | None = None) -> Floats:
        """Return a coefficient for every column of X, from a fit on the fixed and the chosen ones."""
        columns = np.array([*range(self._n_fixed), *chosen], dtype=np.int64)
        precisions = np.where(columns < self._n_fixed, _FIXED_PRECISION, _CHOSEN_PRECISION)
        penalties = np.zeros(1) if self._loss.is_quadratic else precisions / len(self._y)
        start = None if start is None else start[np.newaxis, columns]
        coefs = np.zeros(self._X.shape[1])
        coefs[columns] = newton_fit(self._X.T[np.newaxis, columns], self._y, self._loss, penalties, start)[0]
        return coefs

    def _exact_steps(self) -> Iterator[tuple[int, float]]:
        model = ForwardModel(self._X, self._y, range(self._n_fixed))
        while (best := model.best())[1] > 0:
            yield best[0], -len(self._y) * math.log(max(1 - best[1], _EXPLAINED))
            model.add(best[0])

    def _score_test_steps(self) -> Iterator[tuple[int, float]]:
        """Try only the candidate with the best score test: least squares on the working response."""
        chosen: list[int] = []
        coefs = self.fit(chosen)
        scores = self._X @ coefs
        while True:
            slopes, curvatures = self._loss.derivatives(self._y, scores)
            roots = np.sqrt(np.maximum(curvatures, _LEAST_CURVATURE))
            present = [*range(self._n_fixed), *chosen]
            column, gain = ForwardModel(self._X * roots[:, np.newaxis], -slopes / roots, present).best()
            if gain == 0:
                return
            chosen.append(column)
            coefs, before = self.fit(chosen, coefs), self._loss.value(self._y, scores).sum()
            scores = self._X @ coefs
            yield column, 2 * float(before - self._loss.value(self._y, scores).sum())


def with_fixed_columns(problem: Problem, rows: Ints, columns: Ints) -> Floats:
    """Return chosen rows of: the intercept's column, the forced columns, then `columns`."""
    intercept = np.full((len(rows), 1), float(problem.fit_intercept))
    return np.hstack([intercept, problem.X[np.ix_(rows, np.concatenate([problem.forced, columns]))]])
