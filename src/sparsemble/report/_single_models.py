"""Each single model beside the ensemble: its error and its equation."""

from typing import Any

import numpy as np

from sparsemble._estimator.base import fitted_model
from sparsemble._text import count, figure
from sparsemble._typing import Floats
from sparsemble.evaluation import Assessment
from sparsemble.evaluation._refit import Sample
from sparsemble.report._page import Block, Equation, Table

_MOST_MODELS, _MOST_TERMS = 10, 40


def model_errors(model: Any, sample: Sample | None, assessment: Assessment | None) -> Table:
    """Return the size and errors of each model, beneath the ensemble's."""
    fitted = fitted_model(model)
    weights, shown = fitted.ensemble.weights, slice(_MOST_MODELS + 1)
    columns = {
        "": ["Ensemble", *(f"Model {g + 1}" for g in range(len(weights)))],
        "Variables": [f"{n:,}" for n in (len(fitted.used_variables), *fitted.variable_use.sum(axis=1))],
        "Weight": ["", *(f"{weight:.2f}" for weight in weights)],
    }
    caption = []
    if sample is not None:
        response, scores = sample.response, fitted.model_scores(sample.X)
        scores = response.with_offset(np.concatenate([[fitted.ensemble.averaged(scores)], scores]))
        errors = response.family.errors(response, scores) @ response.shares
        columns["Training error"] = [figure(error) for error in errors]
        caption.append(f"Errors are the {fitted.family.words.error}. Training errors flatter the fit.")
    if assessment is not None and (singles := assessment.model_errors) is not None:
        columns["Held-out error"] = [figure(e) for e in (assessment.error, *singles)]
        caption.append(
            "A model's held-out error is that of the model in its place when the ensemble is refitted."
        )
    if len(caption) == 2 and fitted.family.words.errors_grow:
        caption.append(
            "This error grows with the number of rows scored together, so compare within a column."
        )
    if len(weights) > _MOST_MODELS:
        caption.append(f"These are the first {_MOST_MODELS} of {len(weights):,} models.")
    return Table(list(columns), list(zip(*columns.values(), strict=True))[shown], " ".join(caption))


def equations(model: Any, target: str) -> list[Block]:
    """Return the equation of the ensemble, and of each model."""
    fitted = fitted_model(model)
    models, sides = fitted.ensemble.models, fitted.family.score_names(target)
    is_level = np.isin(fitted.recipe.owners[models.columns], list(fitted.recipe.levels))
    names = [
        f"[{name}]" if level else name
        for name, level in zip(model.coef_names_[models.columns], is_level, strict=True)
    ]
    scales = fitted.imputer.scaling.scale[models.columns]

    def equation(title: str, side: str, intercept: float, coefs: Floats) -> Equation:
        order = np.argsort(-np.abs(coefs) * scales, kind="stable")[: np.count_nonzero(coefs)]
        terms = [(_signed(intercept).removeprefix("+ "), "")]
        terms += [(_signed(coefs[j]), names[j]) for j in order[:_MOST_TERMS]]
        if len(order) > _MOST_TERMS:
            terms.append((f"+ {count(len(order) - _MOST_TERMS, 'smaller term')}", ""))
        return Equation(title, side, terms)

    guide = (
        "The equations are in the units of their terms, with the largest effects first. Their coefficients "
        "are rounded: predict from the model file."
    )
    if is_level.any():
        guide += " A term in brackets is 1 for that level, and otherwise 0."
    average = fitted.ensemble.average()
    ensemble = [
        equation("Ensemble", *parts)
        for parts in zip(sides, average.intercepts[0], average.coefs[0], strict=True)
    ]
    if np.allclose(models.coefs, models.coefs[0], rtol=1e-5, atol=0):
        return [guide + " The models are all the same." * (len(models) > 1), *ensemble]
    if len(sides) > 1:
        return [f"{guide} That also holds the single models.", *ensemble]
    singles = enumerate(zip(models.intercepts[:, 0], models.coefs[:_MOST_MODELS, 0], strict=False), start=1)
    return [guide, *ensemble, *(equation(f"Model {g}", sides[0], *single) for g, single in singles)]


def _signed(value: float) -> str:
    return ("\N{MINUS SIGN} " if value < 0 else "+ ") + figure(abs(value), 4)
