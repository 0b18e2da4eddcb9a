"""The whole of reading, in order, for the commands and for `read_table` alike."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from sparsemble._design.file_conventions import FileConventions
from sparsemble._design.identifiers import has_id_name
from sparsemble._estimator.base import TableEstimator
from sparsemble._estimator.compact import with_nan_for_gaps
from sparsemble._settings import list_names
from sparsemble.exceptions import DataError, SettingError, SparsembleError, SparsembleWarning
from sparsemble.io._tables import arranging, delimited, frames, layout, workbook
from sparsemble.io._tables.cells import NameIndex, RawTable, StrayRowError, name_key
from sparsemble.io._tables.columns import ColumnReader, Declarations
from sparsemble.io._tables.new_rows import UNKNOWN_ALLELE, ModelInputs
from sparsemble.io._tables.sample_sheet import join
from sparsemble.io._tables.source import LABEL_ROLES, ReadOptions, read_contents


@dataclass(frozen=True)
class ReadTable:
    """The variables, the column of each role by its flag, and a sentence for each guess made.

    Without identifiers, the index holds the numbers that --skip-rows takes. `header` has the name of every
    column of either file, in order.
    """

    variables: pd.DataFrame
    roles: dict[str, pd.Series]
    header: list[str]
    notes: list[str]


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
    interpolate: bool = False,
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
    interpolate : bool, default=False
        With `model`, whether to move spectra from another wavelength grid to the model's.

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
    keywords = {name: value for name, value in locals().items() if name not in ("path", "target", "model")}
    for name in ("drop", "categorical", "numeric", "na", "long", "skip_rows"):
        items = keywords[name] if pd.api.types.is_list_like(keywords[name]) else [keywords[name]]
        keywords[name] = [item if name == "skip_rows" else str(item) for item in items]
    keywords["response"] = None if response is None else Path(response)
    options = ReadOptions(**keywords)
    if model is not None and (target is not None or response is not None or options.categorical):
        raise SettingError("model decides how columns are read. Leave out target, response and categorical.")
    try:
        table = read(Path(path), options, {} if target is None else {"target": target}, model)
    except SparsembleError as error:
        error.add_note("In Python, a flag such as --skip-rows is the keyword skip_rows of read_table.")
        raise
    if table.notes:
        warnings.warn(f"{Path(path).name}: {' '.join(table.notes)}", SparsembleWarning, stacklevel=2)
    frame = with_nan_for_gaps(table.variables)
    for column in reversed(table.roles.values()):
        before = table.header[: table.header.index(table.roles["target"].name)]
        frame.insert(int(frame.columns.isin(before).sum()), column.name, column.array)
    frame.index = pd.RangeIndex(len(frame)) if frame.index.name is None else frame.index
    return frame


def read(
    path: Path, options: ReadOptions, roles: Mapping[str, str], estimator: TableEstimator | None = None
) -> ReadTable:
    """Read a table on its own evidence or, given a fitted `estimator`, as its training table was read.

    `roles` has the column that each flag names, perhaps in the response file. That of "by" stays a variable.
    For new rows, a role that has no column is left out.
    """
    notes: list[str] = []
    model = None if estimator is None else ModelInputs(estimator, options.interpolate)
    saved = FileConventions() if model is None else model.conventions
    spared = [name for role, name in {**roles, "id": options.id}.items() if name and role != "by"]
    with _naming(path):
        table = _arranged(_opened(path, options, notes, saved.layer), options, roles, spared, notes)
        if model is None:
            _check_training_table(table, options, roles)
        named = {role: name for role, name in roles.items() if table.index.matches(name)}
        named |= {"id": options.id} if options.id is not None and not options.transpose else {}
        found = _find_roles(table, named)
        matches = {} if model is None else model.match(table, may_lack=options.allow_missing_columns)
        own_roles = {role: j for role, j in found.items() if role not in ("by", "id")}
        taken = {*own_roles.values(), *(j for j, _ in matches.values())}
        variables = [j for j in range(len(table.names)) if j not in taken]
        identifier = found["id"] if "id" in found else _identifier(table, options, variables, model, notes)
    spared += [] if options.id else [table.identifier or ""]

    columns, header = {}, table.names
    if options.response is None:
        declared = Declarations(table.index, options, spared, saved)
    else:
        sheet_notes: list[str] = []
        with _naming(options.response, is_main=False):
            own = ReadOptions(sheet=options.response_sheet, encoding=options.encoding)
            sheet = _opened(options.response, own, sheet_notes)
            wanted = {role: name for role, name in roles.items() if not model or sheet.index.matches(name)}
            in_sheet = _find_roles(sheet, {role: wanted[role] for role in wanted if role not in found})
            table, sheet = join(table, identifier, sheet, in_sheet, options.join_by_order, sheet_notes)
        both = NameIndex(table.names + [sheet.names[j] for j in in_sheet.values()])
        declared = Declarations(both, options, spared, saved)
        with _naming(options.response, is_main=False):
            reader = ColumnReader(sheet, declared, in_sheet, [], sheet_notes)
            columns, header = reader.role_columns(has_event="event" in roles), header + sheet.names
            reader.report()
        notes += [f"{options.response.name}: {note}" for note in sheet_notes]

    with _naming(path):
        index = arranging.sample_index(table, identifier)
        variables = [j for j in variables if j != identifier]
        if model is None:
            measured = [j for j in variables if table.names[j] not in table.annotations]
        else:
            measured = [j for name, (j, _) in matches.items() if name not in model.levels]
        reader = ColumnReader(table, declared, own_roles, measured, notes)
        columns = reader.role_columns(has_event="event" in roles) | columns
        if model is None:
            gaps = declared.gap_spellings, declared.column_gaps
            typed = reader.variables(variables)
            frame = FileConventions(*gaps, dict(table.other_alleles), options.layer, reader.limits).frame(
                typed, index
            )
        else:
            frame = model.frame(reader, matches, index)
        if "by" in found:
            columns["by"] = pd.Series(reader.factor(found["by"]), name=table.names[found["by"]])
        reader.report()
    return ReadTable(frame, {role: one.set_axis(index) for role, one in columns.items()}, header, notes)


@contextmanager
def _naming(path: Path, *, is_main: bool = True) -> Iterator[None]:
    """Put the file's name before any complaint about it."""
    try:
        yield
    except StrayRowError as error:
        text = error if is_main else f"{error.problem} If the row is not data, delete it."
        raise DataError(f"{path.name}: {text}") from None
    except (DataError, SettingError) as error:
        raise type(error)(f"{path.name}: {error}") from None


def _opened(path: Path, options: ReadOptions, notes: list[str], saved_layer: str | None = None) -> RawTable:
    """Return a file's columns as they stand in it."""
    kind, data = read_contents(path)
    is_used = {
        "sheet": options.sheet is None or kind in ("workbook", "R"),
        "layer": options.layer is None or kind == "AnnData",
        "transpose": not options.transpose or kind not in ("AnnData", "PLINK"),
    }
    for flag in (flag for flag in is_used if not is_used[flag]):
        raise SettingError(f"--{flag} does not apply to this format. Leave it out.")
    match kind:
        case "text" | "workbook":
            grid = (delimited if kind == "text" else workbook).read_grid(data, options, notes)
            table = layout.find_table(grid, notes, holds_samples=not (options.transpose or options.long))
            # PLINK writes genotypes as text after the columns of a .fam file.
            variants = table.names[6:] if table.names[:6] == frames.FAM_COLUMNS else []
            return replace(table, other_alleles=dict.fromkeys(variants, UNKNOWN_ALLELE))
        case "Parquet" | "Arrow":
            table = frames.read_arrow(data, kind)
        case "SPSS" | "Stata":
            table = frames.read_spss_or_stata(data, kind, options.encoding)
        case "R":
            table = frames.read_r(data, options.sheet)
        case "AnnData":
            table = frames.read_h5ad(path, options.layer or saved_layer)
        case _:
            table = frames.read_bed(path, notes)
    if not len(kept := np.flatnonzero(~np.isin(table.rows, options.skip_rows))):
        raise DataError("No row is left. Skip fewer.")
    return table.keeping_samples(kept)


def _arranged(
    table: RawTable, options: ReadOptions, roles: Mapping[str, str], spared: list[str], notes: list[str]
) -> RawTable:
    """Return the table with a column for each variable, less those that the user drops."""

    def without(table: RawTable, names: Sequence[str]) -> RawTable:
        if not (dropped := table.index.find_all("--drop", names, spared)):
            return table
        notes.append(f"Dropped {list_names([name for name in table.names if name in dropped])}, as asked.")
        # A column of subgroups is still needed, though not as a variable.
        kept = {table.names[j] for j in table.index.matches(roles["by"])} if "by" in roles else set()
        return replace(table.without(dropped - kept), annotations=table.annotations | (dropped & kept))

    # Before a turn, --drop may name a sample or a column of annotations, and --id the gene names.
    before = [name for name in options.drop if all(map(table.index.expand, table.index.split([name])))]
    if options.transpose:
        table = arranging.transposed(without(table, before), options.id, notes)
    elif options.long:
        table = arranging.widened(without(table, before), options.long, notes)
    else:
        before = []
    table = without(table, [name for name in options.drop if name not in before])
    return arranging.with_numbered_repeats(table, notes) if options.rename_duplicates else table


def _check_training_table(table: RawTable, options: ReadOptions, roles: Mapping[str, str]) -> None:
    """Refuse a table whose header or shape is not what the flags take it for."""
    is_as_saved = not (table.is_transposed or table.is_long)
    named = {role: table.index.matches(name) for role, name in roles.items()}
    if options.response is None and is_as_saved and not named.get("target"):
        layout.refuse_numbers_as_names(table)
    for name in (name for name, count in Counter(table.names).items() if count > 1):
        arranging.refuse_repeated_name(table, table.index.matches(name))
    if is_as_saved and "target" in named and "groups" not in named:
        arranging.refuse_long(table, next(iter(named["target"]), None))
    for role, name in roles.items() if options.response is None else ():
        if is_as_saved and not named[role] and name_key(name) in map(name_key, table.texts(0)):
            raise SettingError(
                f"--{role} names {name!r}, but no column has that name. A row has it: if the variables are "
                "in rows, add --transpose."
            )
        table.index.find(f"--{role}", name)


def _find_roles(table: RawTable, roles: Mapping[str, str]) -> dict[str, int]:
    found = {role: table.index.find(f"--{role}", name) for role, name in roles.items()}
    for one, other in combinations(found, 2):
        is_one_time = {one, other} == {"target", "event"} and "+" in table.joined[found[one]]
        if found[one] == found[other] and not (is_one_time or {one, other} <= set(LABEL_ROLES)):
            raise SettingError(f"--{one} and --{other} name the same column. Give each its own.")
    return found


def _identifier(
    table: RawTable, options: ReadOptions, columns: list[int], model: ModelInputs | None, notes: list[str]
) -> int | None:
    if table.identifier in table.names:
        return table.names.index(str(table.identifier))
    taken = table.index.expand_all([*options.numeric, *options.categorical])
    taken |= set(table.index.matches(model.target) if model and model.target else ())
    found = arranging.find_identifier(table, spare := [j for j in columns if j not in taken])
    if model is not None and found is None:
        # Unlike in training, repeats do no harm: a sample may have been measured twice.
        return next((j for j in spare if has_id_name(table.names[j])), None)
    if model is None and found is not None:
        name = "the first column" if arranging.is_unnamed(table, found) else repr(table.names[found])
        notes.append(f"Took {name} as the sample identifiers; --id names another.")
    return found
