"""How time and memory grow with the table, and shrink with the workers."""

import resource
import sys
import time
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from scipy import sparse
from sklearn.base import clone

import sparsemble
from benchmarks.measuring import (
    OUTCOMES,
    Work,
    fitting,
    method,
    race,
    row,
    run_python,
    seconds,
    shape,
    simulated,
    simulated_family,
)
from sparsemble import BestSplitRegressorCV, ConditionedSubsetSelector
from sparsemble._parallel import run_tasks

# A process inherits its parent's peak memory, so a small one must start it.
_RELAY = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]], check=True)"
_GROWTHS = {"rows": [(2000, 200), (200, 200)], "columns": [(100, 10_000), (100, 1000)]}
_LARGE = {"sparse": (5000, 100_000), "int8": (2000, 200_000), "float64": (500, 200_000)}


def growth(folder: Path | None) -> Iterator[str]:
    """Ten times the rows, and ten times the columns."""
    cases = [("best-split", family) for family in OUTCOMES]
    cases += [(name, "gaussian") for name in ("blend", "split-elastic-net", "stepwise-split", "random-glm")]
    for name, family in [*cases, ("selector", "gaussian"), ("selector", "binomial")]:
        for side, sizes in _GROWTHS.items():
            tables = [simulated_family(family, *size) for size in sizes]
            is_selector = name == "selector"
            model = (
                ConditionedSubsetSelector(random_state=0)
                if is_selector
                else method(name, family, tables[0][1])
            )
            fits = [fitting(clone(model), X, y) for X, y in tables]
            yield row(f"Ten times the {side}: {name}, {family}", *race(*fits))
            yield row("Its memory", *map(_peak_megabytes, fits), "MB")


def _peak_megabytes(work: Work) -> float:
    """Return the most memory that Python, NumPy and the kernels hold at once, beyond the data."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def memory(folder: Path | None) -> Iterator[str]:
    """Peak memory of a whole process on a large table, against the table."""
    for kind, (n_rows, n_columns) in _LARGE.items():
        for name in ["BestSplitRegressorCV", *["ConditionedSubsetSelector"] * (kind != "float64")]:
            printed = run_python("-c", _RELAY, f"from {__name__} import fit_large; fit_large{kind, name}")
            duration, peak, data = map(float, printed.stdout.split())
            measure = f"Peak memory against the data: `{name}`, {kind} {n_rows:,} x {n_columns:,}"
            yield row(f"{measure}, in {duration:.0f} s", peak / 1e9, data / 1e9, "GB")


def fit_large(kind: str, name: str) -> None:
    """Print the seconds of the fit, and the bytes of the process at its peak and of the data."""
    rng, size = np.random.default_rng(0), _LARGE[kind]
    X: Any
    if kind == "sparse":
        X = sparse.random_array(size, density=0.005, format="csr", rng=rng)
        n_bytes, signal = X.data.nbytes + X.indices.nbytes, 10 * X[:, :10].sum(axis=1)
    else:
        X = rng.integers(3, size=size, dtype=np.int8) if kind == "int8" else rng.normal(size=size)
        n_bytes, signal = X.nbytes, X[:, :10].sum(axis=1)
    y, estimator = signal + rng.normal(size=len(signal)), getattr(sparsemble, name)(random_state=0)
    duration, unit = seconds(partial(estimator.fit, X, y)), 1 if sys.platform == "darwin" else 1024
    print(duration, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit, n_bytes)


def workers(folder: Path | None) -> Iterator[str]:
    """Elapsed time on two workers against one, once the workers have started."""
    ensemble, (X, y) = BestSplitRegressorCV(random_state=0), simulated(50, 200)
    jobs = {
        "plain Python loops": _count_in_processes,
        f"`stability`, {shape(X)}": partial(
            sparsemble.stability, ensemble, X, y, n_subsamples=20, random_state=0
        ),
        f"19 permutations, {shape(X)}": partial(
            ConditionedSubsetSelector(n_permutations=19, random_state=0).fit, X, y
        ),
    }
    for name, work in jobs.items():
        _on_two_workers(work)
        times = race(partial(_on_two_workers, work), work, time.perf_counter, rounds=3)
        yield row(f"Two workers against one: {name}", *times)


def _count_in_processes() -> None:
    list(run_tasks(sum, [range(20_000_000)] * 4, prefer="processes"))


def _on_two_workers(work: Work) -> None:
    with joblib.parallel_config(n_jobs=2):
        work()
