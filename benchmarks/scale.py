"""How time and memory grow with the columns, and shrink with the workers."""

import resource
import sys
import time
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import clone, is_classifier

import sparsemble
from benchmarks.measuring import Row, Work, fitting, race, run_python, seconds, shape, simulated
from sparsemble import BestSplitRegressorCV, ConditionedSubsetSelector, RandomSubsetSelector, linear_model
from sparsemble._parallel import run_tasks, using_workers
from sparsemble._text import figure
from sparsemble.datasets import make_sparse_regression

_ROWS, _NARROW = 50, 1000
_LARGE = 500, 200_000


def columns(folder: Path | None) -> Iterator[Row]:
    """Ten times the columns, for every estimator and both selectors."""
    X, y = simulated(_ROWS, 10 * _NARROW)
    for name in [*linear_model.__all__, "ConditionedSubsetSelector", "RandomSubsetSelector"]:
        estimator = getattr(sparsemble, name)()
        if "random_state" in estimator.get_params():
            estimator.set_params(random_state=0)
        response = y > np.median(y) if is_classifier(estimator) else y
        wide, narrow = (fitting(clone(estimator), table, response) for table in (X, X[:, :_NARROW].copy()))
        times, peaks = race(wide, narrow), (_peak_megabytes(wide), _peak_megabytes(narrow))
        ratios = [first / second for first, second in (times, peaks)]
        yield Row(
            f"`{name}`, {shape(X)} against {_NARROW:,}",
            *(f"{figure(time, 2)} s, {figure(peak, 2)} MB" for time, peak in zip(times, peaks, strict=True)),
            "{:.1f}, {:.1f}".format(*ratios),
            "≤ 12",
            max(ratios) <= 12,
        )


def _peak_megabytes(work: Work) -> float:
    """Return the most memory that Python, NumPy and the kernels hold at once, beyond the data."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def large(folder: Path | None) -> Iterator[Row]:
    """Peak memory of a whole process that fits 500 x 200,000."""
    printed = run_python("-c", f"from {__name__} import fit_large; fit_large()").stdout
    duration, peak, data = map(float, printed.split())
    measure = f"Peak memory against the data, {_LARGE[0]} x {_LARGE[1]:,} (fit in {duration:.0f} s)"
    yield Row.at_most(measure, 4, peak / 1e9, data / 1e9, "GB")


def fit_large() -> None:
    """Print the seconds of the fit, and the bytes of the process at its peak and of the data."""
    X, y = simulated(*_LARGE)
    duration = seconds(fitting(BestSplitRegressorCV(random_state=0), X, y))
    unit = 1 if sys.platform == "darwin" else 1024
    print(duration, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit, X.nbytes)


def workers(folder: Path | None) -> Iterator[Row]:
    """Elapsed time on two workers against one, once the workers have started."""
    ensemble, (X, y) = BestSplitRegressorCV(random_state=0), simulated(400, 50_000)
    tall, small = simulated(5000, 400), simulated(50, 200)
    gappy, response, _ = make_sparse_regression(200, 1000, missing="mcar", random_state=0)
    jobs = {
        "plain Python loops, the most this machine gives": _count_in_processes,
        f"`BestSplitRegressorCV`, {shape(X)}": fitting(ensemble, X, y),
        f"`assess`, {shape(tall[0])}": partial(sparsemble.assess, ensemble, *tall, random_state=0),
        f"`stability`, {shape(small[0])}": partial(
            sparsemble.stability, ensemble, *small, n_subsamples=20, random_state=0
        ),
        f"`compare`, {shape(small[0])}": partial(sparsemble.compare, *small, n_repeats=1, random_state=0),
    }
    for selector in (ConditionedSubsetSelector(random_state=0), RandomSubsetSelector(random_state=0)):
        jobs[f"`{type(selector).__name__}`, {shape(gappy)} with gaps"] = fitting(selector, gappy, response)
    for name, work in jobs.items():
        _on_two_workers(work)
        times = race(partial(_on_two_workers, work), work, time.perf_counter, rounds=3)
        yield Row.faster(f"Two workers against one: {name}", 1.6, *times)


def _count_in_processes() -> None:
    list(run_tasks(sum, [range(20_000_000)] * 4, prefer="processes"))


def _on_two_workers(work: Work) -> None:
    with using_workers(2):
        work()
