"""The whole of reading, in order, for the commands and for `read_table` alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sparsemble._estimator.base import TableEstimator
from sparsemble._settings import list_names
from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables.cells import RawTable
from sparsemble.io._tables.layout import refuse_numbers_as_names
from sparsemble.io._tables.new_rows import type_columns_like
from sparsemble.io._tables.options import ReadOptions
from sparsemble.io._tables.response import divide_options, join, read_response
from sparsemble.io._tables.source import open_table, transposed, with_unique_names
from sparsemble.io._tables.training import find_roles, type_columns


@dataclass(frozen=True)
class ReadTable:
    """A frame, the file's own names for its target and groups, and a sentence for each guess made."""

    frame: pd.DataFrame
    notes: list[str]
    target: str | None = None
    groups: str | None = None


def read_training(
    path: Path,
    options: ReadOptions,
    *,
    target: str | None = None,
    groups: str | None = None,
    response: Path | None = None,
    response_sheet: str | int | None = None,
) -> ReadTable:
    """Read a table on its own evidence. The target, and the groups, may be in a `response` file."""
    notes: list[str] = []
    wanted = {role: name for role, name in (("target", target), ("groups", groups)) if name is not None}
    with _naming(path):
        table = _variables(path, options, notes)
        absent = {role: name for role, name in wanted.items() if not table.matches(name)}
        if response is None and not table.is_transposed and (target is None or "target" in absent):
            refuse_numbers_as_names(table)
        table = with_unique_names(table, options, notes)
        elsewhere = {} if response is None else absent
        if (response is not None or response_sheet is not None) and "target" not in elsewhere:
            raise SettingError(
                "--response takes a second file, and --target a column that only the second file has. "
                "If both files have the column, leave out --response, or this file's copy with --drop."
            )
        options, second_options = divide_options(options, elsewhere.values(), response_sheet)
        roles = find_roles(table, options, {r: name for r, name in wanted.items() if r not in elsewhere})
        frame = type_columns(table, options, roles, notes)
        if response is not None and frame.index.name is None:
            raise DataError("There are no sample identifiers to join on. Name their column with --id.")
    names = {role: table.names[j] for role, j in roles.items()}
    if response is not None:
        with _naming(response, " Flags on rows and separators apply to the main table alone."):
            second = read_response(response, second_options, elsewhere, frame.index, notes)
            frame = join(frame, second, notes)
        names |= dict(zip(elsewhere, second.columns, strict=True))
    if options.na:
        frame.attrs["gap_spellings"] = list(options.na)
    return ReadTable(frame, notes, names.get("target"), names.get("groups"))


def read_new_rows(path: Path, options: ReadOptions, model: TableEstimator) -> ReadTable:
    """Read the variables of a fitted model."""
    notes: list[str] = []
    with _naming(path):
        table = _variables(path, options, notes)
        identifier = find_roles(table, options, {}).get("id")
        return ReadTable(type_columns_like(model, table, options, identifier, notes), notes)


@contextmanager
def _naming(path: Path, caveat: str = "") -> Iterator[None]:
    """Put the file's name before any complaint about it."""
    try:
        yield
    except (DataError, SettingError) as error:
        about_rows = "--skip-rows" in str(error) or "--separator" in str(error)
        raise type(error)(f"{path.name}: {error}{caveat if about_rows else ''}") from None


def _variables(path: Path, options: ReadOptions, notes: list[str]) -> RawTable:
    """Return the file's variables as columns, less those that the user drops."""
    table, drop = open_table(path, options, notes), list(options.drop)
    if options.transpose:
        # Before the turn, --drop may name a sample or a column of annotations, and --id the gene names.
        early = [name for name in drop if all(map(table.matches, name.split(","))) or table.matches(name)]
        table, drop = _without(table, early, notes), [name for name in drop if name not in early]
        table = transposed(table, 0 if options.id is None else table.find("--id", options.id))
    return _without(table, drop, notes)


def _without(table: RawTable, names: list[str], notes: list[str]) -> RawTable:
    if not (dropped := table.find_all("--drop", names)):
        return table
    notes.append(f"Dropped {list_names([table.names[j] for j in sorted(dropped)])}, as asked.")
    return table.keeping([j for j in range(len(table.names)) if j not in dropped])
