"""Cells as numbers: decimal marks, thousands separators and the spellings of a gap."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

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
GAPS_AMONG_NUMBERS = frozenset(
    {gap.casefold() for gap in GAPS}
    | {"none", "missing", "n.a.", "?", "-", "--", "\u2013", "\u2014"}
    | {"'--", "[not available]", "[not applicable]"}
)
# A value below a detection limit, which the cell may give.
_BELOW_LIMIT = re.compile(
    r"(?i)(?:<=?|\u2264) ?(?:(?P<limit>[-\d.,][\d.,e+-]*)|l?lo[dq]|[mr]?[dr]l|min)"
    r"|n\.?d\.?|b[dq]l|bl?lo[dq]|blq|(?:not|non|un)[ -]?detect(?:ed|able)?"
    r"|below (?:l?lo[dq]|detection(?: limit)?)"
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


@cache
def gap_codes(gaps: frozenset[str], decimal: str) -> dict[str, float]:
    """Return the value of each spelling of a gap that is a number, such as -999."""
    marks = {gap: decimal if parse(gap, decimal) is not None else "." for gap in gaps}
    return {gap: code for gap, mark in marks.items() if (code := parse(gap, mark)) is not None}


def read_numbers(table: RawTable, column: int, decimal: str, gaps: frozenset[str]) -> Floats:
    """Return a column as numbers, with NaN for a gap and infinity for whatever is neither."""
    cells = table.cells(column)
    if cells.dtype.kind == "T":
        values = _read_text(table.joined[column], decimal, gaps)
    elif cells.dtype.kind == "O":
        is_text = np.array([isinstance(cell, str) for cell in cells])
        values = np.where(is_text, 0.0, cells).astype(np.float64)
        values[is_text] = _read_text(table.joined[column], decimal, gaps)
    else:
        values = np.array(cells, dtype=np.float64)
    for code in gap_codes(gaps, decimal).values():
        values[values == code] = np.nan
        # Single precision stores -999.9 as -999.900024, and text written from it shows those digits.
        if abs(code) < 1e38 and (cells.dtype == np.float32 or code % 1 or abs(code) > 2**53):
            values[np.isclose(values, float(np.float32(code)), rtol=5e-9, atol=0)] = np.nan
    return values


def _read_text(joined: str, decimal: str, gaps: frozenset[str]) -> Floats:
    # Numbers as a program writes them are read at the speed of C. Beyond ASCII that would take ½ for one.
    if joined.isascii() and _OTHER_MARK[decimal] not in joined:
        with suppress(KeyError):
            cells = joined.replace(",", ".").split(JOINT)
            values = try_array(cells, on_fail=dict.fromkeys(gaps, np.nan).__getitem__)
            if not np.isinf(values).any():
                return values
    cells = joined.split(JOINT)
    known = {cell: _read_cell(cell, decimal, gaps) for cell in set(cells)}
    return np.array([known[cell] for cell in cells], dtype=np.float64)


def _read_cell(cell: str, decimal: str, gaps: frozenset[str]) -> float:
    if cell in gaps or cell.casefold() in GAPS_AMONG_NUMBERS:
        return np.nan
    value = parse(cell, decimal)
    return np.inf if value is None else value


def detection_limit(cell: str, decimal: str) -> float | None:
    """Return the limit that a cell such as <0.05 lies below, NaN if it is one such as ND, or else None."""
    if not (match := _BELOW_LIMIT.fullmatch(cell)):
        return None
    return parse(match["limit"], decimal) if match["limit"] else np.nan


def without_unit(cells: Sequence[str], values: Floats, decimal: str) -> tuple[str, Floats]:
    """Return the unit or currency that most of a column's cells carry, if any, and their numbers.

    `values` are the cells as plain numbers. 12.5% is 0.125, as it is in a spreadsheet.
    """
    parts = {i: _WITH_UNIT.fullmatch(cells[i]) for i in np.flatnonzero(np.isinf(values)).tolist()}
    units = Counter(part[1] + part[3] for part in parts.values() if part and part[1] + part[3])
    unit, count = max(units.items(), key=lambda item: item[1], default=("", 0))
    if 2 * count <= (~np.isnan(values)).sum():
        return "", values
    # Beside percentages, a bare number could be on either scale.
    bare = np.where(np.isfinite(values) & (values != 0) & (unit == "%"), np.inf, values)
    for i, part in parts.items():
        if part and part[1] + part[3] == unit:
            number = parse(part[2] + "e-2" * (unit == "%"), decimal)
            bare[i] = np.inf if number is None else number
    return unit, bare


def find_decimal(table: RawTable, columns: Sequence[int]) -> str:
    """Return the decimal mark, from the first numeric column that only one mark can explain.

    Failing that, 1,234 is ambiguous, and so is 1.234 unless the table `expects_point`.
    """
    ambiguous = ""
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
        if unclear and not ambiguous:
            i = next(i for i, cell in enumerate(table.columns[j]) if str(cell).rstrip(" %") in unclear)
            ambiguous = f"{table.columns[j][i]!r} at {table.where(i, j)}"
    if ambiguous:
        raise DataError(
            f"The mark in {ambiguous} could be decimal or could separate thousands. Give the decimal mark "
            "with --decimal . or --decimal ,"
        )
    return "."
