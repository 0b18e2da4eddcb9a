"""The commands as a user meets them: in a new process, start-up included."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.measuring import Row, children_time, race, real_or_simulated, run_python, shape

_FIRST_RUN_SECONDS = 20


@contextmanager
def _table_arguments(folder: Path | None) -> Iterator[tuple[str, list[str | Path]]]:
    """Give the name of a table, and the arguments that run a command on it."""
    name, X, y = real_or_simulated("eyedata", folder)
    with TemporaryDirectory() as scratch:
        data = Path(scratch) / "data.csv.gz"
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(data, index=False)
        yield f"{name} {shape(X)}", [data, "--target", "y", "--out", scratch]


def start_up(folder: Path | None) -> Iterator[Row]:
    """A whole `sparsemble fit` against a bare import, and what `--help` imports."""
    with _table_arguments(folder) as (name, arguments):
        fit = partial(run_python, "-m", "sparsemble", "fit", *arguments)
        fit()
        times = race(fit, partial(run_python, "-c", "import sklearn.linear_model"), children_time, rounds=5)
    yield Row.at_most(f"`sparsemble fit`, {name}, against importing `sklearn.linear_model`", 3, *times)

    log = run_python("-X", "importtime", "-m", "sparsemble", "--help").stderr
    heavy = {"numba", "sklearn"} & {line.rpartition("|")[2].strip() for line in log.splitlines()}
    imported = " and ".join(sorted(heavy)) or "neither"
    yield Row("`sparsemble --help` imports Numba or scikit-learn", "", "", imported, "neither", not heavy)


def first_run(folder: Path | None) -> Iterator[Row]:
    """The first run on a machine, with nothing compiled and no font list."""
    for command in ("fit", "select"):
        with _table_arguments(folder) as (name, arguments), TemporaryDirectory() as cache:
            start = children_time()
            empty = {"NUMBA_CACHE_DIR": cache, "MPLCONFIGDIR": cache}
            says_why = "Compiling" in run_python("-m", "sparsemble", command, *arguments, **empty).stderr
            duration = children_time() - start
        yield Row(
            f"First `sparsemble {command}` ever, {name}",
            f"{duration:.1f} s",
            "",
            "says why" if says_why else "silent",
            f"≤ {_FIRST_RUN_SECONDS} s",
            says_why and duration <= _FIRST_RUN_SECONDS,
        )
