"""Which names the variables have: turning a table round, and names that repeat."""

from collections import Counter
from dataclasses import replace

import numpy as np

from sparsemble._settings import list_names
from sparsemble.exceptions import DataError
from sparsemble.io._tables.cells import RawTable, texts
from sparsemble.io._tables.identifiers import find_identifier, is_row_counter, is_unnamed
from sparsemble.io._tables.options import ReadOptions, check_shape
from sparsemble.io._tables.stray_rows import labelled_summaries


def transposed(table: RawTable, options: ReadOptions, notes: list[str]) -> RawTable:
    """Return the table turned round: one column names the variables, and the header the samples."""
    heading = 0
    if options.id is not None:
        heading = table.find("--id", options.id)
    elif len(table.names) > 2 and is_row_counter(table, 0):
        heading = find_identifier(table, [1]) or 0
    names = table.names
    others = {*labelled_summaries(names, anywhere=True)}
    others |= {j for j, name in enumerate(names) if name in table.annotations or name == table.identifier}
    others |= {0} if is_unnamed(table, 0) or is_row_counter(table, 0) else set()
    spare = {j: names[j] or "the first column" for j in sorted(others - {heading})}
    if spare:
        notes.append(f"Left out columns that are not samples: {list_names(spare.values())}.")
    samples = [j for j in range(len(table.names)) if j != heading and j not in spare]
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
