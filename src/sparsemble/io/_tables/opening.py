"""Telling a file's format from its first bytes, and opening it as named columns."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from pathlib import Path

from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables import delimited, frames, layout
from sparsemble.io._tables import options as limits
from sparsemble.io._tables.cells import RawTable
from sparsemble.io._tables.options import ReadOptions, check_limit

_HEAD_BYTES = 1024
_COMPRESSIONS = {rb"\x1f\x8b": gzip, rb"BZh[1-9]1AY&SY": bz2, rb"\xfd7zXZ\0": lzma}
_WORKBOOK = rb"PK\x03\x04|\xd0\xcf\x11\xe0"
# A column may be named PAR1, but text holds no NUL.
_PARQUET = rb"PAR1[^\0]*\0"
_HDF5 = rb"\x89HDF\r\n"
_BED = rb"l\x1b[\0\x01]"
_NOT_READ = {
    rb"ARROW1\0|FEA1[^\0]*\0": "a Feather file",
    rb"[XB]\n\0{3}|A\n[23]\n\d{6}\n": "an RDS file of R",
    rb"RD[XAB][23]\n[XAB]\n": "an RData file of R",
    rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"|\[\s*[\[{])': "JSON",
    rb"(?i:(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table))": "HTML or XML",
    rb"%%MatrixMarket": "a Matrix Market file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"MATLAB \d\.\d MAT": "a MATLAB file",
    rb"\$FL[23]@": "an SPSS file",
    rb"<stata_dta>": "a Stata file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"SQLite format 3\0": "an SQLite database",
    rb"%PDF-": "a PDF",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": "a zstd, 7z, RAR or tar archive",
    _HDF5 + b"|" + _BED: "a compressed .h5ad or .bed file, which must be unpacked",
}


def open_table(path: Path, options: ReadOptions, notes: list[str]) -> RawTable:
    """Return a file's columns. The format is told from the contents, not from the name."""
    check_limit(path.stat().st_size, limits.MAX_BYTES, "bytes")
    with path.open("rb") as file:
        head = file.peek(_HEAD_BYTES)
        if re.match(_HDF5 + b"|" + _BED, head):
            _refuse_flags(sheet=options.sheet, skip_rows=options.skip_rows, transpose=options.transpose)
            return frames.read_bed(path, notes) if re.match(_BED, head) else frames.read_h5ad(path)
        data = _decompressed(file.read())
    head = data[:_HEAD_BYTES]
    if not head:
        raise DataError("The file is empty. Export the table again.")
    if re.match(_WORKBOOK, head):
        from sparsemble.io._tables import workbook

        grid = workbook.read_grid(data, options, notes)
    elif re.match(_PARQUET, head):
        _refuse_flags(sheet=options.sheet, skip_rows=options.skip_rows)
        return frames.read_parquet(data)
    elif kind := next((kind for pattern, kind in _NOT_READ.items() if re.match(pattern, head)), None):
        raise DataError(f"The file is {kind}. Give the table as CSV, TSV, Excel or Parquet.")
    else:
        _refuse_flags(sheet=options.sheet)
        if len(data) > limits.MAX_CELLS:
            delimited.check_text_size(io.BytesIO(data))
        lines = delimited.read_lines(data, options.encoding, notes)
        del data
        grid = delimited.read_grid(lines, options, notes)
    return layout.find_table(grid, notes, holds_samples=not options.transpose)


def _refuse_flags(**flags: object) -> None:
    for name, value in flags.items():
        if value:
            raise SettingError(f"--{name.replace('_', '-')} does not apply to this format. Leave it out.")


def _decompressed(data: bytes) -> bytes:
    """Return the contents of a file. If it is compressed, they are measured before any of them is kept."""
    for pattern, library in _COMPRESSIONS.items():
        if re.match(pattern, data):
            try:
                delimited.check_text_size(library.open(io.BytesIO(data)))
                return library.decompress(data)
            except (EOFError, OSError, zlib.error, lzma.LZMAError):
                raise DataError("The compressed file is damaged or cut short. Copy it again.") from None
    return data
