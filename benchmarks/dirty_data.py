"""The figures of docs/dirty-data.md: ``python -m benchmarks.dirty_data [FOLDER OF TABLES]``."""

import sys
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.measuring import children_time, fitting, race, run_python, seconds, shape, simulated
from sparsemble import BestSplitRegressorCV, check_table, read_table
from sparsemble._typing import Floats
from sparsemble.datasets import make_split_regression

FAULTS = ("none", "responses", "rows", "cells")
N_ROWS, N_SETS = 60, 10
DESIGNS = {
    "Dense, 60 x 300": {"n_features": 300, "active_share": 0.2},
    "Sparse, 60 x 100": {"n_features": 100, "active_share": 0.04, "correlation": 0.0, "snr": 5},
}


def spoiled(X: Floats, y: Floats, fault: str, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return rows with 15% of the responses or whole rows shifted, or with 2% of the cells."""
    bad = rng.permutation(len(y)) < 0.15 * len(y)
    if fault == "responses":
        return X, y + 6 * y.std() * bad
    if fault == "rows":
        return X + 6 * np.outer(bad, X.std(axis=0) * rng.choice([-1, 1], X.shape[1])), y + 6 * y.std() * bad
    if fault == "cells":
        return X + 8 * X.std(axis=0) * rng.choice([-1, 0, 1], X.shape, p=[0.01, 0.98, 0.01]), y
    return X, y


def errors() -> Iterator[str]:
    """Test errors of the default and the robust fit, over that of the default on clean rows."""
    for name, design in DESIGNS.items():
        totals = np.zeros((len(FAULTS), 2))
        for seed in range(N_SETS):
            X, y, _ = make_split_regression(N_ROWS, n_test=500, random_state=seed, **design)
            for k, fault in enumerate(FAULTS):
                rows = spoiled(X[:N_ROWS], y[:N_ROWS], fault, np.random.default_rng(seed))
                for robust in (False, True):
                    model = BestSplitRegressorCV(robust=robust, random_state=seed).fit(*rows)
                    totals[k, int(robust)] += np.mean((model.predict(X[N_ROWS:]) - y[N_ROWS:]) ** 2)
        yield f"| {name} | {' | '.join(f'{a:.2f}, {b:.2f}' for a, b in totals / totals[0, 0])} |"


def times() -> Iterator[str]:
    """The CPU time of a robust fit on spoiled rows over the default's, and of the check over `fit`'s."""
    rng = np.random.default_rng(0)
    for size in ((60, 300), (100, 5000), (2000, 50), (200, 20_000)):
        X, y = spoiled(*spoiled(*simulated(*size), "cells", rng), "responses", rng)
        fits = (fitting(BestSplitRegressorCV(robust=on, random_state=0), X, y) for on in (True, False))
        robust, default = race(*fits)
        yield f"Robust fit, {shape(X)}: {robust / default:.1f} times the default's {default:.2f} s"
    X, y = simulated(200, 20_000)
    frame = pd.DataFrame(X.round(4)).add_prefix("x")
    with TemporaryDirectory() as scratch:
        frame.assign(y=y).to_csv(data := Path(scratch) / "data.csv", index=False)
        fit = partial(run_python, "-m", "sparsemble", "fit", data, "--target", "y", "--out", scratch)
        whole, check = seconds(fit, children_time), seconds(partial(check_table, frame, y))
    yield f"Check, {shape(X)}: {check:.2f} s, {check / (whole - check):.1%} of the rest of `sparsemble fit`"


def findings(folder: Path) -> Iterator[str]:
    """The findings on tables that begin with their response, or with `time` and `event`."""
    for path in sorted(folder.glob("*.csv.gz")):
        table = read_table(path)
        response = ["event", "time"] if "event" in table else table.columns[0]
        table = table.dropna(subset=response)
        found = check_table(table.drop(columns=response), table[response])
        yield f"{path.name}: {'; '.join(f'{f.level}, {f.rule}' for f in found) or 'nothing'}"


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for part in [findings(Path(sys.argv[1]))] if sys.argv[1:] else [errors(), times()]:
            for line in part:
                print(line, flush=True)
