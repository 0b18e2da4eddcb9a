"""A file before it is parsed: its options, format and size limits. Nothing heavy is imported here."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sparsemble._settings import check_choice, check_integer
from sparsemble.exceptions import DataError, SettingError

MAX_COLUMNS = 1_000_000
MAX_ROWS = 20_000_000
MAX_CELLS = 500_000_000
MAX_BYTES = 8_000_000_000
MAX_LINE_BYTES = 100_000_000
# A role is a flag that names a column. These hold labels, even if they look like numbers.
LABEL_ROLES = ("id", "groups", "strata", "by")

_HEAD_BYTES = 1024
_CHUNK_BYTES = 1 << 20
_COMPRESSIONS = {rb"\x1f\x8b": gzip, rb"BZh[1-9]1AY&SY": bz2, rb"\xfd7zXZ\0": lzma}
# Their libraries open these by path, and read only what is needed.
_BY_PATH = {"AnnData": rb"\x89HDF\r\n", "PLINK": rb"l\x1b[\0\x01]"}
_FORMATS = {
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    # A column may be named PAR1, but text holds no NUL.
    "Parquet": rb"PAR1[^\0]*\0",
    "Arrow": rb"ARROW1\0",
    "SPSS": rb"\$FL[23]@",
    "Stata": rb"<stata_dta>|[i-s][\x01\x02]\x01\0",
    "R": rb"(?:RD[XAB][23]\n)?(?:[XB]\n\0{3}|A\n[23]\n\d{6}\n)",
}
_NOT_READ = {
    "a Feather file of version 1": rb"FEA1[^\0]*\0",
    "JSON": rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"|\[\s*[\[{])',
    "HTML or XML": rb"(?i:(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table))",
    "a Matrix Market file": rb"%%MatrixMarket",
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an SQLite database": rb"SQLite format 3\0",
    "a PDF": rb"%PDF-",
    "a zstd, 7z, RAR or tar archive": rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]",
    "a compressed .h5ad or .bed file, which must be unpacked": b"|".join(_BY_PATH.values()),
}


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_table`, which are also the flags of the commands."""

    id: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    na: Sequence[str] = ()
    sheet: str | int | None = None
    layer: str | None = None
    transpose: bool = False
    long: Sequence[str] = ()
    skip_rows: Sequence[int] = ()
    rename_duplicates: bool = False
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    response: Path | None = None
    response_sheet: str | int | None = None
    join_by_order: bool = False
    interpolate: bool = False
    # For the commands alone.
    always_include: Sequence[str] = ()
    allow_missing_columns: bool = False

    def __post_init__(self) -> None:
        for row in self.skip_rows:
            check_integer("skip_rows", row)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise SettingError(f"separator is {self.separator!r}; give one character, 'tab' or 'space'.")
        if self.long and self.transpose:
            raise SettingError("--long and --transpose each turn the table. Give one of them.")
        if self.response is None and (self.response_sheet is not None or self.join_by_order):
            raise SettingError("--response-sheet and --join-by-order need a second file, in --response.")

    @property
    def delimiter(self) -> str | None:
        """The character that `separator` names. A space stands for any run of whitespace."""
        return self.separator and {"tab": "\t", "\\t": "\t", "space": " "}.get(self.separator, self.separator)


def check_limit(count: int, limit: int, unit: str) -> None:
    """Refuse a file that is past a limit."""
    if count > limit:
        raise DataError(
            f"The table has more than {limit:,} {unit}, which is the limit. Keep fewer rows or columns."
        )


def check_shape(n_rows: int, n_columns: int) -> None:
    """Refuse a table with too many rows, columns or cells."""
    check_limit(n_rows, MAX_ROWS, "rows")
    check_limit(n_columns, MAX_COLUMNS, "columns")
    check_limit(n_rows * n_columns, MAX_CELLS, "cells")


def files_read(path: Path) -> list[Path]:
    """Return every file that reading a table opens. A path that is no regular file is left unread."""
    if path.is_file():
        with path.open("rb") as file:
            if _match(_BY_PATH, file.read(_HEAD_BYTES)) == "PLINK":
                return [path, path.with_suffix(".bim"), path.with_suffix(".fam")]
    return [path]


def read_contents(path: Path) -> tuple[str, bytes]:
    """Return a file's format and, unless its library takes a path, its bytes."""
    check_limit(path.stat().st_size, MAX_BYTES, "bytes")
    with path.open("rb") as file:
        if kind := _match(_BY_PATH, file.peek(_HEAD_BYTES)):
            return kind, b""
        data = file.read()
    library = next((one for pattern, one in _COMPRESSIONS.items() if re.match(pattern, data)), None)
    try:
        stream = io.BufferedReader(library.open(io.BytesIO(data)) if library else io.BytesIO(data))
        head = stream.peek(_HEAD_BYTES)
        kind = _match(_FORMATS, head) or "text"
        if kind == "text" and (other := _match(_NOT_READ, head)):
            raise DataError(f"The file is {other}. Give the table as CSV, TSV, Excel or Parquet.")
        if library or len(data) > MAX_LINE_BYTES:
            _check_size(stream, is_text=kind == "text")
        return kind, library.decompress(data) if library else data
    except (EOFError, OSError, zlib.error, lzma.LZMAError):
        raise DataError("The compressed file is damaged or cut short. Copy it again.") from None


def _match(patterns: dict[str, bytes], head: bytes) -> str | None:
    return next((name for name, pattern in patterns.items() if re.match(pattern, head[:_HEAD_BYTES])), None)


def _check_size(stream: io.BufferedIOBase, *, is_text: bool) -> None:
    """Refuse contents that are past a limit, in constant memory and as soon as that shows."""
    n_bytes = line_start = 0
    counts = dict.fromkeys((b"\n", b"\t", b";", b","), 0)
    while chunk := stream.read(_CHUNK_BYTES):
        start, n_bytes = n_bytes, n_bytes + len(chunk)
        check_limit(n_bytes, MAX_BYTES, "bytes")
        if not is_text:
            continue
        ends = chunk.replace(b"\r", b"\n")
        line_end = start + (ends.find(b"\n") + 1 or len(chunk))
        check_limit(line_end - line_start, MAX_LINE_BYTES, "bytes in one row")
        line_start = start + ends.rfind(b"\n") + 1 if b"\n" in ends else line_start
        for mark in counts:
            counts[mark] += chunk.count(mark) if mark in chunk else 0
        check_limit(counts[b"\n"], MAX_ROWS, "rows")
        check_limit(max(counts.values()), MAX_CELLS, "cells")
