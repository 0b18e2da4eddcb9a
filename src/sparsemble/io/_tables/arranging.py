"""Arranging a table with a row for each sample: turning it, naming its columns, finding its identifiers."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from fastnumbers import check_float

from sparsemble._design.identifiers import has_id_name
from sparsemble._design.text_columns import are_dates, are_meant_as_numbers
from sparsemble._settings import list_names
from sparsemble._typing import Ints
from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables.cells import JOINT, RawTable, texts
from sparsemble.io._tables.layout import labelled_summaries
from sparsemble.io._tables.numbers import GAPS, is_number
from sparsemble.io._tables.source import check_shape

# What pandas and readr call a first column that had no name, once it is saved again.
_UNNAMED = ("", "Unnamed: 0", "...1")
# R's read.csv calls a column with no name X.
_COUNTER_NAME = re.compile(r"X|(?i:index|no\.?|nr\.?|#|obs|number|record)")
_PADDED_CODE = re.compile(rf"{JOINT}0\d+(?:{JOINT}|$)")
# Words in the names of a long table's three columns, the most telling first.
_SAMPLE_WORDS = ("sample.?(id|name)?$", "^run$", "file", "subject|patient")
_VARIABLE_WORDS = ("^assay$", "protein", "olink", "variable|feature|analyte|metabolite|compound|genes?$")
_VALUE_WORDS = ("maxlfq", "^npx$", "value$", "intensity|abundance|quantity|conc|expression|count")
_WIDEST_LONG_TABLE = 100


def transposed(table: RawTable, heading_name: str | None, notes: list[str]) -> RawTable:
    """Return the table turned round: one column names the variables, and the header the samples."""
    heading, names = 0, table.names
    if heading_name is not None:
        heading = table.index.find("--id", heading_name)
    elif len(names) > 2 and is_row_counter(table, 0):
        heading = find_identifier(table, [1]) or 0
    others = {*labelled_summaries(names, anywhere=True)}
    others |= {j for j, name in enumerate(names) if name in table.annotations or name == table.identifier}
    others |= {0} if is_unnamed(table, 0) or is_row_counter(table, 0) else set()
    if spare := {j: names[j] or "the first column" for j in sorted(others - {heading})}:
        notes.append(f"Left out columns that are not samples: {list_names(spare.values())}.")
    if not (samples := [j for j in range(len(names)) if j != heading and j not in spare]):
        raise DataError("The table has one column, so --transpose leaves no sample. Leave the flag out.")
    check_shape(len(samples), table.n_samples)
    columns = [table.cells(j) for j in samples]
    matrix = np.stack(columns, axis=1, dtype=object if len({c.dtype for c in columns}) > 1 else None)
    variables = [name or f"row {row}" for name, row in zip(table.texts(heading), table.rows, strict=True)]
    return RawTable(
        ["", *variables],
        [np.array([names[j] for j in samples], dtype=object), *matrix],
        np.concatenate([[0], table.rows]),
        is_transposed=True,
        identifier="",
        expects_point=table.expects_point,
    )


def widened(table: RawTable, long: Sequence[str], notes: list[str]) -> RawTable:
    """Return a long table with a column for each variable. What is constant in a sample annotates it."""
    found = [table.index.find("--long", name) for name in table.index.split(long)]
    if len(found) != 3 or len(set(found)) != 3:
        raise SettingError("--long takes three columns, as in --long 'sample,protein,intensity'.")
    sample, variable, value = found
    samples, variables, values = (_codes(table, j) for j in found)
    firsts, names = np.unique(samples, return_index=True)[1], list(dict.fromkeys(table.texts(variable)))
    check_shape(len(firsts), len(names))
    sources = np.full((len(names), len(firsts)), -1)
    sources[variables, samples] = np.arange(table.n_samples)
    is_named = np.array([bool(name) for name in names])
    if len(clashes := np.flatnonzero((values[sources[variables, samples]] != values) & is_named[variables])):
        i = clashes[0]
        raise DataError(
            f"Rows {table.rows[i]} and {table.rows[sources[variables[i], samples[i]]]} give sample "
            f"{table.texts(sample)[i]!r} two values of {names[variables[i]]!r}. Give --long a column that "
            "tells them apart, or keep one row."
        )
    cells = table.cells(value)
    matrix = np.append(cells, np.nan if cells.dtype.kind in "fiu" else "")[sources[is_named]]
    others = [j for j in range(len(table.names)) if j not in found and _follows(_codes(table, j), samples)]
    notes.append(
        f"Made a column of each {table.names[variable]!r}. Values that no row gives are gaps, not zeros: "
        f"{(sources[is_named] < 0).sum():,}."
    )
    return replace(
        table,
        names=[*(table.names[j] for j in (sample, *others)), *filter(None, names)],
        columns=[*(table.cells(j)[firsts] for j in (sample, *others)), *matrix],
        rows=table.rows[firsts],
        is_long=True,
        annotations=frozenset(table.names[j] for j in others),
        identifier=table.names[sample],
    )


def refuse_long(table: RawTable, target: int | None) -> None:
    """Refuse a table that crosses samples with variables, and has one outcome for all of a sample's rows."""
    if len(names := table.names) > _WIDEST_LONG_TABLE:
        return

    def rank(words: Sequence[str], j: int) -> int:
        return next((k for k, word in enumerate(words) if re.search(word, names[j], re.I)), len(words))

    codes = cache(lambda j: _codes(table, j))
    columns = [j for j in range(len(names)) if j != target]
    numeric = [j for j in columns if any(map(is_number, texts(table.columns[j][:20])))]
    labels = [j for j in columns if j not in numeric or has_id_name(names[j])]
    labels = [j for j in labels if 3 <= codes(j).max() + 1 <= table.n_samples / 2]
    samples = [j for j in labels if target is None or _follows(codes(target), codes(j))]
    for sample, variable in product(
        sorted(samples, key=lambda j: (rank(_SAMPLE_WORDS, j), -rank(_VARIABLE_WORDS, j))),
        sorted(labels, key=lambda j: rank(_VARIABLE_WORDS, j)),
    ):
        n_variables = codes(variable).max() + 1
        pairs = pd.factorize(codes(sample) * n_variables + codes(variable))[0]
        if 2 * (pairs.max() + 1) < (codes(sample).max() + 1) * n_variables:
            continue
        values = [j for j in numeric if _follows(codes(j), pairs)]
        values = [j for j in values if not any(_follows(codes(j), codes(k)) for k in (sample, variable))]
        # Subjects seen at several visits are crossed too, but usually have more than a value or two.
        is_bare = pairs.max() + 1 == table.n_samples and len(values) <= 2 and n_variables > 5
        if values and (is_bare or rank(_VARIABLE_WORDS, variable) < len(_VARIABLE_WORDS)):
            value = min(values, key=lambda j: rank(_VALUE_WORDS, j))
            long = ",".join(names[j] for j in (sample, variable, value))
            raise DataError(
                f"The table is long: it has rows for each {names[sample]!r} and {names[variable]!r}. To make "
                f"a row of each sample, add --long {long!r}. To model the rows as they are, give --groups."
            )


def _codes(table: RawTable, column: int) -> Ints:
    return pd.factorize(np.array(table.texts(column), dtype=object))[0]


def _follows(codes: Ints, groups: Ints) -> bool:
    """Return whether the codes are constant within each group."""
    one = np.empty(groups.max() + 1, dtype=np.int64)
    one[groups] = codes
    return bool((one[groups] == codes).all())


def with_numbered_repeats(table: RawTable, notes: list[str]) -> RawTable:
    """Return the table with a number after each name that came before."""
    taken, seen, names = set(table.names), Counter[str](), []
    for name in table.names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    if repeated := [name for name, count in seen.items() if count > 1]:
        notes.append(f"Numbered the repeats of {list_names(repeated)}, as in '{repeated[0]} (2)'.")
    return replace(table, names=names)


def refuse_repeated_name(table: RawTable, columns: Sequence[int]) -> None:
    """Refuse columns that share a name, if there is more than one."""
    if len(columns) > 1:
        first, second = (table.rows[j] if table.is_transposed else j + 1 for j in columns[:2])
        raise DataError(
            f"{'Rows' if table.is_transposed else 'In the header row, columns'} {first} and {second} are "
            f"both named {table.names[columns[0]]!r}. Rename one, leave both out with --drop, or number "
            "repeated names with --rename-duplicates. If the real header is lower down, use --skip-rows."
        )


def is_unnamed(table: RawTable, column: int) -> bool:
    """Return whether a column is a first one with no name."""
    return column == 0 and table.names[0] in _UNNAMED


def is_row_counter(table: RawTable, column: int) -> bool:
    """Return whether a column is a first one that only numbers the rows."""
    if column or not (is_unnamed(table, 0) or _COUNTER_NAME.fullmatch(table.names[0])):
        return False
    labels = table.texts(0)
    return all(map(str.isdecimal, labels)) and bool((np.diff(list(map(float, labels))) == 1).all())


def has_padded_codes(table: RawTable, column: int) -> bool:
    """Return whether a column of whole numbers is written with leading zeros, as codes are."""
    text = table.joined[column]
    return "." not in text and bool(_PADDED_CODE.search(JOINT + text))


def find_identifier(table: RawTable, candidates: Collection[int]) -> int | None:
    """Return the candidate that best names the samples: by its own name, or else by being distinct text.

    A first column that only counts the rows comes after those.
    """
    has_first = 0 in candidates and (is_unnamed(table, 0) or is_row_counter(table, 0))
    if has_first and not all(map(str.isdigit, table.texts(0))):
        return 0
    for j in (j for j in candidates if has_id_name(table.names[j])):
        labels = [label for label in table.texts(j) if label not in GAPS]
        is_measured = any(is_number(label) and re.search(r"[.,]\d*[1-9]", label) for label in labels)
        if 2 * len(labels) > table.n_samples and _are_distinct(labels) and not is_measured:
            return j
    return next((j for j in candidates if _is_distinct_text(table, j)), 0 if has_first else None)


def sample_index(table: RawTable, column: int | None) -> pd.Index:
    """Return the identifiers, exactly as written, or else the rows' numbers in the file, with no name."""
    if column is None:
        return pd.Index(table.rows)
    return pd.Index(table.texts(column), name="id" if is_unnamed(table, column) else table.names[column])


def _are_distinct(labels: list[str]) -> bool:
    return len(set(labels)) == len(labels) and not are_dates(labels)


def _is_distinct_text(table: RawTable, column: int) -> bool:
    # The ends of a column are enough to pass over nearly all of a wide table.
    cells = table.joined[column]
    ends = {cells.partition(JOINT)[0], cells.rpartition(JOINT)[2]} - GAPS
    if all(check_float(end) or is_number(end) for end in ends) and not has_padded_codes(table, column):
        return False
    if not (all(labels := table.texts(column)) and _are_distinct(labels)):
        return False
    words = [label for label in labels if not is_number(label) and label not in GAPS]
    if {word.lower() for word in words} <= {"true", "false"}:
        return not words
    return not are_meant_as_numbers([k for k, label in enumerate(labels) if is_number(label)], words)
