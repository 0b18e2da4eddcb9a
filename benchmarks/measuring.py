"""Clocks, data and the row of the table that every benchmark shares."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sparsemble._text import figure
from sparsemble._typing import Floats
from sparsemble.datasets import make_split_regression

Work = Callable[[], object]
Clock = Callable[[], float]

_MOST_ROUNDS = 7
_ENOUGH_SECONDS = 4.0
_REAL_SHAPES = {"eyedata": (120, 200), "riboflavin": (71, 4088)}
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@dataclass(frozen=True)
class Row:
    """One figure, the two measurements behind it, and its target."""

    measure: str
    ours: str
    peer: str
    result: str
    target: str
    is_met: bool

    @classmethod
    def at_most(cls, measure: str, limit: float, ours: float, peer: float, unit: str = "s") -> "Row":
        """Return the row of a cost that may be `limit` times its peer's."""
        amounts = f"{figure(ours)} {unit}", f"{figure(peer)} {unit}"
        return cls(measure, *amounts, f"{ours / peer:.2f}", f"≤ {limit:g}", ours / peer <= limit)

    @classmethod
    def faster(cls, measure: str, factor: float, ours: float, peer: float) -> "Row":
        """Return the row of a time that should be `factor` times less than its peer's."""
        amounts = f"{figure(ours)} s", f"{figure(peer)} s"
        return cls(
            measure, *amounts, f"{figure(peer / ours)} faster", f"≥ {factor:,g}", peer / ours >= factor
        )

    def __str__(self) -> str:
        verdict = "met" if self.is_met else "**missed**"
        return f"| {' | '.join([self.measure, self.ours, self.peer, self.result, self.target, verdict])} |"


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


def fitting(estimator: Any, X: Floats, y: Floats) -> Work:
    """Return the work of a fit, after a small fit that compiles or loads its kernels."""
    estimator.fit(X[:60, :100], y[:60])
    return lambda: estimator.fit(X, y)


def simulated(n_rows: int, n_columns: int) -> tuple[Floats, Floats]:
    """Return best split selection's design, with a fifth of the columns active but at most 100."""
    share = min(0.2, 100 / n_columns)
    return make_split_regression(n_rows, n_columns, active_share=share, random_state=0)[:2]


def real_or_simulated(name: str, folder: Path | None) -> tuple[str, Floats, Floats]:
    """Return a label and a real table whose first column is the response, or a simulation of its shape."""
    if folder is None:
        n_rows, n_columns = _REAL_SHAPES[name]
        return "simulated", *simulated(n_rows, n_columns)
    values = pd.read_csv(folder / f"{name}.csv.gz").to_numpy(dtype=float)
    return f"`{name}`", np.ascontiguousarray(values[:, 1:]), values[:, 0].copy()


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
