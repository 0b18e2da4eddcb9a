"""The coverage of the selector's intervals, and false discovery rates: ``python -m benchmarks.inference``."""

import sys
import warnings
from typing import Any

import numpy as np

from benchmarks.measuring import outcome, with_gaps
from sparsemble import ConditionedSubsetSelector, KnockoffSelector
from sparsemble._typing import Floats

N_ROWS, N_VARIABLES, FDR = 300, 200, 0.2
# What `outcome` multiplies a score by, on the scale of the family's coefficients.
SLOPES = {"gaussian": 1.0, "binomial": 1.5, "poisson": 1 / 3, "cox": 1.0}


def draw(family: str, seed: int) -> tuple[Floats, Any, Floats]:
    """Return columns that each correlate 0.4 with the last, y, and twelve effects from weak to strong."""
    rng = np.random.default_rng(seed)
    X, coef = rng.normal(size=(N_ROWS, N_VARIABLES)), np.zeros(N_VARIABLES)
    for j in range(1, N_VARIABLES):
        X[:, j] = 0.4 * X[:, j - 1] + np.sqrt(1 - 0.4**2) * X[:, j]
    coef[rng.choice(N_VARIABLES, 12, replace=False)] = np.linspace(0.15, 0.7, 12) * rng.choice([-1, 1], 12)
    return X, outcome(family, X @ coef, rng), SLOPES[family] * coef


def figures(family: str, gaps: float, runs: int) -> list[str]:
    """Return the coverage among active and among selected variables; then each list's size and error rate."""
    active, selected, lists = [], [], []
    for seed in range(runs):
        X, y, coef = draw(family, seed)
        if gaps:
            X[:, ::2] = np.where(X[:, ::2] < np.quantile(X, gaps), np.nan, X[:, ::2])
            X[:, 1::2] = with_gaps(X[:, 1::2], gaps)
        settings = {"family": family, "random_state": seed}
        selector = ConditionedSubsetSelector(**settings).fit(X, y)
        lower, upper = selector.posterior_intervals_
        covers = (lower <= coef) & (coef <= upper)
        active += covers[coef != 0].tolist()
        selected += covers[selector.get_support()].tolist()
        knockoffs = KnockoffSelector(fdr=FDR, **settings).fit(X, y)
        kept = [coef[one.get_support()] for one in (selector.set_params(fdr=FDR), knockoffs)]
        lists.append([[np.count_nonzero(one), np.sum(one == 0) / max(len(one), 1)] for one in kept])
    rates = [f"{found:.1f}, {rate:.2f}" for found, rate in np.mean(lists, axis=0)]
    return [f"{np.mean(active):.2f}", f"{np.mean(selected):.2f}", *rates]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for family, gaps in [*((family, 0.0) for family in SLOPES), ("gaussian", 0.15)]:
        cells = figures(family, gaps, int(sys.argv[1]) if sys.argv[1:] else 50)
        print(f"| {family}{f', {gaps:.0%} mixed gaps' * bool(gaps)} | {' | '.join(cells)} |", flush=True)
