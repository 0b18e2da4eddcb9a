"""Forward selection: one model that grows a column at a time, and Random GLM's bags of them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.problem import Problem
from sparsemble._losses import Terms
from sparsemble._outcomes import Response
from sparsemble._solvers.newton import newton_fit_all
from sparsemble._typing import Bools, Floats, Ints

# A column, or the response, with less than this share of its length left is already explained.
_EXPLAINED = 1e-10
# Normal priors that keep a separable fit finite: 1 / variance, for a chosen and for a fixed column.
_CHOSEN_PRECISION = 1.0
_FIXED_PRECISION = 0.01
_LEAST_CURVATURE = 1e-14

# AIC's penalty for one more variable.
_AIC_PENALTY = 2.0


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
    """Forward selection for a response of one score, among the columns of X after its first `n_fixed`."""

    def __init__(self, X: Floats, response: Response, n_fixed: int) -> None:
        self._X, self._objective, self._n_rows, self._n_fixed = X, response.loss, response.size, n_fixed

    def steps(self) -> Iterator[tuple[int, float]]:
        """Yield each column that enters and the fall in deviance that it brings, while any can help."""
        return self._exact_steps() if self._objective.is_quadratic else self._score_test_steps()

    def fit(self, chosen: Iterable[int], start: Floats | None = None) -> Floats:
        """Return a coefficient for every column of X, from a fit on the fixed and the chosen ones."""
        columns = np.array([*range(self._n_fixed), *chosen], dtype=np.int64)
        precisions = np.where(columns < self._n_fixed, _FIXED_PRECISION, _CHOSEN_PRECISION)
        penalties = 0.0 if self._objective.is_quadratic else precisions / self._n_rows
        start = None if start is None else start[np.newaxis, columns]
        coefs = np.zeros(self._X.shape[1])
        coefs[columns] = newton_fit_all(self._X[:, columns], self._objective, penalties, start)[0]
        return coefs

    def _terms(self, coefs: Floats) -> Terms:
        return self._objective.evaluate((self._X @ coefs)[np.newaxis, np.newaxis])

    def _least_squares(self, terms: Terms, chosen: list[int]) -> ForwardModel:
        roots = np.sqrt(np.maximum(terms.curvature[0], _LEAST_CURVATURE))
        present = [*range(self._n_fixed), *chosen]
        return ForwardModel(self._X * roots[:, np.newaxis], -terms.gradient[0, 0] / roots, present)

    def _exact_steps(self) -> Iterator[tuple[int, float]]:
        model = self._least_squares(self._terms(np.zeros(self._X.shape[1])), [])
        while (best := model.best())[1] > 0:
            yield best[0], -self._n_rows * math.log(max(1 - best[1], _EXPLAINED))
            model.add(best[0])

    def _score_test_steps(self) -> Iterator[tuple[int, float]]:
        """Try only the candidate with the best score test: least squares on the working response."""
        chosen: list[int] = []
        coefs = self.fit(chosen)
        terms = self._terms(coefs)
        while (best := self._least_squares(terms, chosen).best())[1] > 0:
            chosen.append(best[0])
            coefs, before = self.fit(chosen, coefs), terms.value[0]
            terms = self._terms(coefs)
            yield best[0], 2 * self._n_rows * float(before - terms.value[0])


def with_fixed_columns(problem: Problem, rows: Ints, columns: Ints) -> Floats:
    """Return chosen rows of: the intercept's column, the forced columns, then `columns`."""
    intercept = np.full((len(rows), 1), float(problem.fit_intercept))
    return np.hstack([intercept, problem.X[:, np.concatenate([problem.forced, columns])][rows]])


@dataclass(frozen=True)
class Bag:
    """One model, and the rows that it never saw."""

    columns: Ints
    coefs: Floats
    intercept: float
    left_out: Bools


def default_subset_size(n_columns: int) -> int:
    """Return how many columns a bag draws: all of a few, and a fifth of many."""
    share = 1.0 if n_columns <= 10 else 1.0276 - 0.00276 * n_columns if n_columns <= 300 else 0.2
    return round(n_columns * share)


def fit_bag(problem: Problem, units: Ints, subset_size: int | None, n_candidates: int, seed: int) -> Bag:
    """Resample the `units` (each row's group), draw and screen columns, and select among them by AIC."""
    rng = np.random.default_rng(seed)
    n_units, n_fixed = units.max() + 1, 1 + len(problem.forced)
    copies = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)[units]
    rows = np.repeat(np.arange(len(units)), copies)
    free = np.delete(np.arange(problem.X.shape[1]), problem.forced)
    drawn = rng.permutation(free)[: subset_size or default_subset_size(len(free))]

    X, response = with_fixed_columns(problem, rows, drawn), problem.response.take(rows)
    roots = np.sqrt(response.weights)
    fixed_model = ForwardModel(X * roots[:, np.newaxis], response.values * roots, range(n_fixed))
    screened = np.argsort(-fixed_model.gains()[n_fixed:], kind="stable")[:n_candidates]
    search = ForwardSearch(X[:, [*range(n_fixed), *(n_fixed + screened)]], response, n_fixed)
    # Repeated rows add no freedom, so it is the distinct ones that a model could saturate.
    room = max(round(problem.response.weights[copies > 0].sum()) - fixed_model.rank - 1, 0)
    steps = takewhile(lambda step: step[1] > _AIC_PENALTY, islice(search.steps(), room))
    coefs = search.fit(column for column, _ in steps)
    return Bag(np.concatenate([problem.forced, drawn[screened]]), coefs[1:], coefs[0], copies == 0)


def gather(bags: list[Bag]) -> LinearModels:
    """Return the bags' models side by side."""
    columns = np.unique(np.concatenate([bag.columns for bag in bags]))
    coefs = np.zeros((len(bags), len(columns)))
    for row, bag in zip(coefs, bags, strict=True):
        row[np.searchsorted(columns, bag.columns)] = bag.coefs
    return LinearModels.from_dense(coefs, np.array([bag.intercept for bag in bags]), columns)


def out_of_bag_scores(X: Floats, models: LinearModels, bags: list[Bag]) -> Floats:
    """Return each row's mean scores from the models that never saw it, or NaN if all did."""
    left_out = np.array([bag.left_out for bag in bags])[:, np.newaxis]
    counts = left_out.sum(axis=0)
    return (models.scores(X) * left_out).sum(axis=0) / np.where(counts, counts, np.nan)
