"""`read_table`: the commands' reader, for use in Python."""

import warnings
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from sparsemble._estimator.base import TableEstimator
from sparsemble.exceptions import SettingError, SparsembleError, SparsembleWarning
from sparsemble.io._tables.options import ReadOptions, Role
from sparsemble.io._tables.reading import read


def read_table(
    path: str | PathLike[str],
    *,
    target: str | None = None,
    response: str | PathLike[str] | None = None,
    response_sheet: str | int | None = None,
    join_by_order: bool = False,
    model: TableEstimator | None = None,
    id: str | None = None,
    drop: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    numeric: str | Sequence[str] = (),
    na: str | float | Sequence[str | float] = (),
    sheet: str | int | None = None,
    layer: str | None = None,
    transpose: bool = False,
    long: str | Sequence[str] = (),
    skip_rows: int | Sequence[int] = (),
    rename_duplicates: bool = False,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Read a table as it was saved: text, a workbook, Parquet, Arrow, SPSS, Stata, R, AnnData or PLINK.

    Whatever was guessed or set aside is reported in one `SparsembleWarning`. What is ambiguous is refused.

    Parameters
    ----------
    path : str or path
        The file. Its format is told from its contents.
    target : str, default=None
        The response. It stays a column of the result, and is never set aside. Times written ``12+`` give a
        second column, ``"NAME (event)"``.
    response : str or path, default=None
        A second table that holds `target`. It is joined on the sample identifiers.
    response_sheet : str or int, default=None
        The sheet of `response`, which may be the same workbook as `path`.
    join_by_order : bool, default=False
        Whether `response` lists the samples in the same order, and needs no identifiers.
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
        More spellings of a gap, such as ``"ND"`` or ``-999``, or ``"m2,m4=0"`` for those columns alone. A
        model fitted on the result remembers them.
    sheet : str or int, default=None
        A sheet's name, or its number from 1. By default the largest. Of an RData file, a table's name.
    layer : str, default=None
        The layer of an AnnData file, or ``"raw"``. By default X.
    transpose : bool, default=False
        Whether the file has a row for each variable and a column for each sample.
    long : str or sequence of str, default=()
        For a file with a row for each value: the columns of the sample, the variable and the value.
    skip_rows : int or sequence of int, default=()
        Rows of the file to ignore, numbered from 1 as an editor or spreadsheet shows them.
    rename_duplicates : bool, default=False
        Whether to number repeated column names instead of refusing them.
    encoding : str, default=None
        The encoding of a text file, if its bytes do not tell.
    separator : str, default=None
        One character, ``"tab"``, or ``"space"`` for any whitespace. By default it is found.
    decimal : {".", ","}, default=None
        The decimal mark. By default it is found.

    Returns
    -------
    DataFrame
        Float, boolean and categorical columns, indexed by the sample identifiers if there are any. A large
        AnnData or PLINK matrix stays sparse, or of a narrow type.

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
        layer=layer,
        transpose=transpose,
        long=_as_texts(long),
        skip_rows=_as_list(skip_rows),
        rename_duplicates=rename_duplicates,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        response=None if response is None else Path(response),
        response_sheet=response_sheet,
        join_by_order=join_by_order,
    )
    if model is not None and (target is not None or response is not None or options.categorical):
        raise SettingError("model decides how columns are read. Leave out target, response and categorical.")
    try:
        table = read(Path(path), options, [] if target is None else [Role("target", target)], model)
    except SparsembleError as error:
        error.add_note("In Python, a flag such as --skip-rows is the keyword skip_rows of read_table.")
        raise
    if table.notes:
        warnings.warn(f"{Path(path).name}: {' '.join(table.notes)}", SparsembleWarning, stacklevel=2)
    frame = table.variables
    for column in reversed(table.roles.values()):
        before = table.header[: table.header.index(table.roles["target"].name)]
        frame.insert(int(frame.columns.isin(before).sum()), column.name, column.array)
    frame.index = pd.RangeIndex(len(frame)) if frame.index.name is None else frame.index
    return frame


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _as_texts(value: Any) -> list[str]:
    return [str(item) for item in _as_list(value)]
