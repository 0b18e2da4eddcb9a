"""The layout of the variables table: each variable under its own name, its levels beneath it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._design.recipe import ColumnRecipe
from sparsemble._typing import Ints


def variables_table(
    recipe: ColumnRecipe,
    order: Ints,
    per_variable: Mapping[str, NDArray[Any]],
    per_column: Mapping[str, NDArray[Any]],
) -> pd.DataFrame:
    """Return a row for each variable in `order`, and after a factor a row for each level with a column.

    A variable's row takes its figures from `per_variable`, or else from `per_column` if it is numeric.
    A level's row takes them from `per_column`, or else repeats its variable's. `level` is empty on a
    variable's own row.
    """
    rank = np.empty(len(recipe.names), dtype=np.int64)
    rank[order] = np.arange(len(order))
    columns = pd.DataFrame({"level": recipe.column_levels, **per_column}, index=recipe.owners)
    variables = pd.DataFrame({"variable": recipe.names, "level": "", **per_variable})
    is_level = np.isin(recipe.owners, list(recipe.levels))

    own_rows = variables.join(columns.loc[~is_level, columns.columns.difference(variables.columns)])
    level_rows = columns[is_level].join(variables[variables.columns.difference(columns.columns)])
    table = pd.concat([own_rows, level_rows]) if is_level.any() else own_rows
    return table.iloc[np.argsort(rank[table.index], kind="stable")].reset_index(drop=True)
