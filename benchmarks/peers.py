"""CPU time against abess, scikit-learn and pandas, on one thread."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV

from benchmarks.measuring import Row, fitting, race, real_or_simulated, shape, simulated
from sparsemble import (
    BestSplitRegressorCV,
    ConditionedSubsetSelector,
    RandomSubsetSelector,
    SplitElasticNetCV,
    read_table,
)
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


def split_net(folder: Path | None) -> Iterator[Row]:
    """Five tuned elastic nets against one LassoCV."""
    X, y = simulated(50, 500)
    times = race(fitting(SplitElasticNetCV(random_state=0), X, y), fitting(LassoCV(cv=5), X, y))
    yield Row.at_most(f"`SplitElasticNetCV` against `LassoCV`, {shape(X)}", 3, *times)


def reading(folder: Path | None) -> Iterator[Row]:
    """A wide CSV file, against pandas."""
    X, _ = simulated(200, 20_000)
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X.round(3))
    with TemporaryDirectory() as scratch:
        path = Path(scratch) / "data.csv"
        for name, values in {"17 digits": X, "3 decimals and 10% gaps": gappy}.items():
            pd.DataFrame(values).add_prefix("x").to_csv(path, index=False)
            times = race(partial(read_table, path), partial(pd.read_csv, path), rounds=3)
            yield Row.at_most(f"`read_table` against `pandas.read_csv`, {shape(X)}, {name}", 2, *times)
