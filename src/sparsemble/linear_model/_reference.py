"""Fitting the model that a panel imitates: one of our own on the panel's data, or any that the user gives."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.matrix import Matrix, has_gaps
from sparsemble._design.problem import TrainingData
from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.fitted import over_scores
from sparsemble._estimator.foreign import ask_foreign, fit_any, is_own, seeded
from sparsemble._outcomes import Response
from sparsemble._parallel import ignoring_warnings
from sparsemble._solvers.imitation import Reference
from sparsemble._typing import Floats, TableLike
from sparsemble._validation.held_out import HeldOut
from sparsemble._validation.splits import make_splits
from sparsemble.exceptions import SettingError, SparsembleWarning
from sparsemble.linear_model._base import EnsembleEstimator

# Where it only sets the price of a curve, a reference's error is not worth five more fits.
_USUAL_RELATIVE_ERROR = 0.5
_SATURATED = 20.0


class FittedReference(NamedTuple):
    """The rows that have weight, preprocessed and filled; what a panel imitates; and its scores."""

    data: TrainingData
    imitated: Reference
    # Takes a design matrix that has been through the pipeline of `data`.
    scores: Callable[[Matrix], Floats]


def fit_own(model: EnsembleEstimator, data: TrainingData) -> FittedReference:
    """Fit an ensemble to data as they were read."""
    model._fit_data(data)
    fitted = fitted_model(model)
    average, imputer = fitted.ensemble.average(), fitted.imputer
    data = _filled(data.preprocessed(), imputer)
    effects, error = (
        np.abs(over_scores(fitted.averaged_effects)),
        _relative(model._tuned_error(), data.response),
    )
    imitated = Reference(lambda used: average.scores_of_used(used)[0], average.columns, error, effects)
    return FittedReference(data, imitated, lambda X: imitated.scores(imputer.fill(X, average.columns)))


def fit_given(
    estimator: BaseEstimator, data: TrainingData, seed: int, *, needs_error: bool
) -> FittedReference:
    """Fit a copy of any estimator to a table of the preprocessed variables."""
    if not isinstance(estimator, BaseEstimator):
        raise SettingError(
            f"reference is {estimator!r}; give a scikit-learn estimator, or None for the blend."
        )
    data = data.preprocessed()
    data = _filled(data, imputer := LowRankImputer.fit(data.X, data.response.weights))
    encoding, response = data.encoding.inputs, data.response
    columns = np.arange(len(encoding.owners))

    def fitted(X: Floats, rows: Response) -> Callable[[Floats], Floats]:
        model = fit_any(seeded(estimator, seed), encoding.decode(X), rows)
        return lambda new: _scores(model, encoding.decode(new), response)

    X = data.X[:, columns]
    scores, error = fitted(X, response), _USUAL_RELATIVE_ERROR
    if needs_error:
        splits = make_splits(5, response, random_state=seed)
        each = [fitted(X[train], response.take(train))(X[test]) for train, test in splits]
        held_out = HeldOut.of(response, splits)
        error = _relative(float(held_out.mean(held_out.errors(np.hstack(each)))), response)
    return FittedReference(
        data, Reference(scores, columns, error), lambda new: scores(imputer.fill(new, columns))
    )


def _scores(model: BaseEstimator, X: TableLike, response: Response) -> Floats:
    # Synthetic rows may well lie outside the training range.
    with ignoring_warnings(SparsembleWarning):
        if is_own(model):
            return fitted_model(model).scores(X)
        scores = ask_foreign(model, X, response)
    if response.outcome.labels is None and not response.outcome.takes_exposure:
        return scores
    # A forest gives probabilities or counts of 0, whose logarithms no line can follow.
    null = response.loss.null_scores()[:, np.newaxis]
    is_saturated = (np.abs(scores - null) > _SATURATED).any(axis=0)
    return np.where(
        is_saturated, np.clip(scores, null - (reach := np.log(2 * len(response))), null + reach), scores
    )


def _filled(data: TrainingData, imputer: LowRankImputer) -> TrainingData:
    if len(rows := data.response.counted) < len(data.X):
        data = replace(data.take(rows), source=None)
    return data.filled(imputer.fill(data.X)) if has_gaps(data.X) else data


def _relative(error: float, response: Response) -> float:
    null = response.loss.errors(response.loss.null_scores()[:, np.newaxis] + np.zeros(len(response)))
    return error / (float(null @ response.shares) or 1.0)
