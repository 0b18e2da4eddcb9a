"""Checked readings of a model file's entries. A ValueError says what an entry should hold."""

from typing import Any

import numpy as np

from sparsemble._typing import Floats, Ints


def numbers(section: dict[str, Any], key: str, *shape: int) -> Floats:
    """Return finite numbers of a known shape."""
    values = np.array(section[key], dtype=np.float64)
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(f"{key!r} should hold {' x '.join(map(str, shape))} finite numbers")
    return values


def texts(values: Any) -> tuple[str, ...]:
    """Return a list of distinct texts."""
    if not isinstance(values, list) or len({text for text in values if isinstance(text, str)}) != len(values):
        raise ValueError("names and levels should be lists of distinct texts")
    return tuple(values)


def columns_of(section: dict[str, Any], n_columns: int, key: str = "columns") -> Ints:
    """Return a section's distinct positions among so many columns."""
    columns = np.array(section[key], dtype=np.int64)
    if len(set(section[key]).intersection(range(n_columns))) != len(columns):
        raise ValueError("each coefficient should have a column of its own")
    return columns
