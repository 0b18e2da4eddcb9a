"""The share of new responses that the intervals of `fit` hold: ``python -m benchmarks.intervals``."""

import sys

import numpy as np

from sparsemble import BestSplitRegressorCV, assess
from sparsemble.datasets import make_split_regression

LEVELS = (0.8, 0.9, 0.95)
N_NEW = 1000
DESIGNS = [(30, 200, "normal"), (60, 200, "normal"), (60, 200, "skewed"), (120, 50, "normal")]


def coverages(n: int, p: int, noise: str, seed: int) -> list[float]:
    """Return the share of new rows inside their interval, at each level, for one training set."""
    X, y, coef = make_split_regression(n, p, n_test=N_NEW, random_state=seed)
    if noise == "skewed":
        y = X @ coef + np.exp(y - X @ coef)
    model = BestSplitRegressorCV(random_state=seed).fit(X[:n], y[:n])
    model.calibrate(assess(model, X[:n], y[:n], random_state=seed).residuals)
    intervals = (model.predict_interval(X[n:], level).T for level in LEVELS)
    return [np.mean((lower <= y[n:]) & (y[n:] <= upper)) for lower, upper in intervals]


if __name__ == "__main__":
    replicates = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    for design in DESIGNS:
        shares = np.array([coverages(*design, seed) for seed in range(replicates)])
        means = ", ".join(
            f"{level}: {mean:.3f}" for level, mean in zip(LEVELS, shares.mean(axis=0), strict=True)
        )
        low, high = np.quantile(shares[:, LEVELS.index(0.9)], [0.05, 0.95])
        print(f"{design}  {means}; at 0.9, nine training sets in ten gave {low:.2f} to {high:.2f}")
