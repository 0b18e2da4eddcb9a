"""Fitting a fresh copy of an estimator to some of the rows, and scoring others with it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from sparsemble._estimator.base import TableEstimator, fitted_model, response_settings
from sparsemble._estimator.inputs import as_table
from sparsemble._families import Family, Response, read_response
from sparsemble._parallel import ignoring_warnings, run_tasks
from sparsemble._typing import Floats, Ints, TableLike
from sparsemble._validation.splits import group_codes
from sparsemble.exceptions import SettingError, SparsembleError, SparsembleWarning

Result = TypeVar("Result")


@dataclass(frozen=True)
class Sample:
    """The rows at hand."""

    X: pd.DataFrame | Floats
    response: Response
    groups: Ints | None = None

    @classmethod
    def read(cls, X: TableLike, y: Any, groups: Any = None, **settings: Any) -> Self:
        """Check what a user passed. `settings` are those of `read_response`."""
        table = as_table(X, y=y, groups=groups, **settings)
        return cls(table, read_response(y, len(table), **settings), group_codes(groups, len(table)))

    @property
    def units(self) -> Ints:
        """The independent unit behind each row: its group, or else the row itself."""
        return np.arange(len(self.response)) if self.groups is None else self.groups

    def take(self, rows: Ints) -> Self:
        """Return the chosen rows."""
        X = self.X.iloc[rows] if isinstance(self.X, pd.DataFrame) else self.X[rows]
        return type(self)(X, self.response.take(rows), None if self.groups is None else self.groups[rows])


def read_sample(estimator: Any, X: TableLike, y: Any, groups: Any = None, **by_row: Any) -> Sample:
    """Return the rows with the response that the estimator, or the one that it wraps, would read."""
    inner = estimator
    while isinstance(inner, Pipeline) or hasattr(inner, "estimator"):
        inner = inner[-1] if isinstance(inner, Pipeline) else inner.estimator
    if isinstance(inner, TableEstimator):
        return Sample.read(X, y, groups, **response_settings(inner), **by_row)
    tasks = ["classification"] if is_classifier(estimator) else ["regression", "survival"]
    return Sample.read(X, y, groups, tasks=tasks, **by_row)


def refit(estimator: Any, sample: Sample, rows: Ints, seed: int) -> Any | None:
    """Return a copy fitted and tuned on `rows` alone, or None if their response has nothing to learn."""
    part = sample.take(rows)
    response, family = part.response, part.response.family
    if not family.can_learn(response):
        return None
    model = clone(estimator)
    settings = model.get_params()
    model.set_params(**{k: seed for k, v in settings.items() if k.endswith("random_state") and v is None})
    keyword = None if part.groups is None else _keyword(model, "groups")
    keywords = {} if keyword is None else {keyword: part.groups}
    try:
        if _is_own(model):
            return model.fit(part.X, response, **keywords)
        model.set_params(**_for_codes(model, family))
        return model.fit(part.X, family.as_target(response.values), **keywords, **_by_row(model, response))
    except SparsembleError as error:
        raise type(error)(
            f"A refit on {len(rows)} of the {len(sample.response)} rows failed. {error}"
        ) from None


def scores_of(model: Any, sample: Sample) -> tuple[Floats, Floats | None]:
    """Return a refit's K x rows scores, without their offset, and those of any single models."""
    family = sample.response.family
    if _is_own(model):
        fitted = fitted_model(model)
        singles = fitted.model_scores(sample.X)
        if type(fitted.family) is type(family):
            return fitted.ensemble.averaged(singles), singles
        return family.link(fitted.family.predict(fitted.ensemble.averaged(singles))), None
    predictions = family.ask(model, sample.X, **({} if sample.response.offset is None else {"exposure": 1}))
    each = model.predict_models(sample.X) if hasattr(model, "predict_models") else np.empty(0)
    return family.link(predictions), family.link(each.swapaxes(0, 1)) if each.size else None


def _is_own(model: Any) -> bool:
    """Return whether it can be handed a `Response`. A user's subclass may do its own work on y."""
    return isinstance(model, TableEstimator) and type(model).__module__.startswith("sparsemble.")


def _for_codes(model: Any, family: Family) -> dict[str, Any]:
    """Translate the settings that name labels, since another library's estimator is given their codes."""
    codes = (
        {} if family.labels is None else {label: code for code, label in enumerate(family.labels.tolist())}
    )
    translated: dict[str, Any] = {}
    settings = model.get_params()
    for name, value in settings.items() if codes else ():
        owner = settings.get(name.rpartition("__")[0], model)
        if name.endswith("class_weight") and isinstance(value, Mapping) and value.keys() <= codes.keys():
            translated[name] = {codes[label]: weight for label, weight in value.items()}
        elif name.endswith("positive") and isinstance(owner, TableEstimator):
            translated[name] = 1
    return translated


def _by_row(model: Any, response: Response) -> dict[str, Floats]:
    """Return the weights and the exposure as keywords of `fit`, which must take them."""
    given = {"sample_weight": response.weights} if response.is_weighted else {}
    given |= {} if response.offset is None else {"exposure": np.exp(response.offset)}
    if refused := [name for name in given if _keyword(model, name) is None]:
        raise SettingError(f"A {type(model).__name__} takes no {refused[0]}. Leave that out, or use another.")
    return {str(_keyword(model, name)): values for name, values in given.items()}


def _keyword(model: Any, parameter: str) -> str | None:
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        keyword = _keyword(last, parameter)
        return keyword and f"{name}__{keyword}"
    return parameter if has_fit_parameter(model, parameter) else None


def run_refits(function: Callable[..., Result], tasks: Sequence[Any], **options: Any) -> list[Result]:
    """Do `run_tasks`, without the refits' warnings: a level that one fold lacks is no fault of the data."""
    with ignoring_warnings(SparsembleWarning):
        return list(run_tasks(function, tasks, **options))
