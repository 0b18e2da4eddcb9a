"""The record of finished fits. SQLite commits each one whole, however the process ends."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from sparsemble.exceptions import DataError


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
