"""Forward selection: one least-squares model that grows a column at a time."""

from collections.abc import Iterable

import numpy as np

from sparsemble._typing import Bools, Floats

# A column, or the response, with less than this share of its length left is already explained.
_EXPLAINED = 1e-10


class ForwardModel:
    """Keeps, for every column x, ``r'x`` and ``x'Mx``: r is the residual and M its projector.

    Adding x lowers the residual sum of squares by ``(r'x)^2 / x'Mx``. A step is one product with X.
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

    def best(self, allowed: Bools | bool = True) -> tuple[int, float]:
        """Return the best of the allowed columns and its partial R^2, which is 0 if none can help."""
        if self.residual_squares <= _EXPLAINED * self.total_squares:
            return 0, 0.0
        usable = (self._lengths > self._least_lengths) & allowed
        gains = self._products**2 / np.where(usable, self._lengths, np.inf)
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
