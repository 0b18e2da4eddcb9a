"""Cells as numbers: decimal marks, thousands separators and the spellings of a gap."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from fastnumbers import try_array

from sparsemble._typing import Floats
from sparsemble.exceptions import DataError
from sparsemble.io._tables.cells import JOINT, RawTable

GAPS = frozenset(
    {"", ".", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NaT", "<NA>", "NULL", "#N/A", "#NA"}
    | {"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
)
# Gaps among numbers, in any letter case, but levels among words.
_GAPS_AMONG_NUMBERS = frozenset(
    {gap.casefold() for gap in GAPS} | {"none", "missing", "n.a.", "?", "-", "--", "\u2013", "\u2014"}
)
_TYPOGRAPHY = str.maketrans("\u2212\uff0d\u00a0\u202f\u2009\u2019\uff0e", "--   '.")
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}([{other} '])\d{{3}}(?:\1\d{{3}})*|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, other in _OTHER_MARK.items()
}
_TO_PLAIN = {mark: str.maketrans(mark, ".", f"{other} '") for mark, other in _OTHER_MARK.items()}


def parse(cell: str, decimal: str) -> float | None:
    """Return the finite number that text spells with that decimal mark, if it does."""
    cell = cell.translate(_TYPOGRAPHY)
    if not _NUMBER[decimal].fullmatch(cell):
        return None
    value = float(cell.translate(_TO_PLAIN[decimal]))
    return value if math.isfinite(value) else None


def is_number(cell: str) -> bool:
    """Return whether text is a number with either decimal mark."""
    return any(parse(cell, mark) is not None for mark in _NUMBER)


class NumberReader:
    """Reads the cells of one file, which has one decimal mark and may have its own spellings of a gap.

    `unusual_gaps` records, for each column read, the words and signs that are gaps only among numbers.
    """

    def __init__(self, decimal: str, more_gaps: Iterable[str] = ()) -> None:
        self.decimal = decimal
        self.gaps = GAPS | {gap.strip() for gap in more_gaps}
        self.unusual_gaps: dict[int, set[str]] = {}
        self._nan_of_gap = dict.fromkeys(self.gaps, np.nan)
        self._gap_codes = [code for gap in self.gaps if (code := parse(gap, decimal)) is not None]

    def read(self, table: RawTable, column: int) -> Floats:
        """Return a column as numbers, with NaN for a gap and infinity for whatever is neither."""
        cells = table.columns[column]
        if cells.dtype.kind == "T":
            values = self._read_text(table.joined[column], column)
        elif cells.dtype.kind == "O":
            is_text = np.array([isinstance(cell, str) for cell in cells])
            values = np.where(is_text, 0.0, cells).astype(np.float64)
            values[is_text] = self._read_text(table.joined[column], column)
        else:
            values = cells.astype(np.float64)
        for code in self._gap_codes:
            values[values == code] = np.nan
        return values

    def _read_text(self, joined: str, column: int) -> Floats:
        # Numbers as a program writes them are read at the speed of C. Beyond ASCII that would take ½ for one.
        if joined.isascii() and _OTHER_MARK[self.decimal] not in joined:
            with suppress(KeyError):
                values = try_array(
                    joined.replace(",", ".").split(JOINT), on_fail=self._nan_of_gap.__getitem__
                )
                if not np.isinf(values).any():
                    return values
        cells = joined.split(JOINT)
        known = {cell: self._read_cell(cell) for cell in set(cells)}
        if unusual := {cell for cell, value in known.items() if np.isnan(value)} - self.gaps:
            self.unusual_gaps[column] = unusual
        return np.array([known[cell] for cell in cells], dtype=np.float64)

    def _read_cell(self, cell: str) -> float:
        if cell in self.gaps or cell.casefold() in _GAPS_AMONG_NUMBERS:
            return np.nan
        value = parse(cell, self.decimal)
        return np.inf if value is None else value


def find_decimal(table: RawTable, columns: Sequence[int]) -> str:
    """Return the decimal mark, from the first numeric column that only one mark can explain.

    Failing that, 1,234 is ambiguous, and so is 1.234 unless the table `expects_point`.
    """
    doubtful = None
    for j in columns:
        text = table.joined[j]
        if "." not in text and "," not in text:
            continue
        marked = {cell for cell in text.split(JOINT) if "." in cell or "," in cell} - GAPS
        readable = {mark: {cell for cell in marked if parse(cell, mark) is not None} for mark in _NUMBER}
        if 2 * len(readable["."] | readable[","]) <= len(marked):
            continue
        if len(readable["."]) != len(readable[","]):
            return max(readable, key=lambda mark: len(readable[mark]))
        unclear = {cell for cell in readable["."] if "," in cell or not table.expects_point}
        if unclear and doubtful is None:
            doubtful = next((i, j) for i, cell in enumerate(table.columns[j]) if cell in unclear)
    if doubtful is not None:
        cell = table.columns[doubtful[1]][doubtful[0]]
        raise DataError(
            f"The mark in {cell!r} at {table.where(*doubtful)} could be decimal or could separate "
            "thousands. Give the decimal mark with --decimal . or --decimal ,"
        )
    return "."
