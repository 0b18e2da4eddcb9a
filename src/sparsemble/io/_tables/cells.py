"""A table before its cells are given types: first as a grid, then as named columns."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sparsemble._design.matrix import MISSING_GENOTYPE
from sparsemble._settings import list_names, match_names, suggest
from sparsemble._text import level_label
from sparsemble._typing import Bools, Ints
from sparsemble.exceptions import DataError, SettingError

# Strings from a text file; numbers, perhaps sparse, from a typed one; or objects that are either.
Cells = NDArray[Any]
# No cell holds this character.
JOINT = "\0"
# A comma before three digits may separate thousands.
_DECIMAL = re.compile(r"-?\d+(?:\.\d+|,(?!\d{3}$)\d+)")


class StrayRowError(DataError):
    """A row that may not belong to the table. The remedy is one for the main table alone."""

    def __init__(self, problem: str, row: int, other_remedy: str = "") -> None:
        super().__init__(f"{problem} To leave the row out, add --skip-rows {row}. {other_remedy}".strip())
        self.problem = problem


@dataclass(frozen=True)
class CellGrid:
    """Every cell of a file, stripped and padded with "", and each row's number and length in the file.

    `is_merged` marks the cells that are merged with the one to their left.
    """

    cells: Cells
    rows: Ints
    lengths: Ints
    is_merged: Bools
    expects_point: bool = True


def texts(cells: Cells) -> list[str]:
    """Return cells as text."""
    if cells.dtype.kind == "T" and "".join(plain := cells.tolist()).isascii():
        return plain
    return ["" if cell != cell else level_label(cell) for cell in cells.tolist()]


def as_cell(value: object) -> float | str:
    """Return a typed value as a cell: a float stays a number, and anything else becomes stripped text."""
    return value if isinstance(value, float) else str(value).replace(JOINT, "").strip()


def _text_cells(cells: Cells) -> list[str]:
    if cells.dtype.kind == "T":
        return cells.tolist()
    return [cell for cell in cells if isinstance(cell, str)] if cells.dtype.kind == "O" else []


def name_key(name: str) -> str:
    """Return what two spellings of a name share, whatever their letter case, spacing and decimals."""
    key = " ".join(level_label(name).casefold().split())
    # A spreadsheet shows 900.0 as 900, and keeps fewer digits than Python does.
    return level_label(float(f"{float(key.replace(',', '.')):.13g}")) if _DECIMAL.fullmatch(key) else key


class NameIndex:
    """Finds columns by their names as users type them."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._by_key: dict[str, list[int]] = defaultdict(list)
        for j, name in enumerate(names):
            self._by_key[name_key(name)].append(j)

    def matches(self, name: str) -> list[int]:
        """Return the columns with that name, or failing those with that name in another letter case."""
        alike = self._by_key.get(name_key(name), [])
        return [j for j in alike if self.names[j] == level_label(name)] or alike

    def expand(self, text: str) -> list[int]:
        """Return the columns that a name or else a pattern gives, failing that in another letter case."""
        return (
            self.matches(text)
            or match_names(text.strip(), self.names)
            or match_names(text.strip().casefold(), [name.casefold() for name in self.names])
        )

    def split(self, values: Sequence[str]) -> list[str]:
        """Return the names in a repeated flag. Commas part them, unless they belong to a column's name."""
        return [part for value in values for part in ([value] if self.matches(value) else value.split(","))]

    def expand_all(self, values: Sequence[str]) -> set[int]:
        """Return the columns that a repeated flag gives, which may be none."""
        return {j for name in self.split(values) for j in self.expand(name)}

    def find(self, flag: str, name: str) -> int:
        """Return the one column that a flag names."""
        found = self.matches(name)
        if not found:
            hint = suggest(name, filter(None, self.names))
            raise SettingError(f"{flag} names {name!r}, but no column has that name. {hint}")
        if len(found) > 1:
            alike = list_names([self.names[j] for j in found])
            raise SettingError(f"{flag} names {name!r}, which could be any of {alike}. Name one exactly.")
        return found[0]

    def find_all(self, flag: str, values: Sequence[str], spared: Collection[str] = ()) -> set[str]:
        """Return the names that a flag gives. A pattern passes over the `spared` columns."""
        found, passed = set[int](), {j for name in spared for j in self.matches(name)}
        for part in self.split(values):
            found.update(self.matches(part) or set(self.expand(part) or [self.find(flag, part)]) - passed)
        return {self.names[j] for j in found}


@dataclass(frozen=True)
class RawTable:
    """Named columns of cells. A first column with no name has the name "".

    `rows` holds the file's row number for each sample, or for each column if the file was transposed.
    `factors`, `identifier` and the `annotations` of the samples are the columns that the file itself declares
    to be such. `expects_point` is false for a file in which 1.234 may well mean 1234.
    """

    names: list[str]
    columns: list[Cells]
    rows: Ints
    is_transposed: bool = False
    is_long: bool = False
    # The variables are one matrix of numbers, too large to copy as float64.
    is_compact: bool = False
    factors: frozenset[str] = frozenset()
    ordered_levels: Mapping[str, Collection[object]] = field(default_factory=dict)
    annotations: frozenset[str] = frozenset()
    identifier: str | None = None
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    other_alleles: Mapping[str, str] = field(default_factory=dict)
    expects_point: bool = True

    @property
    def n_samples(self) -> int:
        """The length of each column."""
        return len(self.columns[0])

    @cached_property
    def index(self) -> NameIndex:
        """Finds the columns by name."""
        return NameIndex(self.names)

    @cached_property
    def joined(self) -> list[str]:
        """The text cells of each column in one string, which is far quicker to search than the cells."""
        return [JOINT.join(_text_cells(cells)) for cells in self.columns]

    def cells(self, column: int) -> Cells:
        """Return a column, with NaN in place of PLINK's code for a missing genotype."""
        cells = self.columns[column]
        is_coded = self.other_alleles and cells.dtype == np.int8
        return np.where(cells == MISSING_GENOTYPE, np.nan, cells) if is_coded else cells

    def texts(self, column: int) -> list[str]:
        """Return a column as text."""
        return texts(self.cells(column))

    def where(self, sample: int, column: int | None = None) -> str:
        """Return the place of a sample, or of one of its cells, as the user sees it in the file."""
        if self.is_transposed:
            place = f"column {self.texts(0)[sample]!r}"
            return place if column is None else f"row {self.rows[column]} ({self.names[column]!r}), {place}"
        place = f"sample {self.texts(0)[sample]!r}" if self.is_long else f"row {self.rows[sample]}"
        return place if column is None else f"{place}, column {self.names[column]!r}"

    def stray_sample(self, samples: Sequence[int], problem: str) -> DataError:
        """Return the error for samples that may be none, with the flag that leaves them out."""
        if self.is_transposed:
            names = ",".join(texts(self.columns[0][list(samples)]))
            return DataError(f"{problem} To leave out what is no sample, add --drop {names!r}.")
        return DataError(problem) if self.is_long else StrayRowError(problem, self.rows[samples[0]])

    def keeping_samples(self, samples: Ints) -> Self:
        """Return the table with only those samples, in that order."""
        if np.array_equal(samples, np.arange(self.n_samples)):
            return self
        rows = self.rows if self.is_transposed else self.rows[samples]
        return replace(self, columns=[cells[samples] for cells in self.columns], rows=rows)

    def without(self, names: Collection[str]) -> Self:
        """Return the table without the columns of those names."""
        if not (kept := [j for j, name in enumerate(self.names) if name not in names]):
            raise DataError("No column is left. Drop fewer.")
        return replace(
            self,
            names=[self.names[j] for j in kept],
            columns=[self.columns[j] for j in kept],
            rows=self.rows[kept] if self.is_transposed else self.rows,
        )
