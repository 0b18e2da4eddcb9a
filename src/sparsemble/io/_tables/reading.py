"""The whole of reading, in order, for the commands and for `read_table` alike."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from sparsemble._estimator.base import TableEstimator
from sparsemble._settings import list_names
from sparsemble._typing import Bools
from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables.cells import RawTable, StrayRowError
from sparsemble.io._tables.identifiers import sample_index
from sparsemble.io._tables.layout import refuse_numbers_as_names
from sparsemble.io._tables.names import transposed, with_unique_names
from sparsemble.io._tables.new_rows import type_columns_like
from sparsemble.io._tables.opening import open_table
from sparsemble.io._tables.options import ReadOptions
from sparsemble.io._tables.response import divide_options, join_sheet
from sparsemble.io._tables.training import find_roles, type_columns


@dataclass(frozen=True)
class ReadTable:
    """A frame, and a sentence for each guess made.

    `roles` holds the file's own name for each role. For new rows those columns are in `extras`, under the
    names that were asked for.
    """

    frame: pd.DataFrame
    notes: list[str]
    roles: dict[str, str] = field(default_factory=dict)
    extras: pd.DataFrame = field(default_factory=pd.DataFrame)


def read_training(
    path: Path,
    options: ReadOptions,
    *,
    roles: Mapping[str, str],
    response: Path | None = None,
    response_sheet: str | int | None = None,
) -> ReadTable:
    """Read a table on its own evidence.

    `roles` maps flags, such as "target" and "groups", to the columns that they name. Those columns are never
    set aside, and may be in a `response` file.
    """
    notes: list[str] = []
    with _naming(path):
        table = _variables(path, options, roles, notes)
        absent = {role: name for role, name in roles.items() if not table.matches(name)}
        if response is None and not table.is_transposed and ("target" not in roles or "target" in absent):
            refuse_numbers_as_names(table)
        table = with_unique_names(table, options, notes)
        elsewhere = {} if response is None else absent
        if response is not None or response_sheet is not None:
            _check_second_file(response, elsewhere)
        options, second_options = divide_options(options, elsewhere.values(), response_sheet)
        found = find_roles(table, options, {r: name for r, name in roles.items() if r not in elsewhere})
    names = {role: table.names[j] for role, j in found.items() if role in roles}

    sheet = None if response is None else _Sheet(response, second_options, elsewhere, notes)
    table = table if sheet is None else sheet.known_samples(table)
    with _naming(path):
        frame = type_columns(table, options, found, notes)
        _check_identifiers(frame, sheet)
    if sheet is not None:
        kept, second = sheet.beside(frame.index)
        frame = pd.concat([frame[kept], second], axis="columns")
        names |= dict(zip(elsewhere, second.columns, strict=True))
    if options.na:
        frame.attrs["gap_spellings"] = list(options.na)
    return ReadTable(frame, notes, names)


def read_new_rows(
    path: Path,
    options: ReadOptions,
    model: TableEstimator,
    roles: Mapping[str, str] = {},
    *,
    response: Path | None = None,
    response_sheet: str | int | None = None,
) -> ReadTable:
    """Read the variables of a fitted model, and those of the columns in `roles` that the file has.

    A `response` file must have the other columns.
    """
    notes: list[str] = []
    options, sheet = replace(options, na=[*options.na, *getattr(model, "gap_spellings_", ())]), None
    with _naming(path):
        table = _variables(path, options, roles, notes)
        elsewhere = {role: name for role, name in roles.items() if not table.matches(name)}
        if response is not None or response_sheet is not None:
            _check_second_file(response, elsewhere)
            options, second_options = divide_options(options, elsewhere.values(), response_sheet)
            sheet = None if response is None else _Sheet(response, second_options, elsewhere, notes)
        found = find_roles(table, options, {r: name for r, name in roles.items() if r not in elsewhere})
    table = table if sheet is None else sheet.known_samples(table)
    with _naming(path):
        frame, extras = type_columns_like(model, table, options, found, notes)
        _check_identifiers(frame, sheet)
    names = {role: table.names[j] for role, j in found.items() if role != "id"}
    if sheet is not None:
        kept, second = sheet.beside(frame.index)
        frame, extras = frame[kept], pd.concat([extras[kept], second], axis="columns")
        names |= dict(zip(elsewhere, second.columns, strict=True))
    return ReadTable(frame, notes, names, extras.set_axis([roles[role] for role in names], axis="columns"))


@dataclass
class _Sheet:
    """A second file, which holds the `wanted` columns. It is read once, for the first samples asked about."""

    path: Path
    options: ReadOptions
    wanted: Mapping[str, str]
    notes: list[str]
    _frame: pd.DataFrame | None = None

    def known_samples(self, table: RawTable) -> RawTable:
        """Leave out of a transposed table what the sheet does not name, which may be annotations."""
        if not table.is_transposed:
            return table
        return table.keeping_samples(np.flatnonzero(self.beside(sample_index(table, 0))[0]).tolist())

    def beside(self, samples: pd.Index) -> tuple[Bools, pd.DataFrame]:
        """Return which samples the sheet has, and its columns for those."""
        if self._frame is None:
            own: list[str] = []
            with _naming(self.path, has_flags=False):
                table = open_table(self.path, self.options, own)
                self._frame = join_sheet(table, self.options, self.wanted, samples, own)
            self.notes.extend(f"{self.path.name}: {note}" for note in own)
            if len(lost := samples[~samples.isin(self._frame.index)]):
                self.notes.append(f"Left out what the response file lacks ({len(lost)}): {list_names(lost)}.")
        kept = samples.isin(self._frame.index)
        return kept, self._frame.loc[samples[kept]].set_axis(samples[kept])


def _check_second_file(response: Path | None, wanted: Mapping[str, str]) -> None:
    if response is None or not wanted:
        raise SettingError(
            "--response takes a second file, and --target a column that only the second file has. "
            "If both files have the column, leave out --response, or this file's copy with --drop."
        )


def _check_identifiers(frame: pd.DataFrame, sheet: _Sheet | None) -> None:
    if sheet is not None and frame.index.name is None:
        raise DataError("There are no sample identifiers to join on. Name their column with --id.")


@contextmanager
def _naming(path: Path, *, has_flags: bool = True) -> Iterator[None]:
    """Put the file's name before any complaint about it. Flags on rows apply to the main table alone."""
    try:
        yield
    except (DataError, SettingError) as error:
        text = str(error)
        if isinstance(error, StrayRowError) and not has_flags:
            text = f"{error.problem} If the row is not data, delete it."
        if "--separator" in text and not has_flags:
            text += " That flag applies to the main table alone, so save this one as plain CSV."
        raise (DataError if isinstance(error, DataError) else SettingError)(f"{path.name}: {text}") from None


def _variables(path: Path, options: ReadOptions, roles: Mapping[str, str], notes: list[str]) -> RawTable:
    """Return the file's variables as columns, less those that the user drops."""
    table, drop = open_table(path, options, notes), list(options.drop)
    spared = [*roles.values(), *filter(None, [options.id])]
    if options.transpose:
        # Before the turn, --drop may name a sample or a column of annotations, and --id the gene names.
        early = [name for name in drop if all(map(table.expand, name.split(","))) or table.matches(name)]
        table, drop = _without(table, early, spared, notes), [name for name in drop if name not in early]
        table = transposed(table, options, notes)
    return _without(table, drop, spared, notes)


def _without(table: RawTable, names: list[str], spared: Collection[str], notes: list[str]) -> RawTable:
    if not (dropped := table.find_all("--drop", names, spared)):
        return table
    notes.append(f"Dropped {list_names([table.names[j] for j in sorted(dropped)])}, as asked.")
    return table.keeping([j for j in range(len(table.names)) if j not in dropped])
