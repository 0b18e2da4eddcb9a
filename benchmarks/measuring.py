"""Clocks, data and the row of the table that every benchmark shares."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from sparsemble._methods import build
from sparsemble._outcomes import read_response
from sparsemble._text import figure
from sparsemble._typing import Floats
from sparsemble.datasets import make_split_regression

Work = Callable[[], object]
Clock = Callable[[], float]

OUTCOMES = ["gaussian", "binomial", "multinomial", "poisson", "cox"]

_MOST_ROUNDS = 7
_ENOUGH_SECONDS = 4.0
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def row(measure: str, ours: float, peer: float, unit: str = "s") -> str:
    """Return a line of the table: two costs, and their ratio."""
    return f"| {measure} | {figure(ours, 2)} {unit} | {figure(peer, 2)} {unit} | {figure(ours / peer, 2)} |"


def seconds(work: Work, clock: Clock = time.process_time) -> float:
    """Return the time of one call."""
    start = clock()
    work()
    return clock() - start


def race(ours: Work, peer: Work, clock: Clock = time.process_time, rounds: int = 1) -> tuple[float, float]:
    """Return the median time of each, from at least `rounds` alternating calls, and more of quick work."""
    times: list[list[float]] = []
    while len(times) < rounds or (len(times) < _MOST_ROUNDS and np.sum(times) < _ENOUGH_SECONDS):
        times.append([seconds(ours, clock), seconds(peer, clock)])
    return tuple(np.median(times, axis=0))


def fitting(estimator: Any, X: Floats, y: Any) -> Work:
    """Return the work of a fit, after a small fit that compiles or loads its kernels."""
    rows = np.random.default_rng(0).permutation(len(y))[:60]
    estimator.fit(X[rows, :300], y[rows])
    return lambda: estimator.fit(X, y)


def simulated(n_rows: int, n_columns: int) -> tuple[Floats, Floats]:
    """Return best split selection's design, with a fifth of the columns active but at most 100."""
    share = min(0.2, 100 / n_columns)
    return make_split_regression(n_rows, n_columns, active_share=share, random_state=0)[:2]


def outcome(family: str, score: Floats, rng: np.random.Generator) -> Any:
    """Return a response of the family whose linear predictor rises with the score."""
    n = len(score)
    if family == "cox":
        times, ends = rng.exponential(np.exp(-score)), rng.exponential(2, n)
        return np.rec.fromarrays([times < ends, np.minimum(times, ends)], names=["event", "time"])
    return {
        "gaussian": lambda: score + rng.normal(size=n),
        "lognormal": lambda: np.exp((score + rng.normal(size=n)) / 3),
        "poisson": lambda: rng.poisson(np.exp(1 + score / 3)),
        "gamma": lambda: rng.gamma(6, np.exp(score / 3)),
        "binomial": lambda: (rng.random(n) < expit(1.5 * score - 0.5)).astype(int),
        "multinomial": lambda: np.argmax(np.outer(score, [-1, 0, 1]) + rng.gumbel(size=(n, 3)), axis=1),
    }[family]()


def simulated_family(family: str, n_rows: int, n_columns: int) -> tuple[Floats, Any]:
    """Return columns that correlate 0.2, and a response that depends on ten of them."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns)) + 0.5 * rng.normal(size=(n_rows, 1))
    return X, outcome(family, X[:, :10] @ np.resize([0.5, -0.5], 10), rng)


def method(name: str, family: str, y: Any) -> Any:
    """Return a method's seeded estimator for the family."""
    return build(name, read_response(y, len(y), family=family)).set_params(random_state=0)


def read_real(path: Path) -> tuple[Floats, Any]:
    """Return X and y of a table that begins with its response, or with `time` and `event`."""
    table = pd.read_csv(path)
    if "event" in table:
        y = np.rec.fromarrays([table["event"] > 0, table["time"]], names=["event", "time"])
        return table.iloc[:, 2:].to_numpy(float, copy=True), y
    y = table.iloc[:, 0].to_numpy()
    return np.ascontiguousarray(table.iloc[:, 1:], float), y if y.dtype.kind in "if" else pd.factorize(y)[0]


def with_gaps(X: Floats, share: float = 0.1) -> Floats:
    """Return X with cells missing at random."""
    return np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)


def shape(X: Floats) -> str:
    """Return ``50 x 1,000``."""
    return f"{X.shape[0]:,} x {X.shape[1]:,}"


def run_python(*arguments: str | Path, **environment: str) -> subprocess.CompletedProcess[str]:
    """Run a new interpreter on one thread, and return what it printed."""
    variables = {**os.environ, **_ONE_THREAD, **environment}
    process = subprocess.run([sys.executable, *arguments], env=variables, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"{process.args} ended with status {process.returncode}:\n{process.stderr}")
    return process


def children_time() -> float:
    """Return the CPU time of all the processes that `run_python` has run."""
    times = os.times()
    return times.children_user + times.children_system
