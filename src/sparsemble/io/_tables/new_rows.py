"""Reading rows to predict. The model says which column is what, so one row reads as it would among many."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sparsemble._design.identifiers import has_id_name
from sparsemble._design.text_columns import level_label
from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._settings import list_names
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError
from sparsemble.io._tables.cells import RawTable, name_key
from sparsemble.io._tables.columns import ColumnReader, assemble
from sparsemble.io._tables.identifiers import find_identifier, is_unnamed, sample_index
from sparsemble.io._tables.names import repeated_name_error, with_unique_names
from sparsemble.io._tables.options import ReadOptions
from sparsemble.io._tables.training import LABEL_ROLES, type_roles


def type_columns_like(
    model: TableEstimator, table: RawTable, options: ReadOptions, roles: Mapping[str, int], notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the model's variables, under the model's names, and the columns that have a role."""
    recipe = fitted_model(model).recipe
    if options.rename_duplicates:
        table = with_unique_names(table, options, notes)
    found = _match_columns(model, table, options.allow_missing_columns)
    variables, columns = list(found), list(found.values())
    numeric = [j for variable, j in found.items() if variable not in recipe.levels]
    extra = {role: j for role, j in roles.items() if role != "id"}
    numeric += [j for role, j in extra.items() if role not in LABEL_ROLES]
    reader = ColumnReader(table, numeric, options, notes)
    values = reader.matrix(columns)
    strict = set(fitted_model(model).needed_variables.tolist())

    typed: dict[int, Any] = {}
    for position, (variable, j) in enumerate(found.items()):
        if variable in recipe.levels:
            typed[position] = reader.factor(j, recipe.levels[variable])
        elif np.isinf(values[position]).any() and not _read_booleans(reader, j, values[position]):
            reader.as_numbers(j, values[position], is_predictor=False, is_needed=variable in strict)
    reader.report()

    if (identifier := roles.get("id")) is None:
        identifier = _find_identifier(table, {*columns, *extra.values()}, getattr(model, "target_name_", ""))
    frame = assemble([recipe.names[v] for v in variables], values, typed, sample_index(table, identifier))
    if absent := [recipe.names[v] for v in sorted(strict - found.keys())]:
        frame = frame.reindex(columns=[*frame.columns, *absent])
    if strict and len(blank := np.flatnonzero(frame[model.used_features_].isna().all(axis="columns"))):
        first = frame.index[blank[0]] if table.is_transposed else f"row {table.rows[blank[0]]}"
        notes.append(
            f"Samples with no value in any variable that the model uses: {len(blank):,}, the first being "
            f"{first}. Their predictions rest on imputation alone."
        )
    if not hasattr(model, "feature_names_in_"):
        # A model fitted on an array takes its columns by position.
        frame = frame.reindex(columns=recipe.names).set_axis(range(len(recipe.names)), axis="columns")
    if not extra:
        return frame, frame.iloc[:, :0]
    extras = type_roles(table, replace(options, decimal=reader.numbers.decimal), extra, notes)
    return frame, extras.set_axis(frame.index)


def _match_columns(model: TableEstimator, table: RawTable, may_lack: bool) -> dict[int, int]:
    """Return the table's column for each variable of the model that it has."""
    recipe, found = fitted_model(model).recipe, {}
    spellings = Counter(map(name_key, recipe.names))
    for variable, name in enumerate(recipe.names):
        columns = table.matches(name)
        if spellings[name_key(name)] > 1:
            columns = [j for j in columns if table.names[j] == level_label(name)]
        if not columns or recipe.levels.get(variable) == ():
            continue
        if len(columns) > 1:
            raise repeated_name_error(table, columns)
        found[variable] = columns[0]
    needed = fitted_model(model).needed_variables.tolist()
    absent = [recipe.names[v] for v in needed if v not in found]
    if absent and not (may_lack and found):
        other_way = (
            "To treat them as gaps, add --allow-missing-columns."
            if found
            else "If the variables are in rows, add --transpose."
        )
        raise DataError(
            f"The model uses columns that the table lacks: {list_names(absent, most=100)}. Add them; their "
            f"cells may be empty where nothing was measured. {other_way}"
        )
    return found


def _read_booleans(reader: ColumnReader, column: int, values: Floats) -> bool:
    """Write a column of true and false to `values` as 1 and 0, and return whether it is one."""
    booleans = reader.booleans(column)
    if booleans is not None:
        values[:] = booleans.to_numpy(np.float64, na_value=np.nan)
    return booleans is not None


def _find_identifier(table: RawTable, variables: set[int], target: str) -> int | None:
    spare = sorted(set(range(len(table.names))) - variables - set(table.matches(target) if target else []))
    column = find_identifier(table, spare)
    # Unlike in training, repeats do no harm: a sample may have been measured twice.
    named = (j for j in spare if has_id_name(table.names[j]) or is_unnamed(table, j))
    return next(named, None) if column is None else column
