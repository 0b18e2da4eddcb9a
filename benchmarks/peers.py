"""CPU time against abess and scikit-learn, on one thread."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LassoCV

from benchmarks.measuring import Row, fitting, race, real_or_simulated, shape, simulated
from sparsemble import BestSplitRegressorCV, ConditionedSubsetSelector, RandomSubsetSelector
from sparsemble.datasets import make_sparse_regression

_SUBSETS, _TIMED_SUBSETS, _SUBSET_SIZE = 3000, 30, 6


def best_split(folder: Path | None) -> Iterator[Row]:
    """Five tuned models against abess tuning one."""
    from abess import LinearRegression

    cases = [real_or_simulated(name, folder) for name in ("eyedata", "riboflavin")]
    cases += [("simulated", *simulated(*size)) for size in [(50, 500), (200, 20_000), (2000, 200)]]
    for name, X, y in cases:
        peer = LinearRegression(support_size=range(min(len(y) // 2, X.shape[1])), cv=5, thread=1)
        times = race(fitting(BestSplitRegressorCV(random_state=0), X, y), partial(peer.fit, X, y))
        yield Row.at_most(f"`BestSplitRegressorCV` against abess, {name} {shape(X)}", 1, *times)


def random_subsets(folder: Path | None) -> Iterator[Row]:
    """The published selector against a loop of LassoCV, and with gaps against itself."""
    X, y, _ = make_sparse_regression(200, 100, random_state=0)
    selector = RandomSubsetSelector(subset_size=_SUBSET_SIZE, n_subsets=_SUBSETS, random_state=0)
    rng = np.random.default_rng(0)
    subsets = [rng.choice(X.shape[1], _SUBSET_SIZE, replace=False) for _ in range(_TIMED_SUBSETS)]
    complete = fitting(selector, X, y)

    ours, peer = race(complete, lambda: [LassoCV(cv=5).fit(X[:, subset], y) for subset in subsets])
    measure = f"`RandomSubsetSelector` against {_SUBSETS:,} `LassoCV` fits, {shape(X)}"
    yield Row.faster(measure, 1000, ours, peer * _SUBSETS / _TIMED_SUBSETS)

    gappy = fitting(selector, np.where(rng.random(X.shape) < 0.2, np.nan, X), y)
    yield Row.at_most("The same with 20% gaps, against complete data", 10, *race(gappy, complete))


def conditioned(folder: Path | None) -> Iterator[Row]:
    """The default selector against one LassoCV."""
    for n_columns in (300, 20_000):
        X, y, _ = make_sparse_regression(200, n_columns, random_state=0)
        times = race(fitting(ConditionedSubsetSelector(random_state=0), X, y), fitting(LassoCV(cv=5), X, y))
        yield Row.at_most(f"`ConditionedSubsetSelector` against `LassoCV`, {shape(X)}", 1, *times)
