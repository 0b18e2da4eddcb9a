"""A file's format, told from its first bytes, and its contents. Nothing heavy is imported here."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from pathlib import Path

from sparsemble.exceptions import DataError
from sparsemble.io._tables import options as limits
from sparsemble.io._tables.options import check_limit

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


def files_read(path: Path) -> list[Path]:
    """Return every file that reading a table opens. A path that is no regular file is left unread."""
    if path.is_file():
        with path.open("rb") as file:
            if _match(_BY_PATH, file.read(_HEAD_BYTES)) == "PLINK":
                return [path, path.with_suffix(".bim"), path.with_suffix(".fam")]
    return [path]


def read_contents(path: Path) -> tuple[str, bytes]:
    """Return a file's format and, unless its library takes a path, its bytes."""
    check_limit(path.stat().st_size, limits.MAX_BYTES, "bytes")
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
        if library or len(data) > limits.MAX_LINE_BYTES:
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
        check_limit(n_bytes, limits.MAX_BYTES, "bytes")
        if not is_text:
            continue
        ends = chunk.replace(b"\r", b"\n")
        line_end = start + (ends.find(b"\n") + 1 or len(chunk))
        check_limit(line_end - line_start, limits.MAX_LINE_BYTES, "bytes in one row")
        line_start = start + ends.rfind(b"\n") + 1 if b"\n" in ends else line_start
        for mark in counts:
            counts[mark] += chunk.count(mark) if mark in chunk else 0
        check_limit(counts[b"\n"], limits.MAX_ROWS, "rows")
        check_limit(max(counts.values()), limits.MAX_CELLS, "cells")
