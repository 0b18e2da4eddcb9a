"""The split elastic net for any objective, and the choice of its two penalties.

One model, or no diversity, makes it the plain elastic net.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.problem import Problem
from sparsemble._kernels.elastic_net import descend
from sparsemble._losses import Objective, Terms
from sparsemble._solvers.working_sets import WorkingSets
from sparsemble._typing import Floats
from sparsemble._validation.folds import Folds

# The least gain in the objective that is worth another pass: to rank settings, for a final fit, and for
# one that is too collinear to get that far.
ROUGH = 1e-6
PRECISE = 1e-15
ADEQUATE = 1e-9
_MAX_PASSES = 100_000
# One call of the kernel does about this much arithmetic at most, so that an interrupt is heard.
_WORK_PER_CALL = 2e9
_MAX_NEWTON_STEPS = 1000
_MAX_HALVINGS = 40
# A row that is fitted almost perfectly would otherwise invite an endless step.
_LEAST_CURVATURE = 4e-5
# Ridge has no penalty that empties the model, so its grid starts where this ratio's would.
_LEAST_L1_RATIO = 1e-3
_OVERWHELMING = 1e30

_N_ALPHAS = 25
_N_DIVERSITIES = 12
_N_WARM_UP = 6
_MAX_TURNS = 6
# A turn must lower the error by this share for the search to go on.
_LEAST_FALL = 1e-3
_DIVERSITY_RANGE = 2.0 ** np.arange(-6, 11)


class SplitNet:
    """The models of one problem, which each call of `solve` moves on from where they stand.

    They minimise ``sum_g [mean loss_g + alpha (l1_ratio |b_g|_1 + (1 - l1_ratio) |b_g|^2 / 2)]
    + diversity sum_{g<h} sum_j |b_gj b_hj|``. The intercept and the forced columns are not penalised.
    With K scores, |b_gj| is the length of column j's K coefficients, so that they enter together.
    """

    def __init__(self, problem: Problem, n_models: int, l1_ratio: float) -> None:
        X, self._objective, self._l1_ratio = problem.dense, problem.objective, l1_ratio
        self._shares, is_quadratic = problem.response.shares, problem.objective.is_quadratic
        if is_quadratic and len(X) > 2 * X.shape[1]:
            X, self._objective, self._shares = _compressed(problem)
        # The last column is the intercept's. A centred response needs none.
        self._columns = np.empty((X.shape[1] + 1, len(X)))
        self._columns[:-1], self._columns[-1] = X.T, problem.fit_intercept and not is_quadratic
        self._working_sets = WorkingSets(self._columns)
        self._is_penalised = np.ones(len(self._columns))
        self._is_penalised[[*problem.forced, -1]] = 0.0
        self._coefs = np.zeros((len(self._columns), n_models, self._objective.n_scores))
        self._scores = np.zeros((n_models, self._objective.n_scores, len(X)))

    @property
    def models(self) -> LinearModels:
        """The models as they stand."""
        return LinearModels.from_dense(self._coefs[:-1].transpose(1, 2, 0), self._coefs[-1])

    @property
    def is_disjoint(self) -> bool:
        """Whether no penalised column is in two models."""
        return bool((self._coefs.any(axis=2).sum(axis=1) * self._is_penalised).max() <= 1)

    def largest_alpha(self) -> float:
        """Empty the models, and return the least alpha that keeps them so."""
        self.solve(_OVERWHELMING, 0.0, PRECISE)
        gradient = self._objective.evaluate(self._scores[:1]).gradient[0]
        steepest = (np.linalg.norm(self._columns @ gradient.T, axis=1) * self._is_penalised).max()
        return max(float(steepest), 1e-8) / max(self._l1_ratio, _LEAST_L1_RATIO)

    def path(self, settings: Iterable[tuple[float, float]], tolerance: float = ROUGH) -> LinearModels:
        """Solve for each (alpha, diversity) in turn, and return each one's averaged model."""
        averages = []
        for alpha, diversity in settings:
            self.solve(alpha, diversity, tolerance)
            averages.append(np.einsum("jgk->kj", self._coefs) / len(self._scores))
        coefs = np.array(averages)
        return LinearModels.from_dense(coefs[..., :-1], coefs[..., -1])

    def solve(self, alpha: float, diversity: float, tolerance: float) -> bool:
        """Descend by proximal Newton steps, and return whether that converged."""
        penalties = (alpha * self._l1_ratio, alpha * (1 - self._l1_ratio), float(diversity))
        tolerance *= max(self._objective.unit, 1)
        terms = self._objective.evaluate(self._scores)
        if self._objective.is_quadratic:
            return self._step(terms, penalties, tolerance)
        total, earlier, run = self._total(terms, *penalties), (self._coefs, self._scores), 0
        for _ in range(_MAX_NEWTON_STEPS):
            start, before = (self._coefs, self._scores), total
            # A curvature that only stands for the Hessian takes short steps, which momentum lengthens.
            momentum = 0.0 if self._objective.is_diagonal else run / (run + 3)
            self._coefs, self._scores = (a + momentum * (a - b) for a, b in zip(start, earlier, strict=True))
            self._step(self._objective.evaluate(self._scores) if momentum else terms, penalties, tolerance)
            for halvings in range(_MAX_HALVINGS + 1):
                trial = self._objective.evaluate(self._scores)
                if (total := self._total(trial, *penalties)) <= before + tolerance:
                    break
                # The step overshot. Twice the curvature halves it, and leaves its zeros exact.
                self._coefs, self._scores, run = start[0].copy(), start[1], -1
                stiffer = np.maximum(terms.curvature * 2**halvings, self._shares * self._objective.unit)
                self._step(terms._replace(curvature=stiffer), penalties, tolerance)
            terms, earlier, run = trial, start, run + 1
            if before - total <= 10 * tolerance * len(self._scores):
                return True
        return False

    def _step(self, terms: Terms, penalties: tuple[float, float, float], tolerance: float) -> bool:
        """Minimise the penalties plus the weighted least squares that `terms` describe."""
        least = _LEAST_CURVATURE * self._objective.unit * self._shares
        weights = np.ascontiguousarray(np.maximum(terms.curvature, least))
        residuals = np.ascontiguousarray(-terms.gradient)
        for chosen in self._working_sets.grow(self._coefs, residuals, penalties[0] * self._is_penalised):
            coefs = self._coefs[chosen]
            state = (self._columns[chosen], weights, residuals, coefs, self._is_penalised[chosen])
            passes = min(max(int(_WORK_PER_CALL / (coefs.size * len(least))), 100), _MAX_PASSES)
            calls = range(_MAX_PASSES // passes)
            converged = any(descend(*state, *penalties, tolerance, passes) < passes for _ in calls)
            self._coefs[chosen] = coefs
            if not converged:
                break
        self._scores = self._scores - (terms.gradient + residuals) / weights[:, np.newaxis]
        return converged

    def _total(self, terms: Terms, l1: float, l2: float, diversity: float) -> float:
        used = np.unique(np.flatnonzero(self._coefs) // self._coefs[0].size)
        sizes = np.linalg.norm(self._coefs[used[self._is_penalised[used] > 0]], axis=2)
        squares = (sizes**2).sum()
        shared = ((sizes.sum(axis=1) ** 2).sum() - squares) / 2
        return float(terms.value.sum() + l1 * sizes.sum() + l2 * squares / 2 + diversity * shared)


def _compressed(problem: Problem) -> tuple[Floats, Objective, Floats]:
    """Least squares sees only cross products, which the triangle of a QR holds in fewer rows."""
    triangle = np.asarray(np.linalg.qr(np.column_stack(problem.least_squares), mode="r"))
    triangle *= np.sqrt(len(triangle) / len(problem.X))
    response = problem.response.outcome.coded(triangle[:, -1])
    return triangle[:, :-1], response.loss, response.shares


def alpha_grid(problem: Problem, l1_ratio: float, count: int, depth: float) -> Floats:
    """Return log-spaced alphas, from the one that empties the model down to `depth` times it."""
    # A hair above, so that rounding lets no variable in.
    return SplitNet(problem, 1, l1_ratio).largest_alpha() * (1 + 1e-9) * np.geomspace(1, depth, count)


class GridPoint(NamedTuple):
    """A pair of penalties and its cross-validated error."""

    alpha: float
    diversity: float
    mean_error: float
    standard_error: float


def warmed_up(problem: Problem, n_models: int, l1_ratio: float, alpha: float, diversity: float) -> SplitNet:
    """Return models brought from empty to near the given penalties, by lowering alpha in steps.

    The objective has many local minima. Along this route the strongest variables are shared out first.
    """
    net = SplitNet(problem, n_models, l1_ratio)
    top = net.largest_alpha()
    if alpha < top:
        for step in np.geomspace(top, max(alpha, top * 1e-6), _N_WARM_UP + 1)[1:]:
            net.solve(step, diversity, ROUGH)
    return net


def tune_in_turn(
    folds: Folds, n_models: int, l1_ratio: float, alphas: list[float], diversities: list[float]
) -> list[GridPoint]:
    """Search alpha, then diversity, and so on until the error stops falling. Return every pair tried.

    An empty list stands for the automatic grid.
    """
    # Only the ends of the automatic grids come from all the rows, as in the lasso's own cross-validation.
    problem = folds.data.standardised()
    problem = replace(problem, X=np.nan_to_num(problem.dense, copy=False))
    alphas = sorted(set(alphas or alpha_grid(problem, l1_ratio, _N_ALPHAS, _depth(problem))), reverse=True)

    points: list[GridPoint] = []
    best = GridPoint(alphas[0], min(diversities, default=0.0), np.inf, np.nan)
    for turn in range(_MAX_TURNS):
        if turn % 2 == 0:
            settings = [(alpha, best.diversity) for alpha in alphas]
        else:
            grid = diversities or diversity_grid(problem, n_models, l1_ratio, best.alpha)
            settings = [(best.alpha, diversity) for diversity in np.unique(grid)[::-1]]
        scored = folds.score(partial(_path, n_models, l1_ratio, settings))
        figures = zip(settings, scored.mean_errors, scored.standard_errors, strict=True)
        points += [GridPoint(*setting, error, spread) for setting, error, spread in figures]
        previous, best = best, min(points, key=lambda point: point.mean_error)
        if best.mean_error >= previous.mean_error * (1 - _LEAST_FALL):
            break
    return points


def diversity_grid(problem: Problem, n_models: int, l1_ratio: float, alpha: float) -> Floats:
    """Return log-spaced diversities from the least, to a factor of 2, with disjoint models; and 0."""
    if n_models == 1:
        return np.zeros(1)
    candidates = _DIVERSITY_RANGE * max(problem.objective.unit, 1)
    net = warmed_up(problem, n_models, l1_ratio, alpha, candidates[0])
    for top in candidates:
        net.solve(alpha, top, ROUGH)
        if net.is_disjoint:
            break
    return np.append(top * np.geomspace(1, _depth(problem), _N_DIVERSITIES), 0.0)


def _depth(problem: Problem) -> float:
    """Return the ratio of a grid's last value to its first."""
    return 1e-4 if problem.response.size > problem.X.shape[1] else 1e-2


def _path(
    n_models: int, l1_ratio: float, settings: list[tuple[float, float]], problem: Problem
) -> LinearModels:
    # With no diversity the models are equal, and one stands for them all.
    n_distinct = n_models if any(diversity for _, diversity in settings) else 1
    return warmed_up(problem, n_distinct, l1_ratio, *settings[0]).path(settings)
