"""The split elastic net for any loss. One model, or no diversity, makes it the plain elastic net."""

from collections.abc import Iterable

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.problem import Problem
from sparsemble._kernels.elastic_net import descend
from sparsemble._typing import Floats

# The least gain in the objective that is worth another pass: to rank settings, for a final fit, and for
# one that is too collinear to get that far.
ROUGH = 1e-6
PRECISE = 1e-15
ADEQUATE = 1e-9
_MAX_PASSES = 100_000
# One call of the kernel does about this much arithmetic at most, so that an interrupt is heard.
_WORK_PER_CALL = 2e9
_MAX_NEWTON_STEPS = 100
# A row that is fitted almost perfectly would otherwise invite an endless step.
_LEAST_CURVATURE = 1e-5
# Ridge has no penalty that empties the model, so its grid starts where this ratio's would.
_LEAST_L1_RATIO = 1e-3
_OVERWHELMING = 1e30


class SplitNet:
    """The models of one problem, which each call of `solve` moves on from where they stand.

    They minimise ``sum_g [mean loss_g + alpha (l1_ratio |b_g|_1 + (1 - l1_ratio) |b_g|^2 / 2)]
    + diversity sum_{g<h} sum_j |b_gj b_hj|``. The intercept and the forced columns are not penalised.
    """

    def __init__(self, problem: Problem, n_models: int, l1_ratio: float) -> None:
        X, y, self._loss = problem.X, problem.y, problem.loss
        self._l1_ratio, self._n_rows = l1_ratio, len(y)
        if self._loss.is_quadratic and len(y) > 2 * X.shape[1]:
            # Least squares sees only cross-products, which the triangle of a QR holds in fewer rows.
            triangle = np.asarray(np.linalg.qr(np.column_stack([X, y]), mode="r"))
            X, y = triangle[:, :-1], triangle[:, -1]
        # The last column is the intercept's. A centred response needs none.
        self._columns = np.empty((X.shape[1] + 1, len(y)))
        self._columns[:-1], self._columns[-1] = X.T, problem.fit_intercept and not self._loss.is_quadratic
        self._y = y
        self._is_penalised = np.ones(len(self._columns))
        self._is_penalised[[*problem.forced, -1]] = 0.0
        self._coefs = np.zeros((len(self._columns), n_models))
        self._scores = np.zeros((n_models, len(y)))

    @property
    def models(self) -> LinearModels:
        """The models as they stand."""
        return LinearModels.from_dense(self._coefs[:-1].T, self._coefs[-1].copy())

    @property
    def is_disjoint(self) -> bool:
        """Whether no penalised column is in two models."""
        return bool((np.count_nonzero(self._coefs, axis=1) * self._is_penalised).max() <= 1)

    def largest_alpha(self) -> float:
        """Empty the models, and return the least alpha that keeps them so."""
        self.solve(_OVERWHELMING, 0.0, PRECISE)
        slopes, _ = self._loss.derivatives(self._y, self._scores[0])
        pull = np.abs(self._columns @ slopes * self._is_penalised).max() / self._n_rows
        return max(float(pull), 1e-8) / max(self._l1_ratio, _LEAST_L1_RATIO)

    def path(self, settings: Iterable[tuple[float, float]]) -> LinearModels:
        """Solve roughly for each (alpha, diversity) in turn, and return each one's averaged model."""
        averages = []
        for alpha, diversity in settings:
            self.solve(alpha, diversity, ROUGH)
            averages.append(self._coefs.mean(axis=1))
        coefs = np.array(averages)
        return LinearModels.from_dense(coefs[:, :-1], coefs[:, -1])

    def solve(self, alpha: float, diversity: float, tolerance: float) -> bool:
        """Descend by proximal Newton steps, and return whether that converged."""
        penalties = (alpha * self._l1_ratio, alpha * (1 - self._l1_ratio), float(diversity))
        if self._loss.is_quadratic:
            return self._step(penalties, tolerance)
        objective = self._objective(*penalties)
        for _ in range(_MAX_NEWTON_STEPS):
            before, start = objective, (self._coefs.copy(), self._scores)
            self._step(penalties, tolerance)
            objective = self._objective(*penalties)
            if objective > before:
                # Newton overshot. The quadratic that bounds the loss cannot.
                self._coefs, self._scores = start
                self._step(penalties, tolerance, self._loss.curvature_bound)
                objective = self._objective(*penalties)
            if before - objective <= 10 * tolerance * len(self._scores):
                return True
        return False

    def _step(
        self, penalties: tuple[float, float, float], tolerance: float, least: float = _LEAST_CURVATURE
    ) -> bool:
        """Minimise the penalties plus the loss's quadratic approximation, its curvature `least` or more."""
        slopes, curvatures = self._loss.derivatives(self._y, self._scores)
        weights, residuals = np.maximum(curvatures, least) / self._n_rows, -slopes / self._n_rows
        state = (self._columns, weights, residuals, self._coefs, self._is_penalised)
        passes = int(np.clip(_WORK_PER_CALL / (self._coefs.size * len(self._y)), 100, _MAX_PASSES))
        calls = range(_MAX_PASSES // passes)
        converged = any(descend(*state, *penalties, tolerance, passes) < passes for _ in calls)
        self._scores = self._scores - (slopes / self._n_rows + residuals) / weights
        return converged

    def _objective(self, l1: float, l2: float, diversity: float) -> float:
        sizes = np.abs(self._coefs[(self._coefs.any(axis=1) * self._is_penalised).nonzero()])
        squares = (sizes**2).sum()
        shared = ((sizes.sum(axis=1) ** 2).sum() - squares) / 2
        fit = self._loss.value(self._y, self._scores).sum() / self._n_rows
        return float(fit + l1 * sizes.sum() + l2 * squares / 2 + diversity * shared)


def alpha_grid(problem: Problem, l1_ratio: float, count: int, depth: float) -> Floats:
    """Return log-spaced alphas, from the one that empties the model down to `depth` times it."""
    # A hair above, so that rounding lets no variable in.
    return SplitNet(problem, 1, l1_ratio).largest_alpha() * (1 + 1e-9) * np.geomspace(1, depth, count)
