"""Giving a column its type: numbers, booleans or a factor."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sparsemble._design.text_columns import MAX_LEVELS, are_meant_as_numbers
from sparsemble._settings import list_names
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError
from sparsemble.io._tables.cells import JOINT, RawTable, name_key, texts
from sparsemble.io._tables.numbers import NumberReader, find_decimal, is_number
from sparsemble.io._tables.options import ReadOptions

_TRUTH = {"true": True, "false": False}
_PADDED_CODE = re.compile(rf"{JOINT}0\d+(?:{JOINT}|$)")
_SHORT_CODE = re.compile(r"[A-Z]{2,4}")
_LONGEST_QUOTE = 80
_MOST_ANNOTATIONS = 20


class ColumnReader:
    """Reads the columns of one table in whichever way is asked."""

    def __init__(
        self, table: RawTable, measured: Sequence[int], options: ReadOptions, notes: list[str]
    ) -> None:
        """Take the decimal mark from the `measured` columns, unless the user gave it."""
        decimal = options.decimal or find_decimal(table, measured)
        if decimal == "," and options.decimal is None:
            notes.append("Read commas as decimal marks; --decimal overrides that.")
        self.table = table
        self.numbers = NumberReader(decimal, options.na)
        self.forced = table.find_all("--numeric", options.numeric)
        self._notes = notes
        self._remarks: dict[str, list[str]] = defaultdict(list)

    def remark(self, sentence: str, column: int) -> None:
        """Note something of a column. Columns with the same sentence share it, in place of its braces."""
        self._remarks[sentence].append(self.table.names[column])

    def report(self) -> None:
        """Add the remarks to the notes."""
        self._notes += [text.replace("{}", list_names(names), 1) for text, names in self._remarks.items()]

    def as_numbers(
        self, column: int, values: Floats, *, is_predictor: bool, is_needed: bool = True
    ) -> Floats:
        """Settle in place the cells of a numeric column that are not numbers, or refuse the first of them."""
        unit, bare = self.numbers.read_with_unit(self.table, column) or ("", values)
        if unit == "%":
            values[:] = bare
            self.remark("Read the percentages in {} as a spreadsheet does: 12.5% is 0.125.", column)
        elif unit and column in self.forced:
            values[:] = bare
            self.remark(f"Read the numbers in {{}} without their {unit!r}.", column)
        if np.isinf(values).any():
            if is_needed and column not in self.forced:
                raise self._stray_error(column, values, unit.strip("%"), is_predictor=is_predictor)
            self.remark("Made gaps of the cells that are not numbers in {}.", column)
            values[np.isinf(values)] = np.nan
        return values

    def matrix(self, columns: Sequence[int]) -> Floats:
        """Return the columns x samples matrix of numbers, with infinity where a cell is not one."""
        values = np.empty((len(columns), self.table.n_samples))
        for position, j in enumerate(columns):
            values[position] = self.numbers.read(self.table, j)
        return values

    def labels(self, column: int, levels: Collection[str] = ()) -> list[str | None]:
        """Return a column as text, with None for a gap. Known `levels` are never gaps."""
        gaps = self.numbers.gaps.difference(levels)
        return [None if label in gaps else label for label in texts(self.table.columns[column])]

    def observed(self, column: int) -> list[str]:
        """Return the text of the cells that are not gaps."""
        return [label for label in self.labels(column) if label is not None]

    def factor(self, column: int, levels: Collection[str] = ()) -> pd.Categorical:
        """Return a column as a factor, with its levels in order of first appearance."""
        labels = self.labels(column, levels)
        if levels:
            # pandas writes the level 1 as 1.0 once its column has a gap.
            labels = [
                label if label is None or label in levels else _as_level(label, levels) for label in labels
            ]
        found = [label for label in dict.fromkeys(labels) if label is not None]
        is_coded = 2 * sum(bool(_SHORT_CODE.fullmatch(level)) for level in found) > len(found)
        if is_coded and "NA" not in found and "NA" in texts(self.table.columns[column]):
            self.remark("Read 'NA' as a gap among the codes of {}. If it is a code too, rename it.", column)
        return pd.Categorical(labels, found)

    def booleans(self, column: int) -> Any:
        """Return a column of true and false, in any letter case, as booleans; any other as None."""
        labels = self.labels(column)
        if not all(label is None or label.lower() in _TRUTH for label in labels):
            return None
        return pd.array([label and _TRUTH[label.lower()] for label in labels], dtype="boolean")

    def has_padded_codes(self, column: int) -> bool:
        """Return whether a column of whole numbers is written with leading zeros, as codes are."""
        text = self.table.joined[column]
        return "." not in text and bool(_PADDED_CODE.search(JOINT + text))

    def is_meant_as_numbers(self, column: int, values: Floats) -> bool:
        """Return whether a column with cells that are not numbers holds measurements all the same."""
        strays = texts(self.table.columns[column][np.isinf(values)])
        return are_meant_as_numbers(values[np.isfinite(values)].tolist(), strays)

    def _stray_error(self, column: int, values: Floats, unit: str, *, is_predictor: bool) -> DataError:
        table, strays = self.table, np.flatnonzero(np.isinf(values)).tolist()
        name, cell = table.names[column], texts(table.columns[column])[strays[0]][:_LONGEST_QUOTE]
        remedies = [f"--na {cell!r} if it means a gap", f"--numeric {name!r} to make every such cell a gap"]
        if unit:
            remedies = [f"--numeric {name!r} to read the numbers without their {unit!r}"]
        elif is_number(cell):
            remedies[0] = f"--decimal if the mark is not {self.numbers.decimal!r}"
        if is_predictor:
            remedies.append(f"--categorical {name!r} if it is a factor")
            remedies.append(f"--drop {name!r} if it is no predictor")
        problem = (
            f"{cell!r} at {table.where(strays[0], column)} is not a finite number, in a numeric variable. "
            f"Correct the cell, or add {', or '.join(remedies)}."
        )
        return table.stray_sample(strays[:_MOST_ANNOTATIONS], problem)

    def check_levels(self, column: int, factor: pd.Categorical) -> None:
        """Refuse a factor with too many levels."""
        if len(factor.categories) > MAX_LEVELS:
            raise DataError(
                f"Column {self.table.names[column]!r} has {len(factor.categories):,} levels, and the limit "
                f"is {MAX_LEVELS:,}. Merge its rare levels, or leave it out with --drop."
            )


def _as_level(label: str, levels: Collection[str]) -> str:
    return name_key(label) if is_number(label) and name_key(label) in levels else label


def assemble(names: Sequence[str], values: Floats, typed: Mapping[int, Any], index: pd.Index) -> pd.DataFrame:
    """Return a frame of the rows of `values`, except that `typed` replaces some, or with None omits them."""
    numeric = [position for position in range(len(names)) if position not in typed]
    frame = pd.DataFrame((values[numeric] if typed else values).T, columns=numeric, copy=False)
    if others := {position: column for position, column in typed.items() if column is not None}:
        frame = pd.concat([frame, pd.DataFrame(others)], axis="columns").sort_index(axis="columns")
    frame.columns, frame.index = [names[position] for position in frame.columns], index
    return frame
