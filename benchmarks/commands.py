"""The commands as a user meets them: in a new process, start-up included."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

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

# A process would inherit its parent's peak, so the command is the child of a small one.
_MEASURED = """import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "sparsemble", *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print((usage := resource.getrusage(resource.RUSAGE_CHILDREN)).ru_utime, usage.ru_maxrss)"""
_FIRST_RUNS = [
    ("fit", "gaussian"),
    ("fit", "cox"),
    ("panel", "binomial"),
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
    with _commands(*simulated_family("gaussian", 40, 300)) as compiling:
        compiling("compare --repeats 1")
        compiling("fit")
    for size in ((100, 5000), (1000, 500)):
        X, y = simulated_family("gaussian", *size)
        with _commands(X, y) as run:
            times = race(partial(run, "compare"), partial(run, "fit"), children_time)
        yield row(f"`compare` against `fit`, {shape(X)}", *times)


def large_files(folder: Path | None) -> Iterator[str]:
    """Each command's peak memory on a sparse AnnData file and PLINK files with gaps, against the table's."""
    import anndata
    import bed_reader

    rng = np.random.default_rng(0)
    cells = sparse.random_array((20_000, 20_000), density=0.01, format="csr", dtype=np.float32, rng=rng)
    genotypes = rng.integers(3, size=(2000, 100_000), dtype=np.int8)
    with TemporaryDirectory() as scratch:
        h5ad, bed = Path(scratch, "cells.h5ad"), Path(scratch, "genotypes.bed")
        y = 5 * cells[:, :10].sum(axis=1) + rng.normal(size=cells.shape[0])
        anndata.AnnData(cells, {"PHENOTYPE": y}).write_h5ad(h5ad)
        y = genotypes[:, :10].sum(axis=1) / 2 + rng.normal(size=len(genotypes))
        genotypes.put(rng.integers(genotypes.size, size=genotypes.size // 100), -127)
        bed_reader.to_bed(bed, genotypes, {"pheno": y})
        for path, size in (h5ad, cells.data.nbytes + cells.indices.nbytes), (bed, genotypes.nbytes):
            flags = [path, "--target", "PHENOTYPE", "--out", scratch]
            for words in (
                ["fit", *flags],
                ["select", *flags],
                ["panel", *flags],
                ["predict", Path(scratch, "model.json"), path],
            ):
                duration, peak = map(float, run_python("-c", _MEASURED, *words).stdout.split())
                yield row(
                    f"Peak memory: `{words[0]}`, {path.name}, in {duration:.0f} s",
                    peak / 1e6,
                    size / 1e9,
                    "GB",
                )


def first_run(folder: Path | None) -> Iterator[str]:
    """The elapsed time of the first run on a machine, with nothing compiled, against the second."""

    def times(run: Callable[..., object]) -> tuple[float, float]:
        with TemporaryDirectory() as cache:
            work = partial(run, NUMBA_CACHE_DIR=cache)
            return seconds(work, time.perf_counter), seconds(work, time.perf_counter)

    with TemporaryDirectory() as out:
        demo = times(partial(run_python, "-m", "sparsemble", "demo", "--out", out))
    yield row("First run against the second: `demo`", *demo)
    for command, family in _FIRST_RUNS:
        with _commands(*simulated_family(family, 80, 300)) as run:
            yield row(f"First run against the second: `{command}`, {family}", *times(partial(run, command)))
