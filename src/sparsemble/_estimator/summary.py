"""The layout of the variables table: each variable under its own name, its levels beneath it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._design.recipe import ColumnRecipe
from sparsemble._estimator.fitted import FittedModel, over_scores
from sparsemble._losses import safe_exp
from sparsemble._typing import Floats, Ints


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


def by_score(fitted: FittedModel, name: str, values: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Return a column of a table for each of K scores: `name` alone, or with each score's label."""
    labels = fitted.outcome.score_labels
    return dict(
        zip([name] if len(labels) == 1 else [f"{name}_{label}" for label in labels], values, strict=True)
    )


def terms_column(fitted: FittedModel) -> dict[str, NDArray[Any]]:
    """Return a column that says what each coefficient multiplies, if anything was transformed."""
    return {"term": np.array(fitted.column_names, dtype=object)} if fitted.transformation.steps else {}


def intercept_columns(fitted: FittedModel) -> dict[str, NDArray[Any]]:
    """Return each score's intercept, to repeat down a column: a row of its own would pass for a variable."""
    return by_score(fitted, "intercept", fitted.ensemble.average().intercepts[0])


def effects_table(fitted: FittedModel) -> pd.DataFrame:
    """Return an ensemble's variables, with their coefficients and standardised effects, largest first."""
    coefs, ratio = fitted.coefs, fitted.outcome.ratio_name.replace(" ", "_")
    details = by_score(fitted, "coefficient", coefs) | (
        by_score(fitted, ratio, safe_exp(coefs)) if ratio else {}
    )
    return ranked_table(fitted, details).assign(**intercept_columns(fitted))


def ranked_table(fitted: FittedModel, details: Mapping[str, NDArray[Any]]) -> pd.DataFrame:
    """Return the variables by their effects, largest first, with the columns' `details`."""
    effects = fitted.averaged_effects
    variable_effects = np.array(
        [_by_variable(fitted, *row) for row in zip(fitted.coefs, effects, strict=True)]
    )
    overall = over_scores(variable_effects)
    per_column = {
        **terms_column(fitted),
        **details,
        "n_models": fitted.column_counts,
        "effect": over_scores(effects),
        **by_score(fitted, "effect", effects),
    }
    per_variable = {"n_models": fitted.variable_use.sum(axis=0), "effect": overall}
    per_variable |= by_score(fitted, "effect", variable_effects)
    table = variables_table(
        fitted.recipe, np.argsort(-np.abs(overall), kind="stable"), per_variable, per_column
    )
    return table[["variable", "level", *per_column]]


def _by_variable(fitted: FittedModel, coefs: Floats, by_column: Floats) -> Floats:
    """Return each variable's effect on one score. A factor's is the spread of its levels' contributions."""
    recipe, per_response = fitted.recipe, coefs / (fitted.response_scale or 1.0)

    def summed(values: Floats) -> Floats:
        return np.bincount(recipe.owners, values, minlength=len(recipe.names)).astype(np.float64)

    # The mean of an indicator is its level's share of the rows.
    effects, factors = summed(by_column), list(recipe.levels)
    shares = np.where(np.isin(recipe.owners, factors), fitted.imputer.scaling.mean, 0.0)
    variances = summed(shares * per_response**2) - summed(shares * per_response) ** 2
    effects[factors] = np.sqrt(np.maximum(variances[factors], 0))
    return effects
