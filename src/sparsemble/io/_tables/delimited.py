"""Text files: from bytes to a grid of cells."""

import csv
import math
import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from charset_normalizer import from_bytes

from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables.cells import JOINT, CellGrid, StrayRowError
from sparsemble.io._tables.numbers import is_number
from sparsemble.io._tables.source import MAX_LINE_BYTES, ReadOptions, check_shape

# In order of preference. A space stands for any run of whitespace.
_SEPARATORS = "\t;,| "
_SAMPLE_RECORDS = 15
_RECORD_LINES = 100
_SAMPLE_CELLS = 50
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252", "cp1250"]
# GEO's series matrices and SOFT files put their table between two such lines.
_TABLE_MARKER = re.compile(r'"?!\w+_table_(begin|end)\b')
_CSV_SETTINGS = threading.Lock()


def read_grid(data: bytes, options: ReadOptions, notes: list[str]) -> CellGrid:
    """Return the cells of every line that is not skipped."""
    text = _decoded(data, options.encoding, notes)
    if text[:2000].count("\0") > len(text[:2000]) // 4:
        raise DataError(
            "The file is not text, or is UTF-16 with no byte-order mark. Give a CSV, TSV, Excel or Parquet "
            "file, or add --encoding utf-16-le."
        )
    check_shape(max(text.count("\n"), text.count("\r")), 1)
    # Fixed-width exports pad with NUL.
    text = text.removeprefix("\ufeff").replace(JOINT, "").replace("\r\n", "\n").replace("\r", "\n")
    lines = _between_markers(text.split("\n"), notes)
    # The csv module has one limit on a cell's length for the whole process.
    with _CSV_SETTINGS:
        previous = csv.field_size_limit(MAX_LINE_BYTES)
        try:
            return _grid(lines, options.delimiter or _find_separator(lines), options)
        finally:
            csv.field_size_limit(previous)


def _decoded(data: bytes, encoding: str | None, notes: list[str]) -> str:
    """Return the text, if the bytes have one reading. No detector tells code pages apart by a few names."""
    if encoding is not None:
        try:
            return data.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise SettingError(f"--encoding {encoding} fails: {error}. Name the file's encoding.") from None
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    readings = {name: str(match) for match in matches for name in match.could_be_from_charset}
    if unicode := [readings[name] for name in _ENCODINGS if name in readings and name.startswith("utf")]:
        return unicode[0]
    western, central = readings.get("cp1252", ""), readings.get("cp1250", "")
    if western and central and not any(map(str.isalpha, set(central) - set(western))):
        notes.append("Read the text as windows-1252. If names look wrong, give the right --encoding.")
        return western
    words = zip(re.finditer(r"[^\s,;]+", western), re.finditer(r"[^\s,;]+", central), strict=False)
    example = next((f": {a[0][:30]!r} could be {b[0][:30]!r}" for a, b in words if a[0] != b[0]), "")
    raise DataError(
        f"The file is not text in UTF-8, and does not tell its encoding{example}. Add --encoding cp1252 for "
        "Western Europe and the Americas, cp1250 for Central Europe, or another, such as shift_jis."
    )


def _find_separator(lines: list[str]) -> str:
    """Return the separator that splits a sample of the records evenly, into the most numbers."""
    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0]):
        return declared[1]
    # A line continues a record if an odd number of quotes comes before it.
    quotes = accumulate((line.count('"') for line in lines), initial=0)
    starts = [i for i, count in enumerate(quotes) if i < len(lines) and count % 2 == 0 and lines[i].strip()]
    sample = [lines[i : i + _RECORD_LINES] for i in starts[:: max(1, len(starts) // _SAMPLE_RECORDS)]]
    scores = {mark: _score(sample, mark) for mark in _SEPARATORS}
    # Cells hold spaces, so whitespace must split evenly, where tabs do not, and leave no debris.
    spaces = scores.pop(" ")
    is_untidy = any(score.is_even and score.tidiness > spaces.tidiness for score in scores.values())
    if spaces.is_even and not scores["\t"].is_even and not is_untidy:
        scores[" "] = spaces
    return max(scores, key=scores.__getitem__)


class _Score(NamedTuple):
    """A separator's merits, weightiest first. `tidiness` falls with each loose quote or separator."""

    is_even: bool
    n_numbers: int
    tidiness: int
    n_agreeing: int


def _score(sample: list[list[str]], separator: str) -> _Score:
    try:
        records = [next(_records(lines, separator))[1] for lines in sample]
    except csv.Error:
        return _Score(False, -1, 0, 0)
    widths = Counter(len(record) for record in records if len(record) > 1)
    agreeing = max(widths.values(), default=0)
    cells = [cell for record in records for cell in record[:_SAMPLE_CELLS]]
    is_even = agreeing > 0 and 2 * agreeing >= len(sample)
    n_loose = "".join(cells).count('"') + cells.count(";") + cells.count(",")
    return _Score(is_even, sum(map(is_number, cells)), -n_loose, agreeing)


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the number of each record's last line, and its stripped cells."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, list(map(str.strip, record))) for record in reader)


def _between_markers(lines: list[str], notes: list[str]) -> list[str]:
    """Return the lines, with those outside a marked table made empty so that the rest keep their numbers."""
    marks = [(i, match[1]) for i, line in enumerate(lines) if (match := _TABLE_MARKER.match(line))]
    if not marks:
        return lines
    if [kind for _, kind in marks] != ["begin", "end"]:
        raise DataError(
            "The file does not hold one table between a table_begin and a table_end line. If it was cut "
            "short, copy it again. If it holds several, give the series matrix."
        )
    (begin, _), (end, _) = marks
    notes.append(f"Read the table between the markers on rows {begin + 1} and {end + 1}.")
    return [""] * (begin + 1) + lines[begin + 1 : end]


def _grid(lines: list[str], separator: str, options: ReadOptions) -> CellGrid:
    if separator != " ":
        check_shape(1, max(lines, key=len).count(separator) + 1)
    skipped = set(options.skip_rows) | ({1} if lines[0].strip('"') == f"sep={separator}" else set())
    # A line is added so that a quote left open runs past the end of the file.
    kept = ("" if row in skipped else line for row, line in enumerate([*lines, ""], start=1))
    cells, row = np.empty((len(lines) + 1, 1), dtype="T"), 1
    lengths: dict[int, int] = {}
    try:
        for last, record in _records(kept, separator):
            if last > row and (last > len(lines) or _holds_rows(record, separator)):
                raise csv.Error("a quotation mark is not closed")
            if (extra := len(record) - cells.shape[1]) > 0:
                check_shape(len(lines) - 2, len(record))
                cells = np.hstack([cells, np.empty((len(cells), extra), dtype="T")])
            if row not in skipped:
                cells[len(lengths), : len(record)], lengths[row] = record, len(record)
            row = last + 1
    except csv.Error as error:
        problem = f"Row {row} cannot be read: {error}. Check its quotes. Was the file cut short?"
        raise StrayRowError(problem, row) from None
    rows, widths = np.array([*lengths], np.int64), np.array([*lengths.values()], np.int64)
    return CellGrid(cells[: len(rows)], rows, widths, np.zeros((len(rows), 0), bool), separator != ";")


def _holds_rows(record: list[str], separator: str) -> bool:
    """Return whether a cell has just the separators of the rows that two stray quotes would enclose."""
    per_row = len(record) - 1
    return per_row > 1 and any(0 < per_row * cell.count("\n") == cell.count(separator) for cell in record)
