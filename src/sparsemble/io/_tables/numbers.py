"""Cells as numbers: decimal marks, thousands separators and the spellings of a gap."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from sparsemble._typing import Floats
from sparsemble.exceptions import DataError
from sparsemble.io._tables.cells import Cells, RawTable

GAPS = frozenset(
    {"", ".", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NaT", "<NA>", "NULL", "#N/A", "#NA"}
    | {"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
)
# Gaps among numbers, in any letter case, but levels among words.
_GAPS_AMONG_NUMBERS = frozenset(
    {gap.casefold() for gap in GAPS} | {"none", "missing", "n.a.", "?", "-", "--", "\u2013", "\u2014"}
)
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2009\u2019\uff0e", "-   '.")
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}([{other} '])\d{{3}}(?:\1\d{{3}})*|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, other in _OTHER_MARK.items()
}
_TO_PLAIN = {mark: str.maketrans(mark, ".", f"{other} '") for mark, other in _OTHER_MARK.items()}


def _parse(cell: str, decimal: str) -> float | None:
    cell = cell.translate(_TYPOGRAPHY)
    return float(cell.translate(_TO_PLAIN[decimal])) if _NUMBER[decimal].fullmatch(cell) else None


def is_number(cell: str) -> bool:
    """Return whether text is a number with either decimal mark."""
    return any(_parse(cell, mark) is not None for mark in _NUMBER)


class NumberReader:
    """Reads the cells of one file, which has one decimal mark and may have its own spellings of a gap."""

    def __init__(self, decimal: str, more_gaps: Iterable[str] = ()) -> None:
        self.decimal = decimal
        self.gaps = GAPS | {gap.strip() for gap in more_gaps}
        self._as_nan = dict.fromkeys(self.gaps, "nan")
        self._gap_codes = [code for gap in self.gaps if (code := _parse(gap, decimal)) is not None]

    def read(self, cells: Cells) -> Floats:
        """Return cells as numbers, with NaN for a gap and infinity for whatever is neither."""
        if cells.dtype.kind == "T":
            values = self._read_text(cells.tolist())
        elif cells.dtype.kind == "O":
            is_text = np.array([isinstance(cell, str) for cell in cells])
            values = np.where(is_text, 0.0, cells).astype(np.float64)
            values[is_text] = self._read_text(cells[is_text].tolist())
        else:
            values = cells.astype(np.float64)
        for code in self._gap_codes:
            values[values == code] = np.nan
        return values

    def _read_text(self, cells: list[str]) -> Floats:
        joined = "\0".join(map(self._as_nan.get, cells, cells))  # type: ignore[arg-type]
        # Python would read the label 1_2 as 12.
        if "_" not in joined and _OTHER_MARK[self.decimal] not in joined:
            try:
                return np.fromiter(map(float, joined.replace(",", ".").split("\0")), np.float64, len(cells))
            except ValueError:
                pass
        known = {cell: self._read_cell(cell) for cell in set(cells)}
        return np.array([known[cell] for cell in cells], dtype=np.float64)

    def _read_cell(self, cell: str) -> float:
        if cell in self.gaps or cell.casefold() in _GAPS_AMONG_NUMBERS:
            return np.nan
        value = _parse(cell, self.decimal)
        return np.inf if value is None else value


def find_decimal(table: RawTable, columns: Sequence[int]) -> str:
    """Return the decimal mark, from the first numeric column that only one mark can explain.

    Failing that, 1,234 is ambiguous, and so is 1.234 unless the table `expects_point`.
    """
    doubtful = None
    for j in columns:
        if table.columns[j].dtype.kind not in "TO":
            continue
        cells = table.columns[j].tolist()
        marked = {cell for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell)} - GAPS
        readable = {mark: {cell for cell in marked if _parse(cell, mark) is not None} for mark in _NUMBER}
        if 2 * len(readable["."] | readable[","]) <= len(marked):
            continue
        if len(readable["."]) != len(readable[","]):
            return max(readable, key=lambda mark: len(readable[mark]))
        unclear = {cell for cell in readable["."] if "," in cell or not table.expects_point}
        if unclear and doubtful is None:
            doubtful = next((i, j) for i, cell in enumerate(cells) if cell in unclear)
    if doubtful is not None:
        cell = table.columns[doubtful[1]][doubtful[0]]
        raise DataError(
            f"The mark in {cell!r} at {table.where(*doubtful)} could be decimal or could separate "
            "thousands. Give the decimal mark with --decimal . or --decimal ,"
        )
    return "."
