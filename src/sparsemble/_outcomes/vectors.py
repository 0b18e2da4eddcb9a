"""Reading a vector with a value for each row: a response, its labels, its weights or its exposure."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from sparsemble._settings import list_names, spelt
from sparsemble._typing import Bools, Floats
from sparsemble.exceptions import DataError, RowError, SettingError

# Squares of anything larger overflow when summed.
LARGEST = 1e150
_MOST_CODES = 3


def columns_of(y: Any) -> list[tuple[str, Any]]:
    """Return the columns of a frame, a record array or a matrix, with any names. A vector has none."""
    if hasattr(y, "columns"):
        return [(str(name), y[name]) for name in y.columns]
    array = np.asarray(y)
    if array.dtype.names:
        return [(name, array[name]) for name in array.dtype.names]
    return [("", column) for column in array.T] if array.ndim == 2 else []


def may_be_censored(y: Any) -> bool:
    """Return whether several columns are named like an event and its time, or are a pair with a code."""
    columns = columns_of(y)
    if not {"event", "entry", "cause"}.isdisjoint(name for name, _ in columns):
        return True
    return len(columns) == 2 and any(len(distinct_values(values)) <= _MOST_CODES for _, values in columns)


def is_factor(y: Any) -> bool:
    """Return whether a vector has a categorical type of pandas or polars, whatever its levels look like."""
    vector = columns[0][1] if len(columns := columns_of(y)) == 1 else y
    return str(getattr(vector, "dtype", "")).startswith(("category", "Categorical", "Enum"))


def as_vector(y: Any, what: str = "response y") -> NDArray[Any]:
    """Return a vector that has no gaps."""
    if (width := len(columns_of(y))) > 1:
        raise DataError(
            f"The {what} has {width} columns, and should be a 1d array. Give one. Several numbers need "
            "the gaussian family, and an event with its time BestSplitSurvivalCV."
        )
    try:
        values = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
    except ValueError as error:
        raise DataError(str(error)) from None
    if gaps := int((pd.isna(values) | (np.ma.isMaskedArray(y) and np.ma.getmaskarray(y).ravel())).sum()):
        raise DataError(
            f"The {what} is missing (NaN) in {gaps} of {len(values)} rows. Drop those rows first."
        )
    if values.dtype.kind == "f":
        _refuse_infinite(values, what)
    return values


def as_numbers(values: NDArray[Any], what: str = "response") -> Floats:
    """Return a vector as finite floats."""
    try:
        if values.dtype.kind in "mM":
            raise TypeError("it holds dates or durations")
        numbers = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        remedy = "For an outcome with labels, use a classifier." if what == "response" else "Give numbers."
        raise DataError(f"The {what} must be numeric ({error}). {remedy}") from None
    _refuse_infinite(numbers, what)
    return numbers


def distinct_values(y: Any) -> pd.Series:
    """Return the different values of a vector, and none of anything wider."""
    is_vector = len(columns_of(y)) <= 1
    return pd.Series(np.asarray(y).ravel() if is_vector else []).dropna().drop_duplicates()


def match_label(given: Any, labels: NDArray[Any]) -> int | None:
    """Return the position of a label, which may be typed as text: 1 for 1.0, and true or 1 for True."""
    typed = str(given).strip()
    for matches in (
        lambda label: label == given or str(label) == typed,
        lambda label: str(label).casefold().removesuffix(".0") == typed.casefold().removesuffix(".0"),
        lambda label: isinstance(label, bool) and str(int(label)) == typed,
    ):
        if len(found := [k for k, label in enumerate(labels.tolist()) if matches(label)]) == 1:
            return found[0]
    return None


def find_label(positive: Any, labels: NDArray[Any]) -> int:
    """Return the position of the label that the models are to describe."""
    if (position := match_label(positive, labels)) is None:
        raise SettingError(
            f"{spelt('positive')} is {positive!r}; give one of the labels, {list_names(labels)}."
        )
    return position


def refuse(wrong: Bools, values: NDArray[Any], fault: str, remedy: str) -> None:
    """Raise an error that points at the first wrong value, if there is one."""
    if wrong.any():
        row = int(wrong.argmax())
        raise RowError(f"{fault} ({values[row]:g})", row, remedy)


def _refuse_infinite(values: NDArray[Any], what: str) -> None:
    fault = f"The {what.removesuffix(' y')} is infinite or too large"
    wrong = ~(np.abs(values, dtype=np.float64) <= LARGEST)
    refuse(wrong, values, fault, "Put a finite number there, or drop the row.")
