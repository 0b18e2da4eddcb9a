"""Each single model beside the ensemble: its error and its equation."""

from typing import Any

import numpy as np

from sparsemble._estimator.base import fitted_model
from sparsemble._text import figure
from sparsemble._typing import Floats
from sparsemble.evaluation import Assessment
from sparsemble.evaluation._refit import Sample
from sparsemble.report._page import Block, Equation, Table
from sparsemble.report._presenters import present

_MOST_MODELS, _MOST_TERMS = 10, 100
_FEWEST_DIGITS, _EXACT_DIGITS, _NEGLIGIBLE = 4, 17, 1e-4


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
        scores = np.concatenate([[fitted.ensemble.averaged(scores)], scores])
        errors = response.loss.errors(scores) @ response.shares
        columns["Training error"] = [figure(error) for error in errors]
        caption.append(f"Errors are the {fitted.outcome.error_name}. Training errors flatter the fit.")
    if assessment is not None and (singles := assessment.model_errors) is not None:
        columns["Held-out error"] = [figure(e) for e in (assessment.error, *singles)]
        caption.append(
            "A model's held-out error is that of the model in its place when the ensemble is refitted."
        )
    if len(caption) == 2 and sample is not None and sample.response.events is not None:
        caption.append(
            "This error grows with the number of rows scored together, so compare within a column."
        )
    if len(weights) > _MOST_MODELS:
        caption.append(f"These are the first {_MOST_MODELS} of {len(weights):,} models.")
    return Table(list(columns), list(zip(*columns.values(), strict=True))[shown], " ".join(caption))


def equations(model: Any, target: str) -> list[Block]:
    """Return the equation of the ensemble, and of each model. One is printed whole or not at all."""
    fitted = fitted_model(model)
    models, sides = fitted.ensemble.models, present(fitted.outcome).score_names(target)
    is_level = np.isin(fitted.encoding.owners[models.columns], list(fitted.encoding.levels))
    names = [
        f"[{name}]" if level else name
        for name, level in zip(model.coef_names_[models.columns], is_level, strict=True)
    ]
    scaling = fitted.imputer.scaling
    means, scales = scaling.mean[models.columns], scaling.scale[models.columns]
    offset = [("+ 1", f"log({fitted.roles['exposure']})")] if "exposure" in fitted.roles else []

    def equation(title: str, side: str, intercept: float, coefs: Floats) -> Block:
        effects = np.abs(coefs) * scales
        order = np.argsort(-effects, kind="stable")[: np.count_nonzero(coefs)]
        if len(order) > _MOST_TERMS:
            holder = "variables table" if title == "Ensemble" else "model file"
            return f"{title}: the {len(order):,} terms of {side} are too many to print. See the {holder}."
        values = np.r_[intercept, coefs[order]]
        digits = _enough_digits(values, np.r_[1, (np.abs(means) + 3 * scales)[order]], effects.max(initial=0))
        first, *rest = (_signed(value, digits) for value in values)
        terms = zip(rest, (names[j] for j in order), strict=True)
        return Equation(title, side, [(first.removeprefix("+ "), ""), *terms, *offset])

    guide = (
        "The equations are in the units of their terms, with the largest effects first. They give the "
        "predictions for complete rows like those of training. For rows with gaps or extreme values, "
        "predict from the model file."
    )
    if is_level.any():
        guide += " A term in brackets is 1 for that level, and otherwise 0."
    guide = f"{guide} {present(fitted.outcome).parameters(target)}".strip()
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


def _enough_digits(values: Floats, term_sizes: Floats, largest_effect: float) -> int:
    """Return the fewest digits at which rounding moves a prediction by a negligible part of an effect.

    A variable that lies far from 0 needs many, since the intercept cancels most of its term.
    """
    for digits in range(_FEWEST_DIGITS, _EXACT_DIGITS):
        rounded = np.array([float(f"{value:.{digits}g}") for value in values])
        if np.abs(rounded - values) @ term_sizes <= _NEGLIGIBLE * (largest_effect or abs(values[0])):
            return digits
    return _EXACT_DIGITS


def _signed(value: float, digits: int) -> str:
    return ("\N{MINUS SIGN} " if value < 0 else "+ ") + figure(abs(value), digits)
