"""Checks that turn what a user passes to `fit` and `predict` into plain arrays."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.validation import check_array

from sparsemble._design.detection_limits import AUTO, KINDS
from sparsemble._design.encoding import Encoding, column_names
from sparsemble._design.matrix import MISSING_GENOTYPE, Matrix, has_missing_genotypes
from sparsemble._design.pipeline import numeric_columns
from sparsemble._design.treatment import with_treatment
from sparsemble._estimator.compact import compact_cells, compact_design
from sparsemble._outcomes.vectors import LARGEST
from sparsemble._settings import as_values, check_choice, list_names, match_names, spelt, suggest
from sparsemble._typing import Floats, Ints, TableLike
from sparsemble.exceptions import DataError, RowError, SettingError, SparsembleWarning

_MOST_CELLS_TO_MAKE_DENSE = 100_000_000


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
        try:
            X = X.to_pandas()
        except ImportError as error:
            raise DataError(
                f"This data frame cannot be converted to pandas ({error}). Run `pip install pyarrow`, or "
                "pass pandas.DataFrame(X.to_dict(as_series=False)), with .astype('category') for each factor."
            ) from None
    if (names := with_text_names(X).columns).has_duplicates:
        repeated = names[names.duplicated()].unique()
        raise DataError(f"Several columns share a name: {list_names(repeated)}. Give each its own.")
    return X


def with_text_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a frame whose columns have the names that an encoding would give them."""
    if set(map(type, frame.columns.tolist())) <= {str}:
        return frame
    renamed = frame.copy(deep=False)
    renamed.columns = list(column_names(frame))
    return renamed


def warn_if_unaligned(X: TableLike, stacklevel: int = 4, **by_row: object) -> None:
    """Warn of a series whose index holds a frame's labels in another order, since rows pair by position."""
    for name, values in by_row.items() if isinstance(X, pd.DataFrame) else ():
        if not isinstance(values, pd.Series | pd.DataFrame) or len(values) != len(X):
            continue
        if not X.index.equals(values.index) and X.index.isin(values.index).all():
            warnings.warn(
                f"X and {name} have the same index labels in different orders, and rows are paired by "
                f"position. To pair them by label, pass {name}.loc[X.index]; by position, {name}.to_numpy().",
                SparsembleWarning,
                stacklevel=stacklevel,
            )


def as_matrix(X: TableLike, min_rows: int = 1) -> Floats:
    """Return X as a matrix of floats in C order. It is copied only if it must be.

    A masked cell is a gap, and so is a missing genotype.
    """
    if sparse.issparse(X) and math.prod(X.shape) > _MOST_CELLS_TO_MAKE_DENSE:
        raise DataError(
            f"This sparse matrix has over {_MOST_CELLS_TO_MAKE_DENSE:,} cells, and would have to be made "
            "dense. ConditionedSubsetSelector and the best split estimators keep it sparse, without robust, "
            "transforms or another search. Use one of those or, if memory allows, pass X.toarray()."
        )
    # scikit-learn's check of a matrix that needs none costs a small fit several percent of its time.
    if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size and len(X) >= min_rows:
        return np.ascontiguousarray(X)
    with as_data_error():
        if sparse.issparse(X):
            X = X.toarray()
        if isinstance(X, np.ndarray) and X.dtype == np.int8 and has_missing_genotypes(np.asarray(X)):
            X = np.ma.masked_equal(X, MISSING_GENOTYPE)
        if np.ma.isMaskedArray(X):
            X = np.where(X.mask, np.nan, X.data)
        return check_array(
            X, dtype=np.float64, order="C", ensure_all_finite=False, ensure_min_samples=min_rows
        )


def as_table(X: TableLike, **by_row: Any) -> TableLike:
    """Return rows to learn from: a frame, `compact_cells`, or else a matrix of floats.

    `by_row` holds the other arguments that have a value for each row.
    """
    warn_if_unaligned(X, **by_row)
    if (frame := as_frame(X)) is not None:
        return frame
    with as_data_error():
        cells = compact_cells(X)
    return as_matrix(X, min_rows=2) if cells is None or cells.shape[0] < 2 else cells


def refuse_infinite(design: TableLike, encoding: Encoding) -> None:
    """Raise an error that points at an infinite value of an array or a sparse matrix, if there is one."""
    values = design.data if sparse.issparse(design) else design
    if values.dtype.kind != "f" or not values.size:
        return
    if max(float(np.fmax.reduce(values, axis=None)), -float(np.fmin.reduce(values, axis=None))) > LARGEST:
        row, column = np.transpose((abs(design) > np.float64(LARGEST)).nonzero())[0]
        raise infinite_cell(encoding.column_names[column], design[row, column], row)


def infinite_cell(name: str, value: float, row: int) -> RowError:
    """Return the error for a cell that is beyond any sum."""
    fault = f"Column {name!r} is infinite or too large ({value})"
    return RowError(fault, int(row), "Put a finite number there, or make it a gap.")


def encode_training_table(
    table: TableLike, counted: Ints, compact_weights: Floats | None = None, treatment: object = None
) -> tuple[Encoding, Matrix]:
    """Return the encoding that the `counted` rows of a table give, and the design matrix of all its rows.

    A caller that can take a `CompactMatrix` gives the rows' weights. Until the pipeline makes them, the
    modifiers of a `treatment` are copies of their variables.
    """
    if treatment is not None:
        is_named = isinstance(table, pd.DataFrame)
        frame = table if is_named else pd.DataFrame(as_matrix(table)).add_prefix("x")
        encoding = replace(Encoding.learn(frame.iloc[counted]), is_named=is_named)
        encoding = with_treatment(encoding, frame.iloc[counted], treatment)
        design = as_matrix(encoding.inputs.encode(frame, needed=np.empty(0, dtype=np.int64)), min_rows=2)
        refuse_infinite(design, encoding)
        return encoding, np.hstack([design, design[:, encoding.inputs.owners != encoding.treatment]])
    if isinstance(table, pd.DataFrame):
        encoding = Encoding.learn(table if len(counted) == len(table) else table.iloc[counted])
        if not len(encoding.owners):
            raise DataError("The table has no column to predict from. Add a numeric or categorical one.")
    else:
        encoding = Encoding(tuple([f"x{j}" for j in range(table.shape[1])]))
    if compact_weights is not None and not encoding.levels and (cells := compact_cells(table)) is not None:
        refuse_infinite(cells, encoding)
        return encoding, compact_design(cells, counted, compact_weights)
    if isinstance(table, pd.DataFrame):
        # Only a row with no weight can hold what the encoding has not met.
        table = encoding.encode(table, needed=np.empty(0, dtype=np.int64))
    design = as_matrix(table, min_rows=2)
    refuse_infinite(design, encoding)
    return encoding, design


def find_variables(setting: str, chosen: ArrayLike | None, encoding: Encoding) -> Ints:
    """Return the sorted positions of variables that a setting gives by name, pattern or position."""
    if chosen is None or np.size(chosen) == 0:
        return np.empty(0, dtype=np.int64)
    encoding = encoding.inputs
    positions = {name: j for j, name in enumerate(encoding.names)}
    found = set()
    for variable in as_values(setting, chosen):
        if isinstance(variable, str):
            matched = (
                [positions[variable]] if variable in positions else match_names(variable, encoding.names)
            )
            if not matched:
                hint = suggest(variable, encoding.names)
                raise SettingError(f"{spelt(setting)} names {variable!r}, which is not a predictor. {hint}")
            found.update(matched)
        elif (
            isinstance(variable, Integral)
            and not isinstance(variable, bool)
            and (0 <= int(variable) < len(positions))
        ):
            found.add(int(variable))
        else:
            raise SettingError(
                f"{spelt(setting)} holds {variable!r}; give column names, patterns, or positions from 0 to "
                f"{len(positions) - 1}."
            )
    return np.array(sorted(found), dtype=np.int64)


def forced_variables(always_include: ArrayLike | None, encoding: Encoding) -> Ints:
    """Return the variables that sit in every model: those that the setting gives, and any treatment."""
    chosen = find_variables("always_include", always_include, encoding)
    return chosen if encoding.treatment is None else np.union1d(chosen, [encoding.treatment])


def read_gap_kinds(setting: object, encoding: Encoding) -> Ints | None:
    """Return what ``KIND`` or ``COLUMNS=KIND``, or a list of those, says of each column's gaps."""
    if isinstance(setting, str) and setting == "auto":
        return None
    kinds = np.full(len(encoding.owners), AUTO)
    for text in as_values("gaps", setting):
        columns, has_columns, kind = str(text).rpartition("=")
        chosen = numeric_columns("gaps", columns if has_columns else None, encoding)
        kinds[chosen] = KINDS.index(check_choice("gaps", kind.strip(), KINDS))
    return kinds
