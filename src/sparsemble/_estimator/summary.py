"""The tables of a fitted model: its variables, each with its levels beneath it, and a blend's curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._design.additive import AdditiveEnsemble
from sparsemble._design.encoding import Encoding
from sparsemble._estimator.fitted import FittedModel, over_scores
from sparsemble._estimator.inputs import find_variables
from sparsemble._losses import safe_exp
from sparsemble._typing import Floats, Ints
from sparsemble.exceptions import SettingError

# A curve turns if it goes the other way by more than this share of its longer way.
_TURN = 0.2


def variables_table(
    encoding: Encoding,
    order: Ints,
    per_variable: Mapping[str, NDArray[Any]],
    per_column: Mapping[str, NDArray[Any]],
) -> pd.DataFrame:
    """Return a row for each variable in `order`, and after a factor a row for each level with a column.

    A variable's row takes its figures from `per_variable`, or else from `per_column` if it is numeric.
    A level's row takes them from `per_column`, or else repeats its variable's. `level` is empty on a
    variable's own row.
    """
    rank = np.empty(len(encoding.names), dtype=np.int64)
    rank[order] = np.arange(len(order))
    columns = pd.DataFrame({"level": encoding.column_levels, **per_column}, index=encoding.owners)
    variables = pd.DataFrame({"variable": encoding.names, "level": "", **per_variable})
    is_level = ~encoding.is_numeric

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
    return {"term": np.array(fitted.column_names, dtype=object)} if fitted.pipeline.changes_units else {}


def split_modifiers(encoding: Encoding, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows of a table of variables that are no modifiers, and the others under their own names."""
    n_inputs = len(encoding.inputs.names)
    own = {
        name: encoding.names[j]
        for name, j in zip(encoding.names[n_inputs:], encoding.sources[n_inputs:], strict=True)
    }
    is_modifier = table["variable"].isin(own)
    modifiers = table[is_modifier].assign(variable=table["variable"][is_modifier].map(own))
    return table[~is_modifier].reset_index(drop=True), modifiers.reset_index(drop=True)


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
        [_by_variable(fitted, *row) for row in zip(fitted.coefs / fitted.effect_units, effects, strict=True)]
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
        fitted.encoding, np.argsort(-np.abs(overall), kind="stable"), per_variable, per_column
    )
    return table[["variable", "level", *per_column]]


def _by_variable(fitted: FittedModel, per_response: Floats, by_column: Floats) -> Floats:
    """Return each variable's effect on one score. A factor's is the spread of its levels' contributions."""
    encoding = fitted.encoding

    def summed(values: Floats) -> Floats:
        return np.bincount(encoding.owners, values, minlength=len(encoding.names)).astype(np.float64)

    # The mean of an indicator is its level's share of the rows.
    effects, factors = summed(by_column), list(encoding.levels)
    shares = np.where(np.isin(encoding.owners, factors), fitted.imputer.scaling.mean, 0.0)
    variances = summed(shares * per_response**2) - summed(shares * per_response) ** 2
    effects[factors] = np.sqrt(np.maximum(variances[factors], 0))
    return effects


def additive_ensemble(fitted: FittedModel) -> AdditiveEnsemble:
    """Return the ensemble of a blend."""
    assert isinstance(fitted.ensemble, AdditiveEnsemble)
    return fitted.ensemble


def curves(fitted: FittedModel) -> tuple[Floats, Floats]:
    """Return the knots x used columns values, and their K x knots x columns heights above the middle one."""
    average = additive_ensemble(fitted).average()
    knots = average.knots
    heights = average.contributions(knots, average.views.apply(knots))
    return knots, heights - heights[:, [len(knots) // 2]]


def curve_shapes(fitted: FittedModel) -> NDArray[Any]:
    """Return the K x columns words for the curves. A flat one has none."""
    steps = np.diff(curves(fitted)[1], axis=1)
    up, down = np.maximum(steps, 0).sum(axis=1), np.maximum(-steps, 0).sum(axis=1)
    turns = np.minimum(up, down) > _TURN * np.maximum(up, down)
    shapes = np.full(fitted.coefs.shape, "", dtype=object)
    words = np.select([turns, up > down, down > up], ["turning", "rising", "falling"], "")
    shapes[:, fitted.ensemble.models.columns] = words
    return shapes


def curves_table(fitted: FittedModel) -> pd.DataFrame:
    """Return a blend's variables, with their slopes, shapes and standardised effects, largest first."""
    details = by_score(fitted, "slope", fitted.coefs) | by_score(fitted, "shape", curve_shapes(fitted))
    return ranked_table(fitted, details)


def panel_table(fitted: FittedModel) -> pd.DataFrame:
    """Return a panel's own variables, with their coefficients and shapes, largest effect first."""
    models, table = additive_ensemble(fitted).models, effects_table(fitted)
    curved = models.columns[models.views.owners[len(models.columns) :]]
    shapes = np.where(np.isin(np.arange(len(fitted.encoding.owners)), curved), curve_shapes(fitted), "line")
    names = np.array(fitted.encoding.names, dtype=object)[fitted.encoding.owners]
    table = table[table["variable"].isin(names[models.columns])].reset_index(drop=True)
    is_numeric = fitted.encoding.is_numeric
    for name, own in by_score(fitted, "shape", shapes).items():
        table[name] = (
            table["variable"].map(dict(zip(names[is_numeric], own[is_numeric], strict=True))).fillna("")
        )
    return table.drop(columns="n_models")


def curve_table(fitted: FittedModel, variable: str | int) -> pd.DataFrame:
    """Return the points of one variable's curve."""
    encoding = fitted.encoding
    (position,) = find_variables("variable", [variable], encoding)
    places = np.flatnonzero(encoding.owners[fitted.ensemble.models.columns] == position)
    if position in encoding.levels or not len(places):
        raise SettingError(
            f"{encoding.names[position]!r} has no curve, since it is a factor or did not vary. Name a "
            "numeric variable; the summary gives the effects of levels."
        )
    knots, heights = curves(fitted)
    values, firsts = np.unique(knots[:, places[0]], return_index=True)
    return pd.DataFrame({"value": values, **by_score(fitted, "contribution", heights[:, firsts, places[0]])})
