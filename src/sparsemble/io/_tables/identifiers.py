"""Recognising the column that names the samples."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from sparsemble._design.identifiers import has_id_name
from sparsemble._design.text_columns import are_dates
from sparsemble.io._tables.cells import RawTable, texts
from sparsemble.io._tables.numbers import is_number

# What pandas and readr call a first column that had no name, once it is saved again.
_UNNAMED = ("", "Unnamed: 0", "...1")
# R's read.csv calls a column with no name X.
_COUNTER_NAME = re.compile(r"X|(?i:index|no\.?|nr\.?|#|obs|number|record)")


def is_unnamed(table: RawTable, column: int) -> bool:
    """Return whether a column is a first one with no name."""
    return column == 0 and table.names[0] in _UNNAMED


def is_row_counter(table: RawTable, column: int) -> bool:
    """Return whether a column is a first one that only numbers the rows."""
    if column or not (is_unnamed(table, 0) or _COUNTER_NAME.fullmatch(table.names[0])):
        return False
    labels = texts(table.columns[0])
    return all(map(str.isdecimal, labels)) and bool((np.diff(list(map(float, labels))) == 1).all())


def find_identifier(table: RawTable, candidates: Iterable[int]) -> int | None:
    """Return the candidate that best names the samples: by its own name, or else by being distinct text.

    An unnamed first column comes after those if it only counts the rows.
    """
    candidates = sorted(candidates)
    unnamed = 0 if candidates and is_unnamed(table, candidates[0]) else None
    if unnamed is not None and not all(label.isdigit() for label in texts(table.columns[0])):
        return unnamed
    named = (j for j in candidates if has_id_name(table.names[j]))
    textual = (j for j in candidates if _is_text(texts(table.columns[j])))
    for group in (named, textual):
        for j in group:
            labels = texts(table.columns[j])
            if len(set(labels)) == len(labels) and not are_dates(labels):
                return j
    return unnamed


def _is_text(labels: list[str]) -> bool:
    return all(labels) and any(not is_number(label) or re.fullmatch(r"0\d+", label) for label in labels)


def sample_index(table: RawTable, column: int | None) -> pd.Index:
    """Return the identifiers, exactly as written, or an unnamed count from 0 if there are none."""
    if column is None:
        return pd.RangeIndex(table.n_samples)
    return pd.Index(
        texts(table.columns[column]), name="id" if is_unnamed(table, column) else table.names[column]
    )
