"""Stepwise split: forward selection of several models from one pool, then a fit and a weight for each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import nnls
from scipy.special import betainc, betaln

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._outcomes import Response
from sparsemble._outcomes.numbers import Gaussian
from sparsemble._parallel import run_tasks
from sparsemble._solvers.elastic_net import SplitNet, alpha_grid
from sparsemble._solvers.forward import ForwardModel
from sparsemble._solvers.newton import newton_fit_all
from sparsemble._typing import Floats, Ints
from sparsemble._validation.folds import Folds, Path
from sparsemble._validation.splits import Split

DEFAULT_THRESHOLDS = {"p_value": 0.05, "partial_r2": 0.1, "r2": 0.01, "adjusted_r2": 0.0, "size": 0.0}
_N_ALPHAS = 12
_ALPHA_DEPTH = 1e-3
_START_FOLDS = 5


@dataclass(frozen=True)
class Stop:
    """When a model stops growing: at `size` variables, or when its best candidate misses `threshold`."""

    statistic: str = "p_value"
    threshold: float = DEFAULT_THRESHOLDS["p_value"]
    size: float = math.inf

    def admits(self, partial_r2: float, log_p: float, unexplained: float, df: int, total_df: int) -> bool:
        """Return whether a candidate passes. `unexplained` is 1 - R^2 before it, and `df` is after it."""
        match self.statistic:
            case "p_value":
                return math.exp(log_p) < self.threshold
            case "r2":
                return unexplained * partial_r2 > self.threshold
            case "adjusted_r2":
                return unexplained * total_df * (1 / (df + 1) - (1 - partial_r2) / df) > self.threshold
        return partial_r2 > self.threshold


def log_p_value(partial_r2: float, df: int) -> float:
    """Return the log of the p-value of an F test on 1 and `df` degrees of freedom."""
    a, left = df / 2, max(1 - partial_r2, 1e-300)
    if (p_value := betainc(a, 0.5, left)) > 1e-290:
        return math.log(p_value)
    # The leading term of the tail, where the p-value itself underflows.
    return a * math.log(left) - math.log(a * math.sqrt(partial_r2)) - betaln(a, 0.5)


def split_variables(problem: Problem, n_models: int, stop: Stop) -> list[Ints]:
    """Return each model's own columns in order of entry. The most significant candidate goes first."""
    n_columns, total_df = problem.X.shape[1], problem.response.size - problem.fit_intercept
    pool = np.ones(n_columns, dtype=bool)
    # Models beyond one for each column stay empty.
    models = [ForwardModel(*problem.least_squares, problem.forced) for _ in range(min(n_models, n_columns))]
    chosen: list[list[int]] = [[] for _ in range(n_models)]

    def candidate(g: int) -> tuple[float, int]:
        model = models[g]
        column, partial_r2 = model.best(pool)
        df = total_df - model.rank - 1
        if partial_r2 > 0 and df > 0 and len(chosen[g]) < stop.size:
            log_p = log_p_value(partial_r2, df)
            if stop.admits(partial_r2, log_p, model.residual_squares / model.total_squares, df, total_df):
                return log_p, column
        return math.inf, -1

    candidates = [candidate(g) for g in range(len(models))]
    while (lowest := min(candidates))[0] < math.inf:
        winner, column = candidates.index(lowest), lowest[1]
        models[winner].add(column)
        chosen[winner].append(column)
        pool[column] = False
        candidates = [candidate(g) if old[1] == column else old for g, old in enumerate(candidates)]
    return [np.array(columns, dtype=np.int64) for columns in chosen]


def fit_models(
    problem: Problem,
    supports: Sequence[Ints],
    l1_ratio: float | None,
    splits: Sequence[Split],
    n_jobs: int | None,
) -> tuple[LinearModels, Floats]:
    """Fit each model by a cross-validated elastic net, or by least squares if `l1_ratio` is None.

    Also return the models' held-out scores, with the splits' test rows stacked. The variables were chosen
    on all the rows, so these scores serve to compare the models, and understate their errors.
    """
    shared = (problem, l1_ratio, splits)
    fits = run_tasks(_fit_model, supports, shared=shared, n_jobs=n_jobs, label="Fitting models")
    coefs, held_out = map(np.array, zip(*fits, strict=True))
    return LinearModels.from_dense(coefs, np.zeros(len(coefs))), held_out.T


def stepwise_lasso_start(X: Floats, y: Floats, weights: Floats, n_models: int) -> LinearModels:
    """Return the published start of best split selection: stepwise split, then a lasso in each model.

    X and y are standardised. The lasso's folds take every fifth row, so no seed is needed.
    """
    problem = TrainingData(
        X, Response(outcome=Gaussian(), values=y, weights=weights), True, np.empty(0, dtype=np.int64)
    ).standardised()
    if len(y) < 2:
        return LinearModels.from_dense(np.zeros((n_models, X.shape[1])), np.zeros(n_models))
    folds = np.arange(len(y)) % _START_FOLDS
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]
    models, _ = fit_models(problem, split_variables(problem, n_models, Stop()), 1.0, splits, n_jobs=1)
    return replace(problem.in_original_units(models), intercepts=np.zeros((n_models, 1)))


def _fit_model(
    problem: Problem, l1_ratio: float | None, splits: Sequence[Split], support: Ints
) -> tuple[Floats, Floats]:
    columns = np.concatenate([problem.forced, support])
    own = replace(problem, X=problem.X[:, columns], forced=np.arange(len(problem.forced)))
    path: Path = _least_squares
    if l1_ratio is not None:
        path = partial(_net_path, l1_ratio, alpha_grid(own, l1_ratio, _N_ALPHAS, _ALPHA_DEPTH))
    data = TrainingData(own.X, own.response, own.fit_intercept, own.forced)
    scored = Folds(data, splits, n_jobs=1).score(path)
    best = int(scored.mean_errors.argmin())
    coefs = np.zeros(problem.X.shape[1])
    coefs[columns] = path(own).dense(len(columns))[best, 0]
    return coefs, scored.scores[best, 0]


def _net_path(l1_ratio: float, alphas: Floats, problem: Problem) -> LinearModels:
    return SplitNet(problem, 1, l1_ratio).path((alpha, 0.0) for alpha in alphas)


def _least_squares(problem: Problem) -> LinearModels:
    return LinearModels.from_dense(newton_fit_all(problem.dense, problem.objective, 0.0), 0.0)


def equal_weights(residuals: Floats) -> Floats:
    """Return the same weight for every model, given the rows x models held-out residuals."""
    return np.full(residuals.shape[1], 1 / residuals.shape[1])


def inverse_error_weights(residuals: Floats) -> Floats:
    """Return weights in inverse proportion to the mean squared errors."""
    inverses = 1 / np.maximum((residuals**2).mean(axis=0), 1e-100)
    return inverses / inverses.sum()


def stacking_weights(residuals: Floats) -> Floats:
    """Return the non-negative weights, summing to 1, whose average has the least squared error."""
    # The minimiser of |Rv|^2 + (1 - sum v)^2 over v >= 0 is a multiple of the one under sum v = 1.
    system = np.vstack([residuals / np.sqrt(len(residuals)), np.ones(residuals.shape[1])])
    solution, _ = nnls(system, np.append(np.zeros(len(residuals)), 1.0))
    return solution / solution.sum()


WEIGHTINGS = {"equal": equal_weights, "inverse_error": inverse_error_weights, "stacking": stacking_weights}
