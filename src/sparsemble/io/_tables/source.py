"""From a path to named columns, whatever the format and whichever way the table lies."""

import io
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from sparsemble._settings import list_names
from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables import delimited, layout, parquet
from sparsemble.io._tables import options as limits
from sparsemble.io._tables.cells import RawTable, texts
from sparsemble.io._tables.numbers import NumberReader, find_decimal
from sparsemble.io._tables.options import ReadOptions, check_limit, check_shape

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_table(path: Path, options: ReadOptions, notes: list[str]) -> RawTable:
    """Return a file's variables as columns. The format is told from the contents, not from the name."""
    check_limit(path.stat().st_size, limits.MAX_BYTES, "bytes")
    data = path.read_bytes()
    if not data:
        raise DataError("The file is empty. Export the table again.")
    if data.startswith(_GZIP):
        data = delimited.decompress(data)
    if data.startswith(_WORKBOOKS):
        from sparsemble.io._tables import workbook

        table = layout.find_table(workbook.read_grid(data, options, notes), notes)
    elif options.sheet is not None:
        raise SettingError("--sheet is for workbooks, and this file is not one. Leave it out.")
    elif data.startswith(_PARQUET):
        if options.skip_rows:
            raise SettingError("--skip-rows is for text files and workbooks, not Parquet. Leave it out.")
        table = parquet.read_columns(data)
    else:
        if len(data) > limits.MAX_CELLS:
            delimited.check_text_size(io.BytesIO(data))
        lines = delimited.read_lines(data, options.encoding, notes)
        del data
        separator = options.delimiter or delimited.find_separator(lines)
        table = layout.find_table(delimited.read_grid(lines, separator, options), notes)
        table = replace(table, expects_point=separator != ";")
    return table


def transposed(table: RawTable, heading: int) -> RawTable:
    """Return the table turned round: the `heading` column names the variables, the header the samples."""
    samples = [j for j in range(len(table.names)) if j != heading]
    if not samples:
        raise DataError("The table has one column, so --transpose leaves no sample. Leave the flag out.")
    check_shape(len(samples), table.n_samples)
    columns = [table.columns[j] for j in samples]
    matrix = np.stack(columns, axis=1, dtype=object if len({c.dtype for c in columns}) > 1 else None)
    names = [
        name or f"row {row}" for name, row in zip(texts(table.columns[heading]), table.rows, strict=True)
    ]
    identifiers = np.array([table.names[j] for j in samples], dtype=object)
    rows = np.concatenate([[0], table.rows])
    return RawTable(
        ["", *names], [identifiers, *matrix], rows, True, identifier="", expects_point=table.expects_point
    )


def with_unique_names(table: RawTable, options: ReadOptions, notes: list[str]) -> RawTable:
    """Return the table if its names are all different, or with repeats numbered if that was asked for."""
    repeated = [name for name, count in Counter(table.names).items() if count > 1]
    if not repeated:
        return table
    if not options.rename_duplicates:
        raise repeated_name_error(table, table.matches(repeated[0]))
    taken, seen, names = set(table.names), Counter[str](), []
    for name in table.names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    notes.append(f"Numbered the repeats of {list_names(repeated)}, as in '{repeated[0]} (2)'.")
    return replace(table, names=names)


def repeated_name_error(table: RawTable, columns: list[int]) -> DataError:
    """Return the error for columns that share a name."""
    first, second = (table.rows[j] if table.is_transposed else j + 1 for j in columns[:2])
    return DataError(
        f"{'Rows' if table.is_transposed else 'In the header row, columns'} {first} and {second} are both "
        f"named {table.names[columns[0]]!r}. Rename one, leave both out with --drop, or have repeated names "
        "numbered with --rename-duplicates. If the real header is lower down, use --skip-rows."
    )


def number_reader(
    table: RawTable, columns: list[int], options: ReadOptions, notes: list[str]
) -> NumberReader:
    """Return the reader of a table's numbers, with the decimal mark that those columns show."""
    decimal = options.decimal or find_decimal(table, columns)
    if decimal == "," and options.decimal is None:
        notes.append("Read commas as decimal marks; --decimal overrides that.")
    return NumberReader(decimal, options.na)
