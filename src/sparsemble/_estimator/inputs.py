"""Checks that turn what a user passes to `fit` and `predict` into plain arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, column_or_1d

from sparsemble._design.recipe import ColumnRecipe
from sparsemble._settings import as_values, list_names, suggest
from sparsemble._typing import Floats, Ints, TableLike
from sparsemble.exceptions import DataError, SettingError

# Squares of anything larger overflow when summed.
_LARGEST = 1e150


@contextmanager
def as_data_error() -> Iterator[None]:
    """Raise scikit-learn's complaints about data as the package's own error."""
    try:
        yield
    except ValueError as error:
        raise DataError(str(error)) from None


def as_frame(X: TableLike) -> pd.DataFrame | None:
    """Return X as a pandas frame if it is a data frame of any library, and otherwise None."""
    if not isinstance(X, pd.DataFrame):
        if not hasattr(X, "columns") or not hasattr(X, "to_pandas"):
            return None
        X = X.to_pandas()
    if X.columns.has_duplicates:
        repeated = X.columns[X.columns.duplicated()].unique()
        raise DataError(f"Several columns share a name: {list_names(repeated)}. Give each its own.")
    return X


def as_matrix(X: TableLike, min_rows: int = 1) -> Floats:
    """Return X as a matrix of floats in C order. It is copied only if it must be."""
    with as_data_error():
        return check_array(
            X, dtype=np.float64, order="C", ensure_all_finite=False, ensure_min_samples=min_rows
        )


def refuse_infinite(design: Floats, recipe: ColumnRecipe) -> None:
    """Raise an error that points at the first infinite value, if there is one."""
    if np.fmax.reduce(design, axis=None) > _LARGEST or np.fmin.reduce(design, axis=None) < -_LARGEST:
        row, column = np.argwhere(np.abs(design) > _LARGEST)[0]
        raise DataError(
            f"Column {recipe.column_names[column]!r} is infinite or too large ({design[row, column]}) "
            f"in data row {row + 1}. Put a finite number there, or make it a gap."
        )


def as_response(y: Any, n_rows: int) -> NDArray[Any]:
    """Return the response as a vector with a value for every row."""
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    with as_data_error():
        values = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
    if len(values) != n_rows:
        raise DataError(f"X has {n_rows} rows but y has {len(values)}. Give one response for each row.")
    if gaps := int(pd.isna(values).sum()):
        raise DataError(f"The response y is missing (NaN) in {gaps} of {n_rows} rows. Drop those rows first.")
    if values.dtype.kind == "f":
        _refuse_infinite_response(values)
    return values


def as_numeric_response(y: NDArray[Any]) -> Floats:
    """Return a response vector as finite floats."""
    try:
        values = np.array(y, dtype=np.float64)
    except ValueError as error:
        raise DataError(
            f"The response must be numeric ({error}). For an outcome with two labels, use a classifier."
        ) from None
    _refuse_infinite_response(values)
    return values


def two_classes(y: NDArray[Any]) -> tuple[NDArray[Any], Floats]:
    """Return the two labels in order, and a response that is 1 for the second and 0 for the first."""
    try:
        classes, codes = np.unique(y, return_inverse=True)
    except TypeError:
        raise DataError("The labels mix numbers and text. Write them all in one way.") from None
    if len(classes) == 1:
        raise DataError(f"The response has only one class, {str(classes[0])!r}. Add rows of the other.")
    if len(classes) > 2:
        raise DataError(
            f"Only binary classification is supported, and the response has {len(classes)} classes: "
            f"{list_names(classes)}. Merge them into two or, if it is continuous, use a regressor."
        )
    return classes, codes.astype(np.float64)


def _refuse_infinite_response(y: NDArray[Any]) -> None:
    if len(rows := np.flatnonzero(np.abs(y, dtype=np.float64) > _LARGEST)):
        raise DataError(
            f"The response is infinite or too large ({y[rows[0]]}) in data row {rows[0] + 1}. "
            "Put a finite number there, or drop the row."
        )


def find_variables(setting: str, chosen: Any, recipe: ColumnRecipe) -> Ints:
    """Return the sorted positions of variables that a setting gives by name or by position."""
    if chosen is None or np.size(chosen) == 0:
        return np.empty(0, dtype=np.int64)
    positions = {name: j for j, name in enumerate(recipe.names)}
    found = set()
    for variable in as_values(setting, chosen):
        if isinstance(variable, str):
            if variable not in positions:
                hint = suggest(variable, recipe.names)
                raise SettingError(f"{setting} names {variable!r}, which is not a predictor. {hint}")
            found.add(positions[variable])
        elif (
            isinstance(variable, Integral)
            and not isinstance(variable, bool)
            and (0 <= int(variable) < len(positions))
        ):
            found.add(int(variable))
        else:
            raise SettingError(
                f"{setting} holds {variable!r}; give column names, or positions from 0 to "
                f"{len(positions) - 1}."
            )
    return np.array(sorted(found), dtype=np.int64)
