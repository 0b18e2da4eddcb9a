"""Giving a column its type: numbers, booleans or a factor."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sparsemble._design.text_columns import MAX_LEVELS, are_meant_as_numbers
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError
from sparsemble.io._tables.cells import JOINT, RawTable, texts
from sparsemble.io._tables.numbers import NumberReader, is_number

_TRUTH = {"true": True, "false": False}
_PADDED_CODE = re.compile(rf"{JOINT}0\d+(?:{JOINT}|$)")


class ColumnReader:
    """Reads the columns of one table in whichever way is asked."""

    def __init__(self, table: RawTable, numbers: NumberReader) -> None:
        self.table = table
        self.numbers = numbers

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
        return pd.Categorical(labels, [label for label in dict.fromkeys(labels) if label is not None])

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

    def stray_error(self, column: int, values: Floats, *, is_predictor: bool) -> DataError:
        """Return the error for the first cell of a numeric column that is not a number."""
        table, sample = self.table, int(np.isinf(values).argmax())
        name, cell = table.names[column], texts(table.columns[column])[sample]
        remedies = [f"--na {cell!r} if it means a gap", f"--numeric {name!r} to make every such cell a gap"]
        if is_number(cell):
            remedies = [f"--decimal if the mark is not {self.numbers.decimal!r}", *remedies[1:]]
        if is_predictor:
            remedies.append(f"--categorical {name!r} if it is a factor")
            remedies.append(f"--drop {name!r} if it is no predictor")
        if table.is_transposed:
            remedies.append(f"--drop {texts(table.columns[0])[sample]!r} if that is not a sample")
        else:
            remedies.append(f"--skip-rows {table.rows[sample]} if that row is not data")
        return DataError(
            f"{cell!r} at {table.where(sample, column)} is not a finite number, in a numeric variable. "
            f"Correct the cell, or add {', '.join(remedies[:-1])}, or {remedies[-1]}."
        )

    def check_levels(self, column: int, factor: pd.Categorical) -> None:
        """Refuse a factor with too many levels."""
        if len(factor.categories) > MAX_LEVELS:
            raise DataError(
                f"Column {self.table.names[column]!r} has {len(factor.categories):,} levels, and the limit "
                f"is {MAX_LEVELS:,}. Merge its rare levels, or leave it out with --drop."
            )


def assemble(names: Sequence[str], values: Floats, typed: Mapping[int, Any], index: pd.Index) -> pd.DataFrame:
    """Return a frame of the rows of `values`, except that `typed` replaces some, or with None omits them."""
    numeric = [position for position in range(len(names)) if position not in typed]
    frame = pd.DataFrame((values[numeric] if typed else values).T, columns=numeric, copy=False)
    if others := {position: column for position, column in typed.items() if column is not None}:
        frame = pd.concat([frame, pd.DataFrame(others)], axis="columns").sort_index(axis="columns")
    frame.columns, frame.index = [names[position] for position in frame.columns], index
    return frame
