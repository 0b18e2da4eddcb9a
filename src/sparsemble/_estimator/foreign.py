"""Fitting another library's estimator, or a pipeline or search around one of ours, to a response."""

from collections.abc import Iterator, Mapping
from inspect import signature
from numbers import Integral
from typing import Any

import numpy as np
import sklearn
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import get_scorer
from sklearn.model_selection import BaseCrossValidator, GroupKFold, StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from sparsemble._estimator.base import TableEstimator
from sparsemble._outcomes import Outcome, Response
from sparsemble._typing import Floats, Ints, RandomState, TableLike
from sparsemble.exceptions import SettingError


def wrapped(estimator: BaseEstimator) -> Iterator[BaseEstimator]:
    """Yield an estimator, the one that it wraps, and so on to the one that learns the response."""
    yield estimator
    if isinstance(estimator, Pipeline):
        yield from wrapped(estimator[-1])
    elif getattr(estimator, "estimator", None) is not None:
        yield from wrapped(estimator.estimator)


def seeded(estimator: BaseEstimator, seed: RandomState) -> BaseEstimator:
    """Return a fresh copy, in which every part that had no seed has this one."""
    unseeded = [k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed))


def is_own(model: BaseEstimator) -> bool:
    """Return whether it can be handed a `Response`. A user's subclass may do its own work on y."""
    return isinstance(model, TableEstimator) and type(model).__module__.startswith("sparsemble.")


def fit_any(model: BaseEstimator, X: TableLike, response: Response) -> BaseEstimator:
    """Fit an estimator of our own or of another library."""
    return model.fit(X, response) if is_own(model) else _fit_foreign(model, X, response)


def _fit_foreign(model: BaseEstimator, X: TableLike, response: Response) -> BaseEstimator:
    """Fit a fresh copy, and hand the groups and the other columns to every part of it that takes them."""
    # It is slow to import, and our own estimators never need it.
    from sklearn import ensemble

    model.set_params(**_for_codes(model, response.outcome))
    y, groups = response.outcome.as_target(response), response.groups
    by_row: dict[str, ArrayLike] = {"sample_weight": response.weights} if response.is_weighted else {}
    by_row |= {} if response.offset is None else {"exposure": np.exp(response.offset)}
    if response.strata is not None:
        by_row["strata"] = np.array(response.stratum_labels)[response.strata]
    for name in by_row:
        if not _takes(model, name):
            raise SettingError(f"A {type(model).__name__} takes no {name}. Leave that out, or use another.")
    parts = [model, *(one for one in model.get_params().values() if hasattr(one, "fit"))]
    offered = by_row if groups is None else by_row | {"groups": groups}
    # Metadata routing passes nothing through boosting, and no groups through stacking.
    boosts = any(isinstance(one, ensemble.AdaBoostClassifier | ensemble.AdaBoostRegressor) for one in parts)
    stacks = any(isinstance(one, ensemble.StackingClassifier | ensemble.StackingRegressor) for one in parts)
    if groups is not None and (boosts or stacks):
        _fix_folds(model, response, groups)
        offered = by_row
    is_routed = bool(offered) and _passes_on(model) and not boosts
    with sklearn.config_context(enable_metadata_routing=is_routed):
        if is_routed:
            for part in parts:
                _request(part, offered)
                if (
                    groups is not None
                    and "groups" in offered
                    and (splitter := _by_group(part, response, groups))
                ):
                    part.set_params(cv=splitter)
            taken = get_routing_for_object(model).consumes("fit", list(offered))
            model.fit(X, y, **by_row | {name: offered[name] for name in taken})
        else:
            model.fit(X, y, **_by_step(model, offered))
    with sklearn.config_context(enable_metadata_routing=False):
        response.outcome.check_estimator(model, X, response)
    return model


def ask_foreign(model: BaseEstimator, X: TableLike, response: Response) -> Floats:
    """Return the K x rows scores, without their offset."""
    keywords = {} if response.offset is None else {"exposure": 1}
    with sklearn.config_context(enable_metadata_routing=False):
        return response.outcome.link(response.outcome.ask(model, X, **keywords))


def _members(estimator: BaseEstimator) -> list[BaseEstimator]:
    """Return the estimators that vote or are stacked."""
    return [one for _, one in getattr(estimator, "estimators", ()) if one != "drop"]


def _takes(estimator: BaseEstimator, name: str) -> bool:
    """Return whether an argument of `fit` can reach whatever learns the response."""
    *_, last = chain = list(wrapped(estimator))
    if members := _members(last):
        return all(_takes(one, name) for one in members)
    return any(has_fit_parameter(part, name) for part in chain)


def _by_step(estimator: BaseEstimator, offered: Mapping[str, ArrayLike]) -> dict[str, ArrayLike]:
    """Return the arguments of `fit` without routing, where those of a pipeline name their step."""
    if isinstance(estimator, Pipeline):
        steps = [(name, step) for name, step in estimator.steps if hasattr(step, "fit")]
        return {f"{name}__{k}": v for name, step in steps for k, v in _by_step(step, offered).items()}
    if offered and _passes_on(estimator) and getattr(estimator, "estimator", None) is not None:
        return _by_step(estimator.estimator, offered)
    return {name: values for name, values in offered.items() if _takes(estimator, name)}


def _passes_on(estimator: BaseEstimator) -> bool:
    return any(one.kind is one.VAR_KEYWORD for one in signature(estimator.fit).parameters.values())


def _request(part: BaseEstimator, offered: Mapping[str, ArrayLike]) -> None:
    """Have a part ask for what it can take, unless the user has said otherwise."""
    for method in ("fit", "score"):
        if hasattr(part, method) and (request := getattr(part, f"set_{method}_request", None)):
            stated = getattr(getattr(get_routing_for_object(part), method, None), "requests", {})
            names = signature(request).parameters.keys() & offered.keys()
            request(**{name: True for name in names if stated.get(name) is None})
    scoring = getattr(part, "scoring", None)
    if isinstance(part, LogisticRegressionCV) and scoring in (None, "warn"):
        scoring = "accuracy"
    if isinstance(scoring, str) and "sample_weight" in offered and _passes_on(part):
        part.set_params(scoring=get_scorer(scoring).set_score_request(sample_weight=True))


def _by_group(part: BaseEstimator, response: Response, groups: Ints) -> BaseCrossValidator | None:
    """Return a splitter that keeps groups whole, if the part has one or only a number of folds."""
    if not _passes_on(part) or "cv" not in part.get_params(deep=False):
        return None
    if (cv := part.cv) is None or isinstance(cv, Integral):
        splitter = GroupKFold if response.outcome.labels is None else StratifiedGroupKFold
        return splitter(min(int(cv or 5), len(np.unique(groups))))
    return cv if get_routing_for_object(cv).consumes("split", ["groups"]) else None


def _fix_folds(part: BaseEstimator, response: Response, groups: Ints) -> None:
    """Give the rows of grouped folds to each part that is fitted to all the rows."""
    if splitter := _by_group(part, response, groups):
        y = response.outcome.as_target(response)
        part.set_params(cv=list(splitter.split(y, y, groups)))
        return
    for inner in [step for _, step in part.steps] if isinstance(part, Pipeline) else _members(part):
        if hasattr(inner, "fit"):
            _fix_folds(inner, response, groups)


def _for_codes(model: BaseEstimator, outcome: Outcome) -> dict[str, Any]:
    """Translate the settings that name labels, since another library's estimator is given their codes."""
    if outcome.labels is None:
        return {}
    codes, settings = {label: code for code, label in enumerate(outcome.labels.tolist())}, model.get_params()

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
        elif isinstance(settings.get(name.rpartition("__")[0], model), TableEstimator):
            if name.endswith("positive") and len(codes) == 2:
                translated[name] = 1
            elif name.endswith("family") and value == "auto":
                translated[name] = outcome.name
    return translated
