"""Each single model beside the ensemble: its error and its equation."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sparsemble._text import count, figure
from sparsemble._typing import Floats, TableLike
from sparsemble.evaluation import Assessment
from sparsemble.evaluation._assess import row_errors
from sparsemble.evaluation._refit import Sample
from sparsemble.report._fit_text import error_name, outcome
from sparsemble.report._page import Block, Equation, Table

_MOST_MODELS, _MOST_TERMS = 10, 40


def fitted_values(model: Any, X: TableLike) -> Floats:
    """Return predictions; for two classes, the probability of the second."""
    return model.predict_proba(X)[:, 1] if is_classifier(model) else model.predict(X)


def model_errors(model: Any, sample: Sample | None, assessment: Assessment | None) -> Table:
    """Return the size and errors of each model, beneath the ensemble's."""
    weights, shown = model.model_weights_, slice(_MOST_MODELS + 1)
    columns = {
        "": ["Ensemble", *(f"Model {g + 1}" for g in range(len(weights)))],
        "Variables": [f"{n:,}" for n in (len(model.used_features_), *model._variable_use().sum(axis=1))],
        "Weight": ["", *(f"{weight:.2f}" for weight in weights)],
    }
    caption = []
    if sample is not None:
        fitted = np.column_stack([fitted_values(model, sample.X), model.predict_models(sample.X)])
        errors = row_errors(sample.y[:, np.newaxis], fitted, binary=is_classifier(model)).mean(axis=0)
        columns["Training error"] = [figure(error) for error in errors]
        caption.append(f"Errors are the {error_name(is_classifier(model))}. Training errors flatter the fit.")
    if assessment is not None and (singles := assessment.model_errors) is not None:
        columns["Held-out error"] = [figure(e) for e in (assessment.error, *singles)]
        caption.append(
            "A model's held-out error is that of the model in its place when the ensemble is refitted."
        )
    if len(weights) > _MOST_MODELS:
        caption.append(f"These are the first {_MOST_MODELS} of {len(weights):,} models.")
    return Table(list(columns), list(zip(*columns.values(), strict=True))[shown], " ".join(caption))


def equations(model: Any, target: str) -> list[Block]:
    """Return the equation of the ensemble, and of each model."""
    models = model._ensemble.models
    is_level = np.isin(model._recipe.owners[models.columns], list(model._recipe.levels))
    names = [
        f"[{name}]" if level else name
        for name, level in zip(model.coef_names_[models.columns], is_level, strict=True)
    ]
    scales = model._imputer.scaling.scale[models.columns]
    response = f"log odds({outcome(model, target)})" if is_classifier(model) else target

    def equation(title: str, intercept: float, coefs: Floats) -> Equation:
        order = np.argsort(-np.abs(coefs) * scales, kind="stable")[: np.count_nonzero(coefs)]
        terms = [(_signed(intercept).removeprefix("+ "), "")]
        terms += [(_signed(coefs[j]), names[j]) for j in order[:_MOST_TERMS]]
        if len(order) > _MOST_TERMS:
            terms.append((f"+ {count(len(order) - _MOST_TERMS, 'smaller term')}", ""))
        return Equation(title, response, terms)

    guide = (
        "The equations are in the data's own units, with the largest effects first. Their coefficients are "
        "rounded: predict from the model file."
    )
    if is_level.any():
        guide += " A term in brackets is 1 for that level, and otherwise 0."
    ensemble = equation("Ensemble", model.intercept_, model.model_weights_ @ models.coefs)
    if np.allclose(models.coefs, models.coefs[0], rtol=1e-5, atol=0):
        return [guide + " The models are all the same." * (len(models.coefs) > 1), ensemble]
    singles = zip(models.intercepts, models.coefs[:_MOST_MODELS], strict=False)
    return [guide, ensemble, *(equation(f"Model {g + 1}", *single) for g, single in enumerate(singles))]


def _signed(value: float) -> str:
    return ("\N{MINUS SIGN} " if value < 0 else "+ ") + figure(abs(value), 4)
