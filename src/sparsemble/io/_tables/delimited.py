"""Text files: from bytes to a grid of cells."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables import options as limits
from sparsemble.io._tables.cells import JOINT, CellGrid
from sparsemble.io._tables.numbers import is_number
from sparsemble.io._tables.options import ReadOptions, check_limit, check_shape

# In order of preference. A space stands for any run of whitespace.
_SEPARATORS = "\t;,| "
_SAMPLE_RECORDS = 15
_RECORD_LINES = 100
_SAMPLE_CELLS = 50
_CHUNK_BYTES = 1 << 20


def decompress(data: bytes) -> bytes:
    """Return the contents of a gzip file, which are measured before any of them is kept."""
    try:
        check_text_size(gzip.GzipFile(fileobj=io.BytesIO(data)))
        return gzip.decompress(data)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise DataError("The gzip file is damaged or cut short. Copy or compress it again.") from None


def check_text_size(stream: io.BufferedIOBase) -> None:
    """Refuse text that is past a limit, in constant memory and as soon as that shows."""
    n_bytes = line_bytes = 0
    counts = dict.fromkeys((b"\n", b"\t", b";", b","), 0)
    while chunk := stream.read(_CHUNK_BYTES):
        n_bytes += len(chunk)
        line_bytes = 0 if b"\n" in chunk or b"\r" in chunk else line_bytes + len(chunk)
        for mark in counts:
            counts[mark] += chunk.count(mark) if mark in chunk else 0
        check_limit(n_bytes, limits.MAX_BYTES, "bytes")
        check_limit(line_bytes, limits.MAX_LINE_BYTES, "bytes in one row")
        check_limit(counts[b"\n"], limits.MAX_ROWS, "rows")
        check_limit(max(counts.values()), limits.MAX_CELLS, "cells")


def read_lines(data: bytes, encoding: str | None, notes: list[str]) -> list[str]:
    """Return the lines of a text file, whatever ends them."""
    if encoding is None:
        from bs4.dammit import UnicodeDammit

        decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
        text = decoded.unicode_markup or ""
        if decoded.original_encoding != "utf-8":
            notes.append(f"Read the text as {decoded.original_encoding}; --encoding overrides that.")
    else:
        try:
            text = data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise SettingError(f"--encoding {encoding} fails: {error}. Name the file's encoding.") from None
    if "\0" in text[:2000] and text[:2000].count("\0") > len(text[:2000]) // 4:
        raise DataError(
            "The file is not text, or is UTF-16 with no byte-order mark. Give a CSV, TSV, Excel or Parquet "
            "file, or add --encoding utf-16-le."
        )
    check_limit(max(text.count("\n"), text.count("\r")), limits.MAX_ROWS, "rows")
    # Fixed-width exports pad with NUL.
    text = text.replace(JOINT, "")
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")


def find_separator(lines: list[str]) -> str:
    """Return the separator that splits a sample of the records evenly, into the most numbers."""
    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0]):
        return declared[1]
    # A line continues a record if an odd number of quotes comes before it.
    quotes = accumulate((line.count('"') if '"' in line else 0 for line in lines), initial=0)
    starts = [
        i
        for i, (line, count) in enumerate(zip(lines, quotes, strict=False))
        if count % 2 == 0 and line.strip()
    ]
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
        records = [_split(first, separator, rest)[0] for first, *rest in sample]
    except csv.Error:
        return _Score(False, -1, 0, 0)
    widths = Counter(len(record) for record in records if len(record) > 1)
    agreeing = max(widths.values(), default=0)
    cells = [cell for record in records for cell in record[:_SAMPLE_CELLS]]
    is_even = agreeing > 0 and 2 * agreeing >= len(sample)
    n_loose = "".join(cells).count('"') + cells.count(";") + cells.count(",")
    return _Score(is_even, sum(map(is_number, cells)), -n_loose, agreeing)


def _split(line: str, separator: str, following: Iterable[str]) -> tuple[list[str], int]:
    """Return the stripped cells of a record, and its number of lines: quotes may span `following` ones."""
    if '"' in line:
        lines: Iterable[str] = chain([line], following)
        if separator == " ":
            lines = (part.replace("\t", " ").strip() for part in lines)
        reader = csv.reader((f"{part}\n" for part in lines), delimiter=separator, skipinitialspace=True)
        return list(map(str.strip, next(reader))), reader.line_num
    if separator == " ":
        return line.split(), 1
    is_bare = line.isascii() and " " not in line and (separator == "\t" or "\t" not in line)
    return line.split(separator) if is_bare else list(map(str.strip, line.split(separator))), 1


def read_grid(lines: list[str], separator: str, options: ReadOptions) -> CellGrid:
    """Return the cells of every line that is not skipped."""
    if separator != " ":
        check_shape(1, max(lines, key=len).count(separator) + 1)
    skipped = set(options.skip_rows) | ({1} if lines[0].strip('"') == f"sep={separator}" else set())
    cells = np.empty((len(lines) + 1, 0), dtype="T")
    rows: list[int] = []
    lengths = []
    for row, record in _numbered_records(lines, separator, skipped):
        if len(record) > cells.shape[1]:
            check_shape(len(lines) - 2, len(record))
            narrow, cells = cells, np.empty((len(cells), len(record)), dtype="T")
            cells[: len(rows), : narrow.shape[1]] = narrow[: len(rows)]
        cells[len(rows), : len(record)] = record
        rows.append(row)
        lengths.append(len(record))
    return CellGrid(cells[: len(rows)], np.array(rows, dtype=np.int64), np.array(lengths, dtype=np.int64))


def _numbered_records(lines: list[str], separator: str, skipped: set[int]) -> Iterator[tuple[int, list[str]]]:
    """Yield each record with the number of its first line. A stray quote must not swallow rows."""
    # The last line is added so that a quote left open runs past the end of the file.
    remaining, row = chain(lines, [""]), 1
    try:
        for line in remaining:
            record, n_lines = _split("" if row in skipped else line, separator, remaining)
            if n_lines > 1 and (row + n_lines > len(lines) + 1 or _holds_rows(record, separator)):
                raise csv.Error("a quotation mark is not closed")
            if row not in skipped:
                yield row, record
            row += n_lines
    except csv.Error as error:
        raise DataError(
            f"Row {row} cannot be read: {error}. Check its quotation marks, or leave it out with "
            f"--skip-rows {row}. If the file was cut short, copy it again."
        ) from None


def _holds_rows(record: list[str], separator: str) -> bool:
    """Return whether a cell has just the separators of the rows that two stray quotes would enclose."""
    per_row = len(record) - 1
    return per_row > 1 and any(0 < per_row * cell.count("\n") == cell.count(separator) for cell in record)
