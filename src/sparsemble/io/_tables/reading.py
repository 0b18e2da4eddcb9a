"""The whole of reading, in order, for the commands and for `read_table` alike."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from sparsemble._design.file_conventions import FileConventions
from sparsemble._design.identifiers import has_id_name
from sparsemble._estimator.base import TableEstimator
from sparsemble._settings import list_names
from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables import arranging, delimited, frames, layout, workbook
from sparsemble.io._tables.cells import NameIndex, RawTable, StrayRowError, name_key
from sparsemble.io._tables.columns import ColumnReader, Declarations
from sparsemble.io._tables.formats import read_contents
from sparsemble.io._tables.new_rows import UNKNOWN_ALLELE, ModelInputs
from sparsemble.io._tables.options import ReadOptions, Role
from sparsemble.io._tables.sample_sheet import join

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
    model = None if estimator is None else ModelInputs(estimator)
    saved = FileConventions() if model is None else model.conventions
    event = next((role for role in roles if role.flag == "event"), None)
    with _naming(path):
        table = _arranged(_opened(path, options, notes, saved.layer), options, roles, notes)
        if model is None:
            _check_training_table(table, options, roles)
        found = _find_roles(table, [role for role in roles if table.index.matches(role.name)])
        matches = {} if model is None else model.match(table, may_lack=options.allow_missing_columns)
        own_roles = {role: j for role, j in found.items() if not role.may_predict}
        taken = {*own_roles.values(), *(j for j, _ in matches.values())}
        identifier = _find_identifier(table, options, own_roles, taken, model, notes)

    columns, header = {}, table.names
    if options.response is None:
        declared = _declarations(table, [], options, roles, saved)
    else:
        sheet_notes: list[str] = []
        with _naming(options.response, is_main=False):
            own = ReadOptions(sheet=options.response_sheet, encoding=options.encoding)
            sheet = _opened(options.response, own, sheet_notes)
            wanted = [r for r in roles if r not in found and (not model or sheet.index.matches(r.name))]
            in_sheet = _find_roles(sheet, wanted)
            table, sheet = join(table, identifier, sheet, in_sheet, options.join_by_order, sheet_notes)
        declared = _declarations(table, [sheet.names[j] for j in in_sheet.values()], options, roles, saved)
        with _naming(options.response, is_main=False):
            reader = ColumnReader(sheet, declared, in_sheet, [], sheet_notes)
            columns, header = reader.role_columns(event), header + sheet.names
            reader.report()
        notes += [f"{options.response.name}: {note}" for note in sheet_notes]

    with _naming(path):
        index = arranging.sample_index(table, identifier)
        variables = [j for j in range(len(table.names)) if j not in taken and j != identifier]
        if model is None:
            measured = [j for j in variables if table.names[j] not in table.annotations]
        else:
            measured = [j for name, (j, _) in matches.items() if name not in model.levels]
        reader = ColumnReader(table, declared, own_roles, measured, notes)
        columns = reader.role_columns(event) | columns
        if model is None:
            frame = declared.conventions.frame(reader.variables(variables), index)
        else:
            frame = model.frame(reader, matches, index)
        for role, j in found.items() - own_roles.items():
            columns[role.flag] = pd.Series(reader.factor(j), name=table.names[j])
        reader.report()
    return ReadTable(frame, {flag: one.set_axis(index) for flag, one in columns.items()}, header, notes)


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


def _check_training_table(table: RawTable, options: ReadOptions, roles: Sequence[Role]) -> None:
    """Refuse a table whose header or shape is not what the flags take it for."""
    is_as_saved = not (table.is_transposed or table.is_long)
    named = {role.flag: table.index.matches(role.name) for role in roles}
    if options.response is None and is_as_saved and not named.get("target"):
        layout.refuse_numbers_as_names(table)
    for name in (name for name, count in Counter(table.names).items() if count > 1):
        arranging.refuse_repeated_name(table, table.index.matches(name))
    if is_as_saved and "target" in named and "groups" not in named:
        arranging.refuse_long(table, next(iter(named["target"]), None))
    for role in (role for role in roles if not named[role.flag] and options.response is None):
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
    sheet_names: list[str],
    options: ReadOptions,
    roles: Sequence[Role],
    saved: FileConventions,
) -> Declarations:
    """Return the columns that each flag gives. A pattern passes over those with a role."""
    names = table.names + sheet_names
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
    taken: Collection[int],
    model: ModelInputs | None,
    notes: list[str],
) -> int | None:
    if options.id is not None and not table.is_transposed:
        column = Role("id", options.id, holds_labels=True)
        return _find_roles(table, [*roles, column])[column]
    if table.identifier in table.names:
        return table.names.index(str(table.identifier))
    asked = table.index.split([*options.numeric, *options.categorical])
    taken = {*taken, *(j for name in asked for j in table.index.expand(name))}
    taken |= set(table.index.matches(model.target) if model and model.target else ())
    spare = [j for j in range(len(table.names)) if j not in taken]
    found = arranging.find_identifier(table, spare)
    if model is not None and found is None:
        # Unlike in training, repeats do no harm: a sample may have been measured twice.
        return next((j for j in spare if has_id_name(table.names[j])), None)
    if model is None and found is not None:
        name = "the first column" if arranging.is_unnamed(table, found) else repr(table.names[found])
        notes.append(f"Took {name} as the sample identifiers; --id names another.")
    return found
