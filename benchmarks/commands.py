"""The commands as a user meets them: in a new process, start-up included."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from benchmarks.measuring import (
    children_time,
    race,
    row,
    run_python,
    seconds,
    shape,
    simulated_family,
    with_gaps,
)
from sparsemble._typing import Floats

_FIRST_RUNS = [
    ("fit", "gaussian"),
    ("fit", "cox"),
    ("fit --method blend", "binomial"),
    ("select", "gaussian"),
    ("select", "binomial"),
    ("compare --repeats 1", "gaussian"),
]


@contextmanager
def _commands(X: Floats, y: Any) -> Iterator[Any]:
    """Give a function that runs a command on the table."""
    outcome = {"y": y["time"], "event": y["event"]} if y.dtype.names else {"y": y}
    with TemporaryDirectory() as scratch:
        data = Path(scratch) / "data.csv"
        pd.DataFrame(X.round(4)).add_prefix("x").assign(**outcome).to_csv(data, index=False)
        flags = [data, "--target", "y", *["--event", "event"] * ("event" in outcome), "--out", scratch]
        yield lambda command, **settings: run_python("-m", "sparsemble", *command.split(), *flags, **settings)


def start_up(folder: Path | None) -> Iterator[str]:
    """A whole `sparsemble fit` against a bare import."""
    X, y = simulated_family("gaussian", 120, 200)
    with _commands(X, y) as run:
        run("fit")
        bare = partial(run_python, "-c", "import sklearn.linear_model")
        times = race(partial(run, "fit"), bare, children_time, rounds=3)
    yield row(f"`fit`, {shape(X)}, against importing `sklearn.linear_model`", *times)


def tall_gaps(folder: Path | None) -> Iterator[str]:
    """A tall table with a tenth missing, against the complete one."""
    X, y = simulated_family("gaussian", 50_000, 50)
    with _commands(with_gaps(X), y) as gappy, _commands(X, y) as complete:
        for command in ("fit", "select"):
            gappy(command)
            times = race(partial(gappy, command), partial(complete, command), children_time)
            yield row(f"10% gaps against none: `{command}`, {shape(X)}", *times)


def compare(folder: Path | None) -> Iterator[str]:
    """Every method against the default alone."""
    for size in ((100, 5000), (1000, 500)):
        X, y = simulated_family("gaussian", *size)
        with _commands(X, y) as run:
            times = race(partial(run, "compare"), partial(run, "fit"), children_time)
        yield row(f"`compare` against `fit`, {shape(X)}", *times)


def first_run(folder: Path | None) -> Iterator[str]:
    """The first run on a machine, with nothing compiled and no font list, against the second."""
    for command, family in _FIRST_RUNS:
        with _commands(*simulated_family(family, 80, 300)) as run, TemporaryDirectory() as cache:
            work = partial(run, command, NUMBA_CACHE_DIR=cache, MPLCONFIGDIR=cache)
            times = seconds(work, children_time), seconds(work, children_time)
        yield row(f"First run against the second: `{command}`, {family}", *times)
