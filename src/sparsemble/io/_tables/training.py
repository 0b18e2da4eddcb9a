"""Reading a table on its own evidence: which column is what."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from sparsemble._design.identifiers import has_id_name
from sparsemble._design.text_columns import are_dates, why_not_a_factor
from sparsemble._settings import list_names
from sparsemble._typing import Floats
from sparsemble.exceptions import SettingError
from sparsemble.io._tables.cells import RawTable, name_key
from sparsemble.io._tables.columns import ColumnReader, assemble
from sparsemble.io._tables.identifiers import (
    find_identifier,
    is_row_counter,
    is_unnamed,
    sample_index,
)
from sparsemble.io._tables.options import ReadOptions
from sparsemble.io._tables.stray_rows import check_values

# The roles of columns that hold labels, even if those look like numbers.
LABEL_ROLES = ("groups", "by")
_ANNOTATION = "it describes the samples"
_IDENTIFIERS = "it holds identifiers"
_DATE_NAME = re.compile(r"(?i:(?:.*[ _.-])?date(?:[ _.-].*)?)|.*[a-z]Date")
# Days as a spreadsheet counts them, from 1927 to 2064, and as yyyymmdd.
_DATE_RANGES = ((10_000, 60_000), (19_000_101, 21_001_231))
# Whatever their column's name, more than a few whole numbers that all fall in 2000 to 2035 may be such days.
_RECENT_DAYS, _FEW_DATES = (36_526, 49_674), 9


def find_roles(table: RawTable, options: ReadOptions, wanted: Mapping[str, str]) -> dict[str, int]:
    """Return the position of each wanted role's column, and of the "id" if the user or the file gives it."""
    roles = {role: table.find(f"--{role}", name) for role, name in wanted.items()}
    if options.id is not None and not table.is_transposed:
        roles["id"] = table.find("--id", options.id)
    elif table.identifier in table.names:
        roles["id"] = table.names.index(str(table.identifier))
    for first, second in combinations(roles, 2):
        if roles[first] == roles[second] and not {first, second} <= {*LABEL_ROLES, "id"}:
            raise SettingError(f"--{first} and --{second} name the same column. Give each its own.")
    return roles


def type_columns(
    table: RawTable, options: ReadOptions, roles: Mapping[str, int], notes: list[str]
) -> pd.DataFrame:
    """Return the table as a frame, indexed by its identifiers and without what is set aside.

    `roles` gives the position of each column that a flag names, such as "id", "target" and "groups".
    """
    return _Typing(table, options, roles, notes).frame()


def type_roles(
    table: RawTable, options: ReadOptions, roles: Mapping[str, int], notes: list[str]
) -> pd.DataFrame:
    """Return only the columns that have a role, in the order of `roles`. An "id" is the index."""
    columns = list(dict.fromkeys(roles.values()))
    names = [table.names[j] for j in columns]
    flagged = {
        flag: [
            table.names[j] for j in table.find_all(f"--{flag}", getattr(options, flag), names) if j in columns
        ]
        for flag in ("numeric", "categorical")
    }
    options = replace(options, numeric=flagged["numeric"], categorical=flagged["categorical"])
    frame = type_columns(
        table.keeping(columns), options, {r: columns.index(j) for r, j in roles.items()}, notes
    )
    return frame[[table.names[j] for role, j in roles.items() if role != "id"]]


def _are_recent(values: Floats) -> Any:
    first, last = _RECENT_DAYS
    return (np.fmin.reduce(values, axis=-1) >= first) & (np.fmax.reduce(values, axis=-1) <= last)


class _Typing:
    """The decisions on one table's columns, and the notes that report them."""

    def __init__(self, table: RawTable, options: ReadOptions, roles: Mapping[str, int], notes: list[str]):
        self.table, self.roles, self.notes = table, roles, notes
        spared = [table.names[j] for j in roles.values()]
        self.numeric = table.find_all("--numeric", options.numeric, spared)
        self.factors = table.find_all("--categorical", options.categorical, spared)
        if both := self.numeric & self.factors:
            raise SettingError(f"--numeric and --categorical both name {table.names[min(both)]!r}. Keep one.")
        asked = self.numeric | self.factors | set(roles.values())
        self.set_aside = {
            j: _ANNOTATION
            for j, name in enumerate(table.names)
            if name in table.annotations and j not in asked
        }
        self.factors |= {j for j, name in enumerate(table.names) if name in table.factors} - self.numeric
        self.factors |= {roles[role] for role in LABEL_ROLES if role in roles}
        coded = self.factors | {roles.get("id"), *self.set_aside}
        measured = [j for j in range(len(table.names)) if j not in coded and not is_unnamed(table, j)]
        self.reader = ColumnReader(table, measured, options, notes)

    def frame(self) -> pd.DataFrame:
        names = self.table.names
        values = self.reader.matrix(range(len(names)))
        typed = {}
        for j in self._columns_to_examine(values):
            column = self._examine(j, values[j])
            if not isinstance(column, np.ndarray):
                typed[j] = column
        unusual = {j: gaps for j, gaps in self.reader.numbers.unusual_gaps.items() if j not in typed}
        if unusual:
            spellings, columns = sorted(set().union(*unusual.values())), [names[j] for j in unusual]
            self.notes.append(
                f"Read {list_names(spellings)} as a gap among the numbers of {list_names(columns)}."
            )
        if set(range(len(names))) - set(self.roles.values()):
            measured = [j for j in range(len(names)) if j not in typed]
            check_values(self.table, values, measured, set(self.roles.values()), self.notes)
        identifier = self._choose_identifier()
        for j, reason in self.set_aside.items():
            self.reader.remark(f"Set aside {{}}: {reason}. --categorical or --numeric keeps a column.", j)
        self.reader.report()
        return assemble(names, values, typed, sample_index(self.table, identifier))

    def _columns_to_examine(self, values: Floats) -> list[int]:
        """Return every column but those of plain measurements, which are most of a wide table."""
        odd = np.flatnonzero(
            np.isinf(values).any(axis=1) | np.isnan(values).all(axis=1) | _are_recent(values)
        )
        known = {0, *odd.tolist(), *self.factors, *self.set_aside, *self.roles.values()}
        return [
            j
            for j, name in enumerate(self.table.names)
            if j in known
            or has_id_name(name)
            or _DATE_NAME.fullmatch(name)
            or self.reader.has_padded_codes(j)
        ]

    def _examine(self, j: int, values: Floats) -> Any:
        """Return a column with its type, or None if it is no variable."""
        if j in self.set_aside or (j == self.roles.get("id") and j not in map(self.roles.get, LABEL_ROLES)):
            return None
        if j in self.factors:
            return self._factor(j)
        if j in self.numeric:
            return self.reader.as_numbers(j, values, is_predictor=True)
        if is_unnamed(self.table, j):
            self.set_aside[j] = "it has no name"
            return None
        if j in self.reader.numbers.unusual_gaps and not np.isfinite(values).any():
            # With no number beside it, "None" is a word like any other.
            values[[label is not None for label in self.reader.labels(j)]] = np.inf
        return self._text(j, values) if np.isinf(values).any() else self._numbers(j, values)

    def _numbers(self, j: int, values: Floats) -> Any:
        name, seen = self.table.names[j], values[~np.isnan(values)]
        if j in self.roles.values() or (np.floor(seen) < seen).any():
            return values
        if not len(seen):
            self.reader.remark("No values in {}.", j)
            return values
        is_padded = self.reader.has_padded_codes(j)
        if is_row_counter(self.table, j) or (
            (is_padded or has_id_name(name)) and len(np.unique(seen)) == len(seen)
        ):
            self.set_aside[j] = _IDENTIFIERS
        elif _DATE_NAME.fullmatch(name) and any(a <= seen.min() and seen.max() <= b for a, b in _DATE_RANGES):
            self.set_aside[j] = "it holds dates or times"
        elif is_padded:
            self.reader.remark("Read {} as codes, for the leading zeros; --numeric overrides that.", j)
            return self._factor(j)
        elif _are_recent(seen) and len(seen) > _FEW_DATES and not self.table.is_transposed:
            self.reader.remark("Read {} as numbers. If a spreadsheet made them of dates, use --drop.", j)
        elif has_id_name(name):
            self.reader.remark("Read {} as numbers. If that names the subjects, give it as --groups.", j)
        return None if j in self.set_aside else values

    def _text(self, j: int, values: Floats) -> Any:
        if (booleans := self.reader.booleans(j)) is not None:
            return booleans
        observed, has_role = self.reader.observed(j), j in self.roles.values()
        is_identifier = has_id_name(self.table.names[j]) and len(set(observed)) == len(observed)
        if not (is_identifier or are_dates(observed)) and self.reader.is_meant_as_numbers(j, values):
            return self.reader.as_numbers(j, values, is_predictor=not has_role)
        if not has_role and (reason := why_not_a_factor(observed)):
            self.set_aside[j] = f"it {reason}"
            return None
        return self._factor(j)

    def _factor(self, j: int) -> pd.Categorical:
        factor = self.reader.factor(j)
        if j not in self.roles.values():
            self.reader.check_levels(j, factor)
            if len(factor.categories) == 1:
                self.reader.remark("Only one value in {}, which can predict nothing.", j)
        if len({name_key(normalize("NFKC", level)).rstrip(".,;") for level in factor.categories}) < len(
            factor.categories
        ):
            remark = (
                "Some levels of {} differ only in letter case, spacing or a final stop, and were kept apart."
            )
            self.reader.remark(remark, j)
        return factor

    def _choose_identifier(self) -> int | None:
        if "id" in self.roles:
            return self.roles["id"]
        counters = (j for j, reason in self.set_aside.items() if reason == _IDENTIFIERS)
        column = find_identifier(self.table, self.set_aside)
        if column is None:
            column = next(counters, None)
        if column is not None:
            del self.set_aside[column]
            name = "the first column" if is_unnamed(self.table, column) else repr(self.table.names[column])
            self.notes.append(f"Took {name} as the sample identifiers; --id names another.")
        return column
