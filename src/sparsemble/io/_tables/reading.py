"""The whole of reading, in order, for the commands and for `read_table` alike."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from sparsemble._design.file_conventions import FileConventions, FrameWithConventions
from sparsemble._design.identifiers import has_id_name
from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._settings import list_names
from sparsemble._typing import Ints
from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables import arranging, delimited, frames, layout, new_rows, sample_sheet, workbook
from sparsemble.io._tables.cells import NameIndex, RawTable, RowError, name_key
from sparsemble.io._tables.columns import Column, ColumnReader, Declarations
from sparsemble.io._tables.formats import read_contents
from sparsemble.io._tables.new_rows import ModelInputs
from sparsemble.io._tables.options import ReadOptions, Role

# The columns before the variants, where PLINK writes genotypes as text.
_FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]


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


def read(
    path: Path, options: ReadOptions, roles: Sequence[Role] = (), estimator: TableEstimator | None = None
) -> ReadTable:
    """Read a table on its own evidence or, given a fitted `estimator`, as its training table was read.

    The column of a role may be in the response file. For new rows, a role that has no column is left out.
    """
    notes: list[str] = []
    model = None if estimator is None else _inputs_of(estimator)
    saved = FileConventions() if model is None else model.conventions
    event = next((role for role in roles if role.flag == "event"), None)
    with _naming(path):
        table = _arranged(_opened(path, options, notes, saved.layer), options, roles, notes)
        elsewhere = [role for role in roles if not table.index.matches(role.name)]
        if options.response is not None and not elsewhere:
            raise SettingError(
                "--response takes a second file, and --target a column that only the second file has. "
                "If both files have the column, leave out --response, or this file's copy with --drop."
            )
        if model is None:
            _check_training_table(table, options, roles, elsewhere)
        found = _find_roles(table, [role for role in roles if role not in elsewhere])

    sheet, in_sheet, sheet_notes = None, {}, list[str]()
    if options.response is not None:
        with _naming(options.response, is_main=False):
            own = ReadOptions(sheet=options.response_sheet, encoding=options.encoding)
            sheet = _opened(options.response, own, sheet_notes)
            # A time written 12+ stands for the event that a model was fitted with.
            wanted = [
                role for role in elsewhere if not model or role != event or sheet.index.matches(role.name)
            ]
            in_sheet = _find_roles(sheet, wanted)

    with _naming(path):
        sheet_names = [] if sheet is None else [sheet.names[j] for j in in_sheet.values()]
        declared = _declarations(table, sheet_names, options, roles, saved)
        matches = {}
        if model is not None:
            matches = new_rows.match_variables(table, model, may_lack=options.allow_missing_columns)
        variables = [j for j, _ in matches.values()]
        identifier = _find_identifier(table, options, found, declared, model, variables, notes)

    if sheet is not None and options.response is not None:
        with _naming(options.response, is_main=False):
            kept, rows = _paired(table, identifier, sheet, in_sheet, options, sheet_notes)
            table = table.keeping_samples(kept)
            reader = ColumnReader(sheet.keeping_samples(rows), declared, in_sheet, [], sheet_notes)
            columns = reader.role_columns(event)
            reader.report()
        notes += [f"{options.response.name}: {note}" for note in sheet_notes]
    else:
        columns = {}

    with _naming(path):
        index = _sample_index(table, identifier)
        own_roles = {role: j for role, j in found.items() if not role.may_predict}
        if model is None:
            taken = {identifier, *own_roles.values()}
            variables = [j for j in range(len(table.names)) if j not in taken]
            measured = [j for j in variables if table.names[j] not in table.annotations]
        else:
            measured = [j for name, (j, _) in matches.items() if name not in model.levels]
        reader = ColumnReader(table, declared, own_roles, measured, notes)
        columns = reader.role_columns(event) | columns
        if model is None:
            frame = _frame(reader.variables(variables), index, declared.conventions)
        else:
            frame = _frame_for(model, new_rows.read_variables(reader, model, matches), index, notes)
        for role, j in found.items() - own_roles.items():
            columns[role.flag] = pd.Series(reader.factor(j), name=table.names[j])
        reader.report()
    columns = {flag: column.set_axis(index) for flag, column in columns.items()}
    return ReadTable(frame, columns, [*table.names, *(sheet.names if sheet else ())], notes)


@contextmanager
def _naming(path: Path, *, is_main: bool = True) -> Iterator[None]:
    """Put the file's name before any complaint about it."""
    try:
        yield
    except RowError as error:
        text = error if is_main else f"{error.problem} If the row is not data, delete it."
        raise DataError(f"{path.name}: {text}") from None
    except (DataError, SettingError) as error:
        raise type(error)(f"{path.name}: {error}") from None


def _inputs_of(estimator: TableEstimator) -> ModelInputs:
    fitted = fitted_model(estimator)
    names, conventions = fitted.recipe.names, FileConventions.of(estimator)
    levels = {names[j]: levels for j, levels in fitted.recipe.levels.items()}
    needed = [names[j] for j in fitted.needed_variables]
    is_named = "feature_names_in_" in vars(estimator)
    return ModelInputs(names, levels, needed, fitted.roles.get("target"), conventions, is_named)


def _opened(path: Path, options: ReadOptions, notes: list[str], saved_layer: str | None = None) -> RawTable:
    """Return a file's columns as they stand in it."""
    kind, data = read_contents(path)
    for flag, value, kinds in (
        ("sheet", options.sheet, ("workbook", "R")),
        ("layer", options.layer, ("AnnData",)),
    ):
        if value is not None and kind not in kinds:
            raise SettingError(f"--{flag} does not apply to this format. Leave it out.")
    match kind:
        case "text" | "workbook":
            grid = (delimited if kind == "text" else workbook).read_grid(data, options, notes)
            table = layout.find_table(grid, notes, holds_samples=not (options.transpose or options.long))
            variants = table.names[len(_FAM_COLUMNS) :] if table.names[:6] == _FAM_COLUMNS else []
            return replace(table, other_alleles=dict.fromkeys(variants, new_rows.UNKNOWN_ALLELE))
        case "Parquet" | "Arrow":
            table = frames.read_arrow(data, kind)
        case "SPSS" | "Stata":
            table = frames.read_spss_or_stata(data, kind, options)
        case "R":
            table = frames.read_r(data, options)
        case "AnnData":
            table = frames.read_h5ad(path, options.layer or saved_layer)
        case _:
            table = frames.read_bed(path, notes)
    if options.transpose and kind in ("AnnData", "PLINK"):
        raise SettingError("--transpose does not apply to this format. Leave it out.")
    if not len(kept := np.flatnonzero(~np.isin(table.rows, options.skip_rows))):
        raise DataError("No row is left. Skip fewer.")
    return table.keeping_samples(kept)


def _arranged(table: RawTable, options: ReadOptions, roles: Sequence[Role], notes: list[str]) -> RawTable:
    """Return the table with a column for each variable, less those that the user drops."""
    spared = [*(role.name for role in roles if not role.may_predict), *filter(None, [options.id])]

    def without(table: RawTable, names: Sequence[str]) -> RawTable:
        if not (dropped := table.index.find_all("--drop", names, spared)):
            return table
        notes.append(f"Dropped {list_names([name for name in table.names if name in dropped])}, as asked.")
        # A column of subgroups is still needed, though not as a variable.
        kept = {table.names[j] for role in roles if role.may_predict for j in table.index.matches(role.name)}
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


def _check_training_table(
    table: RawTable, options: ReadOptions, roles: Sequence[Role], elsewhere: Collection[Role]
) -> None:
    """Refuse a table whose header or shape is not what the flags take it for."""
    is_as_saved = not (table.is_transposed or table.is_long)
    named = {role.flag: table.index.matches(role.name) for role in roles}
    if options.response is None and is_as_saved and not named.get("target"):
        layout.refuse_numbers_as_names(table)
    for name in (name for name, count in Counter(table.names).items() if count > 1):
        arranging.refuse_repeated_name(table, table.index.matches(name))
    if is_as_saved and "target" in named and "groups" not in named:
        arranging.refuse_long(table, next(iter(named["target"]), None))
    for role in elsewhere if options.response is None else ():
        if is_as_saved and name_key(role.name) in map(name_key, table.texts(0)):
            raise SettingError(
                f"--{role.flag} names {role.name!r}, but no column has that name. A row has it: if the "
                "variables are in rows, add --transpose."
            )
        table.index.find(f"--{role.flag}", role.name)


def _find_roles(table: RawTable, roles: Sequence[Role]) -> dict[Role, int]:
    found: dict[Role, int] = {}
    for role in roles:
        j = table.index.find(f"--{role.flag}", role.name)
        for other in (other for other, k in found.items() if k == j):
            is_one_time = {role.flag, other.flag} == {"target", "event"} and "+" in table.joined[j]
            if not (is_one_time or (role.holds_labels and other.holds_labels)):
                raise SettingError(
                    f"--{other.flag} and --{role.flag} name the same column. Give each its own."
                )
        found[role] = j
    return found


def _declarations(
    table: RawTable,
    sheet_names: Sequence[str],
    options: ReadOptions,
    roles: Sequence[Role],
    saved: FileConventions,
) -> Declarations:
    """Return the columns that each flag gives. A pattern passes over those with a role."""
    names = [*table.names, *sheet_names]
    index = NameIndex(names) if sheet_names else table.index
    spared = [*(role.name for role in roles if not role.may_predict), options.id or table.identifier or ""]
    numeric = index.find_all("--numeric", options.numeric, spared)
    categorical = index.find_all("--categorical", options.categorical, spared)
    if both := numeric & categorical:
        raise SettingError(f"--numeric and --categorical both name {min(both)!r}. Keep one.")
    included = {names[j] for name in index.split(options.always_include) for j in index.expand(name)}
    spellings = []
    own = {names[j]: gaps for name, gaps in saved.column_gaps.items() for j in index.matches(name)}
    for text in options.na:
        # A column's name may hold =, and so may a spelling such as <=5.
        places = [
            match.start() for match in re.finditer("=", text) if re.search(r"[\w*?]", text[: match.start()])
        ]
        if not places:
            spellings.append(text.strip())
            continue
        place = next((k for k in places if index.matches(text[:k])), places[0])
        for name in sorted(index.find_all("--na", [text[:place]], spared)):
            own[name] = [*own.get(name, ()), text[place + 1 :].strip()]
    conventions = FileConventions(
        [*saved.gap_spellings, *spellings], own, dict(table.other_alleles), options.layer
    )
    return Declarations(numeric, categorical, included, conventions, spellings, options.decimal)


def _find_identifier(
    table: RawTable,
    options: ReadOptions,
    roles: Mapping[Role, int],
    declared: Declarations,
    model: ModelInputs | None,
    variables: Collection[int],
    notes: list[str],
) -> int | None:
    if options.id is not None and not table.is_transposed:
        j = table.index.find("--id", options.id)
        for role in (role for role, k in roles.items() if k == j and not role.holds_labels):
            raise SettingError(f"--{role.flag} and --id name the same column. Give each its own.")
        return j
    if table.identifier in table.names:
        return table.names.index(str(table.identifier))
    taken = {*variables, *(j for role, j in roles.items() if not role.may_predict)}
    taken |= set(table.index.matches(model.target) if model and model.target else ())
    asked = {*declared.numeric, *declared.categorical}
    spare = [j for j, name in enumerate(table.names) if j not in taken and name not in asked]
    found = arranging.find_identifier(table, spare)
    if model is not None and found is None:
        # Unlike in training, repeats do no harm: a sample may have been measured twice.
        return next((j for j in spare if has_id_name(table.names[j])), None)
    if model is None and found is not None:
        name = "the first column" if arranging.is_unnamed(table, found) else repr(table.names[found])
        notes.append(f"Took {name} as the sample identifiers; --id names another.")
    return found


def _sample_index(table: RawTable, column: int | None) -> pd.Index:
    if column is None:
        return pd.Index(table.rows)
    return pd.Index(
        table.texts(column), name="id" if arranging.is_unnamed(table, column) else table.names[column]
    )


def _paired(
    table: RawTable,
    identifier: int | None,
    sheet: RawTable,
    roles: Mapping[Role, int],
    options: ReadOptions,
    notes: list[str],
) -> tuple[Ints, Ints]:
    if options.join_by_order:
        notes.append("Joined by the order of the rows.")
        return sample_sheet.pair_by_order(table, sheet)
    outcomes = {j for role, j in roles.items() if not role.holds_labels}
    return sample_sheet.pair_by_identifier(table, _sample_index(table, identifier), sheet, outcomes, notes)


def _frame(variables: Mapping[str, Column], index: pd.Index, conventions: FileConventions) -> pd.DataFrame:
    if not conventions.attributes:
        return pd.DataFrame(variables, index)
    frame = FrameWithConventions(variables, index)
    frame.conventions = conventions
    return frame


def _frame_for(
    model: ModelInputs, variables: dict[str, Column], index: pd.Index, notes: list[str]
) -> pd.DataFrame:
    absent = {name: np.full(len(index), np.nan) for name in model.needed if name not in variables}
    frame = pd.DataFrame(variables | absent, index)
    if model.needed and len(blank := index[np.all([pd.isna(frame[name]) for name in model.needed], axis=0)]):
        first = f"row {blank[0]}" if index.name is None else repr(blank[0])
        notes.append(
            f"Samples with no value in any variable that the model uses: {len(blank):,}, the first being "
            f"{first}. Their predictions rest on imputation alone."
        )
    return (
        frame
        if model.is_named
        else frame.reindex(columns=model.names).set_axis(range(len(model.names)), axis=1)
    )
