"""Running a study so that it can be interrupted. SQLite commits each fit whole, however the process ends."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from sparsemble._parallel import ignoring_warnings, run_tasks, task_seeds
from sparsemble.exceptions import DataError
from sparsemble.studies._study import Figures, Study


class Key(NamedTuple):
    """One fit of a study."""

    replicate: int
    setting: str
    method: str


class Ledger:
    """The figures of one `scope`: a study, with all else that decides its results."""

    def __init__(self, connection: sqlite3.Connection, scope: str) -> None:
        self._connection, self._scope = connection, scope
        connection.execute(
            "CREATE TABLE IF NOT EXISTS fits (scope, replicate, setting, method, figures, "
            "PRIMARY KEY (scope, replicate, setting, method))"
        )

    def read(self) -> dict[Key, dict[str, float]]:
        """Return all that is recorded."""
        query = "SELECT replicate, setting, method, figures FROM fits WHERE scope = ?"
        return {Key(*row[:3]): json.loads(row[3]) for row in self._connection.execute(query, [self._scope])}

    def record(self, key: Key, figures: Mapping[str, float]) -> None:
        """Keep the figures of one fit."""
        row = [self._scope, *key, json.dumps(figures)]
        self._connection.execute("INSERT OR REPLACE INTO fits VALUES (?, ?, ?, ?, ?)", row)

    def forget(self, methods: Iterable[str]) -> None:
        """Discard all the fits of some methods."""
        rows = [(self._scope, method) for method in methods]
        self._connection.executemany("DELETE FROM fits WHERE scope = ? AND method = ?", rows)


@contextmanager
def open_ledger(path: Path, scope: str) -> Iterator[Ledger]:
    """Open the ledger at `path`, or begin one."""
    try:
        with closing(sqlite3.connect(path, isolation_level=None, timeout=60)) as connection:
            yield Ledger(connection, scope)
    except sqlite3.DatabaseError as error:
        raise DataError(
            f"Progress cannot be kept in {path}: {error}. Move it, or use another --out."
        ) from None


def planned(study: Study, methods: Sequence[str], n_replicates: int) -> list[Key]:
    """Return every fit of a run, a whole replicate at a time."""
    labels = [json.dumps(setting) for setting in study.settings]
    return [Key(*parts) for parts in product(range(1, n_replicates + 1), labels, methods)]


def run(study: Study, keys: Sequence[Key], ledger: Ledger, seed: int) -> None:
    """Make the fits, and record each as it comes."""
    measured = run_tasks(_measure, keys, shared=(study, seed), label="Fitting", prefer="processes")
    for key, figures in zip(keys, measured, strict=True):
        ledger.record(key, figures)


def collect(study: Study, ledger: Ledger, n_replicates: int) -> pd.DataFrame:
    """Return the results of every method that has all the replicates, whichever run made them."""
    recorded = ledger.read()
    complete = [
        method
        for method in study.methods
        if all(key in recorded for key in planned(study, [method], n_replicates))
    ]
    return pd.DataFrame(
        json.loads(key.setting) | {"method": key.method, "replicate": key.replicate} | recorded[key]
        for key in planned(study, complete, n_replicates)
    )


def _measure(study: Study, seed: int, key: Key) -> Figures:
    # Every method meets the same data, whatever else is run and in whatever order.
    entropy = (seed << 64) + (zlib.crc32(key.setting.encode()) << 32) + key.replicate
    with ignoring_warnings():
        return study.measure(study.methods[key.method], json.loads(key.setting), *task_seeds(entropy, 2))
