"""Fitting another library's estimator, or a pipeline or search around one of ours, to a response."""

from collections.abc import Iterator, Mapping
from inspect import signature
from numbers import Integral
from typing import Any

import numpy as np
import sklearn
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from sparsemble._estimator.base import TableEstimator
from sparsemble._families import Family, Response
from sparsemble._typing import Floats, Ints, TableLike
from sparsemble.exceptions import SettingError


def wrapped(estimator: Any) -> Iterator[Any]:
    """Yield an estimator, the one that it wraps, and so on to the one that learns the response."""
    yield estimator
    if isinstance(estimator, Pipeline):
        yield from wrapped(estimator[-1])
    elif getattr(estimator, "estimator", None) is not None:
        yield from wrapped(estimator.estimator)


def fit_foreign(model: Any, X: TableLike, response: Response, groups: Ints | None) -> Any:
    """Fit a fresh copy, and hand the groups, weights and exposure to every part of it that takes them."""
    model.set_params(**_for_codes(model, response.family))
    y = response.family.as_target(response.values)
    by_row: dict[str, Any] = {"sample_weight": response.weights} if response.is_weighted else {}
    by_row |= {} if response.offset is None else {"exposure": np.exp(response.offset)}
    for name in by_row:
        if not any(has_fit_parameter(part, name) for part in wrapped(model)):
            raise SettingError(f"A {type(model).__name__} takes no {name}. Leave that out, or use another.")
    offered = by_row if groups is None else by_row | {"groups": groups}
    if not offered or not _passes_on(model):
        return model.fit(X, y, **by_row | {k: v for k, v in offered.items() if has_fit_parameter(model, k)})
    with sklearn.config_context(enable_metadata_routing=True):
        for part in [model, *(one for one in model.get_params().values() if hasattr(one, "fit"))]:
            _request(part, offered)
            if groups is not None and _passes_on(part):
                _split_by_group(part, response, groups)
        taken = get_routing_for_object(model).consumes("fit", list(offered))
        return model.fit(X, y, **by_row | {name: offered[name] for name in taken})


def ask_foreign(model: Any, X: TableLike, response: Response) -> Floats:
    """Return the K x rows scores, without their offset."""
    keywords = {} if response.offset is None else {"exposure": 1}
    with sklearn.config_context(enable_metadata_routing=False):
        return response.family.link(response.family.ask(model, X, **keywords))


def _passes_on(estimator: Any) -> bool:
    return any(one.kind is one.VAR_KEYWORD for one in signature(estimator.fit).parameters.values())


def _request(part: Any, offered: Mapping[str, Any]) -> None:
    """Have a part ask for what it can take, unless the user has said otherwise."""
    for method in ("fit", "score"):
        if hasattr(part, method) and hasattr(part, f"set_{method}_request"):
            stated = getattr(getattr(get_routing_for_object(part), method, None), "requests", {})
            names = signature(getattr(part, method)).parameters.keys() & offered.keys()
            getattr(part, f"set_{method}_request")(
                **{name: True for name in names if stated.get(name) is None}
            )


def _split_by_group(part: Any, response: Response, groups: Ints) -> None:
    """Replace a number of folds, for which scikit-learn ignores the groups, with grouped folds."""
    cv = part.get_params(deep=False).get("cv", "none of its own")
    if cv is None or isinstance(cv, Integral):
        splitter = GroupKFold if response.family.labels is None else StratifiedGroupKFold
        part.set_params(cv=splitter(min(int(cv or 5), len(np.unique(groups)))))


def _for_codes(model: Any, family: Family) -> dict[str, Any]:
    """Translate the settings that name labels, since another library's estimator is given their codes."""
    if family.labels is None:
        return {}
    codes, settings = {label: code for code, label in enumerate(family.labels.tolist())}, model.get_params()

    def coded(value: Any) -> Any:
        """Return class weights, or a grid that holds some, by code."""
        if isinstance(value, Mapping) and value.keys() <= codes.keys():
            return {codes[label]: weight for label, weight in value.items()}
        if isinstance(value, Mapping):
            return {
                name: coded(one) if str(name).endswith("class_weight") else one for name, one in value.items()
            }
        return list(map(coded, value)) if isinstance(value, list | tuple) else value

    translated = {}
    for name, value in settings.items():
        if name.endswith(("class_weight", "param_grid", "param_distributions")):
            translated[name] = coded(value)
        elif name.endswith("positive") and isinstance(
            settings.get(name.rpartition("__")[0], model), TableEstimator
        ):
            translated[name] = 1 if len(codes) == 2 else value
    return translated
