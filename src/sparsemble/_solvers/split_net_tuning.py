"""Fits of the split elastic net, and the choice of its two penalties in turn."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.problem import Problem
from sparsemble._solvers.elastic_net import ROUGH, SplitNet, alpha_grid
from sparsemble._typing import Floats
from sparsemble._validation.folds import Folds

_N_ALPHAS = 25
_N_DIVERSITIES = 12
_N_WARM_UP = 6
_MAX_TURNS = 6
# A turn must lower the error by this share for the search to go on.
_LEAST_FALL = 1e-3
_DIVERSITY_RANGE = 2.0 ** np.arange(-6, 11)


@dataclass(frozen=True)
class Cell:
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
    folds: Folds, n_models: int, l1_ratio: float, alphas: Floats | None, diversities: Floats | None
) -> list[Cell]:
    """Search alpha, then diversity, and so on until the error stops falling. Return every cell tried."""
    # Only the ends of the automatic grids come from all the rows, as in the lasso's own cross-validation.
    problem = folds.data.standardised()
    problem = replace(problem, X=np.nan_to_num(problem.X, copy=False))
    if alphas is None:
        alphas = alpha_grid(problem, l1_ratio, _N_ALPHAS, _depth(problem))
    alphas = np.unique(alphas)[::-1]

    cells: list[Cell] = []
    best = Cell(alphas[0], 0.0 if diversities is None else diversities.min(), np.inf, np.nan)
    for turn in range(_MAX_TURNS):
        if turn % 2 == 0:
            settings = [(alpha, best.diversity) for alpha in alphas]
        else:
            grid = (
                diversity_grid(problem, n_models, l1_ratio, best.alpha)
                if diversities is None
                else diversities
            )
            settings = [(best.alpha, diversity) for diversity in np.unique(grid)[::-1]]
        scored = folds.score(partial(_path, n_models, l1_ratio, settings))
        figures = zip(settings, scored.mean_errors, scored.standard_errors, strict=True)
        cells += [Cell(*setting, error, spread) for setting, error, spread in figures]
        previous, best = best, min(cells, key=lambda cell: cell.mean_error)
        if best.mean_error >= previous.mean_error * (1 - _LEAST_FALL):
            break
    return cells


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
