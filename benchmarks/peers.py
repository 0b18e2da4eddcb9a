"""CPU time against abess, scikit-learn and pandas, on one thread."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV

from benchmarks.measuring import (
    fitting,
    method,
    race,
    read_real,
    row,
    shape,
    simulated,
    simulated_family,
    with_gaps,
)
from sparsemble import ConditionedSubsetSelector, RandomSubsetSelector, SplitElasticNetCV, read_table
from sparsemble.datasets import make_sparse_regression

_SUBSETS, _TIMED_SUBSETS, _SUBSET_SIZE = 3000, 30, 6
# A family, abess's estimator of it, any real table, and its shape.
_PROBLEMS = [
    ("gaussian", "LinearRegression", None, (50, 500)),
    ("gaussian", "LinearRegression", "eyedata", (120, 200)),
    ("gaussian", "LinearRegression", "riboflavin", (71, 4088)),
    ("gaussian", "LinearRegression", None, (200, 20_000)),
    ("binomial", "LogisticRegression", "colon", (62, 2000)),
    ("multinomial", "MultinomialRegression", "srbct_khan", (83, 2308)),
    ("cox", "CoxPHSurvivalAnalysis", "sorlie", (115, 549)),
    ("poisson", "PoissonRegression", "docvisits_elderly", (600, 20)),
]


def best_split(folder: Path | None) -> Iterator[str]:
    """Five tuned models against abess tuning one."""
    import abess

    for family, peer, name, size in _PROBLEMS:
        if is_real := bool(folder and name):
            X, y = read_real(Path(f"{folder}/{name}.csv.gz"))
        else:
            X, y = simulated(*size) if family == "gaussian" else simulated_family(family, *size)
        sizes = range(min(len(y) // 2, X.shape[1], 60 if family == "gaussian" else 30))
        theirs = getattr(abess, peer)(support_size=sizes, cv=5, thread=1)
        their_y = np.column_stack([y["time"], y["event"]]) if y.dtype.names else y
        times = race(fitting(method("best-split", family, y), X, y), partial(theirs.fit, X, their_y))
        yield row(f"Best split against abess: {family}, {f'`{name}` ' * is_real}{shape(X)}", *times)


def selectors(folder: Path | None) -> Iterator[str]:
    """The default selector against one LassoCV, and the published one against a loop of them."""
    for n_columns in (300, 20_000):
        X, y, _ = make_sparse_regression(200, n_columns, random_state=0)
        times = race(fitting(ConditionedSubsetSelector(random_state=0), X, y), fitting(LassoCV(cv=5), X, y))
        yield row(f"Default selector against `LassoCV`, {shape(X)}", *times)

    X, y, _ = make_sparse_regression(200, 100, random_state=0)
    selector = RandomSubsetSelector(subset_size=_SUBSET_SIZE, n_subsets=_SUBSETS, random_state=0)
    rng = np.random.default_rng(0)
    subsets = [rng.choice(X.shape[1], _SUBSET_SIZE, replace=False) for _ in range(_TIMED_SUBSETS)]
    ours, peer = race(fitting(selector, X, y), lambda: [LassoCV(cv=5).fit(X[:, j], y) for j in subsets])
    measure = f"Random subsets against {_SUBSETS:,} `LassoCV` fits, {shape(X)}"
    yield row(measure, ours, peer * _SUBSETS / _TIMED_SUBSETS)


def split_net(folder: Path | None) -> Iterator[str]:
    """Five tuned elastic nets against one LassoCV."""
    X, y = simulated(50, 500)
    times = race(fitting(SplitElasticNetCV(random_state=0), X, y), fitting(LassoCV(cv=5), X, y))
    yield row(f"Split elastic net against `LassoCV`, {shape(X)}", *times)


def reading(folder: Path | None) -> Iterator[str]:
    """A wide CSV file, against pandas."""
    X, _ = simulated(200, 20_000)
    with TemporaryDirectory() as scratch:
        path = Path(scratch) / "data.csv"
        for name, values in {"17 digits": X, "3 decimals, gaps": with_gaps(X.round(3))}.items():
            pd.DataFrame(values).add_prefix("x").to_csv(path, index=False)
            times = race(partial(read_table, path), partial(pd.read_csv, path), rounds=3)
            yield row(f"`read_table` against pandas, {shape(X)}, {name}", *times)
