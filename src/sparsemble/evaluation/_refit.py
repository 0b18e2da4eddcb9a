"""Fitting a fresh copy of an estimator to some of the rows."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from sparsemble._estimator.inputs import as_frame, as_matrix, as_numeric_response, as_response, two_classes
from sparsemble._parallel import run_tasks
from sparsemble._typing import Floats, Ints, TableLike
from sparsemble._validation.splits import group_codes
from sparsemble.exceptions import SparsembleError, SparsembleWarning

Result = TypeVar("Result")


@dataclass(frozen=True)
class Sample:
    """The rows at hand. With two classes, `y` is 1 for ``classes[1]`` and 0 for the other."""

    X: pd.DataFrame | Floats
    y: Floats
    groups: Ints | None
    classes: NDArray[Any] | None

    @classmethod
    def read(cls, estimator: Any, X: TableLike, y: Any, groups: Any) -> Self:
        """Check what a user passed, and code the response as the estimator's kind requires."""
        frame = as_frame(X)
        table = as_matrix(X, min_rows=2) if frame is None else frame
        response, classes = as_response(y, len(table)), None
        if is_classifier(estimator):
            classes, response = two_classes(response)
        codes = None if groups is None else group_codes(groups, len(table))
        return cls(table, as_numeric_response(response), codes, classes)

    @property
    def units(self) -> Ints:
        """The independent unit behind each row: its group, or else the row itself."""
        return np.arange(len(self.y)) if self.groups is None else self.groups

    def take(self, rows: Ints) -> pd.DataFrame | Floats:
        """Return the predictors of the chosen rows."""
        return self.X.iloc[rows] if isinstance(self.X, pd.DataFrame) else self.X[rows]


def refit(estimator: Any, sample: Sample, rows: Ints, seed: int) -> Any | None:
    """Return a copy fitted and tuned on `rows` alone, or None if their response has nothing to learn."""
    y = sample.y[rows]
    if np.ptp(y) == 0:
        return None
    model = clone(estimator)
    settings = model.get_params()
    model.set_params(**{k: seed for k, v in settings.items() if k.endswith("random_state") and v is None})
    keyword = None if sample.groups is None else _groups_keyword(model)
    groups = {} if keyword is None else {keyword: sample.units[rows]}
    try:
        return model.fit(sample.take(rows), y, **groups)
    except SparsembleError as error:
        raise type(error)(f"A refit on {len(rows)} of the {len(sample.y)} rows failed. {error}") from None


def _groups_keyword(model: Any) -> str | None:
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        keyword = _groups_keyword(last)
        return keyword and f"{name}__{keyword}"
    return "groups" if has_fit_parameter(model, "groups") else None


def run_refits(function: Callable[..., Result], tasks: Sequence[Any], **options: Any) -> list[Result]:
    """Do `run_tasks`, without the refits' warnings: a level that one fold lacks is no fault of the data."""
    with warnings.catch_warnings(action="ignore", category=SparsembleWarning):
        return list(run_tasks(function, tasks, **options))
