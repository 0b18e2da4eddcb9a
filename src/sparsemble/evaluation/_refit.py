"""Fitting a fresh copy of an estimator to some of the rows, and scoring others with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar, Unpack

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from sparsemble._design.encoding import column_names
from sparsemble._estimator.base import TableEstimator, fitted_model, response_settings
from sparsemble._estimator.inputs import as_table
from sparsemble._outcomes import ByRow, Outcome, Response, read_response
from sparsemble._parallel import ignoring_warnings, run_tasks
from sparsemble._typing import Floats, Ints, TableLike
from sparsemble.evaluation._foreign import ask_foreign, fit_foreign, wrapped
from sparsemble.exceptions import SparsembleError, SparsembleWarning

Result = TypeVar("Result")


@dataclass(frozen=True)
class Sample:
    """The rows at hand."""

    X: TableLike
    response: Response

    @classmethod
    def read(cls, X: TableLike, y: Any, **settings: Any) -> Self:
        """Check what a user passed. `settings` are those of `read_response`."""
        table = as_table(X, y=y, **settings)
        return cls(table, read_response(y, table.shape[0], **settings))

    @cached_property
    def judged(self) -> Response:
        """The response under the outcome that judges predictions of it."""
        return self.response.judged()

    @property
    def variable_names(self) -> tuple[str, ...]:
        """The names that a fitted model would give the columns."""
        is_frame = isinstance(self.X, pd.DataFrame)
        return column_names(self.X) if is_frame else tuple(f"x{j}" for j in range(self.X.shape[1]))

    @property
    def row_labels(self) -> pd.Index:
        """A frame's index, or else the rows' positions."""
        return self.X.index if isinstance(self.X, pd.DataFrame) else pd.RangeIndex(len(self.response))

    def take(self, rows: Ints) -> Self:
        """Return the chosen rows."""
        X = self.X.iloc[rows] if isinstance(self.X, pd.DataFrame) else self.X[rows]
        return type(self)(X, self.response.take(rows))


def read_sample(estimator: Any, X: TableLike, y: Any, **by_row: Unpack[ByRow]) -> Sample:
    """Return the rows with the response that the estimator, or the one that it wraps, would read."""
    for part in wrapped(estimator):
        if isinstance(part, TableEstimator):
            return Sample.read(X, y, **response_settings(part), **by_row)
    tasks = ["classification"] if is_classifier(estimator) else ["regression", "survival"]
    return Sample.read(X, y, tasks=tasks, **by_row)


def refit(estimator: Any, part: Sample, seed: int) -> Any | None:
    """Return a copy fitted and tuned on these rows alone, or None if their response has nothing to learn."""
    if not part.response.can_learn:
        return None
    model = clone(estimator)
    settings = model.get_params()
    model.set_params(**{k: seed for k, v in settings.items() if k.endswith("random_state") and v is None})
    try:
        if not _is_own(model):
            return fit_foreign(model, part.X, part.response)
        return model.fit(part.X, part.response)
    except SparsembleError as error:
        raise error.within(f"A refit on {len(part.response):,} of the rows failed.") from None


def scores_of(model: Any, sample: Sample) -> tuple[Floats, Floats | None]:
    """Return a fitted model's K x rows scores, without their offset, and those of any single models."""
    judge = sample.judged.outcome
    if _is_own(model):
        fitted = fitted_model(model)
        singles = fitted.model_scores(sample.X)
        scores = fitted.ensemble.averaged(singles)
        if type(fitted.outcome) is type(judge):
            return scores, singles
        return judge.link(fitted.outcome.predict(scores)), judge.link(fitted.outcome.predict(singles))
    keywords = {} if sample.response.offset is None else {"exposure": 1}
    each = model.predict_models(sample.X, **keywords) if hasattr(model, "predict_models") else np.empty(0)
    return ask_foreign(model, sample.X, sample.judged), judge.link(each.swapaxes(0, 1)) if each.size else None


def fitted_outcome(model: Any, trained_on: Sample) -> Outcome:
    """Return the outcome with whatever it learns from a refit's scores of its own rows."""
    response = trained_on.judged
    if not response.outcome.learns_from_scores:
        return response.outcome
    if _is_own(model):
        return fitted_model(model).outcome
    return response.outcome.fitted(response, response.with_offset(ask_foreign(model, trained_on.X, response)))


def _is_own(model: Any) -> bool:
    """Return whether it can be handed a `Response`. A user's subclass may do its own work on y."""
    return isinstance(model, TableEstimator) and type(model).__module__.startswith("sparsemble.")


def run_refits(function: Callable[..., Result], tasks: Sequence[Any], **options: Any) -> list[Result]:
    """Do `run_tasks`, without the refits' warnings: a level that one fold lacks is no fault of the data."""
    with ignoring_warnings(SparsembleWarning):
        return list(run_tasks(function, tasks, **options))
