"""`read_table`: the commands' reader, for use in Python."""

import warnings
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sparsemble._estimator.base import TableEstimator
from sparsemble.exceptions import SettingError, SparsembleError, SparsembleWarning
from sparsemble.io._tables.options import ReadOptions
from sparsemble.io._tables.reading import read_new_rows, read_training


def read_table(
    path: str | PathLike[str],
    *,
    target: str | None = None,
    response: str | PathLike[str] | None = None,
    response_sheet: str | int | None = None,
    model: TableEstimator | None = None,
    id: str | None = None,
    drop: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    numeric: str | Sequence[str] = (),
    na: str | float | Sequence[str | float] = (),
    sheet: str | int | None = None,
    transpose: bool = False,
    skip_rows: int | Sequence[int] = (),
    rename_duplicates: bool = False,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Read a table as it was saved: delimited text, an Excel workbook, Parquet, AnnData or PLINK.

    Whatever was guessed or set aside is reported in one `SparsembleWarning`. What is ambiguous is refused.

    Parameters
    ----------
    path : str or path
        The file. Its format is told from its contents.
    target : str, default=None
        The response. It stays a column of the result, and is never set aside.
    response : str or path, default=None
        A second table that holds `target`. It is joined on the sample identifiers.
    response_sheet : str or int, default=None
        The sheet of `response`, which may be the same workbook as `path`.
    model : fitted estimator, default=None
        For rows to predict: read this model's variables, each as it was read in training.
    id : str, default=None
        The column of sample identifiers, if not the one found. With `transpose`, that of variable names.
    drop : str or sequence of str, default=()
        Columns to leave out.
    categorical : str or sequence of str, default=()
        Columns to read as factors, whatever they look like.
    numeric : str or sequence of str, default=()
        Columns to read as numbers. Any other cell in them becomes a gap.
    na : str, number or sequence of them, default=()
        More spellings of a gap, such as ``"ND"`` or ``-999``. A model fitted on the result remembers them.
    sheet : str or int, default=None
        A sheet's name, or its number from 1. By default the largest.
    transpose : bool, default=False
        Whether the file has a row for each variable and a column for each sample.
    skip_rows : int or sequence of int, default=()
        Rows of the file to ignore, numbered from 1 as an editor or spreadsheet shows them.
    rename_duplicates : bool, default=False
        Whether to number repeated column names instead of refusing them.
    encoding : str, default=None
        The encoding of a text file, if not UTF-8, Windows-1252 or marked by a byte-order mark.
    separator : str, default=None
        One character, ``"tab"``, or ``"space"`` for any whitespace. By default it is found.
    decimal : {".", ","}, default=None
        The decimal mark. By default it is found.

    Returns
    -------
    DataFrame
        Float, boolean and categorical columns, indexed by the sample identifiers if there are any.

    Raises
    ------
    DataError
        If the file is damaged, ambiguous or too large. The message names the place and the remedy.
    """
    options = ReadOptions(
        id=id,
        drop=_as_texts(drop),
        categorical=_as_texts(categorical),
        numeric=_as_texts(numeric),
        na=_as_texts(na),
        sheet=sheet,
        transpose=transpose,
        skip_rows=_as_list(skip_rows),
        rename_duplicates=rename_duplicates,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
    )
    if model is not None:
        check_is_fitted(model)
        if target is not None or response is not None or options.categorical:
            raise SettingError(
                "model decides how columns are read. Leave out target, response and categorical."
            )
    try:
        if model is not None:
            table = read_new_rows(Path(path), options, model)
        else:
            second = None if response is None else Path(response)
            roles = {} if target is None else {"target": target}
            table = read_training(
                Path(path), options, roles=roles, response=second, response_sheet=response_sheet
            )
    except SparsembleError as error:
        error.add_note("In Python, a flag such as --skip-rows is the keyword skip_rows of read_table.")
        raise
    if table.notes:
        warnings.warn(f"{Path(path).name}: {' '.join(table.notes)}", SparsembleWarning, stacklevel=2)
    return table.frame


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _as_texts(value: Any) -> list[str]:
    return [str(item) for item in _as_list(value)]
