"""The sections of a model file that hold the models and the transformations before them."""

from typing import Any

import numpy as np

from sparsemble._design.additive import AdditiveEnsemble, AdditiveModels
from sparsemble._design.ensemble import LinearEnsemble, LinearModels
from sparsemble._design.recipe import ColumnRecipe
from sparsemble._design.transformation import Step, Transformation
from sparsemble._design.transforms import TRANSFORMS, Transform
from sparsemble._design.views import VIEWS, Views
from sparsemble._estimator.fitted import without_single_score
from sparsemble.exceptions import ModelFileError
from sparsemble.io._entries import columns_of, numbers


def ensemble_section(ensemble: LinearEnsemble) -> dict[str, Any]:
    """Return the section "ensemble". A blend's coefficients are those of its views' terms."""
    coefs, additive = ensemble.models.coefs, {}
    if isinstance(ensemble, AdditiveEnsemble):
        coefs, views = ensemble.models.term_coefs, ensemble.models.views
        additive = {
            "views": [step_entry(name, step) for name, step in views.steps.items()],
            "gains": ensemble.models.gains.tolist(),
            "spreads": ensemble.spreads.tolist(),
        }
    return {
        "columns": ensemble.models.columns.tolist(),
        "coefs": without_single_score(coefs, axis=1).tolist(),
        "intercepts": without_single_score(ensemble.models.intercepts, axis=1).tolist(),
        "weights": ensemble.weights.tolist(),
        **additive,
    }


def restore_ensemble(section: dict[str, Any], n_columns: int, n_scores: int) -> LinearEnsemble:
    """Undo `ensemble_section`."""
    columns, n_models = columns_of(section, n_columns), len(section["weights"])
    views = _restore_views(section["views"], len(columns)) if "views" in section else None
    n_terms = len(columns if views is None else views.owners)
    shape = (n_models,) if n_scores == 1 else (n_models, n_scores)
    coefs = numbers(section, "coefs", *shape, n_terms).reshape(n_models, n_scores, n_terms)
    intercepts = numbers(section, "intercepts", *shape).reshape(n_models, n_scores)
    weights = numbers(section, "weights", n_models)
    if not np.isclose(weights.sum(), 1):
        raise ValueError("'weights' should sum to 1")
    if views is None:
        return LinearEnsemble(LinearModels(columns, coefs, intercepts), weights)
    models = AdditiveModels.of(columns, views, coefs, intercepts, numbers(section, "gains", n_terms))
    return AdditiveEnsemble(models, weights, numbers(section, "spreads", n_scores, len(columns)))


def step_entry(name: str, step: Step) -> dict[str, Any]:
    """Return the entry of a transformation or a view."""
    return {
        "name": name,
        "window": step.transform.window,
        "columns": step.columns.tolist(),
        "learnt": step.learnt.tolist(),
    }


def restore_steps(section: list[dict[str, Any]], recipe: ColumnRecipe) -> Transformation:
    """Return the transformation of the section "transforms"."""
    steps = [_restore_step(entry, TRANSFORMS.get(entry["name"]), len(recipe.owners)) for entry in section]
    return Transformation(tuple(steps), recipe.column_names if steps else ())


def _restore_views(section: list[dict[str, Any]], n_columns: int) -> Views:
    steps: dict[str, Step] = {}
    for entry in section:
        kind = VIEWS.get(entry["name"])
        step = _restore_step(entry, None if kind is None else kind.transform, n_columns)
        if kind and kind.parent and not np.array_equal(step.columns, steps[kind.parent].columns):
            raise ValueError(f"the view {entry['name']!r} should have the columns of {kind.parent!r}")
        steps[entry["name"]] = step
    if not np.array_equal(steps["values"].columns, np.arange(n_columns)):
        raise ValueError("the view 'values' should have every column")
    return Views(steps)


def _restore_step(entry: dict[str, Any], kind: type[Transform] | None, n_columns: int) -> Step:
    if kind is None:
        raise ModelFileError(f"This version has no transformation {entry['name']!r}. Upgrade sparsemble.")
    columns = columns_of(entry, n_columns)
    if len(columns) < kind.least_columns or entry["window"] not in kind.windows(len(columns)):
        raise ValueError(f"the columns or the window do not suit {kind.name!r}")
    return Step(kind(int(entry["window"])), columns, numbers(entry, "learnt", kind.n_learnt, len(columns)))
