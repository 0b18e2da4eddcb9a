"""Reading an additive ensemble: each variable's curve, its shape and its size."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._design.additive import AdditiveEnsemble
from sparsemble._estimator.fitted import FittedModel
from sparsemble._estimator.inputs import find_variables
from sparsemble._estimator.summary import by_score, ranked_table
from sparsemble._typing import Floats
from sparsemble.exceptions import SettingError

# A curve turns if it goes the other way by more than this share of its longer way.
_TURN = 0.2


def additive_ensemble(fitted: FittedModel) -> AdditiveEnsemble:
    """Return the ensemble of a blend."""
    assert isinstance(fitted.ensemble, AdditiveEnsemble)
    return fitted.ensemble


def curves(fitted: FittedModel) -> tuple[Floats, Floats]:
    """Return the knots x used columns values, and their K x knots x columns heights above the middle one."""
    average = additive_ensemble(fitted).average()
    heights = average.contributions(knots := average.knots)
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


def curve_table(fitted: FittedModel, variable: str | int) -> pd.DataFrame:
    """Return the points of one variable's curve."""
    recipe = fitted.recipe
    (position,) = find_variables("variable", [variable], recipe)
    places = np.flatnonzero(recipe.owners[fitted.ensemble.models.columns] == position)
    if position in recipe.levels or not len(places):
        raise SettingError(
            f"{recipe.names[position]!r} has no curve, since it is a factor or did not vary. Name a numeric "
            "variable; the summary gives the effects of levels."
        )
    knots, heights = curves(fitted)
    values, firsts = np.unique(knots[:, places[0]], return_index=True)
    return pd.DataFrame({"value": values, **by_score(fitted, "contribution", heights[:, firsts, places[0]])})
