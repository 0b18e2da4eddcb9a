"""Cells as numbers: decimal marks, thousands separators and the spellings of a gap."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from fastnumbers import try_array

from sparsemble._typing import Floats
from sparsemble.exceptions import DataError
from sparsemble.io._tables.cells import JOINT, RawTable, texts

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
# A number with a currency before it or a unit after it.
_WITH_UNIT = re.compile(r"([$€£¥]?) ?([+\u2212-]?[\d.,' ]*\d) ?([^\d\s.,-][^\d]{0,11}|)")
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
        marks = {gap: decimal if parse(gap, decimal) is not None else "." for gap in self.gaps}
        self._gap_codes = [code for gap, mark in marks.items() if (code := parse(gap, mark)) is not None]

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
            # Single precision stores -999.9 as -999.900024, and text written from it shows those digits.
            if abs(code) < 1e38 and (cells.dtype == np.float32 or code % 1 or abs(code) > 2**53):
                values[np.isclose(values, float(np.float32(code)), rtol=5e-9, atol=0)] = np.nan
        return values

    def read_with_unit(self, table: RawTable, column: int) -> tuple[str, Floats] | None:
        """Return the unit or currency that most of a column's cells carry, if any, and their numbers.

        12.5% is 0.125, as it is in a spreadsheet.
        """
        values, cells = self.read(table, column), texts(table.columns[column])
        parts = {i: _WITH_UNIT.fullmatch(cells[i]) for i in np.flatnonzero(np.isinf(values))}
        units = Counter(part[1] + part[3] for part in parts.values() if part and part[1] + part[3])
        unit, count = max(units.items(), key=lambda item: item[1], default=("", 0))
        if 2 * count <= (~np.isnan(values)).sum():
            return None
        if unit == "%":
            # Beside percentages, a bare number could be on either scale.
            values[np.isfinite(values) & (values != 0)] = np.inf
        for i, part in parts.items():
            if part and part[1] + part[3] == unit:
                number = parse(part[2] + "e-2" * (unit == "%"), self.decimal)
                values[i] = np.inf if number is None else number
        return unit, values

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
        marked = {cell.rstrip(" %") for cell in text.split(JOINT) if "." in cell or "," in cell} - GAPS
        readable = {mark: {cell for cell in marked if parse(cell, mark) is not None} for mark in _NUMBER}
        if 2 * len(readable["."] | readable[","]) <= len(marked):
            continue
        if len(readable["."]) != len(readable[","]):
            return max(readable, key=lambda mark: len(readable[mark]))
        unclear = {cell for cell in readable["."] if "," in cell or not table.expects_point}
        if unclear and doubtful is None:
            doubtful = next(
                (i, j) for i, cell in enumerate(table.columns[j]) if str(cell).rstrip(" %") in unclear
            )
    if doubtful is not None:
        cell = table.columns[doubtful[1]][doubtful[0]]
        raise DataError(
            f"The mark in {cell!r} at {table.where(*doubtful)} could be decimal or could separate "
            "thousands. Give the decimal mark with --decimal . or --decimal ,"
        )
    return "."
